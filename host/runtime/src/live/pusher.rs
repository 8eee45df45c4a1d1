//! Runs one version's live instance, and starts it again when it breaks.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bulkhead_archive::Lease;
use bulkhead_model::{Schema, Target};
use bulkhead_net::Backoff;
use bulkhead_sandbox::{Blame, Fault, Generation, Live, Output};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Ended, Stop, topic::Topic};
use crate::{contract::check_cells, health::Health, standby::no_live_phase};

/// An instance that lasted this long starts its back-off afresh.
const STABLE_AFTER: Duration = Duration::from_secs(30);

/// A handle on a version's live phase. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Pusher(Arc<Handle>);

struct Handle {
    /// Unbounded in name only: each topic has one command outstanding.
    commands: mpsc::UnboundedSender<Command>,
    /// Until the version is swapped in.
    unstarted: Mutex<Option<mpsc::UnboundedReceiver<Command>>>,
    /// `None` while no binding is pushed.
    generation: watch::Sender<Option<Generation>>,
    stop: CancellationToken,
}

enum Command {
    Subscribe {
        target: Target,
        topic: Arc<Topic>,
        schema: Arc<Schema>,
        reply: oneshot::Sender<Result<Subscription, Stop>>,
    },
    Unsubscribe(u64),
}

/// One subscription of the live instance. Dropping it unsubscribes.
pub(super) struct Subscription {
    id: u64,
    stopped: oneshot::Receiver<Stop>,
    commands: mpsc::UnboundedSender<Command>,
}

/// Where the guest's rows for one subscription go.
struct Destination {
    topic: Arc<Topic>,
    schema: Arc<Schema>,
    stopped: oneshot::Sender<Stop>,
}

impl Subscription {
    /// Fails if its values have stopped.
    pub(super) fn check(&mut self) -> Result<(), Stop> {
        self.stopped.try_recv().map_or(Ok(()), Err)
    }

    /// Waits until its values stop. That is no error if the version has been replaced.
    pub(super) async fn ended(&mut self) -> Result<(), Stop> {
        if self.stopped.is_terminated() {
            return Ok(());
        }
        (&mut self.stopped).await.map_or(Ok(()), Err)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        _ = self.commands.send(Command::Unsubscribe(self.id));
    }
}

impl Pusher {
    pub(crate) fn new() -> Self {
        let (commands, receiver) = mpsc::unbounded_channel();
        let generation = watch::Sender::new(None);
        Self(Arc::new(Handle {
            commands,
            unstarted: Mutex::new(Some(receiver)),
            generation,
            stop: CancellationToken::new(),
        }))
    }

    /// Starts the live phase as soon as nobody else holds `turn`. With a `lease`, it runs only while that is held.
    pub(crate) fn start(&self, turn: Arc<tokio::sync::Mutex<()>>, lease: Option<Lease>, health: Arc<Health>) {
        let Some(commands) = self.0.unstarted.lock().take() else { return };
        let (generation, sender) = (self.0.generation.subscribe(), self.0.commands.clone());
        let driver = Driver { commands, sender, generation, health, subscriptions: HashMap::new(), last_id: 0 };
        tokio::spawn(self.0.stop.clone().run_until_cancelled_owned(async move {
            let _turn = turn.lock().await;
            driver.run(lease).await;
        }));
    }

    /// Says which generation to read, or that none has a pushed binding.
    pub(crate) fn follow(&self, generation: Option<Generation>) {
        self.0.generation.send_replace(generation);
    }

    pub(crate) fn stop(&self) {
        self.0.stop.cancel();
    }

    /// Has the guest's rows for `target` go to `topic`. `None` means that this version has been replaced.
    pub(super) async fn subscribe(
        &self,
        target: Target,
        topic: Arc<Topic>,
        schema: Arc<Schema>,
    ) -> Result<Option<Subscription>, Stop> {
        let (reply, answer) = oneshot::channel();
        _ = self.0.commands.send(Command::Subscribe { target, topic, schema, reply });
        answer.await.ok().transpose()
    }
}

struct Driver {
    commands: mpsc::UnboundedReceiver<Command>,
    sender: mpsc::UnboundedSender<Command>,
    generation: watch::Receiver<Option<Generation>>,
    health: Arc<Health>,
    /// The guest's subscriptions. One that has stopped has no destination, until it is unsubscribed.
    subscriptions: HashMap<u64, Option<Destination>>,
    last_id: u64,
}

