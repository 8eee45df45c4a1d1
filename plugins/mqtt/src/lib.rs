//! Live values from MQTT. Each is recorded before it is acknowledged, so that trends work too.
//!
//! A payload becomes JSON (`json`, `senml`), whose properties are told apart (`keys`, `lists`) and become readings
//! (`payload`), which the SDK's recorder stores and serves.

mod json;
mod keys;
mod lists;
mod payload;
mod senml;
mod settings;
#[cfg(test)]
mod tests;

use bulkhead_sdk::mqtt::Broker;
use bulkhead_sdk::{prelude::*, recorder::Recorder, report};

use crate::{payload::Reader, settings::Settings};

const BROKER: Broker = Broker::granted("broker");
/// The checkpoint that says that the broker has had a session for this connector.
const SESSION: &str = "session";

/// The connector, and its settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct Mqtt {
    settings: Settings,
    #[serde(skip)]
    recorder: Recorder,
    #[serde(skip)]
    reader: Reader,
}

impl Connector for Mqtt {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        Reader::new(&self.settings, &self.recorder.schema()?)?;
        self.recorder.describe(catalog)
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        self.recorder.get_range(request, reply)
    }

    fn start(&mut self) -> Result<()> {
        self.recorder.start()?;
        self.reader = Reader::new(&self.settings, &self.recorder.schema()?)?;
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
            Event::Tick => self.record_batch(),
            Event::Connected => {
                self.recorder.resume();
                self.check_session()
            }
            Event::Interrupted(reason) => self.recorder.interrupt(&reason),
            Event::Message { .. } | Event::FilesChanged => Ok(()),
        }
    }
}

impl Mqtt {
    fn record_batch(&mut self) -> Result<()> {
        let batch = BROKER.take()?;
        if !batch.is_repeat {
            for message in &batch.messages {
                for (series, reading) in self.reader.read(message) {
                    self.recorder.add(&series, reading);
                }
                for label in &self.reader.labels {
                    self.recorder.label(&label.series, label.unit.as_deref(), label.description.as_deref());
                }
            }
            if self.reader.take_misdated() > 0 {
                let problem = "messages without a time waited at the broker, so they are dated by their arrival and \
                    marked as uncertain; a time in their payloads would date them rightly";
                report("mqtt.broker", problem, 0);
            }
        }
        self.recorder.commit()
    }

    fn check_session(&mut self) -> Result<()> {
        let archive = self.recorder.archive();
        if !archive.definition()?.recording {
            return Ok(());
        }
        if archive.checkpoints(SESSION)?.is_empty() {
            self.recorder.checkpoint(SESSION, b"");
            return self.recorder.commit();
        }
        if !BROKER.is_resumed()? {
            let problem = "the broker has lost the session, and with it what was published while the host was away; \
                turn on the broker's persistence, and keep `client_id` as it is";
            report("mqtt.broker", problem, 0);
        }
        Ok(())
    }
}

bulkhead_sdk::export!(Mqtt);
