//! The host's `archive` interface.

use super::{Definition, Query, Written};
use crate::sys::{bindings::bulkhead::connector::archive, convert};
use crate::{Result, model::Table};

pub(super) fn definition(need: &str) -> Result<Definition> {
    let archive::Definition { series, rollups, anchors, recording } = archive::get_definition(need)?;
    let rollups = rollups.into_iter().map(|(name, schema)| (name, schema.into())).collect();
    Ok(Definition { series: series.into(), rollups, anchors: anchors.into(), recording })
}

pub(super) fn read(need: &str, query: Query<'_>) -> Result<Table> {
    let query = match query {
        Query::Rows(series, window) => archive::Query::Rows((series.into(), window.into())),
        Query::Buckets(rollup, series, window) => {
            archive::Query::Buckets((rollup.into(), series.into(), window.into()))
        }
        Query::Anchor(series) => archive::Query::Anchor(series.into()),
        Query::Anchors => archive::Query::Anchors,
    };
    convert::table(archive::read(need, &query)?)
}

pub(super) fn series(need: &str) -> Result<Vec<String>> {
    Ok(archive::series(need)?)
}

pub(super) fn checkpoints(need: &str, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
    Ok(archive::checkpoints(need, prefix)?)
}

pub(super) fn add(need: &str, series: &str, parent: Option<&str>, rows: Table) -> Result<()> {
    Ok(archive::add(need, series, parent, &convert::columns(rows))?)
}

pub(super) fn set_checkpoint(need: &str, key: &str, value: Option<&[u8]>) -> Result<()> {
    Ok(archive::set_checkpoint(need, key, value)?)
}

pub(super) fn commit(need: &str) -> Result<Written> {
    let archive::Written { stored, outranked, skipped, expired, stale_buckets, changed_anchors } =
        archive::commit(need)?;
    Ok(Written { stored, outranked, skipped, expired, stale_buckets, changed_anchors })
}

pub(super) fn discard(need: &str) {
    archive::discard(need);
}
