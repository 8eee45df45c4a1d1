//! One connection: each of Atlas's calls gets a task, and an answer whatever happens.

use std::{collections::HashMap, sync::Arc, time::Duration, time::Instant};

use bulkhead_atlas::{Problem, RangeRequest, Status, SubscribeRequest, Unsubscribe};
use bulkhead_model::{Applied, Predicate};
use bulkhead_net::excerpt;
use bulkhead_sandbox::{Blame, Fault, FaultKind};
use bulkhead_signalr::{Closed, Connection, Invocation, Responder};
use bytes::Bytes;
use tokio::{sync::Semaphore, task::JoinSet};
use tokio_util::sync::CancellationToken;

use super::{Link, announcer::Announcer};
use crate::live::{Ended, Outbox};
use crate::{Answer, throttle::Throttle};

/// The memory that unanswered calls and subscriptions' filters may take. Past it, the next call is read later.
const REQUEST_BUDGET: usize = 512 << 20;
const MAX_SUBSCRIPTIONS: usize = 200_000;
/// How long running calls get to finish at shutdown. It is under the 30 s after which Kubernetes kills a process.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

struct Session {
    link: Arc<Link>,
    outbox: Arc<Outbox>,
    calls: JoinSet<()>,
    /// Each task ends with its subscription, and gives back that subscription's id.
    followers: JoinSet<(String, CancellationToken)>,
    subscriptions: HashMap<String, CancellationToken>,
    budget: Arc<Semaphore>,
    warnings: Throttle,
}

/// Serves until the connection ends, or fails if the hub refuses this host. Its calls and subscriptions end with it.
pub(super) async fn serve(
    link: &Arc<Link>,
    mut connection: Connection,
    shutdown: &CancellationToken,
) -> anyhow::Result<Closed> {
    let peer = connection.peer();
    let mut session = Session {
        link: link.clone(),
        outbox: link.host.outbox(),
        calls: JoinSet::new(),
        followers: JoinSet::new(),
        subscriptions: HashMap::new(),
        budget: Arc::new(Semaphore::new(REQUEST_BUDGET)),
        warnings: Throttle::new(10),
    };
    let announcing = Announcer::new(link, peer.clone()).run(session.outbox.clone());
    let answering = async {
        shutdown.run_until_cancelled(session.answer_calls(&mut connection, false)).await;
        if shutdown.is_cancelled() {
            _ = tokio::time::timeout(DRAIN_TIMEOUT, session.answer_calls(&mut connection, true)).await;
            peer.close().await;
        }
    };
    tokio::select! {
        Err(error) = announcing => if !error.is::<Closed>() { return Err(error) },
        () = answering => {}
    }
    Ok(peer.closed().await)
}

impl Session {
    /// Returns when the connection ends or, if `draining`, as soon as no call is running.
    async fn answer_calls(&mut self, connection: &mut Connection, draining: bool) {
        while !(draining && self.calls.is_empty()) {
            tokio::select! {
                call = connection.next() => match call {
                    Ok(call) => self.dispatch(call).await,
                    Err(_) => return,
                },
                Some(_) = self.calls.join_next() => {}
                Some(Ok((id, stop))) = self.followers.join_next() => {
                    // If it was stopped, the id may have been given to a new subscription since.
                    if !stop.is_cancelled() {
                        self.subscriptions.remove(&id);
                    }
                }
            }
        }
    }

    async fn dispatch(&mut self, Invocation { target, arguments, responder }: Invocation) {
        let link = self.link.clone();
        let (methods, argument) = (&link.profile.methods, arguments.into_iter().next().unwrap_or_default());
        // A decoded predicate takes many times its bytes on the wire.
        let cost = (4096 + 32 * argument.len()).min(REQUEST_BUDGET / 4);
        let budgeted = self.budget.clone().acquire_many_owned(cost as u32).await;
        let reply = if target == methods.get_range {
            match link.profile.decode_range_request(&argument) {
                Ok(request) => {
                    self.warn_of_unknown(request.why_unknown());
                    self.calls.spawn(async move {
                        get_range(&link, request, responder).await;
                        drop(budgeted);
                    });
                    return;
                }
                Err(misfit) => self.warn(format_args!("{target}: {misfit}"), misfit.harmless_reply()),
            }
        } else if target == methods.subscribe {
            match link.profile.decode_subscribe(&argument) {
                Ok(request)
                    if self.subscriptions.len() >= MAX_SUBSCRIPTIONS
                        || self.budget.available_permits() < REQUEST_BUDGET / 4 =>
                {
                    let ack = link.profile.encode_ack(&request, Status::Rejected, &Applied::default());
                    self.warn(format_args!("rejecting a subscription, as this host has no room for more; spread connectors over several hosts"), ack)
                }
                Ok(request) => {
                    self.warn_of_unknown(request.why_unknown());
                    // A subscription lasts, so it keeps only what its filter takes.
                    let kept = budgeted.ok().and_then(|mut all| all.split(all.num_permits() - 4096));
                    return self.subscribe(request, responder, kept);
                }
                Err(misfit) => self.warn(format_args!("{target}: {misfit}"), misfit.harmless_reply()),
            }
        } else if target == methods.unsubscribe {
            match link.profile.decode::<Unsubscribe>(&argument) {
                Ok(Unsubscribe { id }) => self.subscriptions.remove(&id).inspect(CancellationToken::cancel),
                Err(error) => self.warn(format_args!("{target} cannot be read: {error}"), None),
            };
            Unsubscribe::RESULT
        } else {
            let message =
                format!("the hub called {:?}, which is not among the wire profile's [methods]", excerpt(&target));
            self.warn(format_args!("{message}"), ());
            self.calls.spawn(async move { _ = (responder.respond_error(message).await, budgeted) });
            return;
        };
        self.calls.spawn(async move { _ = (responder.respond(reply).await, budgeted) });
    }

