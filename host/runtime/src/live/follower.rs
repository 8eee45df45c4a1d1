//! The task that feeds one topic, from whichever version of the connector is running.

use std::{convert::Infallible, sync::Arc};

use bulkhead_model::{Schema, Table, Target, Ticks};
use bulkhead_sandbox::{Blame, Fault, FaultKind, Output};

use super::Ended;
use super::poller::Poller;
use super::pusher::Lease;
use super::topic::{Current, Topic};
use crate::{Service, contract::check_cells, entry::Entry};

/// One failed poll may be a hiccup. After this many in a row, the last value can no longer pass for the current one.
const FAILED_POLLS_TO_FAULT: u32 = 3;

pub(super) async fn follow(entry: Arc<Entry>, path: String, topic: Arc<Topic>) {
    let Err(ended) = feed(&entry, &path, &topic).await;
    if let Ended::Faulted(fault) = &ended {
        entry.health.failed(&path, fault);
    }
    topic.end(ended);
}

async fn feed(entry: &Entry, path: &str, topic: &Topic) -> Result<Infallible, Ended> {
    let mut standing = entry.standing.subscribe();
    let mut follower: Option<Follower> = None;
    loop {
        standing.mark_unchanged();
        let service = entry.ready().await?;
        let (binding, target) = service.routes().route(path).ok_or(Ended::NotServed)?;
        // Calls are boxed, so that 10,000 idle followers do not each carry the room for one.
        let schema =
            Box::pin(service.schema(binding, &target, bulkhead_sandbox::now())).await?.ok_or(Ended::NotServed)?;
        let follower =
            follower.get_or_insert_with(|| Follower { topic, poller: Poller::new(schema.clone()), failed_polls: 0 });
        if *follower.poller.schema() != schema {
            return Err(Fault::new(Blame::Configuration, FaultKind::Reported, "the path's columns have changed").into());
        }
        match service.pusher.as_ref().filter(|_| binding.pushed) {
            Some(pusher) => {
                if let Some(mut lease) = pusher.subscribe(target.clone()).await? {
                    let mut read_ahead = follower.catch_up(&service, &target, &mut lease).await?;
                    // The old generation's index is not kept open for as long as the subscription lasts.
                    drop(service);
                    while let Some(output) = lease.outputs.recv().await {
                        let rows = follower.without_repeats(pushed_rows(&schema, output)?, &mut read_ahead);
                        follower.publish(rows);
                    }
                }
            }
            None => {
                follower.poll(&service, &target).await?;
                // A new generation may hold new rows, so it is read at once.
                _ = tokio::time::timeout(service.policy.poll_interval, standing.changed()).await;
            }
        }
    }
}

struct Follower<'a> {
    topic: &'a Topic,
    poller: Poller,
    failed_polls: u32,
}

impl Follower<'_> {
    /// Publishes the rows that are new, and returns them.
    async fn poll(&mut self, service: &Service, target: &Target) -> Result<Option<Arc<Table>>, Ended> {
        let is_first = self.poller.is_new();
        let new = match Box::pin(self.poller.poll(service, target)).await {
            Err(Ended::Faulted(_)) if !is_first && self.failed_polls + 1 < FAILED_POLLS_TO_FAULT => {
                self.failed_polls += 1;
                return Ok(None);
            }
            polled => polled?,
        };
        let published = new.map(|(rows, current)| {
            self.topic.publish(&rows, current);
            rows
        });
        self.failed_polls = 0;
        self.topic.start_flowing();
        Ok(published)
    }

    /// Reads what a new lease does not bring: the current value if the guest sent none, or after a reload what
    /// happened in between. What the guest pushed meanwhile is not repeated. Returns the rows that were read.
    async fn catch_up(
        &mut self,
        service: &Service,
        target: &Target,
        lease: &mut Lease,
    ) -> Result<Option<Arc<Table>>, Ended> {
        let mut read = None;
        if !self.poller.is_new() || lease.outputs.is_empty() {
            read = match self.poll(service, target).await {
                // The guest has accepted the path, so it just has no history for it.
                Err(Ended::NotServed) => None,
                polled => polled?,
            };
        }
        let covered = self.poller.newest();
        for _ in 0..lease.outputs.len() {
            let Ok(output) = lease.outputs.try_recv() else { break };
            let rows = pushed_rows(self.poller.schema(), output)?;
            self.publish(self.retain(rows, |_, _, time| Some(time) > covered));
        }
        self.topic.start_flowing();
        Ok(read)
    }

    /// A guest's pushes can lag behind its history, and so bring rows that catching up has already read.
    fn without_repeats(&self, pushed: Table, read_ahead: &mut Option<Arc<Table>>) -> Table {
        let Some(read) = read_ahead.clone() else { return pushed };
        let read_times = self.poller.times(&read).unwrap_or_default();
        if self.poller.times(&pushed).is_none_or(|times| times.last() > read_times.last()) {
            *read_ahead = None;
        }
        self.retain(pushed, |pushed, row, time| {
            let mut same_time = read_times.partition_point(|&t| t < time)..read_times.partition_point(|&t| t <= time);
            !same_time.any(|earlier| read.row(earlier).eq(pushed.row(row)))
        })
    }

    /// The rows of a series that pass `test`, which gets each one's position and time. A rowset stays whole.
    fn retain(&self, rows: Table, test: impl Fn(&Table, usize, Ticks) -> bool) -> Table {
        let Some(times) = self.poller.times(&rows) else { return rows };
        let kept = times.iter().enumerate().filter(|&(row, &time)| test(&rows, row, time));
        rows.take(&kept.map(|(row, _)| row).collect::<Vec<_>>())
    }

    fn publish(&mut self, rows: Table) {
        if !rows.is_empty() {
            self.poller.pass(&rows);
            let rows = Arc::new(rows);
            self.topic.publish(&rows, Current::LastOf(rows.clone()));
        }
    }
}

fn pushed_rows(schema: &Schema, output: Output) -> Result<Table, Fault> {
    match output {
        Output::Rows(rows) => check_cells(schema, rows),
        Output::Faulted(fault) => Err(fault),
    }
}
