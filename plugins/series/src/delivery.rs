//! Turns the values of one document into rows of one batch, and counts those that cannot be used.

use std::{borrow::Cow, collections::BTreeMap};

use bulkhead_sdk::archive::{Batch, TIMESTAMP, WINDOW_END};
use bulkhead_sdk::{model::Value, prelude::*};

use crate::mapping::{Mapping, NamePart, Source};

/// Small enough that a long text, repeated in every row of a chunk, still fits in memory.
const CHUNK_ROWS: usize = 1024;

type Properties<'a> = BTreeMap<Cow<'a, str>, Value<'a>>;

pub(crate) struct Delivery<'a> {
    mapping: &'a Mapping,
    pub(crate) batch: Batch<'static>,
    /// What the current value has for each of `mapping.per_value`.
    found: Vec<Value<'a>>,
    /// The current series' values. Its name may come only after them.
    chunks: Vec<Vec<Column>>,
    rows: usize,
    pub(crate) flaws: Flaws,
    /// What the archive answered, if that ended the reading.
    pub(crate) failure: Option<Error>,
}

/// How often each thing was wrong, with the first case.
#[derive(Default)]
pub(crate) struct Flaws(BTreeMap<&'static str, (usize, String)>);

impl Flaws {
    fn count(&mut self, what: &'static str, times: usize, case: impl FnOnce() -> String) {
        self.0.entry(what).or_insert_with(|| (0, case())).0 += times;
    }

    pub(crate) fn summary(&self) -> Option<String> {
        let each = self.0.iter().map(|(what, (count, first))| format!("{what}: {count} (first: {first})"));
        each.reduce(|all, next| format!("{all}; {next}"))
    }

    fn cell<'a>(&mut self, source: &'a Source, found: Value<'a>) -> Result<Value<'a>, String> {
        Ok(source.cell(found.clone())?.unwrap_or_else(|| {
            let case = || format!("{} is {:?}", source.property, format!("{:.40}", found.to_string()));
            self.count("cells stored as null, since `map` lacks them", 1, case);
            Value::Null
        }))
    }
}

impl<'a> Delivery<'a> {
    pub(crate) fn new(mapping: &'a Mapping, batch: Batch<'static>) -> Self {
        let found = vec![Value::Null; mapping.per_value.len()];
        Self { mapping, batch, found, chunks: Vec::new(), rows: 0, flaws: Flaws::default(), failure: None }
    }

    /// Takes a property of the current value.
    pub(crate) fn property(&mut self, name: &str, value: Value<'a>) {
        let slots = self.mapping.per_value.iter().zip(&mut self.found);
        slots.filter(|(source, _)| source.property == name).for_each(|(_, found)| *found = value.clone());
    }

    pub(crate) fn end_value(&mut self) {
        match self.convert_value() {
            Ok(()) => self.keep_value(),
            Err(reason) => self.flaws.count("values skipped", 1, || reason),
        }
        self.found.fill(Value::Null);
    }

    fn convert_value(&mut self) -> Result<(), String> {
        let mut start = None;
        for (source, found) in self.mapping.per_value.iter().zip(&mut self.found) {
            *found = self.flaws.cell(source, std::mem::replace(found, Value::Null))?;
            match (source.field.name.as_str(), &*found) {
                (TIMESTAMP | WINDOW_END, Value::Null) => return Err(format!("{} is missing", source.property)),
                (TIMESTAMP, Value::DateTime(time)) => start = Some(*time),
                (WINDOW_END, Value::DateTime(end)) if Some(*end) <= start => {
                    return Err(format!("{} is {end}, which is not after the start", source.property));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn keep_value(&mut self) {
        if self.rows.is_multiple_of(CHUNK_ROWS) {
            self.chunks.push(self.mapping.per_value.iter().map(|source| Column::all_null(&source.field, 0)).collect());
        }
        self.rows += 1;
        let columns = self.chunks.last_mut().into_iter().flatten();
        columns.zip(self.found.drain(..)).for_each(|(column, cell)| column.push(cell));
        self.found.resize(self.mapping.per_value.len(), Value::Null);
    }

    /// Adds the values since the last series to the batch, with what this series says of them all.
    pub(crate) fn end_series(&mut self, properties: &Properties<'a>, has_values: bool) -> Result<()> {
        let (chunks, rows) = (std::mem::take(&mut self.chunks), std::mem::take(&mut self.rows));
        let (name, shared) = match self.identify(properties, has_values) {
            Ok(series) => series,
            Err(reason) => {
                self.flaws.count("series skipped", 1, || format!("{reason}, with {rows} values"));
                return Ok(());
            }
        };
        let parent = self.mapping.parent_property.as_ref().and_then(|property| text(properties, property));
        for mut columns in chunks {
            let rows = columns.first().map_or(0, |first| first.values.len());
            for (source, cell) in self.mapping.per_series.iter().zip(&shared) {
                let column = columns.push_mut(Column::all_null(&source.field, 0));
                (0..rows).for_each(|_| column.push(cell.clone()));
            }
            let added = self.batch.add(&name, parent.as_deref(), Table::new(columns)?);
            added.inspect_err(|error| self.failure = Some(error.clone()))?;
        }
        Ok(())
    }

    /// The series' name, and its cell for each of `mapping.per_series`.
    fn identify(&mut self, properties: &Properties<'a>, has_values: bool) -> Result<(String, Vec<Value<'a>>), String> {
        let mapping = self.mapping;
        if !has_values {
            return Err(format!("{} is missing", mapping.values_property));
        }
        let part = |part: &NamePart| match part {
            NamePart::Text(fixed) => Ok(fixed.clone()),
            NamePart::Property(property) => text(properties, property).ok_or_else(|| format!("{property} is missing")),
        };
        let name = mapping.name.iter().map(part).collect::<Result<_, _>>()?;
        let found = |source: &Source| properties.get(source.property.as_str()).cloned().unwrap_or(Value::Null);
        let cells = mapping.per_series.iter().map(|source| self.flaws.cell(source, found(source)));
        Ok((name, cells.collect::<Result<_, _>>()?))
    }
}

fn text(properties: &Properties<'_>, name: &str) -> Option<String> {
    properties.get(name).filter(|value| **value != Value::Null).map(Value::to_string).filter(|text| !text.is_empty())
}
