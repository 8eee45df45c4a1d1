//! What the operator says about an API. `docs/rest.md` explains each key.

use std::{collections::BTreeMap, fmt::Display, num::NonZeroUsize};

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::read::{DateOrder, Mark, TimeFormat, TimeReader, Zone, quality::Scale};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SeriesSettings {
    #[serde(flatten)]
    pub(crate) endpoint: EndpointSettings,
    /// A request that lists the values of the template's parameters.
    pub(crate) list: Option<ListSettings>,

    /// Selects a row's time, such as `$.t`.
    pub(crate) time: String,
    /// Selects a row's value, such as `$.v`.
    pub(crate) value: String,
    /// Selects a row's quality. Left out, it is 192.
    pub(crate) quality: Option<String>,
    /// What the values are.
    #[serde(default)]
    pub(crate) kind: ValueKind,
    /// What a numeric time counts since 1970.
    time_unit: Option<TimeUnit>,
    time_format: Option<TimeFormat>,
    pub(crate) timezone: Option<Zone>,
    date_order: Option<DateOrder>,
    pub(crate) decimal: Option<Mark>,
    /// What stands for no value.
    #[serde(default)]
    pub(crate) missing: Vec<String>,
    #[serde(default)]
    pub(crate) qualities: Scale,

    /// No request spans more than this.
    pub(crate) max_window: Option<Period>,
    /// For an API that cuts a reply at this many rows without a word.
    pub(crate) max_rows: Option<NonZeroUsize>,
    /// Nothing is asked for before this date.
    pub(crate) earliest: Option<String>,
    /// Nothing is asked for further than this past the present.
    pub(crate) ahead: Option<Period>,

    /// The unit of the values, for people to read.
    pub(crate) unit: Option<String>,
    /// What the values mean, for people to read.
    pub(crate) description: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ListSettings {
    #[serde(flatten)]
    pub(crate) endpoint: EndpointSettings,
    pub(crate) values: ListedValues,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "expected a selector, or a table with one for each parameter")]
pub(crate) enum ListedValues {
    One(String),
    ByParameter(BTreeMap<String, String>),
}

/// The request, and how its pages follow one another.
#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub(crate) struct EndpointSettings {
    /// The path to GET, such as `/v1/stations/{Id}/readings`.
    pub(crate) get: Option<String>,
    /// The path to POST to, in place of `get`.
    pub(crate) post: Option<String>,
    /// Parameters, in which `{start}` and `{end}` stand for the window.
    pub(crate) query: Map<String, Json>,
    /// Fixed headers.
    pub(crate) headers: BTreeMap<String, String>,
    /// For `post`, sent as JSON.
    pub(crate) body: Option<Json>,

    /// Selects the rows, such as `$.data[*]`.
    pub(crate) rows: Option<String>,
    /// Selects what the API says, with status 200, when it has failed.
    pub(crate) error: Option<String>,
    /// Whether the API leaves out a list that would be empty.
    pub(crate) omits_empty: bool,
    /// A status other than 204 that means no rows.
    pub(crate) empty_status: Option<u16>,

    /// Selects the link to the next page.
    pub(crate) next: Option<String>,
    /// Selects the `{cursor}` of the next page.
    pub(crate) cursor: Option<String>,
    /// The number of the first `{page}`.
    pub(crate) first_page: Option<u64>,
    /// With `false`, signs of further pages are ignored.
    pub(crate) paged: Option<bool>,
}

#[derive(Clone, Copy, Default, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ValueKind {
    #[default]
    Double,
    Long,
    Bool,
    String,
    Text,
}

impl From<ValueKind> for Kind {
    fn from(kind: ValueKind) -> Self {
        match kind {
            ValueKind::Double => Self::Double,
            ValueKind::Long => Self::Long,
            ValueKind::Bool => Self::Bool,
            ValueKind::String | ValueKind::Text => Self::String,
        }
    }
}

// Each stands for the power of ten of it that a second has.
#[derive(Clone, Copy, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum TimeUnit {
    S = 0,
    Ms = 3,
    Us = 6,
    Ns = 9,
}

impl SeriesSettings {
    pub(crate) fn time_reader(&self) -> Result<TimeReader, String> {
        let format = match (self.time_unit, &self.time_format) {
            (Some(_), Some(_)) => return Err("time_unit: `time_format` is set too; keep one".into()),
            (Some(unit), None) => Some(TimeFormat::Unix(unit as u32)),
            (None, format) => format.clone(),
        };
        Ok(TimeReader { zone: self.timezone.clone().unwrap_or_default(), format, order: self.date_order })
    }
}

/// `problem` starts with the key that it is about.
pub(crate) fn mistake(series: &str, problem: impl Display) -> Error {
    Error::configuration(format_args!("settings.series.{series:?}.{problem}"))
}
