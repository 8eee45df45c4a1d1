//! The task that keeps one topic connected to whichever version of the connector is running, through every outage.

use std::{sync::Arc, time::Duration};

use bulkhead_model::{Schema, Target};
use bulkhead_net::Backoff;
use bulkhead_sandbox::{Blame, Fault, FaultKind};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::poller::{Path, Poller};
use super::{Ended, Pusher, Stop, topic::Topic};
use crate::Service;
use crate::entry::{Entry, LONGEST_WAIT, SHORT_WAIT, Standing};

/// One failed read may be a hiccup. After this many in a row, the last value can no longer pass for the current one.
const READS_TO_GIVE_UP: u32 = 3;
/// The first is long enough for the host to have looked at the connector's sources.
const RETRIES: Backoff = Backoff::new(Duration::from_secs(3), Backoff::LONGEST_FOR_SOURCE);
/// While a source is known to be down, its recovery is the signal. This is for paths that do not depend on it.
const RETRY_DURING_OUTAGE: Duration = Duration::from_secs(30);
/// How long a poll may wait behind others once a source is known to be down.
const STALL: Duration = Duration::from_secs(5);

pub(super) struct Follower {
    entry: Arc<Entry>,
    standing: watch::Receiver<Standing>,
    path: String,
    topic: Arc<Topic>,
    poller: Poller,
    /// The columns that subscribers have been sent.
    schema: Option<Arc<Schema>>,
    has_started: bool,
    failed_polls: u32,
    retries: Backoff,
}

impl Follower {
    pub(super) fn new(entry: Arc<Entry>, path: String, topic: Arc<Topic>) -> Self {
        Self {
            standing: entry.standing.subscribe(),
            poller: Poller::new(topic.clone(), entry.health.clone()),
            schema: None,
            has_started: false,
            failed_polls: 0,
            retries: RETRIES,
            entry,
            path,
            topic,
        }
    }

    pub(super) async fn run(mut self) {
        let ended = loop {
            match self.follow_running_version().await {
                Ok(()) => {}
                Err(Stop::Ended(ended)) => break ended,
                Err(Stop::Outage(fault)) => match self.report_outage(fault) {
                    Ok(()) => self.wait_for_recovery().await,
                    Err(ended) => break ended,
                },
            }
        };
        if let Ended::Faulted(fault) = &ended {
            self.entry.health.failed(&self.path, fault);
        }
        self.topic.end(ended);
    }

    /// Returns when it is time to look at the connector again.
    async fn follow_running_version(&mut self) -> Result<(), Stop> {
        let patience = if self.known_schema().is_some() { SHORT_WAIT } else { LONGEST_WAIT };
        _ = timeout(patience, self.entry.settled()).await;
        let is_removed = matches!(*self.standing.borrow_and_update(), Standing::Removed);
        let service = match self.entry.service_or_fault() {
            Ok(service) => service,
            Err(fault) if is_removed => return Err(Ended::Faulted(fault).into()),
            Err(fault) => return Err(fault.into()),
        };
        let revoked = service.state.revoked.clone();
        revoked.run_until_cancelled(self.follow(service)).await.unwrap_or(Ok(()))
    }

    async fn follow(&mut self, service: Arc<Service>) -> Result<(), Stop> {
        let (binding, target) = service.routes().route(&self.path).ok_or(Ended::NotServed)?;
        // Calls are boxed, so that 10,000 idle followers do not each carry the room for one.
        let schema = Box::pin(service.schema(binding, &target, bulkhead_sandbox::now())).await?;
        let schema = schema.ok_or(Ended::NotServed)?;
        if *self.schema.get_or_insert_with(|| schema.clone()) != schema {
            let fault = Fault::new(Blame::Configuration, FaultKind::Reported, "the path's columns have changed");
            return Err(Ended::Faulted(fault).into());
        }
        match service.state.pusher.clone().filter(|_| binding.pushed) {
            Some(pusher) => self.follow_pushes(&pusher, service, target, schema).await,
            None => {
                let next = Box::pin(self.poll(Path { service: &service, target: &target, schema: &schema })).await?;
                // A new generation may hold new rows, so it is read at once.
                _ = timeout(next, self.standing.changed()).await;
                Ok(())
            }
        }
    }

