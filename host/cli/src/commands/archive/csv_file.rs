//! A CSV file as rows for an archive. Whatever could be read two ways is refused, with its line.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::{fs::File, path::Path};

use anyhow::{Context, anyhow, bail, ensure};
use bulkhead_archive::{TIMESTAMP, WINDOW_END};
use bulkhead_model::read::{DateOrder, Local, Mark, Number, Numeric, TimeError, TimeReader, Zone};
use bulkhead_model::{Column, Field, Kind, Schema, Table, Value};
use bulkhead_net::excerpt;
use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{PARENT, SERIES};
use crate::output::rows::is_formula;

const MAX_LINE_BYTES: u64 = 4 << 20;
const CELLS_PER_PAGE: usize = 200_000;
const BYTES_PER_PAGE: u64 = 16 << 20;
const AMBIGUOUS: &str = "depends on the decimal mark; give the file's with --decimal";
/// Put after the file. It is a record of its own, unless a quote is still open, which the parser does not report.
const BLANK_LINE: &[u8] = b"\n \n";
/// The archive works it out itself.
const WAS_UPDATED: &str = "WasUpdated";

#[derive(clap::Args)]
pub(super) struct Reading {
    /// The series of every row, for a file without a Series column
    #[arg(long, value_name = "NAME")]
    series: Option<String>,
    /// The zone of times that have no offset, such as Europe/Berlin or UTC
    #[arg(long, value_name = "ZONE")]
    timezone: Option<Zone>,
    /// How to read dates such as 03/04/2026: dmy or mdy
    #[arg(long, value_name = "ORDER", value_parser = as_setting::<DateOrder>)]
    date_order: Option<DateOrder>,
    /// The decimal mark: . or ,
    #[arg(long, value_name = "MARK", value_parser = as_setting::<Mark>)]
    decimal: Option<Mark>,
}

fn as_setting<T: serde::de::DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_value(text.into())
}

/// Of a series and its parent.
type Names = (String, Option<String>);
type Page = BTreeMap<Names, Table>;

pub(super) struct CsvFile {
    reader: csv::Reader<io::Take<Box<dyn Read>>>,
    /// Each with its place in a line.
    fields: Vec<(usize, Field)>,
    series: Series,
    parent: Option<usize>,
    width: usize,
    /// Columns without a name. The first is not among them, as it is where pandas and R number their rows.
    unnamed: Vec<usize>,
    cells: Cells,
    /// Where the latest record began, unless it was blank.
    latest_line: Option<u64>,
}

enum Series {
    InColumn(usize),
    Named(String),
}

struct Cells {
    times: TimeReader,
    has_zone: bool,
    decimal: Option<Mark>,
    /// Where semicolons separate, a point is as likely to group thousands.
    doubts_points: bool,
    /// The decimal mark that the numbers so far were read with.
    mark_so_far: Option<Mark>,
}

