//! Serves the tags of Ignition's SQL historian, from PostgreSQL, MySQL or MariaDB.
//!
//! It follows the vendor's reference for those tables, and has not met a real gateway.

mod live;
mod partitions;
mod tags;

use std::time::Duration;

use bulkhead_sdk::model::{Direction, Pushdown, SortKey};
use bulkhead_sdk::{now, prelude::*};
use bulkhead_sql_connector::{Follower, LiveSettings, Relation, Slice, recall, store};

use crate::live::Followers;
use crate::partitions::Partition;
use crate::tags::{Entry, Tag};

/// How long a new tag may go unnoticed.
const REFRESH: Duration = Duration::from_secs(60);

/// The connector, and its settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ignition {
    #[serde(default)]
    live: LiveSettings,
    #[serde(skip)]
    followers: Followers,
}

impl Connector for Ignition {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        let (entries, warnings) = tags::list()?;
        for (path, entry) in entries {
            store(&path, &entry)?;
            catalog.path(path, Schema::series(entry.kind)).pushed = true;
        }
        for warning in warnings.into_iter().chain(partitions::doubt()?) {
            catalog.note(Severity::Warning, warning);
        }
        catalog.refresh = Some(REFRESH);
        Ok(())
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        let tag = recall::<Entry>(&request.target.binding)?.look_up()?;
        let (_, samples) = read(&tag, request.window)?;
        let mut slice = Slice::new(Relation::TIME, request.window, reply);
        slice.push(samples)?;
        slice.finish();
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        Feed::timer(self.live.poll_interval.get()).map(drop)
    }

    fn subscribe(&mut self, subscription: Subscription, target: &Target) -> Result<()> {
        let (entry, present) = (recall::<Entry>(&target.binding)?, now());
        let tag = entry.look_up()?;
        let (newest, samples) = read(&tag, Window { start: present, end: present })?;
        let mut follower = Follower::new(subscription, tag.series(), newest, &self.live);
        follower.send_new(&samples, present)?;
        self.followers.add(subscription, entry, &tag, follower);
        Ok(())
    }

    fn unsubscribe(&mut self, subscription: Subscription) {
        self.followers.remove(subscription);
    }

    fn on_event(&mut self, _: Feed, _: Event) -> Result<()> {
        self.followers.poll()
    }
}

/// The time of the leading row, and the samples from there to the window's end, oldest first.
fn read(tag: &Tag, window: Window) -> Result<(Option<Ticks>, Table)> {
    let partitions = partitions::until(window.end, &tag.drivers())?;
    let leading = leading_row(tag, &partitions, window.start)?;
    let wider = Window { start: leading.map_or(window.start, |(time, _)| time), ..window };

    let mut samples = Table::headers(&Schema::series(tag.kind));
    for partition in &partitions {
        // The months between the leading row and the window are known to be empty.
        if partition.end >= window.start || leading.is_some_and(|(_, holder)| holder.name == partition.name) {
            partition.relation()?.read(&tag.series_in(partition), wider, |chunk| Ok(samples.append(chunk)?))?;
        }
    }
    // Two drivers' partitions can cover the same time.
    if !samples.times(Relation::TIME).unwrap_or_default().is_sorted() {
        let sort = vec![SortKey { field: Relation::TIME.into(), direction: Direction::Ascending }];
        samples = samples.apply(&Pushdown { sort, ..Pushdown::default() });
    }
    Ok((leading.map(|(time, _)| time), samples))
}

/// Walks back from `start` until no earlier partition can hold a later row than the one that was found.
fn leading_row<'a>(tag: &Tag, partitions: &'a [Partition], start: Ticks) -> Result<Option<(Ticks, &'a Partition)>> {
    let mut leading: Option<(Ticks, &Partition)> = None;
    for partition in partitions.iter().rev().filter(|partition| partition.start <= start) {
        let best = leading.map(|(time, _)| time);
        if Some(partition.end) <= best {
            break;
        }
        let found = partition.relation()?.latest(&tag.series_in(partition), start)?;
        if let Some(time) = found.filter(|_| found > best) {
            leading = Some((time, partition));
        }
    }
    Ok(leading)
}

bulkhead_sdk::export!(Ignition);
