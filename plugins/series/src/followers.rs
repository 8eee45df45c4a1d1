//! Sends each subscription its series' anchor, whenever that is another.

use std::{collections::BTreeMap, time::Duration};

use bulkhead_sdk::{model::Value, prelude::*};

use crate::STORE;

/// How soon a write by another connector or host is noticed.
const CHECK_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Followers {
    /// Each subscription's series, and the anchor that it was last sent.
    followed: BTreeMap<Subscription, (String, Table)>,
    /// Runs only while there are subscriptions.
    timer: Option<Feed>,
}

impl Followers {
    pub(crate) fn add(&mut self, subscription: Subscription, series: &str) -> Result<()> {
        let anchor = STORE.anchor(series)?.ok_or(Error::NotServed)?;
        if self.timer.is_none() {
            self.timer = Some(Feed::timer(CHECK_INTERVAL)?);
        }
        self.followed.insert(subscription, (series.into(), anchor.clone()));
        subscription.emit(anchor)
    }

    pub(crate) fn remove(&mut self, subscription: Subscription) {
        self.followed.remove(&subscription);
        if let Some(timer) = self.timer.take_if(|_| self.followed.is_empty()) {
            timer.close();
        }
    }

    pub(crate) fn owns(&self, feed: Feed) -> bool {
        self.timer == Some(feed)
    }

    /// Emits the anchors that have changed. If they cannot be read, none may pass for current any longer.
    pub(crate) fn update(&mut self) -> Result<()> {
        if self.followed.is_empty() {
            return Ok(());
        }
        let anchors = match STORE.anchors() {
            Ok(anchors) => anchors,
            Err(error) => return self.followed.keys().try_for_each(|follower| follower.fault(&error.to_string())),
        };
        let name = |row| if let Value::String(name) = anchors.row(row).next()? { Some((name, row)) } else { None };
        let rows: BTreeMap<_, _> = (0..anchors.len()).filter_map(name).collect();
        for (subscription, (series, sent)) in &mut self.followed {
            let Some(&row) = rows.get(series.as_str()) else { continue };
            let mut columns = anchors.take(&[row]).into_columns();
            columns.retain(|column| sent.column(&column.name).is_some());
            let anchor = Table::new(columns)?;
            if !anchor.is_identical(sent) {
                subscription.emit(anchor.clone())?;
                *sent = anchor;
            }
        }
        Ok(())
    }
}