impl CsvFile {
    pub(super) fn open(path: &Path, reading: &Reading, schema: &Schema) -> anyhow::Result<Self> {
        let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(File::open(path)?);
        let mut start = Vec::new();
        text.by_ref().take(MAX_LINE_BYTES).read_to_end(&mut start)?;
        let delimiter = delimiter_of(&start);
        let text: Box<dyn Read> = Box::new(io::Cursor::new(start).chain(text).chain(BLANK_LINE));
        let mut reader =
            csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(text.take(MAX_LINE_BYTES));
        let header: Vec<_> =
            reader.headers().map_err(unreadable)?.iter().map(|name| undefused(name).trim().to_owned()).collect();

        let place = |wanted: &str| {
            let exact = header.iter().position(|name| name == wanted);
            exact.or_else(|| header.iter().position(|name| name.eq_ignore_ascii_case(wanted)))
        };
        let fields: Vec<_> =
            schema.fields.iter().filter_map(|field| Some((place(&field.name)?, field.clone()))).collect();
        let used: Vec<_> = fields.iter().map(|(place, _)| *place).chain(place(SERIES)).chain(place(PARENT)).collect();
        let known = || {
            Vec::from_iter(schema.fields.iter().map(|field| field.name.as_str()).filter(|name| *name != WAS_UPDATED))
                .join(", ")
        };
        if let Some((_, name)) =
            header.iter().enumerate().find(|(place, name)| !name.is_empty() && !used.contains(place))
        {
            bail!(
                "the column {:?} is unknown or repeated; the first line takes {SERIES}, {PARENT}, {}",
                excerpt(name),
                known()
            );
        }
        for bound in [TIMESTAMP, WINDOW_END].into_iter().filter(|bound| schema.kind_of(bound).is_some()) {
            ensure!(
                place(bound).is_some(),
                "the first line names no column {bound}; it takes {SERIES}, {PARENT}, {}",
                known()
            );
        }
        let series = match (place(SERIES), &reading.series) {
            (Some(place), None) => Series::InColumn(place),
            (None, Some(name)) => Series::Named(name.clone()),
            (None, None) => bail!("there is no column {SERIES}; name the series with --series"),
            (Some(_), Some(_)) => bail!("there is a column {SERIES}, so leave --series out"),
        };
        let times =
            TimeReader { zone: reading.timezone.clone().unwrap_or_default(), order: reading.date_order, format: None };
        Ok(Self {
            cells: Cells {
                times,
                has_zone: reading.timezone.is_some(),
                decimal: reading.decimal,
                doubts_points: delimiter == b';',
                mark_so_far: None,
            },
            fields: fields.into_iter().filter(|(_, field)| field.name != WAS_UPDATED).collect(),
            unnamed: (1..header.len()).filter(|place| !used.contains(place)).collect(),
            width: used.into_iter().max().unwrap_or(0) + 1,
            parent: place(PARENT),
            latest_line: None,
            series,
            reader,
        })
    }

    /// The next rows. There are none at the end.
    pub(super) fn next_page(&mut self) -> anyhow::Result<Page> {
        let (mut page, mut record) = (BTreeMap::<_, Vec<Column>>::new(), StringRecord::new());
        let (start, mut cells) = (self.reader.position().byte(), 0);
        while cells < CELLS_PER_PAGE
            && self.reader.position().byte() - start < BYTES_PER_PAGE
            && self.read(&mut record)?
        {
            let Some(line) = self.latest_line else { continue };
            let (names, row) = self.row(&record).with_context(|| format!("line {line}"))?;
            let columns = page
                .entry(names)
                .or_insert_with(|| self.fields.iter().map(|(_, field)| Column::all_null(field, 0)).collect());
            cells += row.len();
            columns.iter_mut().zip(row).for_each(|(column, cell)| column.push(cell));
        }
        page.into_iter().map(|(names, columns)| Ok((names, Table::new(columns)?))).collect()
    }

    fn read(&mut self, record: &mut StringRecord) -> anyhow::Result<bool> {
        let line = self.reader.position().line();
        self.reader.get_mut().set_limit(MAX_LINE_BYTES);
        let found = self.reader.read_record(record).map_err(unreadable)?;
        ensure!(
            self.reader.get_ref().limit() > 0,
            "line {line} is longer than 4 MiB; look for a quote that is not closed"
        );
        if let (false, Some(line)) = (found, self.latest_line) {
            bail!("line {line} has a quote that is not closed");
        }
        let is_blank = record.iter().all(|cell| cell.trim().is_empty());
        self.latest_line = record.position().filter(|_| !is_blank).map(csv::Position::line);
        Ok(found)
    }

