use std::collections::BTreeMap;

use bulkhead_sdk::{now, prelude::*};
use serde::Deserialize;

use crate::declarations::{Declarations, Entry, recall};
use crate::{DB, Follower, LiveSettings, Relation, Series, Slice, query, table, zone::Zone};

/// The connector, and its settings.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SqlConnector {
    /// By the path or template that each serves.
    #[serde(default)]
    queries: BTreeMap<String, query::Definition>,
    /// By the first segment of their paths.
    #[serde(default)]
    tables: BTreeMap<String, table::Definition>,
    /// For tables and queries that name none.
    timezone: Option<Zone>,
    #[serde(default)]
    live: LiveSettings,
    /// By table.
    #[serde(skip)]
    followers: BTreeMap<String, BTreeMap<Subscription, Follower>>,
}

impl Connector for SqlConnector {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        if self.queries.is_empty() && self.tables.is_empty() {
            return Err(Error::configuration("settings.tables and settings.queries are empty; add a table or a query"));
        }
        let (dialect, zone) = (DB.dialect()?, self.timezone.as_ref());
        let mut declarations = Declarations::new(catalog);
        for (path, definition) in &self.queries {
            declarations.add(&format!("the query {path:?}"), definition.declare(path, dialect, zone))?;
        }
        for (name, definition) in &self.tables {
            declarations.add(&format!("the table {name:?}"), definition.declare(name, dialect, zone))?;
        }
        declarations.finish()
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        match recall(&request.target.binding)? {
            Entry::Query(query) => query.answer(request, &request.target.parameters, reply),
            Entry::Listed { template, values } => query::recall_listed(&template)?.answer(request, &values, reply),
            Entry::Series { table, series } => {
                let relation = table::recall_relation(&table)?;
                let start = relation.latest(&series, request.window.start)?.unwrap_or(request.window.start);
                let mut slice = Slice::new(Relation::TIME, request.window, reply);
                relation.read(&series, Window { start, ..request.window }, |samples| slice.push(samples))?;
                slice.finish();
                Ok(())
            }
        }
    }

    fn start(&mut self) -> Result<()> {
        Feed::timer(self.live.poll_interval.get()).map(drop)
    }

    fn subscribe(&mut self, subscription: Subscription, target: &Target) -> Result<()> {
        let Entry::Series { table, series } = recall(&target.binding)? else { return Err(Error::NotServed) };
        let (relation, present) = (table::recall_relation(&table)?, now());
        // A column of a wide table may have had its last value long ago, so polls start from the newest row of any.
        let every_row = Series { skips_nulls: false, ..series.clone() };
        let newest = relation.latest(&every_row, present)?;
        let mut follower = Follower::new(subscription, series, newest, &self.live);
        if let Some(start) = newest {
            relation
                .read(&every_row, Window { start, end: present }, |samples| follower.send_new(&samples, present))?;
        }
        self.followers.entry(table).or_default().insert(subscription, follower);
        Ok(())
    }

    fn unsubscribe(&mut self, subscription: Subscription) {
        for followers in self.followers.values_mut() {
            followers.remove(&subscription);
        }
    }

    fn on_event(&mut self, _: Feed, _: Event) -> Result<()> {
        for (table, followers) in self.followers.iter_mut().filter(|(_, followers)| !followers.is_empty()) {
            let polled = table::recall_relation(table).and_then(|relation| relation.poll(followers.values_mut()));
            if let Err(error) = polled {
                Follower::fault_all(followers, &error)?;
            }
        }
        Ok(())
    }
}
