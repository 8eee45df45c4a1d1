mod backup;
mod csv_file;
mod delete;
mod export;
mod import;
mod status;

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use bulkhead_archive::{Archive, ArchiveConfig, Error};
use bulkhead_model::{Ticks, Window};
use bulkhead_runtime::{Config, audit_log};

use super::{ConfigArg, TableOrJson, Verdict, refuse};
use crate::{export::matching, filter};

/// The columns that name a row's series and its parent, in an export as among the anchors.
const SERIES: &str = "Series";
const PARENT: &str = "Parent";

#[derive(clap::Args)]
#[command(
    after_help = "These work beside a serving host, which follows at once. None applies a changed configuration."
)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the state, size and rollups of one archive or of all
    Status {
        #[command(flatten)]
        target: Target,
        /// How to print it
        #[arg(long, value_enum, default_value_t)]
        format: TableOrJson,
    },
    /// Copy an archive, as it is at one moment, into a new SQLite file
    #[command(allow_missing_positional = true)]
    Backup(backup::Args),
    /// Print stored rows as CSV, which `import` reads
    Export(export::Args),
    /// Add the rows of a CSV file, under the archive's precedence
    #[command(allow_missing_positional = true)]
    Import(import::Args),
    /// Remove series, or their rows in a span. Without --yes, this only shows what would go
    Delete(delete::Args),
    /// Compute the rollup buckets that overlap a span again, however old they are
    Recompute {
        #[command(flatten)]
        target: Target,
        /// The one rollup to compute [default: all]
        #[arg(long, value_name = "NAME")]
        rollup: Option<String>,
        #[command(flatten)]
        span: Span,
    },
    /// Compute the rollups again from an instant onward
    Rewind {
        #[command(flatten)]
        target: Target,
        /// The one rollup to compute [default: all]
        #[arg(long, value_name = "NAME")]
        rollup: Option<String>,
        /// The instant: 2026-03-01, 2026-03-01T08:00+01:00 or -90d
        #[arg(long, value_name = "TIME", value_parser = filter::time, allow_hyphen_values = true)]
        to: Ticks,
    },
    /// Let a disabled archive take reads and writes again, or retry a failed one
    Enable(Target),
    /// Stop all reads and writes, and keep the data
    Disable(Target),
}

#[derive(clap::Args)]
struct Target {
    /// The archive's name, which may be left out if there is only one
    archive: Option<String>,
    #[command(flatten)]
    config: ConfigArg,
}

pub(super) async fn run(Args { action }: Args) -> anyhow::Result<Verdict> {
    match action {
        Action::Status { target, format } => status::run(&target, format).await,
        Action::Backup(args) => backup::run(args).await,
        Action::Export(args) => export::run(args).await,
        Action::Import(args) => import::run(args).await,
        Action::Delete(args) => delete::run(args).await,
        Action::Recompute { target, rollup, span } => {
            let window = span.window()?;
            change(&target, None, async |archive| archive.recompute(rollup.as_deref(), window).await).await
        }
        Action::Rewind { target, rollup, to } => {
            change(&target, None, async |archive| archive.rewind(rollup.as_deref(), to).await).await
        }
        Action::Enable(target) => change(&target, Some("enabled"), Archive::enable).await,
        Action::Disable(target) => change(&target, Some("disabled"), Archive::disable).await,
    }
}

/// Does `work` on the one archive that is meant, and shows how that leaves it. `logged_as` goes into the audit log.
async fn change(
    target: &Target,
    logged_as: Option<&str>,
    work: impl AsyncFnOnce(&Archive) -> Result<(), Error>,
) -> anyhow::Result<Verdict> {
    with_archive(target, async |opened| {
        work(&opened.archive).await?;
        if let Some(change) = logged_as {
            opened.log(change.into())?;
        }
        Ok(status::print(&[opened.archive.status().await?])?)
    })
    .await
}

/// The one archive that is meant.
struct Opened {
    name: String,
    archive: Archive,
    config: Config,
}

