//! The range contract, from route to failure answer, for one generation of one connector.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bulkhead_model::*;
use bulkhead_sandbox::{Blame, Fault, FaultKind, Slot};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::config::{CacheConfig, ConnectorConfig, OnFailure};
use crate::contract::{Guarded, Plan, Repairs, guard};
use crate::sharing::{Execution, Sharing};
use crate::{Answer, Outcome, Source, breaker::Breaker, live::Pusher};

/// Paths whose columns are remembered. Past this, all are forgotten.
const MAX_REMEMBERED_COLUMNS: usize = 100_000;

/// A source with its catalog. It never changes: each `describe` makes a new one.
pub struct Service {
    source: Arc<dyn Source>,
    routes: Routes,
    notes: Vec<Note>,
    pub(crate) policy: Policy,
    columns: Mutex<HashMap<String, Option<Arc<Schema>>>>,
    breaker: Breaker,
    pub(crate) sharing: Sharing,
    pub(crate) pusher: Option<Pusher>,
    /// Polls take at most half of the connector's turns.
    pub(crate) poll_turns: Semaphore,
    /// Cancelled when its grants are taken away, which ends the calls on it.
    pub(crate) revoked: CancellationToken,
}

/// The operator's choices on how a connector is served.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Policy {
    /// How far back a request with no lower bound reaches.
    pub lookback: Duration,
    /// What a failed call answers.
    pub on_failure: OnFailure,
    /// How often a binding that is not pushed is read for live values.
    pub poll_interval: Duration,
    /// Range calls that run at once.
    pub concurrency: usize,
    /// Whether the rows of closed windows are kept.
    pub cache: Option<CacheConfig>,
}

impl From<&ConnectorConfig> for Policy {
    fn from(config: &ConnectorConfig) -> Self {
        Self {
            lookback: config.default_lookback.get(),
            on_failure: config.on_failure,
            poll_interval: config.poll_interval.get(),
            concurrency: config.limits.concurrency.get().into(),
            cache: config.cache,
        }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            lookback: Duration::from_secs(3600),
            on_failure: OnFailure::Empty,
            poll_interval: Duration::from_secs(1),
            concurrency: 8,
            cache: None,
        }
    }
}

impl Service {
    /// Serves `catalog` from `source`.
    pub fn new(source: Arc<dyn Source>, catalog: Catalog, policy: Policy) -> Result<Self, CatalogError> {
        Ok(Self {
            breaker: Breaker::new(catalog.bindings.len()),
            routes: Routes::new(catalog.bindings)?,
            notes: catalog.notes,
            columns: Mutex::default(),
            sharing: Sharing::new(policy.cache),
            pusher: None,
            poll_turns: Semaphore::new(policy.concurrency.div_ceil(2)),
            revoked: CancellationToken::new(),
            source,
            policy,
        })
    }

    /// What is served.
    pub fn routes(&self) -> &Routes {
        &self.routes
    }

    /// The connector's remarks on its source.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The connector itself, with no guard in front of it.
    pub fn source(&self) -> &Arc<dyn Source> {
        &self.source
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.breaker.is_connector_paused()
    }

    /// Answers a request for `path`, which has no connector name in front.
    pub async fn answer(&self, path: &str, pushdown: &Pushdown, now: Ticks) -> Answer {
        let Some((binding, target)) = self.routes.route(path) else { return Answer::not_served() };
        let (schema, fault) = match self.schema(binding, &target, now).await {
            Ok(Some(schema)) => (schema, None),
            Ok(None) => return Answer::not_served(),
            Err(fault) => (binding.schema.clone(), Some(fault)),
        };
        let mut answer =
            Answer::new(Table::headers(&schema).into(), Applied::default(), Outcome::Served(Repairs::default()));
        let plan = Plan::new(target, pushdown, schema.time_axis.as_deref(), now, self.policy.lookback);
        let window = plan.request.window;
        if !pushdown.is_probe() {
            answer.applied = plan.applied(&Applied::default());
            answer.fallback.1 = answer.applied.clone();
        }
        let calls = !pushdown.is_probe() && !window.is_empty();
        if calls && let Some(axis) = &schema.time_axis {
            answer.window = Some(window);
            if self.policy.on_failure == OnFailure::BadQuality {
                answer.fallback.0 = bad_quality_row(&schema, axis, window.start).map_or(answer.fallback.0, Arc::new);
            }
        }
        match fault {
            Some(fault) => answer.fail(fault),
            None if !calls => answer,
            None => match self.sharing.execute(&plan.request, now, self.call(&plan.request, &schema, now)).await {
                Ok(Some(Execution { rows, claims, repairs, slot })) => {
                    Answer { rows, applied: plan.applied(&claims), outcome: Outcome::Served(repairs), slot, ..answer }
                }
                Ok(None) => Answer::not_served(),
                Err(fault) => answer.fail(fault),
            },
        }
    }

