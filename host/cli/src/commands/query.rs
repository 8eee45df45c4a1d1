use std::io::{self, BufWriter, IsTerminal};
use std::{fs::File, path::Path, path::PathBuf, sync::Arc};

use anyhow::{Context, bail};
use bulkhead_model::{Schema, Severity, Window};
use bulkhead_runtime::recording::{CallResult, Recording};
use bulkhead_runtime::{Host, Unread};

use super::{ConfigArg, Verdict, explain, frames, inspect, refuse, schema_of};
use crate::export::{self, Export, Failure, Selection};
use crate::logging;
use crate::output::{printable, rows};

const MAX_WARNINGS: usize = 10;

#[derive(clap::Args)]
#[command(
    after_help = "As in Atlas, a series starts with the last row before --from, unless a row sits exactly on it."
)]
pub(crate) struct Args {
    /// Binding paths, such as sim/ramp/pump1. In one such as 'plant/pump*', * stands for any text
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<String>,
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    selection: Selection,
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: rows::Format,
    /// Make one call for the whole window, and keep it and all that it read in this file, for `bulkhead replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Print each request to a source, with its status, size and time. No credential is shown
    #[arg(long)]
    pub(super) trace: bool,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Verdict> {
    let host = inspect(args.config.read()?, args.only_connector()).await?;
    let (mut paths, mut names_paths) = (Vec::new(), args.paths.len() > 1);
    for pattern in &args.paths {
        let matches = match export::expand(&host, pattern) {
            Ok(matches) => matches,
            Err(reason) => return refuse(reason),
        };
        if matches.is_some() {
            names_paths = true;
        } else if pattern.contains('*') {
            eprintln!("note: {pattern:?} matches no other listed path, so it is read as it is spelt");
        }
        for path in matches.unwrap_or_else(|| vec![pattern.clone()]) {
            match schema_of(&host, &path).await {
                Ok(schema) => paths.push((path, schema)),
                Err(reason) => return refuse(reason),
            }
        }
    }
    let names: Vec<_> = paths.iter().map(|(path, _)| path.clone()).collect();
    let verdict = match (&args.record, paths.as_slice()) {
        (None, _) => args.print(Export::new(&host, paths, names_paths, &args.selection)?).await?,
        (Some(file), [(path, schema)]) => args.record(&host, path, schema, file).await?,
        (Some(_), _) => bail!("--record takes one path"),
    };
    if verdict == Verdict::Yes {
        warn(&host, &names, args.paths.iter().any(|path| path.contains('*')));
    }
    Ok(verdict)
}

impl Args {
    /// The connector that all the paths start with, if there is one.
    fn only_connector(&self) -> Option<&str> {
        let mut names = self.paths.iter().filter_map(|path| path.split('/').next());
        names.next().filter(|first| !first.contains('*') && names.all(|name| name == *first))
    }

    async fn print(&self, mut export: Export) -> anyhow::Result<Verdict> {
        let Selection { from, limit, timezone, .. } = &self.selection;
        let is_surprising = |window: &Window| window.is_empty() || (from.is_none() && limit.is_none());
        let window = export.window().filter(|window| *window != Window::ALL && is_surprising(window));
        // A query that fails at once prints nothing, not even a header.
        let mut piece = match export.next().await {
            Ok(piece) => piece,
            Err(failure) => return refuse(explained(&failure)),
        };
        let mut writer =
            rows::Writer::start(BufWriter::new(io::stdout()), self.format, export.fields(), timezone.clone())?;
        // Among the rows, a bar would only be in the way.
        let progress = (io::stderr().is_terminal() && !io::stdout().is_terminal()).then(logging::progress);
        while let Some(rows) = piece {
            writer.write(rows)?;
            progress.iter().for_each(|show| show("reading", (export.progress() * 1000.0) as u64, 1000));
            piece = match export.next().await {
                Ok(piece) => piece,
                Err(failure) => {
                    logging::clear_progress();
                    return refuse(format_args!("the output is incomplete: {}", explained(&failure)));
                }
            };
        }
        logging::clear_progress();
        if let (..=1, Some(window)) = (writer.finish()?, window) {
            eprintln!("note: the window was {window}; --from and --to choose another");
        }
        Ok(Verdict::Yes)
    }

    async fn record(&self, host: &Arc<Host>, path: &str, schema: &Arc<Schema>, file: &Path) -> anyhow::Result<Verdict> {
        let recording = Recording::make(host, path, schema, &self.selection.pushdown(schema)?).await?;
        let write = || recording.write(File::create(file)?);
        write().with_context(|| format!("cannot write {}", file.display()))?;
        eprintln!("note: the recording holds plant data; `bulkhead replay {}` lists what", file.display());
        match recording.result {
            CallResult::Rows(rows) => {
                let rows = rows::in_zone(rows, self.selection.timezone.as_ref());
                Ok(rows::write(BufWriter::new(io::stdout().lock()), self.format, &rows).map(|()| Verdict::Yes)?)
            }
            CallResult::NotServed => refuse(format_args!("the source has nothing at {path:?}")),
            CallResult::Failed(fault) => refuse(format_args!("the call {}", explain(&fault))),
        }
    }
}

fn explained(failure: &Failure) -> String {
    let backtrace =
        if let Failure::Unread { why: Unread::Failed(fault), .. } = failure { &fault.backtrace[..] } else { &[] };
    printable(&failure.to_string()) + &frames(backtrace)
}

/// Prints what the connectors have to say of these paths. After a pattern that is all, as one may be about a path that
/// would have matched, such as a refused file's.
fn warn(host: &Host, paths: &[String], had_pattern: bool) {
    for reported in host.reports().into_iter().flat_map(|report| report.recent_failures) {
        eprintln!("warning: {}", printable(&reported.what.fault.message));
    }
    for (name, service) in host.services() {
        let mut shown = Vec::new();
        let own = Vec::from_iter(paths.iter().filter_map(|path| path.strip_prefix(&*name)?.strip_prefix('/')));
        let others =
            service.notes().iter().filter(|note| had_pattern && !own.is_empty() && note.severity > Severity::Info);
        for note in own.iter().flat_map(|path| service.warnings_on(path)).chain(others) {
            if shown.len() < MAX_WARNINGS && !shown.contains(&note) {
                eprintln!("warning: {name}: {}", note.text);
                shown.push(note);
            }
        }
    }
}
