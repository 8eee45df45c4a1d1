//! Serves the tags of a Timebase Historian: `DATASET/TAG` as a time series, and `DATASET` as a rowset of its tags.

mod api;
mod catalog;
mod live;
mod point;
#[cfg(test)]
mod tests;

use bulkhead_sdk::{Splitter, prelude::*};

use crate::live::Live;

/// The connector, and its settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Historian {
    /// The datasets to serve. Left out, all of them.
    datasets: Option<Vec<String>>,
    /// List only tags whose names contain this.
    contains: Option<String>,
    /// List only tags that pass this, in the Historian's own filter language.
    query: Option<String>,
    /// Whether to list the Historian's own tags too.
    system_tags: bool,
    /// The most tags of one dataset that get a path of their own in the catalog.
    max_listed_tags: usize,
    /// How often the catalog is read again.
    refresh: Period,
    /// The most tags that get an event stream to themselves. Any more share one that carries their whole dataset.
    max_tag_streams: usize,
    #[serde(skip)]
    live: Live,
}

impl Default for Historian {
    fn default() -> Self {
        Self {
            datasets: None,
            contains: None,
            query: None,
            system_tags: false,
            max_listed_tags: 10_000,
            refresh: Period::seconds(300),
            max_tag_streams: 32,
            live: Live::default(),
        }
    }
}

/// The dataset and tag that a path names. A tag's name may hold `/`, and a served dataset's does not.
fn dataset_and_tag(target: &Target) -> Result<(&str, &str)> {
    target.path.split_once('/').ok_or(Error::NotServed)
}

impl Connector for Historian {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        catalog::describe(self, catalog)
    }

    fn columns(&self, target: &Target) -> Result<Schema> {
        let (dataset, tag) = dataset_and_tag(target)?;
        Ok(catalog::kind(target, &api::series(dataset, tag, None)?.tag)?.schema())
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        let Request { target, window, .. } = request;
        let Some((dataset, tag)) = target.path.split_once('/') else {
            return catalog::write_tags(self, &target.path, reply);
        };
        Splitter::new(*window).read(|piece| {
            let series = api::series(dataset, tag, Some(piece.window))?;
            catalog::kind(target, &series.tag)?.write(&target.path, series.points_of(piece), reply)?;
            Ok(series.points.len())
        })
    }

    fn subscribe(&mut self, subscription: Subscription, target: &Target) -> Result<()> {
        self.live.subscribe(subscription, target, self.max_tag_streams)
    }

    fn unsubscribe(&mut self, subscription: Subscription) {
        self.live.unsubscribe(subscription);
    }

    fn on_event(&mut self, feed: Feed, event: Event) -> Result<()> {
        self.live.on_event(feed, event)
    }
}

bulkhead_sdk::export!(Historian);
