//! What the host and its operator do with an archive.

use std::path::PathBuf;

use bulkhead_model::{Table, Ticks, Window};

use super::{Archive, now};
use crate::error::Result;
use crate::sql::{Access, Database};
use crate::transaction::{Key, Transaction};
use crate::{Deletion, Error, Measures, State, Status, TIMESTAMP, WINDOW_END};

impl Archive {
    /// Answers in every state.
    pub async fn status(&self) -> Result<Status> {
        self.in_any_state(Access::Read, |tx, header| tx.status(header)).await
    }

    /// Its size, and how fresh it is.
    pub async fn measures(&self) -> Result<Measures> {
        self.run(Access::Read, |tx| tx.measures()).await
    }

    /// Writes all that it holds at this moment into the SQLite file at `path`, which must be empty or missing. Writers
    /// go on meanwhile. The file is an archive in its own right.
    pub async fn back_up(&self, path: PathBuf) -> Result<()> {
        let definition = self.definition.clone();
        self.in_any_state(Access::Read, move |tx, header| {
            if !header.matches(&definition) {
                return Err(Error::Redefined);
            }
            tx.copy_into(&header, &mut *Database::Sqlite(path).connect(Access::Write)?)
        })
        .await
    }

    /// Gives `each` the rows of `series` that start in `window`, oldest first, a page at a time.
    pub async fn scan<E: From<Error>>(
        &self,
        series: &str,
        window: Window,
        mut each: impl FnMut(Table) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut last = Key { start: window.start.0, end: i64::MIN };
        loop {
            let series = series.to_owned();
            let page = self.run(Access::Read, move |tx| tx.page(&series, last, window.end.0)).await?;
            let last_of = |column| Some(page.times(column)?.last()?.0);
            let Some(start) = last_of(TIMESTAMP) else { return Ok(()) };
            last = Key { start, end: last_of(WINDOW_END).unwrap_or(start) };
            each(page)?;
        }
    }

    /// What [`Self::delete`] would remove.
    pub async fn preview_deletion(&self, series: &str, span: Window) -> Result<Deletion> {
        let series = series.to_owned();
        self.run(Access::Read, move |tx| tx.preview_deletion(&series, span)).await
    }

    /// Removes the rows of `series` that start in `span`, for good.
    pub async fn delete(&self, series: &str, span: Window) -> Result<Deletion> {
        let series = series.to_owned();
        self.run(Access::Write, move |tx| tx.delete(&series, span)).await
    }

    /// Activates a disabled archive, or tries a failed one again.
    pub async fn enable(&self) -> Result<()> {
        self.in_any_state(Access::Write, |tx, header| match header.state {
            State::Created | State::Failed => tx.provision(&header),
            State::Activated | State::Disabled => State::Activated.store(tx.sql, None),
        })
        .await
    }

    /// Stops reads and writes in every process that shares the archive, and keeps the data.
    pub async fn disable(&self) -> Result<()> {
        self.in_any_state(Access::Write, |tx, header| match header.state {
            State::Created | State::Failed => Err(Error::Inactive(header.state)),
            State::Activated | State::Disabled => State::Disabled.store(tx.sql, None),
        })
        .await
    }

    /// Does what the passing of time calls for: computes the buckets that have ended, and applies the retention.
    ///
    /// The host calls this about once a minute. Several hosts may.
    pub async fn maintain(&self) -> Result<()> {
        // Taken first, so that no row expires before its bucket is computed.
        let began = now();
        for rollup in &self.layout.rollups {
            let name = rollup.name.clone();
            self.in_turns(move |tx, after| tx.close_buckets(tx.layout.rollup(&name)?, after)).await?;
        }
        if self.layout.retention.is_some() && self.run(Access::Write, move |tx| tx.move_horizon(began)).await? {
            self.in_turns(|tx, after| tx.next_series(after, Transaction::expire)).await?;
        }
        Ok(())
    }

    /// Recomputes the buckets that overlap `window`, in one rollup or in all, whatever the retroactive reach.
    ///
    /// Buckets whose rows have expired stay as they are.
    pub async fn recompute(&self, rollup: Option<&str>, window: Window) -> Result<()> {
        if window.is_empty() {
            return Err(Error::Refused(format!("{window} ends before it starts; swap the two")));
        }
        let chosen = match rollup {
            Some(name) => std::slice::from_ref(self.layout.rollup(name)?),
            None => &self.layout.rollups,
        };
        for rollup in chosen {
            let name = rollup.name.clone();
            self.in_turns(move |tx, after| {
                let rollup = tx.layout.rollup(&name)?;
                tx.next_series(after, |tx, series| tx.recompute(rollup, series, window))
            })
            .await?;
        }
        Ok(())
    }

    /// Computes one rollup or all again from `to` onward. A series' buckets are replaced in one step, so its watermark
    /// is never seen behind, and readers see no gap.
    pub async fn rewind(&self, rollup: Option<&str>, to: Ticks) -> Result<()> {
        self.recompute(rollup, Window { start: to, end: Ticks::MAX }).await
    }

    /// Runs `step` in one transaction after another, each with the series id that it last gave, until it gives none.
    async fn in_turns(
        &self,
        step: impl Fn(&mut Transaction<'_>, i64) -> Result<Option<i64>> + Clone + Send + 'static,
    ) -> Result<()> {
        let mut after = Some(0);
        while let Some(id) = after {
            let step = step.clone();
            after = self.run(Access::Write, move |tx| step(tx, id)).await?;
        }
        Ok(())
    }
}
