//! The rows of some paths, for any window and a piece at a time. `query` and `/api/v1/range` both read through this.

mod paths;
mod reader;

use std::{collections::VecDeque, sync::Arc};

use anyhow::{Context, ensure};
use bulkhead_model::read::Zone;
use bulkhead_model::{Column, Comparison, Field, Kind, Predicate, Pushdown, Schema, Table, Ticks, Window};
use bulkhead_runtime::{Host, Scan, Unread};
pub(crate) use paths::{check_loaded, expand, matching};
use reader::Reader;

use crate::filter;

/// Which of a path's rows to read, as a user writes it.
#[derive(Default, clap::Args)]
pub(crate) struct Selection {
    /// The window's start: 2026-03-01, 2026-03-01T08:00+01:00 or -2h
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub(crate) from: Option<String>,
    /// The window's end, which is included [default: now]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub(crate) to: Option<String>,
    /// The zone to print times in, and to read those without an offset in, such as Europe/Berlin [default: UTC]
    #[arg(long, value_name = "ZONE")]
    pub(crate) timezone: Option<Zone>,
    /// A condition as in SQL: "Value > 5 AND Quality = 192"
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    pub(crate) condition: Option<String>,
    /// Sort keys as in SQL, for each path's rows: "Value DESC, Timestamp"
    #[arg(long, value_name = "KEYS")]
    pub(crate) order_by: Option<String>,
    /// Rows to leave out from the front of each path's
    #[arg(long, value_name = "ROWS")]
    pub(crate) skip: Option<u32>,
    /// The most rows to print of each path
    #[arg(long, value_name = "ROWS")]
    pub(crate) limit: Option<u32>,
}

/// Why an export has ended early.
pub(crate) enum Failure {
    Unread { path: String, why: Unread },
    TooMuchToSort,
}

pub(crate) struct Export {
    /// Those of every path, each name once. With several paths, the first holds the path.
    fields: Vec<Field>,
    names_paths: bool,
    total: usize,
    readers: VecDeque<Reader>,
}

impl Selection {
    /// The request for one path.
    pub(crate) fn pushdown(&self, schema: &Schema) -> anyhow::Result<Pushdown> {
        self.pushdown_within(self.bounds()?, schema)
    }

    fn bounds(&self) -> anyhow::Result<[Option<Ticks>; 2]> {
        let zone = self.timezone.clone().unwrap_or_default();
        let time = |text: &Option<String>| text.as_ref().map(|text| filter::time_in(text, &zone)).transpose();
        let (from, to) = (time(&self.from)?, time(&self.to)?);
        ensure!(from.zip(to).is_none_or(|(from, to)| from <= to), "--from lies after --to");
        Ok([from, to])
    }

    fn pushdown_within(&self, [from, to]: [Option<Ticks>; 2], schema: &Schema) -> anyhow::Result<Pushdown> {
        let mut conjuncts = Vec::new();
        for (op, time) in [(Comparison::Gte, from), (Comparison::Lte, to)] {
            if let Some(time) = time {
                let axis = schema.time_axis.as_ref();
                let axis =
                    axis.context("this path is a rowset, with no time axis; use --where in place of --from and --to")?;
                conjuncts.push(Predicate::compare(axis, op, time));
            }
        }
        let zone = self.timezone.clone().unwrap_or_default();
        conjuncts.extend(self.condition.as_ref().map(|text| filter::condition(text, schema, &zone)).transpose()?);
        Ok(Pushdown {
            predicate: Predicate::all(conjuncts),
            sort: self.order_by.as_ref().map(|text| filter::order(text, schema)).transpose()?.unwrap_or_default(),
            limit: self.limit.map(Into::into),
            skip: self.skip.map(Into::into),
        })
    }
}

impl Export {
    /// With `names_paths`, each row starts with its path. Nothing is read yet.
    pub(crate) fn new(
        host: &Arc<Host>,
        paths: Vec<(String, Arc<Schema>)>,
        names_paths: bool,
        selection: &Selection,
    ) -> anyhow::Result<Self> {
        let (bounds, mut fields, mut readers) = (selection.bounds()?, Vec::<Field>::new(), VecDeque::new());
        for (path, schema) in paths {
            let request = selection.pushdown_within(bounds, &schema);
            let request = if names_paths { request.with_context(|| format!("{path:?}")) } else { request }?;
            for field in &schema.fields {
                match fields.iter_mut().find(|known| known.name == field.name) {
                    Some(known) => known.kind = common_kind(known.kind, field.kind),
                    None => fields.push(field.clone()),
                }
            }
            readers.push_back(Reader::new(Scan::new(host.clone(), &path, &schema, &request), path, &schema, request));
        }
        if names_paths {
            let mut name = String::from("Path");
            while fields.iter().any(|field| field.name == name) {
                name.insert(0, '_');
            }
            fields.insert(0, Field::new(name, Kind::String));
        }
        Ok(Self { fields, names_paths, total: readers.len(), readers })
    }

    /// The columns. Where the paths differ in a column's kind, this one holds them all, and each piece keeps its own.
    pub(crate) fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The window of the path that is next.
    pub(crate) fn window(&self) -> Option<Window> {
        Some(self.readers.front()?.scan.window())
    }

    /// From 0 to 1.
    pub(crate) fn progress(&self) -> f64 {
        let current = self.readers.front().map_or(0.0, |reader| reader.scan.progress());
        ((self.total - self.readers.len()) as f64 + current) / self.total as f64
    }

    /// The next rows, which may be none. This reads one slice at the most.
    pub(crate) async fn next(&mut self) -> Result<Option<Table>, Failure> {
        while let Some(reader) = self.readers.front_mut() {
            let Some(rows) = reader.next().await? else {
                self.readers.pop_front();
                continue;
            };
            if let Some(new) =
                rows.columns().iter().find(|column| !self.fields.iter().any(|field| field.name == column.name))
            {
                return Err(reader.misshapen(format_args!("{:?} is new", new.name)));
            }
            let (count, mut columns) = (rows.len(), rows.into_columns());
            if let Some(field) = self.fields.first().filter(|_| self.names_paths) {
                columns.push(Column::new(&field.name, vec![reader.path.clone(); count]));
            }
            let column = |field: &Field| match columns.iter().position(|column| column.name == field.name) {
                Some(position) => columns.swap_remove(position),
                None => Column::all_null(field, count),
            };
            return Table::new(self.fields.iter().map(column).collect())
                .map(Some)
                .map_err(|error| reader.misshapen(error));
        }
        Ok(None)
    }
}

fn common_kind(one: Kind, other: Kind) -> Kind {
    match (one, other) {
        _ if one == other => one,
        (Kind::Int | Kind::Long, Kind::Int | Kind::Long) => Kind::Long,
        (Kind::Int | Kind::Long | Kind::Double | Kind::Bool, Kind::Int | Kind::Long | Kind::Double | Kind::Bool) => {
            Kind::Double
        }
        _ => Kind::String,
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unread { path, why: Unread::NotServed } => write!(f, "the source has nothing at {path:?}"),
            Self::Unread { path, why: Unread::Failed(fault) } => {
                write!(f, "{path}: the call failed (cause: {}): {}", fault.blame, fault.message)
            }
            Self::TooMuchToSort => write!(
                f,
                "sorting would take over {} MiB; add --limit, or sort the output",
                reader::MAX_SORTED_BYTES >> 20
            ),
        }
    }
}
