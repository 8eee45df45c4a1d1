//! Live values from `get-range` alone: read again, and keep what is new.

use std::collections::HashSet;
use std::{sync::Arc, time::Duration};

use bulkhead_model::{Request, Schema, Table, Target, Ticks, Window};
use bulkhead_sandbox::{Blame, Fault, FaultKind};

use super::{Ended, topic::Current};
use crate::Service;

/// How long a poll gives way to Atlas's own calls before it counts as failed.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Poller {
    schema: Arc<Schema>,
    seen: Seen,
}

enum Seen {
    /// Nothing has been read yet.
    Nothing,
    /// The series had no row at or before this time.
    Empty(Ticks),
    /// The newest time, and how many rows have it. Counting them lets a later row with the same time through.
    UpTo(Ticks, usize),
    /// A rowset's rows, as text.
    Rows(HashSet<String>),
}

impl Poller {
    pub(super) fn new(schema: Arc<Schema>) -> Self {
        Self { schema, seen: Seen::Nothing }
    }

    pub(super) fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    pub(super) fn is_new(&self) -> bool {
        matches!(self.seen, Seen::Nothing)
    }

    pub(super) fn newest(&self) -> Option<Ticks> {
        if let Seen::UpTo(time, _) = self.seen { Some(time) } else { None }
    }

    pub(super) fn times<'a>(&self, rows: &'a Table) -> Option<&'a [Ticks]> {
        rows.times(self.schema.time_axis.as_ref()?)
    }

    /// Moves past rows that are being sent.
    pub(super) fn pass(&mut self, rows: &Table) {
        for &time in self.times(rows).unwrap_or_default() {
            self.seen = match self.seen {
                Seen::UpTo(newest, count) if time <= newest => Seen::UpTo(newest, count + usize::from(time == newest)),
                _ => Seen::UpTo(time, 1),
            };
        }
    }

    /// The rows that are new since the last poll, if any. At first, that is the current value.
    pub(super) async fn poll(
        &mut self,
        service: &Service,
        target: &Target,
    ) -> Result<Option<(Arc<Table>, Current)>, Ended> {
        let now = bulkhead_sandbox::now();
        let start = match self.seen {
            _ if self.schema.time_axis.is_none() => {
                let rows = self.read(service, target, Window::ALL).await?;
                return Ok(self.changed_rows(rows));
            }
            Seen::UpTo(time, _) => time,
            Seen::Empty(since) => since - service.policy.lookback,
            // The leading row stands for any number with its time, so they are then read and counted.
            Seen::Nothing | Seen::Rows(_) => {
                let leading = self.read(service, target, Window { start: now, end: now }).await?;
                self.times(&leading).and_then(<[_]>::last).copied().unwrap_or(now)
            }
        };
        let rows = self.read(service, target, Window { start, end: now.max(start) }).await?;
        let times = self.times(&rows).unwrap_or_default();
        let first_new = match self.seen {
            Seen::UpTo(time, count) => {
                (times.partition_point(|&t| t < time) + count).min(times.partition_point(|&t| t <= time))
            }
            _ => 0,
        };
        let new = rows.take(&(first_new..rows.len()).collect::<Vec<_>>());
        let is_first = self.is_new();
        if is_first {
            self.seen = Seen::Empty(now);
        }
        self.pass(&new);
        let new = Arc::new(if is_first { new.last_row() } else { new });
        Ok((!new.is_empty()).then(|| (new.clone(), Current::LastOf(new))))
    }

    fn changed_rows(&mut self, rows: Table) -> Option<(Arc<Table>, Current)> {
        let texts: Vec<_> = (0..rows.len()).map(|row| format!("{:?}", rows.row(row).collect::<Vec<_>>())).collect();
        let is_new = |text: &String| !matches!(&self.seen, Seen::Rows(seen) if seen.contains(text));
        let new: Vec<_> = texts.iter().enumerate().filter(|(_, text)| is_new(text)).map(|(row, _)| row).collect();
        self.seen = Seen::Rows(texts.into_iter().collect());
        Some((rows.take(&new).into(), Current::All(rows.into())))
    }

    async fn read(&self, service: &Service, target: &Target, window: Window) -> Result<Table, Ended> {
        let _turn = service.poll_turns.acquire().await;
        // Joining the connector's queue would put this poll in front of Atlas's next call.
        let room = async {
            while !service.source().has_room() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        let busy = |_| {
            Fault::new(
                Blame::Host,
                FaultKind::Overload,
                "the connector is too busy to be polled; raise limits.concurrency",
            )
        };
        tokio::time::timeout(PATIENCE, room).await.map_err(busy)?;
        let request = Request::new(target.clone(), window);
        let (guarded, _slot) =
            service.call(&request, &self.schema, bulkhead_sandbox::now()).await?.ok_or(Ended::NotServed)?;
        Ok(guarded.rows)
    }
}
