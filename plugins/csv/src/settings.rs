//! The operator's settings.

use std::collections::BTreeMap;

use bulkhead_sdk::{model::Period, read::quality::Scale};
use encoding_rs::Encoding;
use serde::Deserialize;

use crate::cell::{ColumnKind, Mark};
use crate::time::{DateOrder, Part, TimeFormat, Zone};

/// Declares the settings that a file's own replace.
macro_rules! options {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// The settings. Whatever is not set is found from each file.
        #[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct Options {
            $($(#[$doc])* pub(crate) $name: Option<$type>,)*
            /// Settings for the files that match a name or pattern.
            pub(crate) files: BTreeMap<String, Options>,
            /// Whether `timezone` was set for this very file, and so beats the zone that it states.
            #[serde(skip)]
            pub(crate) has_own_timezone: bool,
        }

        impl Options {
            pub(crate) fn overridden_by(self, other: &Self) -> Self {
                Self { $($name: other.$name.clone().or(self.$name),)* files: BTreeMap::new(), ..self }
            }

            /// The keys that are set, with one such as `kinds.Flow` for each of `kinds`.
            pub(crate) fn keys(&self) -> Vec<String> {
                let set = [$((stringify!($name), self.$name.is_some())),*].into_iter().filter(|&(key, is_set)| is_set && key != "kinds");
                let kinds = self.kinds.iter().flat_map(BTreeMap::keys).map(|name| format!("kinds.{name:?}"));
                set.map(|(key, _)| key.into()).chain(kinds).collect()
            }
        }
    };
}

options! {
    /// For times without an offset: an IANA name, or an offset such as `+01:00`. Left out, UTC.
    timezone: String,
    /// For dates that do not start with a four-digit year.
    date_order: DateOrder,
    /// A label such as `windows-1252`. Left out, UTF-8.
    encoding: String,
    /// More markers for a missing value, such as `-9999`.
    missing: Vec<String>,
    /// One ASCII character. A space stands for any number of them.
    separator: char,
    /// Counted from 1. With 0, the file has no names.
    header_line: u64,
    /// The first line of data.
    data_line: u64,
    /// With an empty list, the file is only a rowset.
    time_column: TimeColumns,
    /// Whether each value has the time in the nearest column to its left.
    own_times: bool,
    /// How long each of a day's numbered periods is.
    period: Period,
    /// `calendar`, `unix`, `unix_ms`, `unix_us`, `unix_ns`, `excel`, `ticks`, or a `strptime` pattern.
    time_format: TimeFormat,
    /// The decimal mark.
    decimal: Mark,
    /// With an empty list, the file is wide.
    tag_column: Names,
    /// The columns of a long file that hold values.
    value_column: Names,
    /// The columns that hold qualities.
    quality_column: Names,
    /// The OPC quality for each of the file's own.
    qualities: Scale,
    /// By the name of a column or tag.
    kinds: BTreeMap<String, ColumnKind>,
    /// The name under which files are served as one.
    join: String,
    /// Leaves a file out, or with `false` reads one that has another extension.
    ignore: bool,
}

/// One column's name, or a list of them.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "expected a column's name, or a list of names")]
pub(crate) enum Names {
    One(String),
    Many(Vec<String>),
}

#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a column's name, a list of names, or a table such as { date = \"Day\", hour = \"HE\" }"
)]
pub(crate) enum TimeColumns {
    Listed(Names),
    ByPart(BTreeMap<Part, String>),
}

impl Names {
    pub(crate) fn as_slice(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Many(names) => names,
        }
    }
}

impl Options {
    pub(crate) fn zone(&self) -> Result<Option<Zone>, String> {
        self.timezone.as_deref().map(str::parse).transpose().map_err(|problem| format!("timezone: {problem}"))
    }

    pub(crate) fn encoding(&self) -> Result<&'static Encoding, String> {
        let Some(label) = &self.encoding else { return Ok(encoding_rs::UTF_8) };
        // Files are decoded from any line onward, which an encoding with shift states does not allow.
        Encoding::for_label_no_replacement(label.as_bytes())
            .filter(|&encoding| encoding != encoding_rs::ISO_2022_JP)
            .ok_or_else(|| format!("encoding: {label:?} is not supported; give a label like \"windows-1252\""))
    }

    pub(crate) fn kind_of(&self, name: &str) -> Option<ColumnKind> {
        self.kinds.as_ref()?.get(name).copied()
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        self.zone()?;
        self.encoding()?;
        if self.separator.is_some_and(|separator| !separator.is_ascii() || "\"\r\n".contains(separator)) {
            Err("separator: give one ASCII character other than a quote or a line end".into())
        } else if self.join.as_deref() == Some("") {
            Err("join: give the name that the files are served under".into())
        } else if matches!(&self.time_column, Some(TimeColumns::ByPart(parts)) if !parts.contains_key(&Part::Date) && !parts.contains_key(&Part::Year))
        {
            Err("time_column: give a `date` or a `year`".into())
        } else if matches!(&self.time_column, Some(TimeColumns::ByPart(parts)) if parts.contains_key(&Part::Period))
            && self.period.is_none()
        {
            Err("period: `time_column` has one, so give its length, such as \"30m\"".into())
        } else {
            Ok(())
        }
    }
}
