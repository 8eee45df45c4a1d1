//! The query string. An unknown parameter is refused, as a misspelt `from` would give other rows without a word.

use bulkhead_net::excerpt;

use super::{Refusal, reply::Format};
use crate::export::Selection;

pub(super) struct Parameters {
    pub(super) paths: Vec<String>,
    pub(super) selection: Selection,
    pub(super) format: Format,
}

impl Parameters {
    pub(super) fn read(pairs: Vec<(String, String)>, known: &[&str]) -> Result<Self, Refusal> {
        let (mut paths, mut selection, mut format) = (Vec::new(), Selection::default(), Format::Json);
        for (name, value) in pairs {
            let invalid = |problem: &str| Refusal::Invalid(format!("`{}` {problem}", excerpt(&name)));
            match (known.contains(&name.as_str()).then_some(name.as_str()), value.as_str()) {
                (Some("path"), _) => paths.push(value),
                (Some("from"), _) => selection.from = Some(value),
                (Some("to"), _) => selection.to = Some(value),
                (Some("where"), _) => selection.condition = Some(value),
                (Some("limit"), _) => {
                    selection.limit = Some(value.parse().map_err(|_| invalid("takes a number of rows"))?)
                }
                (Some("timezone"), _) => {
                    selection.timezone = Some(value.parse().map_err(|problem: String| invalid(&excerpt(&problem)))?)
                }
                (Some("format"), "json") => format = Format::Json,
                (Some("format"), "csv") => format = Format::Csv,
                (Some("format"), "arrow") => format = Format::Arrow,
                (Some("format"), _) => return Err(invalid("takes json, csv or arrow")),
                _ => return Err(invalid(&format!("is no parameter here; there are {}", known.join(", ")))),
            }
        }
        Ok(Self { paths, selection, format })
    }
}
