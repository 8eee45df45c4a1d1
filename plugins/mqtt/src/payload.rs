//! Turns a message into rows.

use std::collections::BTreeMap;

use bulkhead_sdk::archive::TIMESTAMP;
use bulkhead_sdk::model::{Field, Value};
use bulkhead_sdk::prelude::*;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

pub(crate) const VALUE: &str = "Value";
const QUALITY: &str = "Quality";
/// If the archive has this column, it takes the values that `Value` cannot hold.
const TEXT: &str = "Text";
/// One message may not fill the archive with series.
const MAX_SAMPLES: usize = 1000;

type Object = Map<String, Json>;

#[derive(Default)]
pub(crate) struct Reader {
    /// Each of the archive's columns, and the property that fills it.
    columns: Vec<(Field, String)>,
}

impl Reader {
    pub(crate) fn new(schema: Schema, time_property: &str, properties: &BTreeMap<String, String>) -> Self {
        let with_property = |field: Field| {
            let default = if field.name == TIMESTAMP { time_property } else { &field.name };
            let property = properties.get(&field.name).map_or(default, String::as_str).to_owned();
            (field, property)
        };
        Self { columns: schema.fields.into_iter().map(with_property).collect() }
    }

    /// One row for each series that the message has a value for.
    pub(crate) fn samples(&self, topic: &str, payload: &[u8], arrival: Ticks) -> Result<Vec<(String, Table)>> {
        let text = str::from_utf8(payload).map_err(|_| Error::plugin("its payload is not UTF-8 text"))?;
        let mut found = Vec::new();
        let json = match text.trim_start_matches('\u{feff}').trim() {
            // This only clears a retained message.
            "" => return Ok(Vec::new()),
            text if text.starts_with(['{', '[']) => serde_json::from_str(text)
                .map_err(|error| Error::plugin(format!("its payload is malformed JSON: {error}")))?,
            text => serde_json::from_str(text).unwrap_or_else(|_| Json::from(text)),
        };
        self.find_values(topic.into(), &json, &mut Vec::new(), &mut found)?;
        let mut samples = Vec::new();
        let mut first_error = None;
        for (series, value, around) in found {
            match self.row(value, &around, arrival) {
                Ok(row) => samples.push((series, row)),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        // An object often has a name or a unit beside its numbers, which is no reason to lose those.
        first_error.filter(|_| samples.is_empty()).map_or(Ok(samples), Err)
    }

    /// An object with the value's property is one sample. In any other, each property is a series of its own.
    fn find_values<'a>(
        &self,
        series: String,
        json: &'a Json,
        around: &mut Vec<&'a Object>,
        found: &mut Vec<(String, &'a Json, Vec<&'a Object>)>,
    ) -> Result<()> {
        match json {
            _ if found.len() == MAX_SAMPLES => return Err(Error::plugin(format!("it has over {MAX_SAMPLES} values"))),
            Json::Object(object) => {
                around.push(object);
                let value = self.columns.iter().find(|(field, _)| field.name == VALUE);
                match value.and_then(|(_, name)| property(object, name)) {
                    Some(value) => self.find_values(series, value, around, found)?,
                    None => {
                        for (name, inner) in object.iter().filter(|(name, _)| !self.fills_a_column(name)) {
                            self.find_values(format!("{series}/{name}"), inner, around, found)?;
                        }
                    }
                }
                around.pop();
            }
            Json::Array(items) => {
                // A list of objects is a batch of samples. In any other, the position tells the values apart.
                for (position, item) in items.iter().enumerate() {
                    let series = if item.is_object() { series.clone() } else { format!("{series}/{position}") };
                    self.find_values(series, item, around, found)?;
                }
            }
            scalar => found.push((series, scalar, around.clone())),
        }
        Ok(())
    }

    fn fills_a_column(&self, name: &str) -> bool {
        self.columns.iter().any(|(field, property)| field.name != TEXT && property.eq_ignore_ascii_case(name))
    }

    /// Its other cells come from the nearest object around the value that has them.
    fn row(&self, value: &Json, around: &[&Object], arrival: Ticks) -> Result<Table> {
        let cell = |json: &Json, kind| Some(Value::deserialize(json).ok()?.into_kind(kind)?.into_owned());
        let misfit = self.columns.iter().any(|(field, _)| field.name == VALUE && cell(value, field.kind).is_none());
        let has_text = self.columns.iter().any(|(field, _)| field.name == TEXT && field.kind == Kind::String);
        let column = |(field, name): &(Field, String)| {
            let given = match field.name.as_str() {
                VALUE => Some(value).filter(|_| !(misfit && has_text)),
                TEXT if misfit => Some(value),
                _ => around.iter().rev().find_map(|object| property(object, name)).filter(|json| !json.is_null()),
            };
            let mut column = Column::all_null(field, 0);
            column.push(match (field.name.as_str(), given.map(|json| (cell(json, field.kind), json))) {
                (_, Some((Some(cell), _))) => cell,
                (TIMESTAMP, None) => arrival.into(),
                (QUALITY, None) => (if value.is_null() { BAD } else { GOOD }).into(),
                (QUALITY, Some((None, word))) => quality_of(word).into(),
                (TIMESTAMP | VALUE, Some((None, json))) => return Err(unfit(field, json)),
                _ => Value::Null,
            });
            Ok(column)
        };
        Ok(Table::new(self.columns.iter().map(column).collect::<Result<_>>()?)?)
    }
}

fn property<'a>(object: &'a Object, name: &str) -> Option<&'a Json> {
    let any_case = || object.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, json)| json);
    object.get(name).or_else(any_case)
}

fn quality_of(word: &Json) -> i32 {
    if word.as_str().is_some_and(|word| word.eq_ignore_ascii_case("good")) { GOOD } else { BAD }
}

fn unfit(Field { name, kind }: &Field, json: &Json) -> Error {
    let fix = if name == VALUE { "; to keep texts, give the archive a string column named Text" } else { "" };
    Error::plugin(format!("{name} must be a {kind}, and {:.60} is none{fix}", json.to_string()))
}
