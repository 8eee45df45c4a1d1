use std::io::{self, Write};
use std::{fs::File, path::PathBuf};

use anyhow::Context;
use bulkhead_model::{Request, Table};
use bulkhead_runtime::config::Origin;
use bulkhead_runtime::recording::{CallResult, Recording};
use bulkhead_sandbox::capability::http::{Exchange, exchanges};

use super::{OptionalConfigArg, Verdict, explain, fetch_argument};
use crate::output::{aligned, printable};

#[derive(clap::Args)]
#[command(after_help = "The answer is yes if the plugin gives the recorded rows, or answers a call that had failed.")]
pub(crate) struct Args {
    /// A file that `bulkhead query --record` wrote
    file: PathBuf,
    /// A .wasm file, builtin:NAME or oci://…. Without one, this lists what the recording holds
    plugin: Option<Origin>,
    /// Print the status and body of each HTTP reply
    #[arg(long)]
    replies: bool,
    #[command(flatten)]
    config: OptionalConfigArg,
}

pub(super) async fn run(Args { file, plugin, replies, config }: Args) -> anyhow::Result<Verdict> {
    let read = || Recording::read(File::open(&file)?);
    let recording = read().with_context(|| format!("cannot read {}", file.display()))?;
    let Recording { plugin: name, version, sha256, call, .. } = &recording;
    let Request { target, window, .. } = &call.request;
    let heading = format!("{} for {window}, on {name} {version} ({sha256:.12}) at {}", target.path, call.now);
    let mut out = io::stdout();
    writeln!(out, "{}", printable(&heading))?;
    writeln!(out, "recorded: {}", summary(&recording.result))?;
    if replies {
        exchanges(&recording.transcript).try_for_each(|exchange| print_exchange(&mut out, exchange))?;
    }
    let Some(plugin) = plugin else {
        writeln!(out, "settings: {}\n", printable(&recording.settings))?;
        let contents = recording.transcript.contents().map(|(what, bytes)| vec![bytes.to_string(), what]);
        aligned(out, [vec!["BYTES".into(), "READ".into()]].into_iter().chain(contents))?;
        return Ok(Verdict::Yes);
    };

    let config = config.read_or_empty()?;
    let plugin = fetch_argument(&plugin, &config).await?.plugin;
    let recorded = recording.result.clone();
    let replayed = recording.replay(&plugin, &bulkhead_check::cache_dir(&config)?).await?;
    writeln!(out, "replayed: {}", summary(&replayed))?;
    let (verdict, words) = match (&recorded, &replayed) {
        (CallResult::Failed(old), CallResult::Failed(new)) if old.message == new.message => {
            (Verdict::No, "The failure is reproduced.".into())
        }
        (_, CallResult::Failed(_)) => (Verdict::No, "It fails in a way that the recorded call did not.".into()),
        (CallResult::Failed(_), CallResult::Rows(_)) => (Verdict::Yes, "It no longer fails.".into()),
        (CallResult::Rows(old), CallResult::Rows(new)) => match first_difference(old, new) {
            None => (Verdict::Yes, "The rows are the same.".into()),
            Some(difference) => (Verdict::No, difference),
        },
        (CallResult::NotServed, CallResult::NotServed) => (Verdict::Yes, "The answers are the same.".into()),
        _ => (Verdict::No, "The answers differ.".into()),
    };
    writeln!(out, "{}", printable(&words))?;
    Ok(verdict)
}

fn print_exchange(out: &mut impl Write, Exchange { request, reply }: Exchange) -> io::Result<()> {
    match reply {
        Ok((status, body)) => {
            writeln!(out, "\n{} -> {status}, {} bytes", printable(&request), body.len())?;
            String::from_utf8_lossy(&body).lines().try_for_each(|line| writeln!(out, "    {}", printable(line)))
        }
        Err(reason) => writeln!(out, "\n{} -> failed: {}", printable(&request), printable(&reason)),
    }
}

fn summary(result: &CallResult) -> String {
    match result {
        CallResult::Rows(rows) => format!("{} rows", rows.len()),
        CallResult::NotServed => "not served".into(),
        CallResult::Failed(fault) => explain(fault),
    }
}

fn first_difference(old: &Table, new: &Table) -> Option<String> {
    let show = |rows: &Table, row| match row < rows.len() {
        true => rows.row(row).map(|cell| cell.to_string()).collect::<Vec<_>>().join(", "),
        false => "nothing".into(),
    };
    let differs = |&row: &usize| row >= old.len().min(new.len()) || !old.take(&[row]).is_identical(&new.take(&[row]));
    let row = (0..old.len().max(new.len())).find(differs)?;
    Some(format!("The rows differ: row {} was ({}), and is now ({}).", row + 1, show(old, row), show(new, row)))
}
