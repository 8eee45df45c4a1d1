//! Brings the index up to date with one file, reading no more of it than has changed.

mod channel;
mod ending;
mod report;
mod rows;
mod sheet;
mod source;

use std::time::Duration;

use bulkhead_sdk::files::{FileInfo, Folder};
use bulkhead_sdk::prelude::*;
use serde::{Deserialize, Serialize};

pub(crate) use channel::Channel;
pub(crate) use sheet::Sheet;

use self::ending::{Habit, LastLine, Waiting};
use self::rows::RowReader;
use self::source::{Position, Source};
use crate::record::{More, Splitter};
use crate::store::{self, FileId};
use crate::{Options, Problem, Sniffed, limits, sniff};

/// Some file systems count time in steps of two seconds, so a file this young can change and keep its time.
const CLOCK_STEP: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_secs(10);
/// Readings settle within a few passes, unless the file is being rewritten under them.
const MAX_PASSES: usize = 16;

/// What became of a file.
pub(crate) struct Outcome {
    pub(crate) sheet: Option<Sheet>,
    pub(crate) notes: Vec<(Severity, String)>,
    /// When the outcome may differ although the file does not.
    pub(crate) look_again: Option<Duration>,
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

#[derive(Serialize, Deserialize)]
struct Progress {
    sheet: Sheet,
    position: Position,
    habit: Habit,
    last_line: LastLine,
}

impl State {
    fn describes(&self, file: &FileInfo) -> bool {
        (self.size, self.modified) == (file.size, file.modified)
    }

    fn due(&self) -> Option<Ticks> {
        let wait_ends = match &self.progress {
            Err(Problem::Unavailable(_)) => Some(self.checked + RETRY),
            Ok(Progress { last_line: LastLine::Waits(Waiting { until, .. }), .. }) => Some(*until),
            _ => None,
        };
        wait_ends.into_iter().chain([self.changed + CLOCK_STEP]).filter(|&due| due > self.checked).min()
    }
}

pub(crate) fn update(folder: &Folder, file: &FileInfo, options: &Options) -> Result<Outcome> {
    let (id, now) = (FileId::of(&file.path), bulkhead_sdk::now());
    let key = format!("{id}/state");
    let state = match store::load::<State>(&key)? {
        Some(state) if state.describes(file) && state.modified.is_some() && state.due().is_none_or(|due| now < due) => {
            state
        }
        previous => {
            let unchanged_since = previous.as_ref().filter(|state| state.describes(file)).map(|state| state.changed);
            let changed = unchanged_since.unwrap_or(file.modified.map_or(now, |modified| modified.min(now)));
            let (fingerprint, progress) = match read(folder, file, options, previous, changed) {
                Ok((fingerprint, progress)) => (fingerprint, progress),
                Err(problem) => (0, Err(problem)),
            };
            if progress.is_err() {
                id.forget()?;
            }
            let state =
                State { size: file.size, modified: file.modified, changed, checked: now, fingerprint, progress };
            store::save(&key, &state)?;
            state
        }
    };
    let look_again =
        state.due().map(|due| Duration::from_secs(due.0.abs_diff(now.0).div_ceil(Ticks::PER_SECOND as u64)));
    let notes = report::notes(&state, options);
    Ok(Outcome { sheet: state.progress.ok().map(|progress| progress.sheet), notes, look_again })
}

/// Returns the file's fingerprint, and what its bytes gave.
fn read(
    folder: &Folder,
    file: &FileInfo,
    options: &Options,
    previous: Option<State>,
    changed: Ticks,
) -> Result<(u64, Result<Progress, Problem>), Problem> {
    if file.size > limits::FILE_BYTES {
        let limit = limits::FILE_BYTES >> 30;
        return Err(Problem::Refused(format!(
            "the file is larger than the limit of {limit} GiB; split it, and set `join`"
        )));
    }
    let mut source = Source::new(folder.open(&file.path)?, file.size);
    let fingerprint = source.fingerprint(file.size)?;
    let earlier = match previous {
        Some(state) if state.describes(file) && state.fingerprint == fingerprint => match state.progress {
            Err(refusal @ Problem::Refused(_)) => return Ok((fingerprint, Err(refusal))),
            progress => progress.ok().map(|progress| (progress, false)),
        },
        Some(state) if state.size < file.size && source.fingerprint(state.size)? == state.fingerprint => {
            state.progress.ok().map(|progress| (progress, true))
        }
        _ => None,
    };
    let progress = sniff(source.bytes_at(0, limits::CHUNK_BYTES)?, options).and_then(|sniffed| {
        let splitter = Splitter::new(sniffed.shape.separator);
        Import { file, id: FileId::of(&file.path), options, source, sniffed, splitter, changed }.run(earlier)
    });
    Ok((fingerprint, progress))
}

/// One reading of a file.
struct Import<'a> {
    file: &'a FileInfo,
    id: FileId,
    options: &'a Options,
    source: Source,
    sniffed: Sniffed,
    splitter: Splitter,
    changed: Ticks,
}

