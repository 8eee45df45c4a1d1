//! Walks a JSON document once, without building a tree of it, and hands what it finds to a [`Delivery`].

use std::{collections::BTreeMap, fmt};

use bulkhead_sdk::model::Value;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::{delivery::Delivery, mapping::Mapping};

/// The error gives the line and column.
pub(crate) fn read<'de>(text: &'de str, mapping: &'de Mapping, delivery: &mut Delivery<'de>) -> serde_json::Result<()> {
    let mut json = serde_json::Deserializer::from_str(text);
    Walk { at: Place::Path(&mapping.path), mapping, delivery }.deserialize(&mut json)?;
    json.end()
}

/// What is due at a point in the document.
#[derive(Clone, Copy)]
enum Place<'m> {
    /// An object with the first of these properties or, at their end, the list of series.
    Path(&'m [String]),
    Series,
    Values,
    Value,
}

struct Walk<'w, 'de> {
    at: Place<'de>,
    mapping: &'de Mapping,
    delivery: &'w mut Delivery<'de>,
}

impl<'de> Walk<'_, 'de> {
    fn on_to(&mut self, at: Place<'de>) -> Walk<'_, 'de> {
        Walk { at, mapping: self.mapping, delivery: self.delivery }
    }

    fn follow<M: MapAccess<'de>>(mut self, step: &str, rest: &'de [String], mut object: M) -> Result<(), M::Error> {
        let mut found = false;
        while let Some(key) = object.next_key::<Value<'_>>()? {
            if key == step.into() {
                found = true;
                object.next_value_seed(self.on_to(Place::Path(rest)))?;
            } else {
                object.next_value::<IgnoredAny>()?;
            }
        }
        if found { Ok(()) } else { Err(Error::custom(format_args!("settings.path names {step:?}, which is missing"))) }
    }

    fn series<M: MapAccess<'de>>(mut self, mut object: M) -> Result<(), M::Error> {
        let (mut properties, mut has_values) = (BTreeMap::new(), false);
        while let Some(Value::String(key)) = object.next_key()? {
            if key == self.mapping.values_property {
                has_values = true;
                object.next_value_seed(self.on_to(Place::Values))?;
            } else if self.mapping.wants_of_series(&key) {
                properties.insert(key, object.next_value()?);
            } else {
                object.next_value::<IgnoredAny>()?;
            }
        }
        self.delivery.end_series(&properties, has_values).map_err(Error::custom)
    }

    fn value<M: MapAccess<'de>>(self, mut object: M) -> Result<(), M::Error> {
        while let Some(Value::String(key)) = object.next_key()? {
            if self.mapping.per_value.iter().any(|source| source.property == key) {
                self.delivery.property(&key, object.next_value()?);
            } else {
                object.next_value::<IgnoredAny>()?;
            }
        }
        self.delivery.end_value();
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.at {
            Place::Path([step, ..]) => write!(f, "an object with {step:?}"),
            Place::Path([]) => f.write_str("a list of series"),
            Place::Series => f.write_str("a series, as an object"),
            Place::Values => write!(f, "{:?} as a list", self.mapping.values_property),
            Place::Value => f.write_str("a value, as an object"),
        }
    }

    fn visit_map<M: MapAccess<'de>>(self, object: M) -> Result<(), M::Error> {
        match self.at {
            Place::Path([step, rest @ ..]) => self.follow(step, rest, object),
            // What is converted from XML often has a lone item in the place of a list of one.
            Place::Path([]) | Place::Series => self.series(object),
            Place::Values | Place::Value => self.value(object),
        }
    }

    fn visit_seq<S: SeqAccess<'de>>(mut self, mut list: S) -> Result<(), S::Error> {
        let item = match self.at {
            Place::Path([]) => Place::Series,
            Place::Path(steps) => Place::Path(steps),
            Place::Values => Place::Value,
            Place::Series | Place::Value => return Err(Error::invalid_type(serde::de::Unexpected::Seq, &self)),
        };
        while list.next_element_seed(self.on_to(item))?.is_some() {}
        Ok(())
    }

    /// Null stands for an empty list, or for a value without bounds.
    fn visit_unit<E: Error>(self) -> Result<(), E> {
        if let Place::Value = self.at {
            self.delivery.end_value();
        }
        Ok(())
    }
}
