//! What a guest can ask of an archive.

use async_trait::async_trait;
use bulkhead_archive::Error;
use bulkhead_model::{Table, Window};

use super::handle::Handle;

/// Which rows to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Query {
    /// A window of the series of this name.
    Rows(String, Window),
    /// A window of buckets, by the rollup's name and then the series'.
    Buckets(String, String, Window),
    /// The newest row of the series of this name.
    Anchor(String),
    /// The newest row of every series.
    Anchors,
}

/// The reads of one archive. Each fails once its answer takes over `max_bytes`.
#[async_trait]
pub trait Reader: Send + Sync {
    /// `None` if there is no such series.
    async fn read(&self, query: &Query, max_bytes: usize) -> Result<Option<Table>, Error>;

    /// The names of the series, sorted.
    async fn series(&self, max_bytes: usize) -> Result<Vec<String>, Error>;

    /// The checkpoints of `connector` whose keys start with `prefix`.
    async fn checkpoints(&self, connector: &str, prefix: &str, max_bytes: usize) -> Result<Vec<Checkpoint>, Error>;
}

type Checkpoint = (String, Vec<u8>);

/// An archive that is yet to be created reads as an empty one.
#[async_trait]
impl Reader for Handle {
    async fn read(&self, query: &Query, max_bytes: usize) -> Result<Option<Table>, Error> {
        match (self.get().await?, query) {
            (Some(archive), Query::Rows(series, window)) => archive.read(series, *window, max_bytes).await,
            (Some(archive), Query::Buckets(rollup, series, window)) => {
                archive.read_rollup(rollup, series, *window, max_bytes).await
            }
            (Some(archive), Query::Anchor(series)) => archive.anchor(series).await,
            (Some(archive), Query::Anchors) => archive.anchors(max_bytes).await.map(Some),
            (None, Query::Anchors) => Ok(Some(Table::headers(&self.spec.config.schemas(&self.spec.name)?.anchors))),
            (None, _) => Ok(None),
        }
    }

    async fn series(&self, max_bytes: usize) -> Result<Vec<String>, Error> {
        let Some(archive) = self.get().await? else { return Ok(Vec::new()) };
        archive.series(max_bytes).await
    }

    async fn checkpoints(&self, connector: &str, prefix: &str, max_bytes: usize) -> Result<Vec<Checkpoint>, Error> {
        let Some(archive) = self.get().await? else { return Ok(Vec::new()) };
        archive.checkpoints(connector, prefix, max_bytes).await
    }
}
