//! `[archives.NAME]`, as the operator writes it.

mod check;

use std::collections::BTreeMap;

use bulkhead_model::{Kind, Period};
use bulkhead_net::{SecretSource, TlsConfig};
use serde::{Deserialize, Deserializer, Serialize};
use toml::Spanned;

use crate::rollup::{Aggregate, Bucket};

/// One archive's table in the configuration.
///
/// The order of columns comes from their place in the text, so deserialize this from TOML text, and not from a
/// `toml::Value` or through `#[serde(flatten)]`.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self")]
#[schemars(!remote, deny_unknown_fields)]
pub struct ArchiveConfig {
    /// Whether a row has an instant or a window.
    pub kind: ArchiveKind,
    /// A PostgreSQL URL. Without one, the archive is a SQLite file in the state folder.
    pub url: Option<SecretSource>,
    /// For `url`. With any of these keys, TLS is required.
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    pub tls: TlsConfig,
    /// The usual distance between rows. Rollup buckets must be multiples of it; rows need not keep to it.
    pub period: Option<Period>,
    /// Names and kinds, in the order written.
    #[serde(deserialize_with = "in_written_order")]
    #[schemars(with = "BTreeMap<String, Kind>")]
    pub columns: Vec<(String, Kind)>,
    /// What decides between two writes to one row. The first key that tells them apart wins.
    #[serde(default)]
    pub precedence: Vec<PrecedenceKey>,
    /// How far behind a rollup's watermark a write still recomputes its buckets.
    pub max_retroactive_reach: Option<Period>,
    /// How long rows are kept. Anchors and rollups stay.
    pub retention: Option<Period>,
    /// Aggregates over buckets of time, by name.
    #[serde(default)]
    pub rollups: BTreeMap<String, RollupConfig>,
}

bulkhead_net::deserialize_with_tls!(ArchiveConfig);

impl ArchiveConfig {
    /// The secrets that it refers to.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretSource> {
        self.url.iter().chain(self.tls.secrets())
    }
}

/// What identifies a row within its series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ArchiveKind {
    /// `Timestamp`.
    Raw,
    /// The window from `Timestamp` up to, but not including, `WindowEnd`.
    TimeRange,
}

/// One step in deciding a conflict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PrecedenceKey {
    /// One of the archive's columns.
    pub column: String,
    /// Which value is the better. Null is the worst either way.
    pub order: Order,
}

/// Which of two values wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    /// The greater or later one.
    HigherWins,
    /// The smaller or earlier one.
    LowerWins,
}

/// `rollups.NAME`.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RollupConfig {
    /// How long a bucket is.
    pub bucket: Bucket,
    /// The IANA zone whose midnights bound calendar buckets. The default is UTC.
    pub timezone: Option<String>,
    /// The functions to apply to each column, in the order written.
    #[serde(deserialize_with = "in_written_order")]
    #[schemars(with = "BTreeMap<String, Vec<Aggregate>>")]
    pub aggregate: Vec<(String, Vec<Aggregate>)>,
}

/// The TOML parser hands over a table's keys sorted by name.
fn in_written_order<'de, D: Deserializer<'de>, T: Deserialize<'de>>(table: D) -> Result<Vec<(String, T)>, D::Error> {
    let mut entries = Vec::from_iter(BTreeMap::<Spanned<String>, T>::deserialize(table)?);
    entries.sort_by_key(|(key, _)| key.span().start);
    Ok(entries.into_iter().map(|(key, value)| (key.into_inner(), value)).collect())
}
