//! A last line without a line end: is it half-written, or is the file finished?
//!
//! No byte says which. What can be weighed is whether the line has all its cells, whether its last cell looks like
//! those above it, how the file has grown so far, and how long it has lain still.

use std::time::Duration;

use bulkhead_sdk::model::Ticks;
use serde::{Deserialize, Serialize};

use crate::cell::Token;
use crate::record::{More, Splitter};
use crate::{Problem, Sniffed, text};

#[derive(Serialize, Deserialize)]
pub(super) enum LastLine {
    Ended,
    /// It has no line end, and is served all the same.
    Taken,
    Waits(Waiting),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Waiting {
    pub(super) line: u64,
    /// A time that has passed means that the line lacks cells, which no waiting mends.
    pub(super) until: Ticks,
}

/// What a file's writer has been seen to do.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Habit {
    /// The file has not grown, or its writer starts each row with the line end.
    Unknown,
    /// It appends, and has left the file with a line end or with half a line.
    Appends,
    /// It went on with a line that had been taken for finished, as a logger does that writes full buffers.
    TearsLines,
}

impl Habit {
    pub(super) fn after_growth(self, last_line: &LastLine, torn: bool) -> Self {
        match (self, last_line) {
            _ if torn => Self::TearsLines,
            (Self::TearsLines, _) => Self::TearsLines,
            (_, LastLine::Taken) => Self::Unknown,
            _ => Self::Appends,
        }
    }

    /// How long the file must lie still before `rest` is read as it stands; never, if cells are lacking.
    pub(super) fn patience(
        self,
        rest: &Result<String, Problem>,
        splitter: &mut Splitter,
        sniffed: &Sniffed,
    ) -> Option<Duration> {
        let look = rest.as_ref().map_or(Look::Unsure, |rest| Look::of(rest, splitter, sniffed));
        Some(Duration::from_secs(match (self, look) {
            (_, Look::Short) => return None,
            (Self::TearsLines, _) => 3600,
            (_, Look::Unsure) => 60,
            (Self::Appends, Look::Whole) => 10,
            (Self::Unknown, Look::Whole) => 0,
        }))
    }
}

enum Look {
    Short,
    Unsure,
    Whole,
}

impl Look {
    fn of(rest: &str, splitter: &mut Splitter, sniffed: &Sniffed) -> Self {
        let ended = format!("{rest}\n");
        let Ok(Some(record)) = splitter.next(&mut ended.as_str(), &mut 0, More::MayFollow) else { return Self::Unsure };
        let width = sniffed.shape.columns.len();
        if record.len() < width {
            Self::Short
        } else if text::trim(rest).ends_with('"') || is_like(record.cell(width - 1), &sniffed.last_cells) {
            Self::Whole
        } else {
            Self::Unsure
        }
    }
}

/// Whether a cell is written out as far as the shortest of those above it: to as many decimals, or else characters.
fn is_like(cell: &str, above: &[String]) -> bool {
    let decimals = |text: &str| text.rsplit_once(['.', ',']).map_or(0, |(_, fraction)| fraction.len());
    let least =
        |measure: &dyn Fn(&str) -> usize| above.iter().filter(|text| !text.is_empty()).map(|text| measure(text)).min();
    match Token::of(cell) {
        Token::Bool(_) | Token::Missing => true,
        Token::Empty => above.iter().all(String::is_empty),
        _ if above.iter().any(|text| text == cell) => true,
        _ if cell.ends_with(['.', ',', '-', '+']) => false,
        Token::Number(_) if decimals(cell) > 0 || least(&decimals) > Some(0) => {
            Some(decimals(cell)) >= least(&decimals)
        }
        // No longer integer starts with a zero.
        _ => cell == "0" || Some(cell.len()) >= least(&str::len),
    }
}