    /// Returns how long it is until the next poll.
    async fn poll(&mut self, path: Path<'_>) -> Result<Duration, Stop> {
        let health = &self.entry.health;
        let stalled = async {
            loop {
                sleep(STALL).await;
                if let Some(fault) = health.outage() {
                    return fault;
                }
            }
        };
        let polled = tokio::select! {
            polled = self.poller.poll(path) => polled,
            fault = stalled => Err(fault.into()),
        };
        match polled {
            Ok(next) => {
                self.resume(path.schema);
                Ok(next)
            }
            Err(Stop::Outage(fault)) if self.may_be_a_hiccup(&fault) => {
                self.failed_polls += 1;
                Ok(path.service.poll_interval().min(Duration::from_secs(1)))
            }
            Err(stop) => Err(stop),
        }
    }

    fn may_be_a_hiccup(&self, fault: &Fault) -> bool {
        self.poller.has_read()
            && self.failed_polls + 1 < READS_TO_GIVE_UP
            && !matches!(fault.kind, FaultKind::Deadline | FaultKind::Overload)
            && self.entry.health.outage().is_none()
    }

    async fn follow_pushes(
        &mut self,
        pusher: &Pusher,
        service: Arc<Service>,
        target: Target,
        schema: Arc<Schema>,
    ) -> Result<(), Stop> {
        self.topic.hold_pushes();
        let Some(mut subscription) = pusher.subscribe(target.clone(), self.topic.clone(), schema.clone()).await? else {
            return Ok(());
        };
        if self.has_started || !self.topic.holds_pushed_rows() {
            Box::pin(self.catch_up(Path { service: &service, target: &target, schema: &schema })).await?;
        }
        // The old generation's index is not kept open for as long as the subscription lasts.
        drop(service);
        // The guest may have lost its source again while the missed rows were read.
        if self.has_started {
            subscription.check()?;
        }
        self.resume(&schema);
        subscription.ended().await
    }

    /// Reads what a new subscription does not bring: the current value if the guest sent none, or what was missed.
    async fn catch_up(&mut self, path: Path<'_>) -> Result<(), Stop> {
        for reads in 1.. {
            match self.poller.send_new_rows(path).await {
                // The guest has accepted the path, so it just has no history for it.
                Ok(_) | Err(Stop::Ended(Ended::NotServed)) => break,
                Err(Stop::Outage(fault)) if self.topic.holds_pushed_rows() => {
                    if reads == READS_TO_GIVE_UP {
                        let gap = format!("live values go on without those that were missed: {fault}");
                        self.entry.health.failed(&self.path, &Fault::new(fault.blame, fault.kind, gap));
                        break;
                    }
                    sleep(Duration::from_secs(1)).await;
                }
                Err(stop) => return Err(stop),
            }
        }
        Ok(())
    }

    fn resume(&mut self, schema: &Schema) {
        self.topic.resume(schema);
        self.has_started = true;
        self.failed_polls = 0;
        self.retries.reset();
    }

    /// The path's own columns, or else those that its binding declared last.
    fn known_schema(&self) -> Option<Arc<Schema>> {
        self.schema.clone().or_else(|| {
            let routes = self.entry.service().map(|service| service.routes.clone());
            let routes = routes.or_else(|| Some(self.entry.last_catalog.lock().as_ref()?.0.clone()))?;
            Some(routes.route(&self.path)?.0.schema.clone())
        })
    }

    /// Tells the subscribers and the operator, once for each outage. The topic ends if no row can tell of it.
    fn report_outage(&mut self, fault: Fault) -> Result<(), Ended> {
        if !self.topic.is_interrupted() {
            if !self.known_schema().is_some_and(|schema| self.topic.interrupt(&schema)) {
                return Err(Ended::Faulted(fault));
            }
            self.entry.health.failed(&self.path, &fault);
        }
        self.has_started = true;
        Ok(())
    }

    async fn wait_for_recovery(&mut self) {
        let (started, delay) = (Instant::now(), self.retries.next_delay());
        loop {
            let wait = if self.entry.health.outage().is_some() { RETRY_DURING_OUTAGE } else { delay };
            let has_changed = timeout_at(started + wait, self.standing.changed()).await.is_ok();
            if !has_changed || self.entry.health.outage().is_none() {
                return;
            }
        }
    }
}
