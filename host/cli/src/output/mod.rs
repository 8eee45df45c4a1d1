//! What commands print. Text from plugins and files stays text, in a terminal and in a spreadsheet.

pub(crate) mod arrow;
pub(crate) mod chart;
pub(crate) mod rows;

use std::io::{self, Write};

/// The text with control characters written as escapes, so that it can neither steer a terminal nor break a table.
pub(crate) fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { printable.extend(c.escape_default()) } else { printable.push(c) }
    }
    printable
}

/// Writes rows of cells in aligned columns.
pub(crate) fn aligned(out: impl Write, rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let mut table = tabwriter::TabWriter::new(out);
    for cells in rows {
        writeln!(table, "{}", cells.iter().map(|cell| printable(cell)).collect::<Vec<_>>().join("\t"))?;
    }
    table.flush()
}
