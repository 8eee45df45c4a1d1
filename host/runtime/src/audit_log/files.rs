//! The log on disk: `audit.jsonl`, and the older `audit.1.jsonl` to `audit.9.jsonl`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use bulkhead_sandbox::Denial;

use super::{Event, Line, tally};

const FILES: usize = 10;
const ROTATE_AT: u64 = 10_000_000;
const MAX_SUMMARIZED_RULES: usize = 100;

/// What the log says of one connector.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// How often it used each capability.
    pub used: BTreeMap<String, u64>,
    /// How often it met each denial.
    pub denied: BTreeMap<Denial, u64>,
}

fn path(state_dir: &Path, age: usize) -> PathBuf {
    state_dir.join(if age == 0 { "audit.jsonl".into() } else { format!("audit.{age}.jsonl") })
}

pub(super) fn append(state_dir: &Path, lines: &[Line]) -> io::Result<()> {
    if lines.is_empty() {
        return Ok(());
    }
    if path(state_dir, 0).metadata().is_ok_and(|file| file.len() >= ROTATE_AT) {
        for age in (1..FILES).rev().filter(|age| path(state_dir, age - 1).exists()) {
            fs::rename(path(state_dir, age - 1), path(state_dir, age))?;
        }
    }
    let mut text = Vec::new();
    for line in lines {
        serde_json::to_writer(&mut text, line)?;
        text.push(b'\n');
    }
    File::options().create(true).append(true).mode(0o600).open(path(state_dir, 0))?.write_all(&text)
}

/// Sums what is left of the log, by connector. A line that a crash cut short, or that a later release wrote, is skipped.
pub fn summarize(state_dir: &Path) -> anyhow::Result<BTreeMap<String, Activity>> {
    let mut activities = BTreeMap::<_, Activity>::new();
    for path in (0..FILES).map(|age| path(state_dir, age)) {
        let unreadable = || format!("cannot read {}; run this as the host's user", path.display());
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            opened => opened.with_context(unreadable)?,
        };
        for line in BufReader::new(file.take(2 * ROTATE_AT)).split(b'\n') {
            let Ok(Line { connector, event, .. }) = serde_json::from_slice(&line.with_context(unreadable)?) else {
                continue;
            };
            let Activity { used, denied } = activities.entry(connector).or_default();
            match event {
                Event::Denied { denial, count } => tally(denied, denial, count, MAX_SUMMARIZED_RULES),
                Event::Used { counts } => {
                    for (capability, count) in counts {
                        let total = used.entry(capability).or_default();
                        *total = total.saturating_add(count);
                    }
                }
                _ => {}
            }
        }
    }
    Ok(activities)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a release wrote must open in every later one, so this text never changes.
    const FORMAT_1: &str = r#"{"time":"2026-03-01T00:00:00Z","connector":"mill","event":"used","counts":{"index":2}}
{"time":"2026-03-01T00:00:00Z","connector":"mill","event":"denied","capability":"sockets","phase":"get-range","rule":"no","count":3}
"#;

    #[test]
    fn a_full_file_makes_way_and_only_the_oldest_is_lost() {
        let state = tempfile::tempdir().unwrap();
        (0..FILES).for_each(|age| fs::write(path(state.path(), age), FORMAT_1).unwrap());
        File::options().write(true).open(path(state.path(), 0)).unwrap().set_len(ROTATE_AT).unwrap();
        let event = Event::Used { counts: [("index".into(), 100)].into() };
        append(state.path(), &[Line { time: String::new(), connector: "mill".into(), event }]).unwrap();

        assert_eq!(fs::read_dir(state.path()).unwrap().count(), FILES);
        let mill = &summarize(state.path()).unwrap()["mill"];
        assert_eq!((mill.used["index"], mill.denied.values().sum()), (100 + 9 * 2, 9 * 3));
    }
}
