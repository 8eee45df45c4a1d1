//! The range contract, from route to failure answer, for one generation of one connector.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bulkhead_model::*;
use bulkhead_sandbox::{Blame, Fault, FaultKind, Label, Slot};
use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::config::{CacheConfig, ConnectorConfig, OnFailure};
use crate::contract::{Guarded, guard};
use crate::read_ahead::{self, Pace, ReadAhead};
use crate::{Answer, Source, breaker::Breaker, freshness::Freshness, live::Pusher, sharing::Sharing};

/// Paths whose columns are remembered. Past this, all are forgotten.
const MAX_REMEMBERED_COLUMNS: usize = 100_000;
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// A source with its catalog. It never changes: each `describe` makes a new one.
pub struct Service {
    source: Arc<dyn Source>,
    pub(crate) routes: Arc<Routes>,
    notes: Vec<Note>,
    columns: Mutex<HashMap<String, Option<Arc<Schema>>>>,
    read_ahead: Arc<ReadAhead>,
    pub(crate) state: Arc<ServiceState>,
}

/// What the services of one version share, so that it outlasts each `describe`.
pub(crate) struct ServiceState {
    pub(crate) policy: Policy,
    pub(crate) breaker: Breaker,
    pub(crate) sharing: Sharing,
    pub(crate) pace: Pace,
    pub(crate) freshness: Freshness,
    pub(crate) read_ahead: read_ahead::Counters,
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
    /// How often a binding that is not pushed is read for live values, if the operator has said.
    pub poll_interval: Option<Duration>,
    /// Range calls that run at once.
    pub concurrency: usize,
    /// How long one may take.
    pub timeout: Duration,
    /// Whether the rows of closed windows are kept.
    pub cache: Option<CacheConfig>,
    /// Whether a trend's next slices are read before Atlas asks for them.
    pub read_ahead: bool,
}

impl From<&ConnectorConfig> for Policy {
    fn from(config: &ConnectorConfig) -> Self {
        Self {
            lookback: config.default_lookback.get(),
            on_failure: config.on_failure,
            poll_interval: config.poll_interval.map(Period::get),
            concurrency: config.limits.concurrency.get().into(),
            timeout: config.limits.timeout.get(),
            cache: config.cache,
            read_ahead: config.read_ahead,
        }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            lookback: Duration::from_secs(3600),
            on_failure: OnFailure::Empty,
            poll_interval: None,
            concurrency: 8,
            timeout: Duration::from_secs(10),
            cache: None,
            read_ahead: true,
        }
    }
}

impl ServiceState {
    pub(crate) fn new(policy: Policy, pusher: Option<Pusher>, read_ahead: read_ahead::Counters) -> Arc<Self> {
        Arc::new(Self {
            breaker: Breaker::default(),
            sharing: Sharing::new(policy.cache),
            poll_turns: Semaphore::new(policy.concurrency.div_ceil(2)),
            revoked: CancellationToken::new(),
            pace: Pace::default(),
            freshness: Freshness::default(),
            read_ahead,
            policy,
            pusher,
        })
    }
}

impl Service {
    /// Serves `catalog` from `source`.
    pub fn new(source: Arc<dyn Source>, catalog: Catalog, policy: Policy) -> Result<Self, CatalogError> {
        Self::with_state(source, catalog, ServiceState::new(policy, None, Default::default()))
    }

    pub(crate) fn with_state(
        source: Arc<dyn Source>,
        catalog: Catalog,
        state: Arc<ServiceState>,
    ) -> Result<Self, CatalogError> {
        state.breaker.set_declared_bindings(catalog.bindings.len());
        let routes = Routes::new(catalog.bindings)?.into();
        let read_ahead = ReadAhead::new(source.clone(), state.clone());
        Ok(Self { source, read_ahead, routes, notes: catalog.notes, columns: Mutex::default(), state })
    }

    /// What is served.
    pub fn routes(&self) -> &Routes {
        &self.routes
    }

    /// The unit and description of one of its bindings.
    pub fn label(&self, binding: &Binding) -> Label {
        self.source.labels().and_then(|labels| labels.get(binding.path.as_str())).cloned().unwrap_or_default()
    }

