//! Tells the operator how a file was understood, and what in it was not.

use bulkhead_sdk::model::{Kind, Severity};

use super::ending::{Habit, LastLine, Waiting};
use super::sheet::{Flaw, Sheet};
use super::{Channel, Progress, State};
use crate::cell::{ColumnKind, Mark};
use crate::problem::counted;
use crate::time::TimeFormat;
use crate::{Options, Problem, limits};

/// A file with a thousand flawed columns gets a note on these few, and a count of the rest.
const CHANNEL_NOTES: usize = 10;

pub(super) fn notes(state: &State, options: &Options) -> Vec<(Severity, String)> {
    let Progress { sheet, last_line, habit, .. } = match &state.progress {
        Ok(progress) => progress,
        Err(Problem::Empty) => return vec![(Severity::Warning, Problem::Empty.to_string())],
        Err(problem) => return vec![(Severity::Error, problem.to_string())],
    };
    let mut warnings: Vec<_> = sheet.shape.doubt.iter().cloned().collect();
    for (flaw, (lines, example)) in &sheet.findings.flaws {
        let fate = if matches!(flaw, Flaw::EmptyTime | Flaw::FewCells | Flaw::OddQuality) {
            "read in part"
        } else {
            "not read"
        };
        warnings.push(format!("{} {fate} ({lines}): {}", lines.counted("row"), flaw.explain(&example.text)));
    }
    let mut lossy = sheet.channels.iter().filter_map(loss);
    warnings.extend(lossy.by_ref().take(CHANNEL_NOTES));
    if let more @ 1.. = lossy.count() {
        warnings.push(format!("cells that do not fit their kind are in {} too", counted(more as u64, "other column")));
    }

    let mut notes = vec![(Severity::Info, summary(sheet, options))];
    notes.extend(warnings.into_iter().map(|text| (Severity::Warning, text)));
    if let LastLine::Waits(Waiting { line, until }) = last_line {
        // In a file that is known to grow, this is the normal course of things.
        let severity = if *habit == Habit::Unknown { Severity::Warning } else { Severity::Info };
        let wait =
            if *until > state.checked { "it ends, or the file has lain still for a while" } else { "it is complete" };
        notes.push((severity, format!("line {line} has no line end and may be half-written; it waits until {wait}")));
    }
    notes
}

impl Flaw {
    /// The cause and the fix, given the first cell at fault.
    pub(super) fn explain(self, cell: &str) -> String {
        match self {
            Self::UnclosedQuote => "a quote is never closed".into(),
            Self::ExtraCells => format!("{cell:?} lies past the last column; check `separator` and `header_line`"),
            Self::NoTime => format!("{cell:?} is not a time; check `time_column`, `time_format` and `date_order`"),
            Self::SkippedTime => {
                format!("the clocks skipped {cell:?}; if the logger's did not, set `timezone` to its offset")
            }
            Self::NoTag => format!("{cell:?} is not a tag, which is one line of 1 to {} bytes", limits::TAG_BYTES),
            Self::EmptyTime => "the time is empty, so only the rowset has the cells".into(),
            Self::FewCells => "the last cells are lacking, and count as empty".into(),
            Self::OddQuality => {
                format!("{cell:?} is not a known quality, and counts as uncertain; check `quality_column`")
            }
        }
    }
}

/// What a channel's kind costs.
fn loss(channel: &Channel) -> Option<String> {
    let (name, kind) = (&channel.name, channel.kind());
    let (misfits, rounded) = (channel.tally.misfits(kind), channel.tally.inexact());
    if misfits.count > 0 {
        let (cells, kind) = (misfits.counted("cell"), Kind::from(kind));
        Some(format!("{name:?}: null stands for {cells} not of kind {kind} ({misfits}); set `missing` or `kinds`"))
    } else if rounded.count > 0 && kind == ColumnKind::Double && channel.configured.is_none() {
        Some(format!(
            "{name:?}: it has fractions, so a double rounds {} ({rounded}); set `kinds`",
            rounded.counted("integer")
        ))
    } else {
        None
    }
}

fn summary(sheet: &Sheet, options: &Options) -> String {
    let Sheet { shape, findings, .. } = sheet;
    let names = |columns: &[usize]| {
        let headings = columns.iter().filter_map(|&column| shape.columns.get(column));
        headings.map(|heading| format!("{:?}", heading.name)).collect::<Vec<_>>().join(" and ")
    };
    let span = findings.span.map(|span| format!(" from {} to {}", span.first, span.last)).unwrap_or_default();
    let mut parts = vec![
        format!("{}{span}", counted(findings.rows, "row")),
        format!("separator {:?}", char::from(shape.separator)),
        shape.header_line.map_or("no names".into(), |line| format!("names on line {line}")),
        format!("data from line {}", shape.data_line),
    ];
    parts.push(match &shape.axis {
        Some(axis) if axis.format == TimeFormat::Calendar => format!("time in {}", names(&axis.columns)),
        Some(axis) => format!("time in {} as {}", names(&axis.columns), axis.format),
        None => "no time column".into(),
    });
    parts.extend(findings.dates.matter().then(|| format!("dates {}", sheet.date_order)));
    parts.extend(findings.has_local_times.then(|| format!("zone {}", options.timezone.as_deref().unwrap_or("UTC"))));
    parts.extend(sheet.newest_first.then(|| "newest first".into()));
    let shows_mark = |channel: &&Channel| channel.tally.undecided.is_some() || !channel.tally.marks.is_empty();
    let marked = sheet.channels.iter().filter(|channel| channel.is_numeric()).find(shows_mark);
    parts.extend(
        marked.map(|channel| if channel.mark == Mark::Comma { "decimal comma" } else { "decimal point" }.into()),
    );
    if let Some(long) = &shape.long {
        parts.push(format!("{} in {}", counted(sheet.series().count() as u64, "tag"), names(&long.tag)));
        parts.push(format!("values in {}", names(&[long.value])));
        parts.extend(long.quality.map(|column| format!("quality in {}", names(&[column]))));
    }
    parts.extend(options.join.as_ref().map(|name| format!("joined into {name:?}")));
    parts.join(", ")
}