    /// The columns of one path. `None` means that it is not served.
    pub async fn schema(&self, binding: &Binding, target: &Target, now: Ticks) -> Result<Option<Arc<Schema>>, Fault> {
        if !binding.columns_vary {
            return Ok(Some(binding.schema.clone()));
        }
        let remembered = || self.columns.lock().get(&target.path).cloned();
        if let Some(schema) = remembered() {
            return Ok(schema);
        }
        let mut slot = self.turn(&target.path).await?;
        // A chart's slices arrive together, and the first to get a turn asks for them all.
        if let Some(schema) = remembered() {
            return Ok(schema);
        }
        let asked = self.source.columns(&mut slot, target, now).await;
        let schema = asked.inspect_err(|fault| self.breaker.record(&target.path, Some(fault)))?.map(Arc::new);
        let mut columns = self.columns.lock();
        if columns.len() >= MAX_REMEMBERED_COLUMNS {
            columns.clear();
        }
        columns.insert(target.path.clone(), schema.clone());
        Ok(schema)
    }

    /// Calls the connector and guards its rows.
    pub(crate) async fn call(
        &self,
        request: &Request,
        schema: &Arc<Schema>,
        now: Ticks,
    ) -> Result<Option<(Guarded, Slot)>, Fault> {
        let mut slot = self.turn(&request.target.path).await?;
        let guarded = match self.source.get_range(&mut slot, request, schema, now).await {
            Ok(Some((rows, claims))) => guard_without_blocking(request, schema, rows, claims).await.map(Some),
            other => other.map(|_| None),
        };
        self.breaker.record(&request.target.path, guarded.as_ref().err());
        Ok(guarded?.map(|guarded| (guarded, slot)))
    }

    /// A pause may begin while a call waits in the queue, so the breaker is asked on both sides of it.
    async fn turn(&self, path: &str) -> Result<Slot, Fault> {
        self.breaker.check(path)?;
        let slot = self.source.slot().await?;
        self.breaker.check(path).map(|()| slot)
    }
}

/// Checking claims or mending a large answer can take long enough to hold up other calls.
async fn guard_without_blocking(
    request: &Request,
    schema: &Arc<Schema>,
    rows: Table,
    claims: Applied,
) -> Result<Guarded, Fault> {
    if claims.filters.is_empty() && rows.len() <= 100_000 {
        return guard(request, schema, rows, claims);
    }
    let (request, schema) = (request.clone(), schema.clone());
    let guarded = tokio::task::spawn_blocking(move || guard(&request, &schema, rows, claims)).await;
    guarded.map_err(|error| Fault::new(Blame::Host, FaultKind::Overload, error))?
}

/// One row at `time` with quality 0 and nothing else, if there is a column for the quality.
fn bad_quality_row(schema: &Schema, axis: &str, time: Ticks) -> Option<Table> {
    let cell = |field: &Field| match (field.name.as_str(), field.kind) {
        (name, _) if name == axis => Column::new(name, vec![time]),
        ("Quality", Kind::Int) => Column::new("Quality", vec![0_i32]),
        ("Quality", Kind::Long) => Column::new("Quality", vec![0_i64]),
        ("Quality", Kind::Double) => Column::new("Quality", vec![0.0]),
        _ => Column::all_null(field, 1),
    };
    let row = Table::new(schema.fields.iter().map(cell).collect()).ok()?;
    row.column("Quality").is_some_and(|quality| !quality.is_null(0)).then_some(row)
}