impl Import<'_> {
    /// Goes on from `earlier` if it can. The flag says whether the file has grown since.
    fn run(mut self, earlier: Option<(Progress, bool)>) -> Result<Progress, Problem> {
        let mut progress = match earlier {
            Some((progress, grown)) if progress.sheet.shape == self.sniffed.shape => self.resume(progress, grown)?,
            _ => self.start(Sheet::new(self.sniffed.shape.clone(), self.options), Habit::Unknown)?,
        };
        // A guess is tested at ever longer intervals, so a wrong one is dropped early and starting over stays cheap.
        let mut next_test = progress.position.offset * 4 + 1;
        for _ in 0..MAX_PASSES {
            if self.pass(&mut progress, &mut next_test)? {
                progress.sheet.check(self.options)?;
                return Ok(progress);
            }
            progress = self.start(progress.sheet, progress.habit)?;
        }
        Err(Problem::Unavailable("it keeps changing".into()))
    }

    fn start(&self, mut sheet: Sheet, habit: Habit) -> Result<Progress, Problem> {
        self.id.forget()?;
        sheet.clear();
        Ok(Progress { sheet, position: Position::at(self.sniffed.text_start), habit, last_line: LastLine::Ended })
    }

    fn resume(&mut self, mut progress: Progress, grown: bool) -> Result<Progress, Problem> {
        if grown {
            let was_taken = matches!(progress.last_line, LastLine::Taken);
            let torn = was_taken && !self.source.is_at_line_end(&progress.position, self.sniffed.encoding)?;
            progress.habit = progress.habit.after_growth(&progress.last_line, torn);
            progress.last_line = LastLine::Ended;
            if torn {
                return self.start(progress.sheet, progress.habit);
            }
        }
        Ok(progress)
    }

    /// Reads to the end. Returns false if the rows so far were read under a guess that they have disproved.
    fn pass(&mut self, progress: &mut Progress, next_test: &mut u64) -> Result<bool, Problem> {
        let Progress { sheet, position, habit, last_line } = progress;
        let mut reader = RowReader::open(self.id, sheet, self.options)?;
        let encoding = self.sniffed.encoding;
        while self.source.read_lines(position, encoding)? {
            position.split(&mut self.splitter, More::MayFollow, |record| reader.read(record))?;
            if position.offset > limits::CHUNK_BYTES as u64 {
                bulkhead_sdk::progress(&self.file.path, position.offset, self.file.size);
            }
            if position.offset >= *next_test {
                *next_test = position.offset * 4;
                if reader.sheet.revise(self.options) {
                    return Ok(false);
                }
            }
        }

        if let Some(rest) = self.source.read_rest(position, encoding)? {
            let patience = habit.patience(&rest, &mut self.splitter, &self.sniffed);
            let until = self.changed + patience.unwrap_or_default();
            *last_line = if patience.is_some() && until <= bulkhead_sdk::now() {
                position.split_rest(rest?, self.file.size, &mut self.splitter, |record| reader.read(record))?;
                LastLine::Taken
            } else {
                LastLine::Waits(Waiting { line: position.line, until })
            };
        }
        reader.close()?;
        let stands = !sheet.revise(self.options);
        if !stands {
            // The whole file has spoken, so no part of it may overrule that in the next pass.
            *next_test = u64::MAX;
        }
        Ok(stands)
    }
}
