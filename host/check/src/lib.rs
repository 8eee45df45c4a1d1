//! Tests a connector's own output against the contract, before the host's guard mends any of it.
//!
//! [`run`] loads the plugin by itself, surveys its paths for rows to test with, and puts each [`Check`] to them.

mod bench;
mod checks;
mod known;
mod meter;
mod probe;
mod report;
mod rows;
mod survey;
mod verdict;

use std::time::Duration;

pub use bench::cache_dir;
use bulkhead_model::Bounds;
use bulkhead_runtime::config::{Config, ConnectorConfig};
use bulkhead_sandbox::{Blame, Plugin};
pub use checks::Check;
pub use known::KnownValues;
pub use report::Report;

use crate::{bench::Bench, checks::Suite, report::Findings, survey::Survey};

/// What is checked.
pub struct Subject<'a> {
    /// The code.
    pub plugin: &'a Plugin,
    /// Its settings, grants and limits.
    pub connector: &'a ConnectorConfig,
    /// The connector's name, which may stand in front of a path.
    pub name: &'a str,
    /// Where relative paths start, and what grants may not reach.
    pub config: &'a Config,
}

/// How to check it.
pub struct Options {
    /// The checks to run. None means all.
    pub only: Vec<Check>,
    /// The paths to read. With none, some of each kind are taken from the catalog.
    pub paths: Vec<String>,
    /// Where in time to look for rows.
    pub bounds: Bounds,
    /// What the source is known to hold.
    pub known: KnownValues,
    /// Decides the random requests.
    pub seed: u64,
    /// How long to wait for live values.
    pub wait: Duration,
    /// The command that names the subject, word by word. A failure adds what it takes to reproduce it.
    pub command: Vec<String>,
}

/// Runs the checks. An error means that they could not be run, as when a grant is missing or the source is down.
pub async fn run(subject: Subject<'_>, options: &Options) -> anyhow::Result<Report> {
    let bench = Bench::new(subject).await?;
    let mut findings = Findings::new(bench.subject.plugin.manifest(), bench.subject.name, options);
    let wanted = Check::ALL.into_iter().filter(|check| options.only.is_empty() || options.only.contains(check));
    let (catalog, generation) = match bench.connector().await?.describe().await {
        Ok(described) => described,
        Err(fault) if fault.blame == Blame::Plugin || fault.kind == bulkhead_sandbox::FaultKind::Limit => {
            findings.add(Check::Catalog, vec![checks::undescribed(&fault)]);
            return Ok(findings.finish());
        }
        Err(fault) => return Err(fault.into()),
    };
    let survey = Survey::take(&catalog, &generation, bench.subject.name, options).await?;
    findings.note(&catalog, &survey);
    let suite = Suite { bench: &bench, catalog: &catalog, generation: &generation, survey: &survey, options };
    for check in wanted {
        findings.add(check, suite.run(check).await?);
    }
    Ok(findings.finish())
}
