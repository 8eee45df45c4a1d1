//! Serves each variable of an OPC UA server as a time series, at its browse path below Objects.

mod catalog;
mod live;
mod recording;
#[cfg(test)]
mod tests;
mod walk;

use bulkhead_sdk::recorder::{ROLLUPS, Recorder};
use bulkhead_sdk::{opcua::Server, prelude::*};

use crate::catalog::{History, Listed};
use crate::{live::Live, recording::Recording};

const SERVER: Server = Server::granted("server");

/// The connector, and its settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OpcUa {
    /// The paths whose variables are served. Left out, all but the server's own diagnostics.
    subtrees: Option<Vec<String>>,
    /// The most nodes that are browsed.
    max_nodes: usize,
    /// How often the server looks at a followed variable. Left out, as often as it can.
    sampling_interval: Option<Period>,
    #[serde(skip)]
    live: Live,
}

impl Default for OpcUa {
    fn default() -> Self {
        Self { subtrees: None, max_nodes: 100_000, sampling_interval: None, live: Live::default() }
    }
}

impl Connector for OpcUa {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        let paths = walk::variables(self.subtrees.as_deref(), self.max_nodes, catalog)?;
        catalog::declare(&paths, catalog)
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        let Request { target: Target { path, parameters, .. }, window, .. } = request;
        if path.starts_with(ROLLUPS) && !parameters.is_empty() {
            return Recorder::default().get_range(request, reply);
        }
        let Listed { kind, history } = Listed::at(path)?;
        match history {
            History::Server => reply.write(SERVER.history(path, kind, *window)?),
            History::Archive => reply.write(Recorder::default().history(path, *window, kind)?),
            History::None => {}
        }
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.live.start(self.sampling_interval.map(Period::get).unwrap_or_default(), Recording::start()?)
    }

    fn subscribe(&mut self, subscription: Subscription, target: &Target) -> Result<()> {
        self.live.subscribe(subscription, &target.path, Listed::at(&target.path)?.kind)
    }

    fn unsubscribe(&mut self, subscription: Subscription) {
        self.live.unsubscribe(subscription);
    }

    fn on_event(&mut self, feed: Feed, event: Event) -> Result<()> {
        self.live.on_event(feed, event)
    }
}

bulkhead_sdk::export!(OpcUa);
