//! Live values from MQTT. Each is recorded before it is acknowledged, so that trends work too.

mod payload;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use bulkhead_sdk::archive::{Archive, WINDOW_END};
use bulkhead_sdk::{log, prelude::*};

use crate::payload::Reader;

const STORE: Archive = Archive::granted("store");
/// No granted topic can clash with this, as MQTT keeps names that start with `$` out of `#`.
const ROLLUPS: &str = "$rollups/";

/// The connector, and its settings.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mqtt {
    /// The property of a JSON payload that holds its time.
    #[serde(default = "timestamp")]
    time_property: String,
    /// By the archive's column, the property that fills it, where that has another name.
    #[serde(default)]
    properties: BTreeMap<String, String>,
    #[serde(skip)]
    live: Live,
}

fn timestamp() -> String {
    "timestamp".into()
}

#[derive(Default)]
struct Live {
    reader: Reader,
    recording: bool,
    /// The host shares one subscription among all who follow a series.
    followed: BTreeMap<String, Subscription>,
    /// Why the broker is out of reach, while it is.
    outage: Option<String>,
}

impl Mqtt {
    fn reader(&self, schema: Schema) -> Result<Reader> {
        if schema.kind_of(WINDOW_END).is_some() || schema.kind_of(payload::VALUE).is_none() {
            return Err(Error::configuration("the granted archive must have kind = \"raw\" and a column named Value"));
        }
        if let Some(unknown) = self.properties.keys().find(|column| schema.kind_of(column).is_none()) {
            return Err(Error::configuration(format!(
                "settings.properties: the archive has no column {unknown:?}; declare it in the archive's `columns`"
            )));
        }
        Ok(Reader::new(schema, &self.time_property, &self.properties))
    }
}

impl Connector for Mqtt {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        self.reader(STORE.definition()?.series)?;
        STORE.declare(catalog, "", ROLLUPS)
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        reply.write(STORE.answer(request, "", ROLLUPS)?);
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        let definition = STORE.definition()?;
        (self.live.reader, self.live.recording) = (self.reader(definition.series)?, definition.recording);
        Feed::mqtt("broker").map(drop)
    }

    /// A topic that has had no message yet is accepted, since its first may come at any time.
    fn subscribe(&mut self, subscription: Subscription, target: &Target) -> Result<()> {
        if let Some(reason) = &self.live.outage {
            return Err(Error::source(reason));
        }
        STORE.anchor(&target.path)?.map(|current| subscription.emit(current)).transpose()?;
        self.live.followed.insert(target.path.clone(), subscription);
        Ok(())
    }

    fn unsubscribe(&mut self, subscription: Subscription) {
        self.live.followed.retain(|_, followed| *followed != subscription);
    }

    fn on_event(&mut self, _: Feed, event: Event) -> Result<()> {
        match event {
            Event::Message { topic, payload } => match self.live.take(&topic, &payload) {
                // It would fail in the same way each time that it came again, and hold up every later message.
                Err(Error::Plugin(reason)) => log::warn!("dropping a message on {topic}: {reason}"),
                taken => return taken,
            },
            Event::Connected => self.live.outage = None,
            Event::Interrupted(reason) => {
                std::mem::take(&mut self.live.followed).values().try_for_each(|follower| follower.fault(&reason))?;
                return Err(Error::source(self.live.outage.insert(reason)));
            }
            Event::Tick | Event::FilesChanged => {}
        }
        Ok(())
    }
}

impl Live {
    fn take(&self, topic: &str, payload: &[u8]) -> Result<()> {
        let samples = self.reader.samples(topic, payload, bulkhead_sdk::now())?;
        let mut newest: Vec<_> = samples.iter().map(|(series, _)| series.clone()).collect();
        if self.recording {
            let mut batch = STORE.batch();
            samples.iter().try_for_each(|(series, row)| batch.add(series, None, row.clone()))?;
            // A late or repeated message is history, and no current value.
            newest = batch.commit()?.changed_anchors;
        }
        for (series, row) in samples.into_iter().filter(|(series, _)| newest.contains(series)) {
            self.followed.get(&series).map(|subscription| subscription.emit(row)).transpose()?;
        }
        Ok(())
    }
}

bulkhead_sdk::export!(Mqtt);
