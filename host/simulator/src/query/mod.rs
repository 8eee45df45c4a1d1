//! The callers of `GetRange`, as Atlas's article on connector range queries describes them.

mod slice;
mod stitch;

use std::{
    collections::HashMap,
    num::NonZeroUsize,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use bulkhead_atlas::Reply;
use bulkhead_model::{Column, Field, Pushdown, Table, Ticks, Window};
use futures::{StreamExt, TryStreamExt, stream};
pub use slice::days_ending;
pub use stitch::Property;

use crate::Fault;

/// Whatever answers `GetRange`.
pub trait Connector: Sync {
    /// One call.
    fn get_range(&self, path: &str, pushdown: &Pushdown) -> impl Future<Output = Result<Reply, Fault>> + Send;
}

/// One user-visible query, which may take many calls. The first [`Fault`] fails all of it.
#[derive(Debug)]
pub struct Query<C> {
    connector: C,
    concurrency: NonZeroUsize,
    cache: HashMap<Property, Vec<(Pushdown, Arc<Table>)>>,
    calls: AtomicUsize,
    rows_received: AtomicUsize,
}

/// The answer to [`Query::trend`].
#[derive(Clone, Debug, PartialEq)]
pub struct Trend {
    /// The rows of each property, in the order asked for.
    pub series: Vec<Table>,
    /// How many times `GetRange` was called.
    pub calls: usize,
    /// How many rows came, repeated leading rows included.
    pub rows_received: usize,
    /// How long it took.
    pub elapsed: Duration,
}

impl<C: Connector> Query<C> {
    pub(crate) const DEFAULT_CONCURRENCY: NonZeroUsize = NonZeroUsize::new(8).unwrap();

    /// A query with an empty cache.
    pub fn new(connector: C) -> Self {
        let (calls, rows_received, cache) = Default::default();
        Self { connector, concurrency: Self::DEFAULT_CONCURRENCY, cache, calls, rows_received }
    }

    /// Sets how many properties of a trend are read at once.
    pub fn with_concurrency(self, concurrency: NonZeroUsize) -> Self {
        Self { concurrency, ..self }
    }

    /// How many times `GetRange` has been called.
    pub fn calls(&self) -> usize {
        self.calls.load(Relaxed)
    }

    /// The schema probe, which reads only the columns.
    pub async fn columns(&self, path: &str) -> Result<Vec<Field>, Fault> {
        Ok(self.call(path, &Pushdown::probe()).await?.rows.columns().iter().map(Column::field).collect())
    }

    /// The rowset fetch, which pushes nothing down and ignores the residual.
    pub async fn rowset(&self, path: &str) -> Result<Table, Fault> {
        Ok(self.call(path, &Pushdown::default()).await?.rows)
    }

    /// A Cypher range query: not sliced, with the residual applied. An equal repeat comes from this query's cache.
    pub async fn range(&mut self, property: &Property, request: &Pushdown) -> Result<Arc<Table>, Fault> {
        if let Some((_, rows)) = self.cache.get(property).into_iter().flatten().find(|(cached, _)| cached == request) {
            return Ok(Arc::clone(rows));
        }
        let rows = Arc::new(self.resolve(property, request).await?);
        self.cache.entry(property.clone()).or_default().push((request.clone(), Arc::clone(&rows)));
        Ok(rows)
    }

    /// A streamed trend: one day after another, and within each day every property.
    ///
    /// Type mode is the same property of many entities, and instance mode is many properties of one.
    pub async fn trend(self, properties: &[Property], window: Window) -> Result<Trend, Fault> {
        let started = Instant::now();
        let mut series = vec![Table::default(); properties.len()];
        for slice in slice::slices(window) {
            let mut reads = Vec::new();
            for (property, series) in properties.iter().zip(&mut series) {
                reads.push(async {
                    let rows = self.resolve(property, &slice.request(&property.axis)).await?;
                    slice.merge(series, rows, &property.axis)
                });
            }
            stream::iter(reads).buffer_unordered(self.concurrency.get()).try_collect::<()>().await?;
        }
        Ok(Trend {
            series,
            calls: self.calls(),
            rows_received: self.rows_received.load(Relaxed),
            elapsed: started.elapsed(),
        })
    }

    async fn resolve(&self, property: &Property, request: &Pushdown) -> Result<Table, Fault> {
        let axis = &property.axis;
        let mut window = stitch::window_of(request, axis);
        // A start after the end still reaches the connector that was bound at the start.
        window.end = window.end.max(window.start);
        let segments = property.segments(window);
        if let [only] = segments.as_slice() {
            return self.read(only.path, request).await;
        }
        let mut stitched = Table::default();
        for segment in segments {
            let rows = self.read(segment.path, &segment.clip(request, axis)).await?;
            append(&mut stitched, segment.guard(&rows, axis)?)?;
        }
        Ok(stitched.apply(&Pushdown { predicate: None, ..request.clone() }))
    }

    async fn read(&self, path: Option<&str>, request: &Pushdown) -> Result<Table, Fault> {
        let Some(path) = path else { return Ok(Table::default()) };
        let Reply { rows, residual } = self.call(path, request).await?;
        Ok(if residual == Pushdown::default() { rows } else { rows.apply(&residual) })
    }

    async fn call(&self, path: &str, request: &Pushdown) -> Result<Reply, Fault> {
        self.calls.fetch_add(1, Relaxed);
        let reply = self.connector.get_range(path, request).await?;
        self.rows_received.fetch_add(reply.rows.len(), Relaxed);
        Ok(reply)
    }
}

/// The cells of the time axis. As in Atlas, the columns of a table with no rows do not matter.
fn times<'a>(rows: &'a Table, axis: &str) -> Result<&'a [Ticks], Fault> {
    if rows.is_empty() { Ok(&[]) } else { rows.times(axis).ok_or_else(|| Fault::NoAxis(axis.into())) }
}

/// Joins replies, of which the empty ones may have other columns or none.
fn append(whole: &mut Table, part: Table) -> Result<(), Fault> {
    if whole.is_empty() && !part.columns().is_empty() {
        *whole = part;
    } else if !part.is_empty() {
        whole.append(part)?;
    }
    Ok(())
}
