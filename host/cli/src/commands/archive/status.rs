use std::io::{self, Write};

use bulkhead_archive::{RollupStatus, State, Status};

use super::{Target, attach};
use crate::commands::{TableOrJson, Verdict, refuse};
use crate::output;

pub(super) async fn run(target: &Target, format: TableOrJson) -> anyhow::Result<Verdict> {
    let config = target.config.read()?;
    let mut statuses = Vec::new();
    let mut verdict = Verdict::Yes;
    for (name, archive) in target.choose(&config)? {
        let status = async {
            match attach(&config, name, archive).await? {
                Some(attached) => attached.status().await,
                None => Ok(Status::before_creation(name, archive.kind)),
            }
        };
        match status.await {
            Ok(status) => statuses.push(status),
            Err(error) => verdict = refuse(format_args!("{name}: {error}"))?,
        }
    }
    match format {
        TableOrJson::Table => print(&statuses)?,
        TableOrJson::Json => writeln!(io::stdout(), "{:#}", serde_json::json!({ "archives": statuses }))?,
    }
    Ok(verdict)
}

pub(super) fn print(statuses: &[Status]) -> io::Result<()> {
    if statuses.is_empty() {
        eprintln!("note: there is no archive to show");
    }
    for (position, status) in statuses.iter().enumerate() {
        writeln!(io::stdout(), "{}{}", if position == 0 { "" } else { "\n" }, status.name)?;
        output::aligned(io::stdout(), facts(status).into_iter().map(|(label, fact)| vec![format!("  {label}"), fact]))?;
    }
    Ok(())
}

fn facts(status: &Status) -> Vec<(String, String)> {
    let state = match (&status.failure, status.state) {
        (Some(failure), state) => format!("{state}: {failure}"),
        (None, State::Created) => "created, with no tables until `bulkhead run` opens it".into(),
        (None, state) => state.to_string(),
    };
    let mut facts = vec![("state".into(), state)];
    facts.push(("series".into(), status.series.to_string()));
    facts.push(("rows".into(), status.rows.to_string()));
    facts.extend(status.retained_from.map(|time| ("retained from".into(), format!("{time:.0}"))));
    facts.extend(status.writers.iter().map(|(name, time)| (format!("writer {name}"), format!("last at {time:.0}"))));
    facts.extend(status.rollups.iter().map(|(name, rollup)| (format!("rollup {name}"), progress(rollup))));
    facts
}

fn progress(RollupStatus { watermark, stale }: &RollupStatus) -> String {
    let reached = watermark.map_or("no buckets yet".into(), |watermark| format!("watermark {watermark}"));
    let Some(stale) = stale else { return reached };
    format!(
        "{reached}; stale buckets: {}, from {} to {}, until `bulkhead archive recompute`",
        stale.buckets, stale.from, stale.to
    )
}