impl Driver {
    async fn run(mut self, lease: Option<Lease>) {
        let mut restarts = Backoff::default();
        loop {
            let started = Instant::now();
            let generation = self.generation.borrow_and_update().clone();
            let Some(generation) = generation else {
                self.subscriptions.clear();
                tokio::select! {
                    biased;
                    changed = self.generation.changed() => if changed.is_err() { return },
                    // Dropping the reply has its topic look at the catalog again.
                    _ = self.commands.recv() => {}
                }
                continue;
            };
            let served = match &lease {
                Some(lease) => self.serve_under(lease, generation).await,
                None => self.serve(generation).await,
            };
            let Err(fault) = served else { continue };
            self.health.failed("live", &fault);
            if started.elapsed() >= STABLE_AFTER {
                restarts.reset();
            }
            self.refuse_until(tokio::time::sleep(restarts.next_delay()), fault).await;
        }
    }

    /// Waits for the lease or, if it is held, runs one instance until it is lost.
    async fn serve_under(&mut self, lease: &Lease, generation: Generation) -> Result<(), Fault> {
        if let Some(tenure) = lease.tenure() {
            tokio::select! {
                served = self.serve(generation) => return served,
                () = lease.lost(tenure) => {}
            }
        } else {
            // A standby may wait for months, and must not keep an old index open.
            drop(generation);
        }
        self.refuse_until(lease.acquired(), no_live_phase()).await;
        Ok(())
    }

    /// Stops every subscription with `fault`, and each new one until `end`.
    async fn refuse_until(&mut self, end: impl Future, fault: Fault) {
        for destination in self.subscriptions.drain().filter_map(|(_, destination)| destination) {
            _ = destination.stopped.send(Stop::Outage(fault.clone()));
        }
        let mut end = std::pin::pin!(end);
        loop {
            tokio::select! {
                _ = &mut end => return,
                Some(command) = self.commands.recv() => if let Command::Subscribe { reply, .. } = command {
                    _ = reply.send(Err(fault.clone().into()));
                },
            }
        }
    }

    /// Runs one instance until it breaks, or until no binding is pushed.
    async fn serve(&mut self, generation: Generation) -> Result<(), Fault> {
        let mut live = generation.start_live().await?;
        drop(generation);
        loop {
            tokio::select! {
                Some(command) = self.commands.recv() => self.execute(&mut live, command).await?,
                event = live.next_event() => {
                    if let Err(fault) = live.deliver(event).await? {
                        self.health.failed("live", &fault);
                    }
                }
                Ok(()) = self.generation.changed() => match &*self.generation.borrow_and_update() {
                    Some(generation) => live.follow(generation),
                    None => return Ok(()),
                },
            }
            self.distribute(&mut live);
        }
    }

    async fn execute(&mut self, live: &mut Live, command: Command) -> Result<(), Fault> {
        let (target, topic, schema, reply) = match command {
            Command::Subscribe { target, topic, schema, reply } => (target, topic, schema, reply),
            Command::Unsubscribe(id) => {
                return if self.subscriptions.remove(&id).is_some() { live.unsubscribe(id).await } else { Ok(()) };
            }
        };
        self.last_id += 1;
        let id = self.last_id;
        let answer = live.subscribe(id, &target).await;
        let subscription = match answer.clone() {
            Ok(Ok(true)) => {
                let (sender, stopped) = oneshot::channel();
                self.subscriptions.insert(id, Some(Destination { topic, schema, stopped: sender }));
                // What `subscribe` emitted goes in before the follower looks for it.
                self.distribute(live);
                Ok(Subscription { id, stopped, commands: self.sender.clone() })
            }
            Ok(Ok(false)) => Err(Ended::NotServed.into()),
            // Trying this path again would break the instance again, for every other path too.
            Err(fault) if matches!(fault.blame, Blame::Plugin | Blame::Configuration) => {
                Err(Ended::Faulted(fault).into())
            }
            Ok(Err(fault)) | Err(fault) => Err(Stop::Outage(fault)),
        };
        _ = reply.send(subscription);
        answer.map(drop)
    }

    fn distribute(&mut self, live: &mut Live) {
        for (id, output) in live.take_output() {
            let Some(subscription) = self.subscriptions.get_mut(&id) else { continue };
            let Some(Destination { topic, schema, .. }) = subscription else { continue };
            let stop = match output {
                Output::Faulted(fault) => Stop::Outage(fault),
                Output::Rows(rows) => match check_cells(schema, rows) {
                    Ok(rows) => {
                        topic.push(schema, rows);
                        continue;
                    }
                    Err(misfit) => Ended::Faulted(misfit).into(),
                },
            };
            if let Some(destination) = subscription.take() {
                _ = destination.stopped.send(stop);
            }
        }
    }
}
