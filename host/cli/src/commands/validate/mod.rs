mod atlas;
mod connectors;

use std::io::{self, Write};

use anyhow::Context;
use bulkhead_archive::LeaseConfig;
use bulkhead_model::Severity;
use bulkhead_runtime::Config;
use bulkhead_runtime::config::{ConfigFile, Mistake};

use super::{ConfigArg, Verdict, refuse};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Also connect to Atlas, and say which step fails
    #[arg(long)]
    connect: bool,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Verdict> {
    let file = ConfigFile::read(&args.config.path)?;
    let (config, mistakes) = match Config::parse_leniently(file.clone()) {
        Ok(parsed) => parsed,
        Err(first) => {
            let all = Some(file.syntax_errors()).filter(|all| !all.is_empty()).unwrap_or(vec![first]);
            return all.into_iter().try_fold(Verdict::No, |_, error| refuse(error));
        }
    };
    for Mistake { error, .. } in &mistakes {
        refuse(error)?;
    }
    let mut findings = Findings { has_error: !mistakes.is_empty() };
    if let Some(atlas) = &config.atlas {
        findings.fail_on("atlas", atlas.endpoint(&config.file).err())?;
        findings.fail_on("atlas", atlas.profile(&config.file).err())?;
    }
    findings.fail_on("console", crate::console::check_token(&config).err())?;
    if args.connect && !findings.has_error {
        let atlas = config.atlas.as_ref().context("--connect needs an [atlas] table, with the hub's url")?;
        atlas::connect(atlas, &config.file, &mut findings).await?;
    }
    if let Some(lease) = &config.lease {
        check_lease(lease, &config, &mut findings).await?;
    }
    connectors::check(config, &mistakes, &mut findings).await?;
    Ok(Verdict::from(!findings.has_error))
}

async fn check_lease(lease: &LeaseConfig, config: &Config, findings: &mut Findings) -> io::Result<()> {
    match lease.try_out(config.base_dir()).await {
        Ok(()) => findings.report(Severity::Info, "lease", "its server answers")?,
        Err(error) => return findings.report(Severity::Error, "lease", config.file.error_at(&["lease"], error)),
    }
    let database = |url, tls| {
        let connector = LeaseConfig { url, tls, ..lease.clone() }.connector(config.base_dir()).ok()?;
        Some(connector.target().database.clone())
    };
    for (name, archive) in &config.archives {
        let (severity, problem) = match archive.url.clone() {
            None => (
                Severity::Warning,
                "each host keeps its own file, so the rows would be split between them; set its `url`",
            ),
            Some(url)
                if database(url.clone(), archive.tls.clone()) == database(lease.url.clone(), lease.tls.clone()) =>
            {
                continue;
            }
            Some(_) => (
                Severity::Error,
                "every write is checked against the lease, so the archive must be in the database of lease.url",
            ),
        };
        findings.report(severity, "lease", config.file.error_at(&["archives", name], problem))?;
    }
    Ok(())
}

/// Prints each result as it comes, and remembers whether any was an error.
struct Findings {
    has_error: bool,
}

impl Findings {
    fn report(&mut self, severity: Severity, subject: &str, text: impl std::fmt::Display) -> io::Result<()> {
        self.has_error |= severity == Severity::Error;
        let label = match severity {
            Severity::Info => "ok",
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        writeln!(io::stdout(), "{label:<8}{subject}: {text}")
    }

    fn fail_on(&mut self, subject: &str, error: Option<impl std::fmt::Display>) -> io::Result<()> {
        error.map_or(Ok(()), |error| self.report(Severity::Error, subject, error))
    }
}
