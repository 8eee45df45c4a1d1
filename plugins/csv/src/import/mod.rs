//! Brings the index up to date with one file, reading no more of it than has changed.

mod channel;
mod ending;
mod pass;
mod report;
mod rows;
mod sheet;
mod source;

use std::{io, time::Duration};

use bulkhead_sdk::files::{FileInfo, Folder};
use bulkhead_sdk::prelude::*;
use serde::{Deserialize, Serialize};

pub(crate) use channel::Channel;
pub(crate) use sheet::Sheet;

use self::ending::{LastLine, Waiting};
use self::pass::{Import, Progress};
use self::source::Source;
use crate::store::{self, FileId};
use crate::{Options, Problem, limits};

/// Some file systems count time in steps of two seconds, so a file this young can change and keep its time.
const CLOCK_STEP: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_secs(10);

/// What became of a file.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) sheet: Option<Sheet>,
    pub(crate) notes: Vec<(Severity, String)>,
    /// When the outcome may differ although the file does not.
    pub(crate) look_again: Option<Duration>,
}

pub(crate) fn update(folder: &Folder, file: &FileInfo, options: &Options) -> Result<Outcome> {
    let (id, now) = (FileId::of(&file.path), bulkhead_sdk::now());
    let key = format!("{id}/state");
    let previous = match store::load::<State>(&key)? {
        Some(state) if state.is_current(file, now) => return Ok(state.outcome(options, now)),
        previous => previous,
    };
    match Opened::new(folder, file, previous.as_ref()) {
        Ok(opened) => {
            let state = opened.import(file, options, previous, now);
            if state.progress.is_err() {
                id.forget()?;
            }
            store::save(&key, &state)?;
            Ok(state.outcome(options, now))
        }
        // A logger may lock its file while it writes. What was read before is still worth serving.
        Err(error) => {
            let mut outcome = previous.map(|state| state.outcome(options, now)).unwrap_or_default();
            let severity = if outcome.sheet.is_some() { Severity::Warning } else { Severity::Error };
            outcome.notes.push((severity, Problem::from(error).to_string()));
            Ok(Outcome { look_again: Some(RETRY), ..outcome })
        }
    }
}

/// What the index remembers of a file.
#[derive(Serialize, Deserialize)]
struct State {
    size: u64,
    modified: Option<Ticks>,
    /// When it last changed. A share's clock may be ahead of ours, so this is no later than when we noticed.
    changed: Ticks,
    checked: Ticks,
    fingerprint: u64,
    progress: Result<Progress, Problem>,
}

impl State {
    /// Whether the file need not even be opened.
    fn is_current(&self, file: &FileInfo, now: Ticks) -> bool {
        let is_same = (self.size, self.modified) == (file.size, file.modified) && self.modified.is_some();
        is_same && self.checked >= self.changed + CLOCK_STEP && self.due().is_none_or(|due| now < due)
    }

    fn due(&self) -> Option<Ticks> {
        let wait_ends = match &self.progress {
            Err(Problem::Unavailable(_)) => Some(self.checked + RETRY),
            Ok(Progress { last_line: LastLine::Waits(Waiting { until, .. }), .. }) => Some(*until),
            _ => None,
        };
        wait_ends.into_iter().chain([self.changed + CLOCK_STEP]).filter(|&due| due > self.checked).min()
    }

    fn outcome(self, options: &Options, now: Ticks) -> Outcome {
        let seconds_to = |due: Ticks| due.0.abs_diff(now.0).div_ceil(Ticks::PER_SECOND as u64);
        Outcome {
            look_again: self.due().map(seconds_to).map(Duration::from_secs),
            notes: report::notes(&self, options),
            sheet: self.progress.ok().map(|progress| progress.sheet),
        }
    }
}

#[derive(PartialEq)]
enum Change {
    None,
    Appended,
    /// New, rotated, truncated, replaced or edited.
    Other,
}

/// A file, and how it differs from what was read before.
struct Opened {
    source: Source,
    fingerprint: u64,
    change: Change,
}

impl Opened {
    fn new(folder: &Folder, file: &FileInfo, previous: Option<&State>) -> io::Result<Self> {
        let mut source = Source::new(folder.open(&file.path)?, file.size);
        let fingerprint = source.fingerprint(file.size)?;
        let change = match previous {
            // A fingerprint samples a large file, so it cannot clear one that was written and kept its size.
            Some(state) if (state.fingerprint, state.modified) == (fingerprint, file.modified) => Change::None,
            Some(state) if state.size < file.size && source.fingerprint(state.size)? == state.fingerprint => {
                Change::Appended
            }
            _ => Change::Other,
        };
        Ok(Self { source, fingerprint, change })
    }

    fn import(self, file: &FileInfo, options: &Options, previous: Option<State>, now: Ticks) -> State {
        let Self { source, fingerprint, change } = self;
        let changed = match &previous {
            Some(state) if change == Change::None => state.changed,
            _ => file.modified.map_or(now, |modified| modified.min(now)),
        };
        let progress = match previous.filter(|_| change != Change::Other).map(|state| state.progress) {
            _ if file.size > limits::FILE_BYTES => Err(Problem::large_file()),
            Some(Err(refusal @ Problem::Refused(_))) if change == Change::None => Err(refusal),
            earlier => Import::new(file, source, options, changed)
                .and_then(|import| import.run(earlier.and_then(Result::ok), change == Change::Appended)),
        };
        State { size: file.size, modified: file.modified, changed, checked: now, fingerprint, progress }
    }
}
