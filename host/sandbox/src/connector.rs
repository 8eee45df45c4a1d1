use std::{mem, sync::Arc};

use bulkhead_model::{Applied, Catalog, Request, Routes, Schema, Table, Target, Ticks};
use wasmtime::Store;

use crate::bindings::range;
use crate::guest::{Cell, Collector, ConnectorContext, Guest, Rights};
use crate::index::{Index, Snapshot};
use crate::slots::{Pool, Queue};
use crate::{
    Capabilities, Compiled, Fault, IndexFile, Labels, Limits, Observer, RecordMode, Sandbox, Slot, suspension,
};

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
    /// Its index, which it may share with an earlier version of itself.
    pub index: Arc<IndexFile>,
    /// Who hears what it does.
    pub observer: Arc<dyn Observer>,
}

/// A plugin with its settings, limits and grants. It has no instance until something calls it.
pub struct Connector {
    pub(crate) code: Arc<Compiled>,
    pub(crate) pool: Arc<Pool>,
    context: Arc<ConnectorContext>,
    queue: Queue,
    index: Arc<IndexFile>,
}

/// A connector as one `describe` left it. Calls on it read that index, whatever is published later.
#[derive(Clone)]
pub struct Generation {
    pub(crate) connector: Arc<Connector>,
    pub(crate) index: Arc<Snapshot>,
    labels: Arc<Labels>,
    record_mode: RecordMode,
}

impl Connector {
    /// Nothing of the plugin runs yet.
    pub fn new(sandbox: &Sandbox, setup: Setup) -> Arc<Self> {
        let Setup { code, settings, limits, capabilities, index, observer } = setup;
        let pool = sandbox.pool.clone();
        let (reply_memory, turns) = (pool.reply_memory.clone(), pool.turns.clone());
        let source_lines = code.source_lines.clone();
        let context =
            Arc::new(ConnectorContext { settings, limits, capabilities, observer, reply_memory, turns, source_lines });
        Arc::new(Self { queue: Queue::new(pool.clone(), limits), code, pool, context, index })
    }

    /// What it may reach.
    pub fn capabilities(&self) -> &Capabilities {
        &self.context.capabilities
    }

    /// Runs `describe`. What it wrote to the index is published only if it gives a sound catalog.
    pub async fn describe(self: &Arc<Self>) -> Result<(Catalog, Generation), Fault> {
        self.describe_in(RecordMode::Off).await
    }

    /// As [`Self::describe`], with its sources' answers coming as `mode` says.
    pub async fn describe_in(self: &Arc<Self>, mode: RecordMode) -> Result<(Catalog, Generation), Fault> {
        let draft = self.index.draft(self.context.limits.index);
        let slot = self.pool.describe_slot().await;
        let mut cell = self.cell(Rights::Describe { labels: Labels::default() }, draft.clone(), mode);
        let answer = cell.run(async |store| self.range_exports(store).await?.call_describe(store).await).await?;
        let labels: Arc<Labels> = match &mut cell.store.data_mut().rights {
            Rights::Describe { labels } => Arc::new(mem::take(labels)),
            _ => Arc::default(),
        };
        drop((cell, slot));
        let catalog = Fault::sort_out(answer)?.ok_or_else(|| Fault::contract("describe answered not-served"))?;
        let mut catalog = Catalog::try_from(catalog).map_err(Fault::contract)?;
        if let Some(reach) = labels.reach.map(bulkhead_model::Period::from) {
            let text = format!("a chart starts with the last value before it only if that is at most {reach} older");
            catalog.note(bulkhead_model::Severity::Info, text);
        }
        Routes::new(catalog.bindings.iter().cloned()).map_err(Fault::contract)?;
        if self.code.live.is_none() && catalog.bindings.iter().any(|binding| binding.pushed) {
            return Err(Fault::contract("the catalog has a pushed binding, but the plugin does not export `live`"));
        }
        draft.publish().await?;
        Ok((catalog, Generation { labels, ..self.generation(true).await? }))
    }

    /// The generation that was published last, perhaps by an earlier run of the host. If there is none, calls that
    /// read the index fail.
    pub async fn last_generation(self: &Arc<Self>) -> Result<Generation, Fault> {
        self.generation(false).await
    }

