//! Turns a message into readings, and reports each value that gives none.

mod cells;
mod roles;
mod walk;

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::archive::TIMESTAMP;
use bulkhead_sdk::mqtt::{Message, Origin};
use bulkhead_sdk::read::{TimeReader, quality};
use bulkhead_sdk::recorder::{QUALITY, Reading, Role, TEXT, VALUE};
use bulkhead_sdk::{prelude::*, report};

use crate::json::{self, Json};
use crate::keys::{Meaning, SERIAL};
use crate::{senml, settings::Settings};
use walk::{Found, Walk};

/// Past this, further topics are not watched for changing names.
const MAX_NAMED_TOPICS: usize = 10_000;

/// What a payload says beside a value, for people to read.
pub(crate) struct Label {
    pub(crate) series: String,
    pub(crate) unit: Option<String>,
    pub(crate) description: Option<String>,
}

#[derive(Default)]
pub(crate) struct Reader {
    settings: Settings,
    times: TimeReader,
    /// The archive's further columns, each with the property that fills it.
    columns: Vec<(String, String)>,
    has_text: bool,
    holds_numbers: bool,
    /// By topic, the name that its last payload gave itself.
    names: BTreeMap<String, String>,
    /// Readings whose arrival had to stand for an earlier time.
    misdated: u64,
    /// Those of the last message.
    pub(crate) labels: Vec<Label>,
}

impl Reader {
    pub(crate) fn new(settings: &Settings, archive: &Schema) -> Result<Self> {
        if let Some(unknown) = settings.properties.keys().find(|column| archive.kind_of(column).is_none()) {
            return Err(Error::configuration(format!(
                "settings.properties: the archive has no column {unknown:?}; declare it in the archive's `columns`"
            )));
        }
        let further = archive.fields.iter().map(|field| &field.name);
        let further = further.filter(|name| ![TIMESTAMP, VALUE, QUALITY].contains(&name.as_str()));
        let with_property = |name: &String| (name.clone(), settings.properties.get(name).unwrap_or(name).clone());
        let zone = settings.timezone.clone().unwrap_or_default();
        Ok(Self {
            times: TimeReader { zone, format: settings.time_format.clone(), order: settings.date_order },
            columns: further.map(with_property).collect(),
            has_text: archive.kind_of(TEXT) == Some(Kind::String),
            holds_numbers: matches!(archive.kind_of(VALUE), Some(Kind::Double | Kind::Int | Kind::Long)),
            settings: settings.clone(),
            ..Self::default()
        })
    }

    /// Each series that the message has a value for, with that value.
    pub(crate) fn read(&mut self, message: &Message) -> Vec<(String, Reading)> {
        let Message { topic, payload, received, .. } = message;
        self.labels.clear();
        let parsed = payload.as_deref().map_or(Ok(None), json::parse);
        let Ok(Some(json)) = parsed.inspect_err(|problem| report(topic, problem, 1)) else { return Vec::new() };
        let json = senml::resolve(&json, received.unix_ticks() as f64 / Ticks::PER_SECOND as f64).unwrap_or(json);
        self.watch_name(topic, &json);

        let mut found = Walk::through(&json, message, self);
        if found.len() > 1 {
            drop_collisions(&mut found);
        }
        found.into_iter().map(|found| self.date(found, message)).collect()
    }

    /// How many readings since the last call had waited at the broker without a time.
    pub(crate) fn take_misdated(&mut self) -> u64 {
        std::mem::take(&mut self.misdated)
    }

    fn date(&mut self, Found { series, time, value, quality, cells }: Found, message: &Message) -> (String, Reading) {
        let mut reading = Reading { cells, ..Reading::new(time.unwrap_or(message.received), value, quality) };
        match (time, message.origin) {
            (Some(_), _) | (None, Origin::Live) => {}
            (None, Origin::Retained) => reading.role = Role::Replay,
            (None, Origin::Queued) => {
                reading.quality = quality::doubted(quality);
                self.misdated += 1;
            }
        }
        (series, reading)
    }

    /// Several sensors may share a topic, and say in each message which one it is from.
    fn watch_name(&mut self, topic: &str, json: &Json) {
        let Some(object) = json.as_object().filter(|_| self.settings.name_property.is_none()) else { return };
        let is_name =
            |key: &str| matches!(Meaning::of(key), Meaning::Name(rank) if rank != SERIAL) && self.is_free(key);
        let Some((key, name)) = object.iter().find(|(key, json)| json.is_string() && is_name(key)) else { return };
        if self.names.len() >= MAX_NAMED_TOPICS || topic.len() > 256 {
            return;
        }
        let name = format!("{:.100}", name.as_str().unwrap_or_default());
        if self.names.insert(topic.into(), name.clone()).is_some_and(|last| last != name) {
            report(topic, &cells::blend_warning(key), 0);
        }
    }

    /// Whether no setting or column has a claim on this property.
    fn is_free(&self, key: &str) -> bool {
        let mut claimed = self.settings.ignore.iter().chain(self.columns.iter().map(|(_, property)| property));
        !claimed.any(|name| name.eq_ignore_ascii_case(key))
    }
}

fn drop_collisions(found: &mut Vec<Found>) {
    let mut seen = BTreeSet::new();
    found.reverse();
    found.retain(|Found { series, time, .. }| {
        let is_last = seen.insert((series.clone(), *time));
        if !is_last {
            let problem = "a message has several values for it with one time, and only the last is kept; set \
                `name_property` or `time_property` to what tells them apart";
            report(series, problem, 1);
        }
        is_last
    });
    found.reverse();
}
