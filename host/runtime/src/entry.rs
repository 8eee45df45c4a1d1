//! One connector's place in the host, which outlasts each of its versions.

use std::{collections::VecDeque, sync::Arc};

use bulkhead_model::Pushdown;
use bulkhead_sandbox::{Blame, Fault, FaultKind};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};

use crate::health::Health;
use crate::{Answer, ConnectorState, Report, Service, live::Topics};

/// Requests kept to try new code on.
const SAMPLED_REQUESTS: usize = 5;
/// Calls that may wait for a connector to load, and for how long.
const MAX_WAITING: usize = 4096;
const LONGEST_WAIT: std::time::Duration = std::time::Duration::from_secs(120);

pub(crate) struct Entry {
    pub(crate) health: Arc<Health>,
    pub(crate) standing: watch::Sender<Standing>,
    pub(crate) topics: Topics,
    recent_requests: Mutex<VecDeque<(String, Pushdown)>>,
    waiting: Semaphore,
}

/// What calls find.
#[derive(Clone)]
pub(crate) enum Standing {
    Loading,
    Serving(Arc<Service>),
    Stopped,
}

impl Entry {
    pub(crate) fn new(health: Health, standing: Standing) -> Arc<Self> {
        Arc::new(Self {
            health: health.into(),
            standing: watch::Sender::new(standing),
            topics: Topics::default(),
            recent_requests: Mutex::default(),
            waiting: Semaphore::new(MAX_WAITING),
        })
    }

    pub(crate) fn service(&self) -> Option<Arc<Service>> {
        match &*self.standing.borrow() {
            Standing::Serving(service) => Some(service.clone()),
            Standing::Loading | Standing::Stopped => None,
        }
    }

    /// Waits until the connector has loaded or failed to.
    pub(crate) async fn settled(&self) {
        _ = self.standing.subscribe().wait_for(|standing| !matches!(standing, Standing::Loading)).await;
    }

    /// The service, once there is one.
    pub(crate) async fn ready(&self) -> Result<Arc<Service>, Fault> {
        if self.service().is_none()
            && let Ok(_place) = self.waiting.try_acquire()
        {
            _ = tokio::time::timeout(LONGEST_WAIT, self.settled()).await;
        }
        match self.standing.borrow().clone() {
            Standing::Serving(service) => Ok(service),
            Standing::Loading => {
                Err(Fault::new(Blame::Host, FaultKind::Overload, "the connector is still loading; try again later"))
            }
            Standing::Stopped => Err(match self.health.report().load_error {
                Some(error) => {
                    Fault::new(error.blame(), FaultKind::Reported, format_args!("the connector is not loaded: {error}"))
                }
                None => Fault::new(Blame::Configuration, FaultKind::Reported, "the connector has been removed"),
            }),
        }
    }

    pub(crate) async fn answer(&self, path: &str, pushdown: &Pushdown) -> Answer {
        loop {
            let service = match self.ready().await {
                Ok(service) => service,
                Err(fault) => return Answer::not_served().fail(fault),
            };
            let answering = service.answer(path, pushdown, bulkhead_sandbox::now());
            if let Some(answer) = service.revoked.run_until_cancelled(answering).await {
                return answer;
            }
        }
    }

    /// Keeps the latest request for each of a few paths.
    pub(crate) fn sample(&self, path: &str, pushdown: Pushdown) {
        let mut recent = self.recent_requests.lock();
        recent.retain(|(sampled, _)| sampled != path);
        recent.truncate(SAMPLED_REQUESTS - 1);
        recent.push_front((path.into(), pushdown));
    }

    pub(crate) fn recent_requests(&self) -> Vec<(String, Pushdown)> {
        self.recent_requests.lock().iter().cloned().collect()
    }

    pub(crate) fn report(&self) -> Report {
        let report = self.health.report();
        let state = match (&*self.standing.borrow(), &report.load_error) {
            (Standing::Loading, _) => ConnectorState::Loading,
            (Standing::Stopped, _) => ConnectorState::Failed,
            (Standing::Serving(service), _) if service.is_paused() => ConnectorState::Paused,
            (Standing::Serving(_), Some(error)) if error.is_held() => ConnectorState::Held,
            (Standing::Serving(_), None) if report.describe_error.is_none() => ConnectorState::Serving,
            (Standing::Serving(_), _) => ConnectorState::Degraded,
        };
        Report { state, ..report }
    }
}