/// What the archive refuses is the answer no.
async fn with_archive(
    target: &Target,
    work: impl AsyncFnOnce(&Opened) -> anyhow::Result<()>,
) -> anyhow::Result<Verdict> {
    let config = target.config.read()?;
    let (name, archive) = target.choose_one(&config)?;
    let Some(archive) = attach(&config, name, archive).await? else {
        return refuse(format_args!("{name} holds nothing yet; `bulkhead run` creates it"));
    };
    let opened = Opened { name: name.into(), archive, config };
    match work(&opened).await {
        Err(error) if error.is::<Error>() => refuse(format_args!("{}: {error:#}", opened.name)),
        done => done.map(|()| Verdict::Yes),
    }
}

impl Opened {
    /// The series that match any of `patterns`, each with its parent. Each pattern must match one.
    async fn series(&self, patterns: &[String]) -> Result<Vec<(String, Option<String>)>, Error> {
        let anchors = self.archive.anchors(usize::MAX).await?;
        let text = |column, row| {
            anchors.column(column).filter(|column| !column.is_null(row)).map(|column| column.get(row).to_string())
        };
        let all: Vec<_> = (0..anchors.len()).filter_map(|row| Some((text(SERIES, row)?, text(PARENT, row)))).collect();
        let mut chosen = BTreeSet::new();
        for pattern in patterns {
            let (matches, is_name) = (matching(pattern), all.iter().any(|(name, _)| name == pattern));
            let found: Vec<_> =
                all.iter().filter(|(name, _)| if is_name { name == pattern } else { matches(name) }).collect();
            if found.is_empty() && pattern != "*" {
                return Err(Error::Refused(format!("there is no series {pattern:?}; `bulkhead paths` lists them")));
            }
            chosen.extend(found.into_iter().cloned());
        }
        Ok(chosen.into_iter().collect())
    }

    fn log(&self, change: String) -> anyhow::Result<()> {
        audit_log::archive_changed(&self.config.state_dir(), &self.name, change)
            .context("it is done, but not in the audit log")
    }
}

#[derive(clap::Args)]
struct Span {
    /// The span's start: 2026-03-01, 2026-03-01T08:00+01:00 or -90d [default: the oldest row]
    #[arg(long, value_name = "TIME", value_parser = filter::time, allow_hyphen_values = true)]
    from: Option<Ticks>,
    /// The span's end, which is included [default: the newest row]
    #[arg(long, value_name = "TIME", value_parser = filter::time, allow_hyphen_values = true)]
    to: Option<Ticks>,
}

impl Span {
    fn window(&self) -> anyhow::Result<Window> {
        let window = Window { start: self.from.unwrap_or(Ticks::MIN), end: self.to.unwrap_or(Ticks::MAX) };
        ensure!(!window.is_empty(), "--from lies after --to");
        Ok(window)
    }
}

impl Target {
    fn choose_one<'a>(&self, config: &'a Config) -> anyhow::Result<(&'a str, &'a ArchiveConfig)> {
        let [only] = self.choose(config)?[..] else { bail!("name one of the archives {:?}", names(config)) };
        Ok(only)
    }

    /// The archive that is named, or else all.
    fn choose<'a>(&self, config: &'a Config) -> anyhow::Result<Vec<(&'a str, &'a ArchiveConfig)>> {
        let all = config.archives.iter().map(|(name, archive)| (&**name, archive));
        let Some(wanted) = &self.archive else { return Ok(all.collect()) };
        let found = all.into_iter().find(|(name, _)| name == wanted);
        Ok(vec![found.with_context(|| format!("there is no archive {wanted:?}; name one of {:?}", names(config)))?])
    }
}

fn names(config: &Config) -> Vec<&str> {
    config.archives.keys().map(|name| &**name).collect()
}

async fn attach(config: &Config, name: &str, archive: &ArchiveConfig) -> Result<Option<Archive>, Error> {
    Archive::attach(name, archive, &config.state_dir(), config.base_dir(), config.host.max_retroactive_reach).await
}
