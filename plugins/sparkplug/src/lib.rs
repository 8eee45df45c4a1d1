//! The metrics of Sparkplug B edge nodes, as `GROUP/NODE/DEVICE/METRIC`.
//!
//! A message's `topic` says whose it is, and its `payload` is decoded. What each `node` said in its birth gives its
//! `metrics` their names and a `value` its type. The SDK's recorder stores and serves the readings.

mod downtime;
mod metrics;
mod network;
mod node;
mod payload;
mod sequence;
#[cfg(test)]
mod tests;
mod topic;
mod value;

use bulkhead_sdk::mqtt::Broker;
use bulkhead_sdk::{prelude::*, recorder::Recorder};

use crate::network::Network;

const BROKER: Broker = Broker::granted("broker");

/// The connector. It has no settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sparkplug {
    #[serde(skip)]
    recorder: Recorder,
    #[serde(skip)]
    network: Network,
}

impl Connector for Sparkplug {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        self.recorder.describe(catalog)
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        self.recorder.get_range(request, reply)
    }

    fn start(&mut self) -> Result<()> {
        self.recorder.start()?;
        self.network = Network::after_downtime(&mut self.recorder)?;
        Feed::timer(downtime::HEARTBEAT)?;
        BROKER.subscribe().map(drop)
    }

    fn subscribe(&mut self, subscription: Subscription, target: &Target) -> Result<()> {
        self.recorder.subscribe(subscription, &target.path)
    }

    fn unsubscribe(&mut self, subscription: Subscription) {
        self.recorder.unsubscribe(subscription);
    }

    fn on_event(&mut self, _: Feed, event: Event) -> Result<()> {
        match event {
            Event::Tick => {
                let batch = BROKER.take()?;
                if !batch.is_repeat {
                    batch.messages.into_iter().for_each(|message| self.network.take(message, &mut self.recorder));
                }
                downtime::note_running(&mut self.recorder);
                self.recorder.commit()
            }
            Event::Connected => {
                self.recorder.resume();
                self.recorder.commit()
            }
            Event::Interrupted(reason) => {
                self.network.lose_all(bulkhead_sdk::now(), &mut self.recorder);
                let stored = self.recorder.commit();
                self.recorder.interrupt(&reason).and(stored)
            }
            Event::Message { .. } | Event::FilesChanged => Ok(()),
        }
    }
}

bulkhead_sdk::export!(Sparkplug);