    /// Its warnings and errors, less those that are about other paths than this one.
    pub fn warnings_on(&self, path: &str) -> impl Iterator<Item = &Note> {
        let is_about = move |note| self.source.labels().is_none_or(|labels| labels.is_about(note, path));
        self.notes.iter().filter(move |&note| note.severity > bulkhead_model::Severity::Info && is_about(note))
    }

    /// How often a binding that is not pushed is read for live values.
    pub fn poll_interval(&self) -> Duration {
        let suggested = self.source.labels().and_then(|labels| labels.poll_interval);
        self.state.policy.poll_interval.or(suggested).unwrap_or(POLL_INTERVAL)
    }

    /// How paths start that are served but not all listed, each with the reason.
    pub fn unlisted(&self) -> impl Iterator<Item = (&String, &String)> {
        self.source.labels().into_iter().flat_map(|labels| labels.unlisted())
    }

    /// The connector's remarks on its source.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The connector itself, with no guard in front of it.
    pub fn source(&self) -> &Arc<dyn Source> {
        &self.source
    }

    /// Answers a request for `path`, which has no connector name in front.
    pub async fn answer(&self, path: &str, pushdown: &Pushdown, now: Ticks) -> Answer {
        let Some((binding, target)) = self.routes.route(path) else { return Answer::not_served() };
        let policy = &self.state.policy;
        let schema = match self.schema(binding, &target, now).await {
            Ok(Some(schema)) => schema,
            Ok(None) => return Answer::not_served(),
            Err(fault) => return Answer::blank(&binding.schema, target, pushdown, policy, now).0.fail(fault),
        };
        let (answer, plan) = Answer::blank(&schema, target, pushdown, policy, now);
        let Some(plan) = plan else { return answer };
        let call = async {
            if let Some(read) = self.read_ahead.take(&plan.request, pushdown, &schema, now).await {
                return Ok(Some(read));
            }
            self.call(&plan.request, &schema, now).await
        };
        match self.state.sharing.execute(&plan.request, &schema, self.source.revision(), now, call).await {
            Ok(Some(execution)) => answer.filled(execution, &plan),
            Ok(None) => Answer::not_served(),
            Err(fault) => answer.fail(fault),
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
        let started = Instant::now();
        let asked = self.source.columns(&mut slot, target, now).await;
        self.tell_breaker(&target.path, started, asked.as_ref().err());
        let schema = asked?.map(Arc::new);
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
        let started = Instant::now();
        let guarded = read_guarded(&*self.source, &mut slot, request, schema, now).await;
        self.state.pace.record(started.elapsed());
        self.tell_breaker(&request.target.path, started, guarded.as_ref().err());
        let Some(guarded) = guarded? else { return Ok(None) };
        self.state.freshness.saw(&request.target.path, schema, &guarded.rows);
        Ok(Some((guarded, slot)))
    }

    /// A source's client gives up just before the deadline, so the time tells a timeout as well as the kind does.
    fn tell_breaker(&self, path: &str, started: Instant, fault: Option<&Fault>) {
        let took_its_time = started.elapsed() >= self.state.policy.timeout.mul_f64(0.9);
        match fault {
            Some(fault) if fault.kind == FaultKind::Overload => {}
            Some(fault) if fault.kind == FaultKind::Deadline || took_its_time => {
                self.state.breaker.timed_out(path, fault)
            }
            _ => self.state.breaker.answered(path),
        }
    }

    /// A pause may begin while a call waits in the queue, so the breaker is asked on both sides of it.
    async fn turn(&self, path: &str) -> Result<Slot, Fault> {
        self.state.breaker.check(path)?;
        if !self.source.has_room() {
            self.read_ahead.give_way();
        }
        let slot = self.source.slot().await?;
        self.state.breaker.check(path).map(|()| slot)
    }
}

pub(crate) async fn read_guarded(
    source: &dyn Source,
    slot: &mut Slot,
    request: &Request,
    schema: &Arc<Schema>,
    now: Ticks,
) -> Result<Option<Guarded>, Fault> {
    match source.get_range(slot, request, schema, now).await? {
        Some((rows, claims)) => guard_without_blocking(request, schema, rows, claims).await.map(Some),
        None => Ok(None),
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
