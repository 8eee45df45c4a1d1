use std::{mem, path::PathBuf, sync::Arc};

use bulkhead_model::{Applied, Catalog, Request, Routes, Schema, Table, Target, Ticks};
use wasmtime::Store;

use crate::bindings::range;
use crate::capability::index::{Index, IndexFile};
use crate::capability::{Capabilities, rows::Collector};
use crate::guest::{Cell, Guest, Rights, instantiate};
use crate::slots::{Pool, Queue};
use crate::{Compiled, Fault, Limits, Observer, Sandbox, Slot, Tape};

/// What makes a connector of a plugin.
pub struct Setup {
    /// The plugin's code.
    pub code: Arc<Compiled>,
    /// A JSON object, which the guest reads.
    pub settings: String,
    /// What it may use.
    pub limits: Limits,
    /// What it may reach.
    pub capabilities: Capabilities,
    /// Where its index is kept. What is there must stem from the same code, settings and grants.
    pub index_file: PathBuf,
    /// Who hears what it does.
    pub observer: Arc<dyn Observer>,
}

/// A plugin with its settings, limits and grants. It has no instance until something calls it.
pub struct Connector {
    pub(crate) code: Arc<Compiled>,
    pub(crate) settings: String,
    pub(crate) limits: Limits,
    pub(crate) capabilities: Capabilities,
    pub(crate) observer: Arc<dyn Observer>,
    pub(crate) pool: Arc<Pool>,
    queue: Queue,
    index: Arc<IndexFile>,
}

/// A connector as one `describe` left it. Calls on it read that index, whatever is published later.
#[derive(Clone)]
pub struct Generation {
    pub(crate) connector: Arc<Connector>,
    pub(crate) index: Arc<dyn Index>,
    tape: Tape,
}

impl Connector {
    /// Opens the connector's index. Nothing of the plugin runs yet.
    pub async fn new(sandbox: &Sandbox, setup: Setup) -> Result<Arc<Self>, Fault> {
        let Setup { code, settings, limits, capabilities, index_file, observer } = setup;
        let index = IndexFile::open(index_file, limits.index).await?;
        let (pool, queue) = (sandbox.pool.clone(), Queue::new(sandbox.pool.clone(), limits));
        Ok(Arc::new(Self { code, settings, limits, capabilities, observer, pool, queue, index }))
    }

    /// What it may reach.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// Runs `describe`. What it wrote to the index is published only if it gives a sound catalog.
    pub async fn describe(self: &Arc<Self>) -> Result<(Catalog, Generation), Fault> {
        let draft = self.index.draft().await?;
        let slot = self.pool.describe_slot().await;
        let mut cell = Cell::new(self, Rights::Describe, draft.clone())?;
        let answer = cell.run(async |store| range_exports(store).await?.call_describe(store).await).await?;
        drop((cell, slot));
        let catalog = Fault::sort_out(answer)?.ok_or_else(|| Fault::contract("describe answered not-served"))?;
        let catalog = Catalog::try_from(catalog).map_err(Fault::contract)?;
        Routes::new(catalog.bindings.iter().cloned()).map_err(Fault::contract)?;
        if self.code.live.is_none() && catalog.bindings.iter().any(|binding| binding.pushed) {
            return Err(Fault::contract("the catalog has a pushed binding, but the plugin does not export `live`"));
        }
        draft.publish().await?;
        Ok((catalog, self.last_generation().await?))
    }

    /// The generation that was published last, perhaps by an earlier run of the host. It may be empty.
    pub async fn last_generation(self: &Arc<Self>) -> Result<Generation, Fault> {
        Ok(Generation { connector: self.clone(), index: self.index.snapshot().await?, tape: Tape::default() })
    }
}

impl Generation {
    /// The connector that this is a generation of.
    pub fn connector(&self) -> &Arc<Connector> {
        &self.connector
    }

    /// The same generation, with what its range calls ask of their capabilities going through `tape`.
    pub fn taped(&self, tape: Tape) -> Self {
        Self { tape, ..self.clone() }
    }

    /// Whether a call would start at once, with no other having to wait for it.
    pub fn has_room(&self) -> bool {
        self.connector.queue.has_room()
    }

    /// Waits in the connector's queue for the right to make one call at a time.
    pub async fn slot(&self) -> Result<Slot, Fault> {
        self.connector.queue.enter().await
    }

    /// Asks for the columns of one path. `None` means that it is not served.
    pub async fn columns(&self, _: &mut Slot, target: &Target, now: Ticks) -> Result<Option<Schema>, Fault> {
        let mut cell = self.fresh_cell(now, None)?;
        let target = target.clone().into();
        let answer = cell.run(async |store| range_exports(store).await?.call_columns(store, &target).await).await?;
        let schema = Fault::sort_out(answer)?.map(Schema::from);
        let unusable = |error| Fault::contract(format_args!("the columns of {:?} are unusable: {error}", target.path));
        schema.as_ref().map(Schema::validate).transpose().map_err(unusable)?;
        Ok(schema)
    }

    /// Runs `get-range` in a fresh instance whose clock stands at `now`. The rows fit `schema`, and are otherwise as
    /// the guest wrote them. `None` means that the path is not served.
    pub async fn get_range(
        &self,
        slot: &mut Slot,
        request: &Request,
        schema: &Schema,
        now: Ticks,
    ) -> Result<Option<(Table, Applied)>, Fault> {
        // A caller that uses its slot again has done with the last reply.
        slot.memory = Default::default();
        let mut cell = self.fresh_cell(now, Some(Collector::new(schema, request.window)))?;
        let request = range::Request::from(request);
        let answer = cell.run(async |store| range_exports(store).await?.call_get_range(store, &request).await).await?;
        let Rights::GetRange { rows: Some(collector), .. } = &mut cell.store.data_mut().rights else { return Ok(None) };
        slot.memory = mem::take(&mut collector.memory);
        Ok(Fault::sort_out(answer)?.map(|applied| (mem::take(&mut collector.rows), applied.into())))
    }

    fn fresh_cell(&self, now: Ticks, rows: Option<Collector>) -> Result<Cell, Fault> {
        let mut cell = Cell::new(&self.connector, Rights::GetRange { now, rows }, self.index.clone())?;
        cell.store.data_mut().tape = self.tape.clone();
        Ok(cell)
    }
}

async fn range_exports(store: &mut Store<Guest>) -> wasmtime::Result<range::Guest> {
    let instance = instantiate(store).await?;
    let code = store.data().connector.code.clone();
    code.range.load(store, &instance)
}
