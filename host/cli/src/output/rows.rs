use std::io::{self, Write};

use bulkhead_model::{Column, Field, Kind, Schema, Table, Value, read::Zone};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    /// Aligned columns
    #[default]
    Table,
    /// Comma-separated, with text that a spreadsheet will not run
    Csv,
    /// An object for each row
    Json,
}

/// Rows are aligned with this many others at the most.
const ALIGNED_TOGETHER: usize = 10_000;

/// Writes a table that comes in pieces: with a header, or as one JSON array, which only [`Self::finish`] closes.
pub(crate) struct Writer<W> {
    pub(crate) out: W,
    format: Format,
    zone: Option<Zone>,
    rows: usize,
    unaligned: Vec<Vec<String>>,
}

impl<W: Write> Writer<W> {
    pub(crate) fn start(mut out: W, format: Format, fields: &[Field], zone: Option<Zone>) -> io::Result<Self> {
        let header = Table::headers(&Schema { fields: fields.into(), time_axis: None });
        let mut unaligned = Vec::new();
        match format {
            Format::Table => unaligned.push(fields.iter().map(|field| field.name.clone()).collect()),
            Format::Csv => write_more(&mut out, format, &header, true)?,
            Format::Json => write!(out, "[")?,
        }
        Ok(Self { out, format, zone, rows: 0, unaligned })
    }

    pub(crate) fn write(&mut self, table: Table) -> io::Result<()> {
        let table = in_zone(table, self.zone.as_ref());
        match self.format {
            Format::Table => {
                self.unaligned
                    .extend((0..table.len()).map(|row| table.row(row).map(|cell| cell.to_string()).collect()));
                if self.unaligned.len() >= ALIGNED_TOGETHER {
                    super::aligned(&mut self.out, self.unaligned.drain(..))?;
                }
            }
            Format::Csv => write_more(&mut self.out, self.format, &table, false)?,
            Format::Json => {
                for row in 0..table.len() {
                    write!(self.out, "{}\n  {}", if self.rows + row == 0 { "" } else { "," }, object(&table, row))?;
                }
            }
        }
        self.rows += table.len();
        Ok(())
    }

    /// Gives the number of rows.
    pub(crate) fn finish(&mut self) -> io::Result<usize> {
        match self.format {
            Format::Table => super::aligned(&mut self.out, self.unaligned.drain(..))?,
            Format::Csv => {}
            Format::Json => writeln!(self.out, "\n]")?,
        }
        self.out.flush().map(|()| self.rows)
    }
}

/// Writes a whole table.
pub(crate) fn write(out: impl Write, format: Format, table: &Table) -> io::Result<()> {
    let mut writer = Writer::start(out, format, &Vec::from_iter(table.columns().iter().map(Column::field)), None)?;
    writer.write(table.clone())?;
    writer.finish().map(drop)
}

/// Turns each time into its text in `zone`, with the offset.
pub(crate) fn in_zone(table: Table, zone: Option<&Zone>) -> Table {
    let Some(zone) = zone else { return table };
    let local = |cell: Value<'_>| match cell {
        Value::DateTime(time) => {
            Some(zone.format(time, "%Y-%m-%dT%H:%M:%S%.f%:z").unwrap_or_else(|_| time.to_string()))
        }
        _ => None,
    };
    let column = |column: &Column| match column.values.kind() {
        Kind::DateTime => Column::nullable(&column.name, (0..table.len()).map(|row| local(column.get(row)))),
        _ => column.clone(),
    };
    Table::new(table.columns().iter().map(column).collect()).unwrap_or(table)
}

/// Writes some rows of a stream. In JSON, each row is a line.
pub(crate) fn write_more(mut out: impl Write, format: Format, table: &Table, with_header: bool) -> io::Result<()> {
    let header = with_header.then(|| table.columns().iter().map(|column| Value::from(column.name.as_str())).collect());
    let rows = header.into_iter().chain((0..table.len()).map(|row| table.row(row).collect::<Vec<_>>()));
    match format {
        Format::Table => super::aligned(&mut out, rows.map(|cells| cells.iter().map(Value::to_string).collect()))?,
        Format::Csv => {
            let mut csv = csv::Writer::from_writer(&mut out);
            for cells in rows {
                csv.write_record(cells.iter().map(spreadsheet_cell)).map_err(|error| match error.into_kind() {
                    csv::ErrorKind::Io(error) => error,
                    other => io::Error::other(format!("{other:?}")),
                })?;
            }
            csv.flush()?;
        }
        Format::Json => (0..table.len()).try_for_each(|row| writeln!(out, "{}", object(table, row)))?,
    }
    out.flush()
}

/// A leading apostrophe makes a spreadsheet show text that it would otherwise run as a formula.
fn spreadsheet_cell(value: &Value<'_>) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => {
            let formula = is_formula(text);
            // Line breaks and tabs are data in CSV. Other control characters could only steer a terminal.
            let text = text.replace(|c: char| c.is_control() && !"\t\r\n".contains(c), "\u{fffd}");
            if formula { format!("'{text}") } else { text }
        }
        other => other.to_string(),
    }
}

/// A formula behind apostrophes counts too, so that a reader can always take one apostrophe off.
pub(crate) fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

fn object(table: &Table, row: usize) -> serde_json::Value {
    table.columns().iter().map(|column| (column.name.clone(), json(column.get(row)))).collect()
}

/// JSON has no NaN or infinity, so those become text, as times do.
pub(crate) fn json(value: Value<'_>) -> serde_json::Value {
    match value {
        Value::Null => serde_json::Value::Null,
        Value::Double(number) if number.is_finite() => number.into(),
        Value::Int(number) => number.into(),
        Value::Bool(flag) => flag.into(),
        other => other.to_string().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(format: Format) -> String {
        let notes = ["=1+1", " @SUM(A1)", "a,\"b\"\x1b[2J"].map(String::from).to_vec();
        let table =
            Table::new(vec![Column::new("+Note", notes), Column::nullable("N", [Some(-1.5), None, Some(f64::NAN)])]);
        let mut out = Vec::new();
        write(&mut out, format, &table.unwrap()).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn csv_defuses_formulas_and_leaves_negative_numbers_alone() {
        assert_eq!(written(Format::Csv), "'+Note,N\n'=1+1,-1.5\n' @SUM(A1),\n\"a,\"\"b\"\"\u{fffd}[2J\",NaN\n");
    }

    #[test]
    fn a_table_shows_control_characters_and_json_keeps_the_text() {
        assert!(written(Format::Table).contains(r"\u{1b}[2J"));
        let rows: serde_json::Value = serde_json::from_str(&written(Format::Json)).unwrap();
        assert_eq!(rows[2], serde_json::json!({ "+Note": "a,\"b\"\x1b[2J", "N": "NaN" }));
    }
}
