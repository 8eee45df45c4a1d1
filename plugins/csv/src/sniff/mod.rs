//! Finds a file's shape from its first bytes.
//!
//! Only what the top of a file can settle is decided here. The order of dates, the decimal mark and the kinds of the
//! columns follow from every row, as the file is imported.

mod header;
mod names;
mod roles;
mod sample;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use crate::time::TimeFormat;
use crate::{Options, Problem, limits, text};

/// How a file is laid out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub(crate) separator: u8,
    pub(crate) header_line: Option<u64>,
    /// No line before this is a row.
    pub(crate) data_line: u64,
    pub(crate) columns: Vec<Heading>,
    pub(crate) axis: Option<Axis>,
    pub(crate) long: Option<Long>,
    /// Why there is no axis, if a column's name promises one.
    pub(crate) doubt: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Heading {
    /// As the file has it, which may be empty.
    pub(crate) written: String,
    /// Unique, and never empty.
    pub(crate) name: String,
    pub(crate) holds_times: bool,
}

/// Where a row's time is. The cells of several columns are read as one, with spaces between them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Axis {
    pub(crate) columns: Vec<usize>,
    pub(crate) format: TimeFormat,
}

/// The columns of a file that has a row for each sample of each tag.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Long {
    /// Several are joined with `/`.
    pub(crate) tag: Vec<usize>,
    pub(crate) value: usize,
    pub(crate) quality: Option<usize>,
}

/// What the top of a file shows.
#[derive(Debug)]
pub struct Sniffed {
    /// How the file is laid out.
    pub shape: Shape,
    pub(crate) encoding: &'static Encoding,
    /// The length of the byte-order mark.
    pub(crate) text_start: usize,
    /// How rows that are known to be whole end.
    pub(crate) last_cells: Vec<String>,
}

/// Works out a file's shape. `prefix` is its first mebibyte, or all of a shorter file.
pub fn sniff(prefix: &[u8], options: &Options) -> Result<Sniffed, Problem> {
    let configured = options.encoding().map_err(Problem::Refused)?;
    let (encoding, text_start) = Encoding::for_bom(prefix).unwrap_or((configured, 0));
    let (text, first_unsure_line) = decode(encoding, prefix, text_start)?;

    let (separator, rows) = sample::split(&text, options)?;
    let found = header::find(&rows, options)?;
    let body: Vec<_> = rows.iter().filter(|row| row.line >= found.data_line).collect();
    let width = found.header.map_or_else(|| body.iter().map(|row| row.cells.len()).max(), |row| Some(row.cells.len()));
    let width = width.ok_or(Problem::Empty)?;
    if width > limits::COLUMNS {
        let excess = format!("{width} columns are more than the limit of {}; split the file", limits::COLUMNS);
        return Err(Problem::at(found.header.map_or(found.data_line, |row| row.line), excess));
    }

    let mut shape = Shape {
        separator,
        header_line: found.header.map(|row| row.line),
        data_line: found.data_line,
        columns: names::headings((0..width).map(|column| found.header.map_or("", |row| row.cell(column)))),
        axis: None,
        long: None,
        doubt: None,
    };
    roles::assign(&mut shape, &body, options)?;
    let whole = body.iter().filter(|row| row.line < first_unsure_line);
    let last_cells = whole.map(|row| row.cell(width - 1).to_owned()).collect();
    Ok(Sniffed { shape, encoding, text_start, last_cells })
}

/// Returns text that ends with a line end, and the first line that did not have one in the file.
fn decode(encoding: &'static Encoding, prefix: &[u8], text_start: usize) -> Result<(String, u64), Problem> {
    let (lines, rest) = text::split_whole_lines(encoding, prefix.get(text_start..).unwrap_or_default());
    let mut text = String::new();
    let is_sound = text::decode(encoding, lines, &mut text);
    let last_line = 1 + text::line_ends(&text);
    if !is_sound {
        return Err(Problem::malformed(last_line, encoding));
    } else if prefix.len() < limits::CHUNK_BYTES {
        // A last line may stop in the middle of a character, which matters only if there is no other line.
        if !text::decode(encoding, rest, &mut text) && lines.is_empty() {
            return Err(Problem::malformed(1, encoding));
        }
        text.push('\n');
    } else if lines.is_empty() {
        return Err(Problem::long_line(1));
    }
    if text::trim(&text).lines().next().is_some_and(|line| 4 * line.matches('\0').count() > line.len()) {
        return Err(Problem::at(
            1,
            "this is not text; set `encoding` if it is \"utf-16le\" or \"utf-16be\", or else `ignore`",
        ));
    }
    Ok((text, last_line))
}
