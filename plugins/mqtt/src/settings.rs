//! What the operator can say about the payloads. `docs/mqtt.md` explains each key.

use std::collections::BTreeMap;

use bulkhead_sdk::read::{DateOrder, Mark, TimeFormat, Zone, quality::Scale};

#[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// The property that holds the time. If it is empty, every value is dated by its arrival.
    pub(crate) time_property: Option<String>,
    /// The property that names a series, in a list or in a whole message.
    pub(crate) name_property: Option<String>,
    /// By the archive's column, the property that fills it, where that has another name.
    pub(crate) properties: BTreeMap<String, String>,
    /// Properties that are not recorded.
    pub(crate) ignore: Vec<String>,
    /// For times without an offset. Left out, UTC.
    pub(crate) timezone: Option<Zone>,
    pub(crate) time_format: Option<TimeFormat>,
    pub(crate) date_order: Option<DateOrder>,
    pub(crate) decimal: Option<Mark>,
    /// By what a payload says, the OPC quality that it means.
    pub(crate) qualities: Scale,
    /// One message may not fill the archive with series.
    pub(crate) max_values: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            time_property: None,
            name_property: None,
            properties: BTreeMap::new(),
            ignore: Vec::new(),
            timezone: None,
            time_format: None,
            date_order: None,
            decimal: None,
            qualities: Scale::default(),
            max_values: 1000,
        }
    }
}