    fn subscribe(&mut self, request: SubscribeRequest, responder: Responder, budgeted: impl Send + 'static) {
        let (link, outbox, stop) = (self.link.clone(), self.outbox.clone(), CancellationToken::new());
        self.subscriptions.insert(request.id.clone(), stop.clone()).inspect(CancellationToken::cancel);
        self.followers.spawn(async move {
            let feed = link.host.follow(&request.path).await;
            // The host applies every condition that it understands. Sort, skip and limit mean nothing on a stream.
            let known =
                request.pushdown.conjuncts().into_iter().enumerate().filter(|(_, conjunct)| conjunct.is_known());
            let (filters, conjuncts): (_, Vec<_>) =
                known.map(|(position, conjunct)| (position, conjunct.clone())).unzip();
            let (status, applied) = match &feed {
                Ok(_) => (Status::Active, Applied { filters, ..Applied::default() }),
                Err(Ended::NotServed) => (Status::Rejected, Applied::default()),
                Err(Ended::Faulted(_)) => (Status::Faulted, Applied::default()),
            };
            let acked = responder.respond(link.profile.encode_ack(&request, status, &applied)).await;
            if let (Ok(feed), Ok(())) = (feed, acked) {
                feed.forward(request.id.clone(), Predicate::all(conjuncts), outbox, stop.clone()).await;
            }
            drop(budgeted);
            (request.id, stop)
        });
    }

    fn warn_of_unknown(&self, problem: Option<&Problem>) {
        problem.inspect(|problem| self.warn(format_args!("handing a predicate back to Atlas unread: {problem}"), ()));
    }

    /// Logs a warning, and passes `then` through.
    fn warn<T>(&self, message: std::fmt::Arguments<'_>, then: T) -> T {
        if let Some(suppressed) = self.warnings.admit() {
            tracing::warn!(suppressed, "{message}");
        }
        then
    }
}

#[tracing::instrument(name = "call", skip_all, fields(path = excerpt(&request.path)))]
async fn get_range(link: &Link, request: RangeRequest, responder: Responder) {
    let started = Instant::now();
    let routed = link.host.route(&request.path);
    let answer = match &routed {
        Some((entry, path)) => entry.answer(path, &request.pushdown).await,
        None => Answer::not_served(),
    };
    let _turn = answer.slot.clone().lock_owned().await;
    let (answer, reply) = encode(link, &request, answer);
    if let Some((entry, path)) = routed {
        entry.health.answered(path, &answer, started.elapsed());
        entry.sample(path, request.pushdown);
    }
    tracing::debug!(rows = answer.rows.len(), bytes = reply.len(), took = ?started.elapsed(), "answered");
    drop(answer);
    _ = responder.respond(reply).await;
}

/// A reply that is too large becomes the failure answer, never a truncated one.
fn encode(link: &Link, request: &RangeRequest, answer: Answer) -> (Answer, Bytes) {
    let configured = usize::try_from(link.config.max_message.as_u64()).unwrap_or(usize::MAX);
    let (limit, fix) = match link.size_guard.lock().reply_limit() {
        Some(learned) if learned < configured => {
            (learned, "the hub has closed on such replies, so raise its MaximumReceiveMessageSize")
        }
        _ => (configured, "raise atlas.max_message, and the hub's own limit with it"),
    };
    match link.profile.encode_reply(request, &answer.rows, &answer.applied, limit) {
        Ok(reply) => (answer, reply),
        Err(too_large) => {
            let failed =
                answer.fail(Fault::new(Blame::Configuration, FaultKind::Limit, format_args!("{too_large}; {fix}")));
            // With no limit, this cannot fail.
            let reply =
                link.profile.encode_reply(request, &failed.rows, &failed.applied, usize::MAX).unwrap_or_default();
            (failed, reply)
        }
    }
}