    async fn generation(self: &Arc<Self>, is_described: bool) -> Result<Generation, Fault> {
        let index = self.index.snapshot(is_described).await?;
        Ok(Generation { connector: self.clone(), index, labels: Arc::default(), record_mode: RecordMode::Off })
    }

    pub(crate) fn cell(&self, rights: Rights, index: Arc<dyn Index>, record_mode: RecordMode) -> Cell {
        Cell::new(self.code.instance.engine(), self.context.clone(), rights, index, record_mode)
    }

    async fn range_exports(&self, store: &mut Store<Guest>) -> wasmtime::Result<range::Guest> {
        let instance = self.code.instance.instantiate_async(&mut *store).await?;
        self.code.range.load(store, &instance)
    }
}

impl Generation {
    /// The connector that this is a generation of.
    pub fn connector(&self) -> &Arc<Connector> {
        &self.connector
    }

    /// The units and descriptions of its paths. They are not stored, so only a `describe` of this run gives any.
    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    /// Two generations of a connector have the same revision if their indexes hold the same.
    pub fn revision(&self) -> u64 {
        self.index.revision
    }

    /// The same generation, with what its range calls ask of their capabilities being recorded or replayed.
    pub fn with_record_mode(&self, record_mode: RecordMode) -> Self {
        Self { record_mode, ..self.clone() }
    }

    /// The same index, read by another connector.
    pub fn with_connector(&self, connector: Arc<Connector>) -> Self {
        Self { connector, ..self.clone() }
    }

    /// Whether a call would start at once, with no other having to wait for it.
    pub fn has_room(&self) -> bool {
        self.connector.queue.has_room()
    }

    /// The right to make a call that nobody waits for, if neither the host nor a source would miss it.
    pub fn spare_slot(&self) -> Option<Slot> {
        let is_rationed = self.connector.context.capabilities.0.values().any(|granted| granted.is_rationed());
        if is_rationed { None } else { self.connector.queue.enter_if_idle() }
    }

    /// Waits in the connector's queue for the right to make one call at a time.
    pub async fn slot(&self) -> Result<Slot, Fault> {
        self.connector.queue.enter().await
    }

    /// Asks for the columns of one path. `None` means that it is not served.
    pub async fn columns(&self, _: &mut Slot, target: &Target, now: Ticks) -> Result<Option<Schema>, Fault> {
        let mut cell = self.fresh_cell(now, None);
        let target = target.clone().into();
        let call = async |store: &mut _| self.connector.range_exports(store).await?.call_columns(store, &target).await;
        let schema = Fault::sort_out(cell.run(call).await?)?.map(Schema::from);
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
        loop {
            let suspended = suspension::total();
            let answer = self.try_get_range(slot, request, schema, now).await;
            // A suspension of the host runs out the time of the call's requests. The call is pure, so it runs again.
            if answer.is_ok() || suspension::total() == suspended {
                return answer;
            }
        }
    }

    async fn try_get_range(
        &self,
        slot: &mut Slot,
        request: &Request,
        schema: &Schema,
        now: Ticks,
    ) -> Result<Option<(Table, Applied)>, Fault> {
        // A caller that uses its slot again has done with the last reply.
        let memory = slot.memory.renew();
        let mut cell = self.fresh_cell(now, Some(Collector::new(schema, request.window, memory)));
        let request = range::Request::from(request);
        let call =
            async |store: &mut _| self.connector.range_exports(store).await?.call_get_range(store, &request).await;
        let answer = cell.run(call).await?;
        let guest = cell.store.data_mut();
        slot.self_contained = !guest.caller.upstream.was_used();
        let Rights::GetRange { rows: Some(collector), .. } = &mut guest.rights else { return Ok(None) };
        slot.memory = mem::take(&mut collector.memory);
        Ok(Fault::sort_out(answer)?.map(|applied| (mem::take(&mut collector.rows), applied.into())))
    }

    fn fresh_cell(&self, now: Ticks, rows: Option<Collector>) -> Cell {
        self.connector.cell(Rights::GetRange { now, rows }, self.index.clone(), self.record_mode.clone())
    }
}
