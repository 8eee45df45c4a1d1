//! The `archive` interface.

use std::collections::btree_map::{BTreeMap, Entry};

use bulkhead_archive::{Batch, Error, MAX_BATCH_BYTES, Schemas, Written};
use bulkhead_model::Table;
use generated::bulkhead::connector::archive::{self, Query};
use wasmtime::component::{HasSelf, Linker};

use super::{Archive, Store};
use crate::bindings::{self, wit};
use crate::capability::import::{Access, Answer, Import};
use crate::guest::Guest;

#[allow(clippy::all, clippy::restriction, unreachable_pub, reason = "generated")]
mod generated {
    wasmtime::component::bindgen!({
        path: "../../wit",
        interfaces: "import bulkhead:connector/archive@0.1.0;",
        imports: { default: async },
        additional_derives: [serde::Deserialize, serde::Serialize],
        with: { "bulkhead:connector/types": crate::bindings::imports::types },
    });
}

/// At most one for each need, with the archive that it was started on. What a callback does not commit is discarded,
/// so that it cannot slip into another's write.
#[derive(Default)]
struct Batches(BTreeMap<String, (bulkhead_archive::Archive, Batch)>);

pub(super) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    archive::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)
}

/// An archive that is yet to be created reads as an empty one.
impl archive::Host for Guest {
    async fn get_definition(&mut self, name: String) -> Answer<archive::Definition> {
        let real = async |import: Import<Archive>| Ok(import.granted.definition());
        self.caller.read(&name, ("archive", &name, "definition"), real).await
    }

    async fn read(&mut self, name: String, query: Query) -> Answer<Vec<wit::Column>> {
        let max_bytes = self.max_archive_bytes();
        let real = async |import: Import<Archive>| {
            import.granted.read(&query, max_bytes).await?.map(bindings::columns).ok_or(wit::Error::NotServed)
        };
        self.caller.read(&name, ("archive", &name, &query), real).await
    }

    async fn series(&mut self, name: String) -> Answer<Vec<String>> {
        let max_bytes = self.max_archive_bytes();
        let real = async |import: Import<Archive>| match import.granted.handle.get().await? {
            Some(archive) => Ok(archive.series(max_bytes).await?),
            None => Ok(Vec::new()),
        };
        self.caller.read(&name, ("archive", &name, "series"), real).await
    }

    async fn checkpoints(&mut self, name: String, prefix: String) -> Answer<Vec<(String, Vec<u8>)>> {
        let max_bytes = self.max_archive_bytes();
        let real = async |import: Import<Archive>| match import.granted.handle.get().await? {
            Some(archive) => Ok(archive.checkpoints(&import.granted.connector, &prefix, max_bytes).await?),
            None => Ok(Vec::new()),
        };
        self.caller.read(&name, ("archive", &name, "checkpoints", &prefix), real).await
    }

    async fn add(
        &mut self,
        name: String,
        series: String,
        parent: Option<String>,
        rows: Vec<wit::Column>,
    ) -> Answer<()> {
        let batch = self.archive_batch(&name).await?;
        batch.add(&series, parent.as_deref(), bindings::table(rows)?)?;
        self.bound_archive_batches(&name)
    }

    async fn set_checkpoint(&mut self, name: String, key: String, value: Option<Vec<u8>>) -> Answer<()> {
        self.archive_batch(&name).await?.checkpoint(&key, value.as_deref())?;
        self.bound_archive_batches(&name)
    }

    async fn commit(&mut self, name: String) -> Answer<archive::Written> {
        let _import = self.writable_archive(&name)?;
        match self.call_state.get::<Batches>().0.remove(&name) {
            Some((archive, batch)) => Ok(archive.write(batch).await?.into()),
            None => Ok(Written::default().into()),
        }
    }

    async fn discard(&mut self, name: String) {
        self.call_state.get::<Batches>().0.remove(&name);
    }
}

impl Guest {
    fn max_archive_bytes(&self) -> usize {
        self.limits().result.min(self.limits().memory).as_u64() as usize
    }

    fn writable_archive(&self, name: &str) -> Answer<Import<Archive>> {
        let import = self.caller.import::<Archive>(name, Access::Write)?;
        if import.granted.handle.spec.serving { Ok(import) } else { Err(only_inspecting()) }
    }

    async fn archive_batch(&mut self, name: &str) -> Answer<&mut Batch> {
        let import = self.writable_archive(name)?;
        let (_, batch) = match self.call_state.get::<Batches>().0.entry(name.into()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(room) => {
                let archive = import.granted.handle.get_for_writing().await?.ok_or_else(only_inspecting)?;
                let batch = archive.batch(&import.granted.connector);
                room.insert((archive, batch))
            }
        };
        Ok(batch)
    }

    /// The store bounds each batch, and this bounds their sum.
    fn bound_archive_batches(&mut self, name: &str) -> Answer<()> {
        let Batches(batches) = self.call_state.get();
        if batches.values().map(|(_, batch)| batch.memory_size()).sum::<usize>() <= MAX_BATCH_BYTES {
            return Ok(());
        }
        batches.remove(name);
        let limit = MAX_BATCH_BYTES >> 20;
        let rule = format!("open batches may hold {limit} MiB together, so this one is discarded; commit sooner");
        Err(self.caller.deny(&format!("archive.{name}"), &rule))
    }
}

impl Store {
    fn definition(&self) -> archive::Definition {
        let Schemas { series, rollups, anchors } = &self.schemas;
        archive::Definition {
            series: series.into(),
            rollups: rollups.iter().map(|(name, schema)| (name.clone(), schema.into())).collect(),
            anchors: anchors.into(),
            recording: self.handle.spec.serving,
        }
    }

    /// `None` if there is no such series.
    async fn read(&self, query: &Query, max_bytes: usize) -> Result<Option<Table>, Error> {
        match (self.handle.get().await?, query) {
            (Some(archive), Query::Rows((series, window))) => archive.read(series, (*window).into(), max_bytes).await,
            (Some(archive), Query::Buckets((rollup, series, window))) => {
                archive.read_rollup(rollup, series, (*window).into(), max_bytes).await
            }
            (Some(archive), Query::Anchor(series)) => archive.anchor(series).await,
            (Some(archive), Query::Anchors) => archive.anchors(max_bytes).await.map(Some),
            (None, Query::Anchors) => Ok(Some(Table::headers(&self.schemas.anchors))),
            (None, _) => Ok(None),
        }
    }
}

fn only_inspecting() -> wit::Error {
    wit::Error::Configuration("this command only reads archives; `bulkhead run` writes them".into())
}

impl From<Error> for wit::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(_) => Self::Plugin(error.to_string()),
            Error::Config { .. } => Self::Configuration(error.to_string()),
            Error::TooLarge(limit) => Self::Configuration(format!(
                "the archive's answer takes more than {}; ask for a shorter window, or raise limits.result, \
                 and limits.memory with it",
                bytesize::ByteSize(limit as u64)
            )),
            Error::Inactive(_)
            | Error::Redefined
            | Error::Full(_)
            | Error::Busy
            | Error::Fenced
            | Error::Unavailable(_)
            | Error::Storage(_) => Self::Source(error.to_string()),
        }
    }
}

impl From<Written> for archive::Written {
    fn from(written: Written) -> Self {
        let Written { inserted, replaced, outranked, skipped, expired, stale_buckets, changed_anchors } = written;
        Self { stored: inserted + replaced, outranked, skipped, expired, stale_buckets, changed_anchors }
    }
}
