//! Live values for all of a table's subscriptions from one statement.
//!
//! Each key is asked for from a time of its own, so a device whose clock lags loses nothing. That time trails the key's
//! newest row by `late_commits`, so a row is still found when a newer one has committed before it.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use bulkhead_sdk::{now, prelude::*};
use serde::Deserialize;

use crate::{Parameters, Relation, Series};

/// This keeps a statement within what the host will parse.
const KEYS_PER_POLL: usize = 1500;

/// How live values are polled.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LiveSettings {
    /// How often each table with subscriptions is read.
    pub poll_interval: Period,
    /// How long after a newer row an older one may commit, and still be sent.
    pub late_commits: Period,
}

impl Default for LiveSettings {
    fn default() -> Self {
        Self { poll_interval: Period::seconds(1), late_commits: Period::seconds(10) }
    }
}

/// One subscription, and what it has been sent.
pub struct Follower {
    subscription: Subscription,
    /// What it follows.
    pub series: Series,
    late_commits: Duration,
    /// Rows before this are history.
    floor: Ticks,
    /// The rows from `floor` on, by their time.
    seen: BTreeMap<Ticks, Seen>,
}

struct Seen {
    /// When the first of them was read.
    since: Ticks,
    /// As text, since floats keep a row from being compared itself.
    rows: Vec<String>,
}

impl Follower {
    /// Follows `series` from its `newest` row on.
    pub fn new(subscription: Subscription, series: Series, newest: Option<Ticks>, settings: &LiveSettings) -> Self {
        let (floor, late_commits) = (newest.unwrap_or(Ticks::MIN), settings.late_commits.get());
        Self { subscription, series, late_commits, floor, seen: BTreeMap::new() }
    }

    /// Sends those of `samples` that are due by `present` and have not been sent.
    pub fn send_new(&mut self, samples: &Table, present: Ticks) -> Result<()> {
        let mut new = Vec::new();
        for (row, &time) in samples.times(Relation::TIME).unwrap_or_default().iter().enumerate() {
            if time < self.floor || time > present {
                continue;
            }
            let seen = self.seen.entry(time).or_insert_with(|| Seen { since: present, rows: Vec::new() });
            let text = format!("{:?}", Vec::from_iter(samples.row(row).skip(1)));
            let is_sample =
                !self.series.skips_nulls || samples.column("Value").is_some_and(|value| !value.is_null(row));
            if is_sample && !seen.rows.contains(&text) {
                seen.rows.push(text);
                new.push(row);
            }
        }
        if new.is_empty() { Ok(()) } else { self.subscription.emit(samples.take(&new)) }
    }

    /// Ends these subscriptions, which the host then makes again.
    pub fn fault_all(followers: &mut BTreeMap<Subscription, Self>, error: &Error) -> Result<()> {
        std::mem::take(followers).into_keys().try_for_each(|subscription| subscription.fault(&error.to_string()))
    }

    /// Moves up to the newest row that has been known for long enough.
    fn raise_floor(&mut self, present: Ticks) {
        if let Some((&time, _)) = self.seen.iter().rfind(|(_, seen)| seen.since + self.late_commits <= present) {
            self.floor = time;
            self.seen = self.seen.split_off(&time);
        }
    }
}

impl Relation {
    /// Sends each follower its new rows.
    pub fn poll<'a>(&self, followers: impl IntoIterator<Item = &'a mut Follower>) -> Result<()> {
        let (mut followers, present) = (Vec::from_iter(followers), now());
        // Without a key column, all of them read the same rows.
        let batch_size = if self.key.is_some() { KEYS_PER_POLL } else { usize::MAX };
        let most_keys = followers.iter().map(|follower| follower.series.keys.len()).max().unwrap_or(0).max(1);
        for batch in followers.chunks_mut((batch_size / most_keys).max(1)) {
            let rows = self.rows_from_floors(batch, present)?;
            let positions = self.positions_by_key(&rows);
            for follower in batch {
                let own = match &self.key {
                    Some(_) => {
                        let of_keys = follower.series.keys.iter().filter_map(|key| positions.get(key));
                        let mut own: Vec<_> = of_keys.flatten().copied().collect();
                        own.sort_unstable();
                        own
                    }
                    None => (0..rows.len()).collect(),
                };
                follower.send_new(&self.samples(&follower.series, rows.take(&own))?, present)?;
                follower.raise_floor(present);
            }
        }
        Ok(())
    }

    fn rows_from_floors(&self, followers: &[&mut Follower], present: Ticks) -> Result<Table> {
        let mut floors = BTreeMap::<&str, Ticks>::new();
        for Follower { series, floor, .. } in followers.iter().map(|follower| &**follower) {
            for key in &series.keys {
                floors.entry(key).and_modify(|lowest| *lowest = (*lowest).min(*floor)).or_insert(*floor);
            }
        }
        let mut parameters = Parameters::default();
        let mut condition = String::from("true");
        if let Some(key) = &self.key {
            let (key, time) = (self.quote(&key.name), self.axis.name());
            let from_floor = |(text, floor)| {
                let value = self.bind_key(text, &mut parameters);
                format!("{key} = {value} AND {time} >= {}", parameters.bind(self.axis.below(floor)))
            };
            condition = floors.into_iter().map(from_floor).collect::<Vec<_>>().join(" OR ");
        }
        let start = followers.iter().map(|follower| follower.floor).min().unwrap_or(present);
        let within = self.axis.within(Window { start, end: present }, &mut parameters);
        let values = followers.iter().flat_map(|follower| &follower.series.columns);
        let columns = self.select(values.chain(self.key.iter().map(|key| &key.name)));
        parameters.rows(&format!("SELECT {columns} FROM {} WHERE ({condition}) AND {within}", self.name))
    }

    fn positions_by_key(&self, rows: &Table) -> HashMap<String, Vec<usize>> {
        let mut positions = HashMap::<_, Vec<_>>::new();
        if let Some(keys) = self.key.as_ref().and_then(|key| rows.column(&key.name)) {
            for row in 0..rows.len() {
                positions.entry(self.key_text(&keys.get(row))).or_default().push(row);
            }
        }
        positions
    }
}