    fn row<'a>(&mut self, record: &'a StringRecord) -> anyhow::Result<(Names, Vec<Value<'a>>)> {
        let has_more = record.iter().skip(self.width).any(|cell| !cell.trim().is_empty());
        ensure!(
            record.len() >= self.width && !has_more,
            "it has {} cells, and the first line {}; put a cell that holds the separator in quotes",
            record.len(),
            self.width
        );
        let text = |place: usize| undefused(record.get(place).unwrap_or_default());
        if let Some(place) = self.unnamed.iter().find(|place| !text(**place).trim().is_empty()) {
            bail!("it has a value in column {}, which the first line gives no name", place + 1);
        }
        let series = match &self.series {
            Series::InColumn(place) => text(*place).trim(),
            Series::Named(name) => name,
        };
        ensure!(!series.is_empty(), "it names no series");
        let parent = self.parent.map(|place| text(place).trim()).filter(|parent| !parent.is_empty());

        let (mut row, mut start) = (Vec::new(), None);
        for (place, Field { name, kind }) in &self.fields {
            let cell = self
                .cells
                .read(text(*place), *kind)
                .map_err(|problem| anyhow!("{name}: {:?} {problem}", excerpt(text(*place))))?;
            match (name.as_str(), &cell) {
                (TIMESTAMP | WINDOW_END, Value::Null) => bail!("it has no {name}"),
                (TIMESTAMP, &Value::DateTime(time)) => start = Some(time),
                (WINDOW_END, &Value::DateTime(end)) => {
                    ensure!(start < Some(end), "its {WINDOW_END} is not after its {TIMESTAMP}")
                }
                _ => {}
            }
            row.push(cell);
        }
        Ok(((series.into(), parent.map(Into::into)), row))
    }
}

impl Cells {
    /// The error is the rest of a sentence that starts with the text.
    fn read<'a>(&mut self, text: &'a str, kind: Kind) -> Result<Value<'a>, String> {
        let value = match (kind, text.trim()) {
            (Kind::String, _) if !text.is_empty() => text.into(),
            (_, "") => Value::Null,
            (Kind::DateTime, text) => self.time(text)?,
            (Kind::Double | Kind::Int | Kind::Long, text) => match Number::read(text) {
                Some(number) => self.number(number)?.into(),
                None => text.into(),
            },
            (_, text) => text.into(),
        };
        value.into_kind(kind).ok_or_else(|| format!("is no {kind}; mend it, or leave the cell empty"))
    }

    fn number(&mut self, number: Number) -> Result<Numeric, &'static str> {
        match (number, self.decimal) {
            (_, Some(_)) => number.alone(self.decimal).ok_or("has another decimal mark than --decimal gives"),
            (Number::Plain(value), None) => Ok(value),
            (Number::Either(..), None) if self.doubts_points => Err(AMBIGUOUS),
            (Number::Marked(mark, _) | Number::Either(mark, _), None)
                if *self.mark_so_far.get_or_insert(mark) != mark =>
            {
                Err("is written with another mark than an earlier number; give the file's decimal mark with --decimal")
            }
            (_, None) => number.alone(None).ok_or(AMBIGUOUS),
        }
    }

    fn time(&mut self, text: &str) -> Result<Value<'static>, &'static str> {
        match self.times.locate(&text.into()) {
            Ok((_, true)) if !self.has_zone => Err("has no offset; say which zone it is in, such as --timezone UTC"),
            Ok((Local::Once(time), _)) => Ok(time.into()),
            Ok((Local::Twice(..), _)) => Err("was on the clocks twice; add its offset"),
            Ok((Local::Skipped(_), _)) => Err("was never on the clocks; check --timezone"),
            Err(TimeError::OpenOrder) => Err("does not tell the day from the month; add --date-order dmy or mdy"),
            Err(TimeError::Unreadable | TimeError::OpenEpoch) => {
                Err("is no time in a known form; write it as 2026-03-01T08:00:00Z")
            }
        }
    }
}

/// The commonest one in the first line.
fn delimiter_of(text: &[u8]) -> u8 {
    let first_line = text.split(|byte| b"\r\n".contains(byte)).find(|line| !line.is_empty()).unwrap_or_default();
    b"\t;,".iter().copied().max_by_key(|mark| first_line.iter().filter(|&byte| byte == mark).count()).unwrap_or(b',')
}

/// Takes off the apostrophe with which an export keeps a spreadsheet from running a text.
fn undefused(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text)
}

fn unreadable(error: csv::Error) -> anyhow::Error {
    match error.kind() {
        csv::ErrorKind::Utf8 { pos, .. } => {
            anyhow!("line {} is not UTF-8; save the file as UTF-8", pos.as_ref().map_or(1, csv::Position::line))
        }
        _ => error.into(),
    }
}
