//! Finds the values in a payload, each with the time and quality of the nearest object around it that has them.

use std::rc::Rc;

use bulkhead_sdk::model::Value;
use bulkhead_sdk::mqtt::Message;
use bulkhead_sdk::read::{TimeError, is_clock};
use bulkhead_sdk::recorder::{MAX_NAME_BYTES, TEXT};
use bulkhead_sdk::{prelude::*, report};

use super::roles::Roles;
use super::{Label, Reader, cells};
use crate::json::{self, Json, Object, property};
use crate::keys::{Meaning, hints_at_time};
use crate::lists::{self, Entry};

/// One message may not fill the log.
const MAX_DOUBTS: usize = 100;

/// A value, and what the payload says about it.
pub(super) struct Found {
    pub(super) series: String,
    pub(super) time: Option<Ticks>,
    pub(super) value: Value<'static>,
    pub(super) quality: i32,
    pub(super) cells: Vec<(String, Value<'static>)>,
}

/// What the objects around a value say about it.
#[derive(Clone, Default)]
struct Around<'a> {
    time: Option<Result<Ticks, Rc<str>>>,
    quality: Option<i32>,
    /// By the position of a further column.
    cells: Vec<(usize, &'a Json)>,
}

pub(super) struct Walk<'a> {
    reader: &'a mut Reader,
    message: &'a Message,
    found: Vec<Found>,
    /// Each series that lost a value, and why.
    dropped: Vec<(String, Rc<str>)>,
    values: usize,
    doubts: usize,
}

impl<'a> Walk<'a> {
    pub(super) fn through(json: &'a Json, message: &'a Message, reader: &'a mut Reader) -> Vec<Found> {
        let limit = reader.settings.max_values;
        let mut walk = Self { reader, message, found: Vec::new(), dropped: Vec::new(), values: 0, doubts: 0 };
        walk.any(&message.topic, json, &Around::default());
        if walk.values > limit {
            let problem = format!("its message has over {limit} values; if that is expected, raise `max_values`");
            report(&message.topic, &problem, walk.values as u64);
            return Vec::new();
        }
        walk.dropped.iter().for_each(|(series, problem)| report(series, problem, 1));
        walk.found
    }

    fn doubt(&mut self, series: &str, doubt: Option<String>) {
        if let Some(doubt) = doubt.filter(|_| self.doubts < MAX_DOUBTS) {
            self.doubts += 1;
            report(series, &doubt, 0);
        }
    }

    fn any(&mut self, series: &str, json: &'a Json, around: &Around<'a>) {
        match json {
            Json::Object(object) => {
                let roles = self.reader.roles(object, false);
                self.object(series, object, &roles, None, around);
            }
            Json::Array(items) => self.list(series, series, items, around),
            scalar => self.scalar(series, scalar, around),
        }
    }

    fn scalar(&mut self, series: &str, json: &Json, around: &Around<'a>) {
        self.values += 1;
        if self.values > self.reader.settings.max_values {
            return;
        }
        let cell = |&(position, json): &(usize, &Json)| {
            Some((self.reader.columns.get(position)?.0.clone(), json::scalar(json)?.into_owned()))
        };
        match (around.time.clone().transpose(), self.reader.value(json)) {
            (Ok(time), Ok(value)) => {
                let (quality, cells) = (around.quality.unwrap_or(GOOD), around.cells.iter().filter_map(cell).collect());
                self.found.push(Found { series: series.into(), time, value, quality, cells });
            }
            (Err(problem), _) => self.dropped.push((series.into(), problem)),
            (_, Err(problem)) => self.dropped.push((series.into(), problem.into())),
        }
    }

    /// Its value goes to `series`, and each other property to a series beneath. `name_key` is the property that has
    /// given `series` its last level, if one has.
    fn object(
        &mut self,
        series: &str,
        object: &'a Object,
        roles: &Roles<'a>,
        name_key: Option<&str>,
        outer: &Around<'a>,
    ) {
        let setting = self.reader.settings.name_property.as_ref().filter(|_| name_key.is_none());
        if let Some((key, name)) = setting.and_then(|key| property(object, key))
            && let Some(name) = lists::name_in(name)
        {
            return self.object(&beneath(series, &name), object, roles, Some(key), outer);
        }
        let around = self.inside(series, object, roles, outer);
        if let Some((_, value)) = roles.value {
            self.any(series, value, &around);
            self.label(series, object);
        }
        for (key, json) in object {
            if name_key == Some(key)
                || roles.keys().any(|taken| taken == key)
                || !self.is_series(series, key, json, roles, &around)
            {
                continue;
            }
            match json {
                Json::Array(items) if Meaning::of(key) == Meaning::Container => {
                    self.list(&beneath(series, key), series, items, &around);
                }
                _ => self.any(&beneath(series, key), json, &around),
            }
        }
    }

    fn label(&mut self, series: &str, object: &Object) {
        let text = |name: &str| property(object, name)?.1.as_str().filter(|text| !text.is_empty()).map(String::from);
        let (unit, description) = (["unit", "units", "uom", "u"].into_iter().find_map(text), text("description"));
        if (unit.is_some() || description.is_some()) && self.values <= self.reader.settings.max_values {
            self.reader.labels.push(Label { series: series.into(), unit, description });
        }
    }

    fn inside(&mut self, series: &str, object: &'a Object, roles: &Roles<'a>, outer: &Around<'a>) -> Around<'a> {
        let mut around = outer.clone();
        if let Some(given) = roles.time.filter(|(_, json)| !json.is_null()) {
            let time = self.reader.time(given, roles.date, self.message.received);
            if let Ok(time) = time {
                self.doubt(series, self.reader.doubt_about_time(given, time, self.message));
            }
            around.time = Some(time.map_err(Into::into));
        }
        if let Some(given) = roles.quality.filter(|(_, json)| !json.is_null()) {
            let (quality, doubt) = self.reader.quality(given);
            self.doubt(series, doubt);
            around.quality = Some(quality);
        }
        for (position, (_, name)) in self.reader.columns.iter().enumerate() {
            if let Some((_, json)) = property(object, name).filter(|(_, json)| !json.is_null()) {
                around.cells.retain(|(outer, _)| *outer != position);
                around.cells.push((position, json));
            }
        }
        around
    }

    /// Whether a property without a role holds values, and is not just about them.
    fn is_series(&mut self, series: &str, key: &str, json: &Json, roles: &Roles<'_>, around: &Around<'_>) -> bool {
        let is_beside_value = roles.value.is_some();
        if !self.reader.is_free(key) {
            let is_ignored = self.reader.settings.ignore.iter().any(|name| name.eq_ignore_ascii_case(key));
            return key.eq_ignore_ascii_case(TEXT) && !is_beside_value && !is_ignored;
        }
        let Some(value) = json::scalar(json) else { return true };
        let is_time = self.looks_like_time(key, json, &value);
        if is_time && around.time.is_none() && self.reader.settings.time_property.as_deref() != Some("") {
            let doubt = format!(
                "it is dated by its arrival, although `{key:.60}` looks like a time; if it is, name it in \
                `time_property`, and otherwise add it to `ignore`"
            );
            self.doubt(series, Some(doubt));
        }
        let is_about_values = is_time || matches!(Meaning::of(key), Meaning::Name(_) | Meaning::Label);
        let fits = self.reader.has_text || !self.reader.holds_numbers || value.into_kind(Kind::Double).is_some();
        !is_about_values || (fits && !is_beside_value)
    }

    fn looks_like_time(&mut self, key: &str, json: &Json, value: &Value<'_>) -> bool {
        match json.as_str().filter(|text| text.parse::<f64>().is_err()) {
            Some(text) => {
                self.reader.times.read(value) != Err(TimeError::Unreadable) || (is_clock(text) && hints_at_time(key))
            }
            // Only a large number can be one.
            None if value.as_f64().is_some_and(|number| number < 1e9) => false,
            None => {
                let arrival = self.message.received.unix_seconds();
                let is_now =
                    self.reader.times.read(value).is_ok_and(|time| time.unix_seconds().abs_diff(arrival) < 3600);
                is_now || (hints_at_time(key) && self.reader.is_recent_instant(json))
            }
        }
    }

    /// An object with a name is a series beneath `parent`. Others are samples of `series`. Any other item is told apart
    /// by its position.
    fn list(&mut self, series: &str, parent: &str, items: &'a [Json], around: &Around<'a>) {
        let limit = self.reader.settings.max_values;
        if items.len() > limit {
            self.values += items.len();
            return;
        }
        let (mut entries, mut all_roles) = (Vec::new(), Vec::new());
        for (position, item) in items.iter().enumerate() {
            let Json::Object(object) = item else {
                self.any(&beneath(series, &position.to_string()), item, around);
                continue;
            };
            let roles = self.reader.roles(object, true);
            let claimed = object.keys().map(String::as_str).filter(|key| !self.reader.is_free(key));
            entries.push(Entry {
                object,
                taken: roles.keys().chain(claimed).collect(),
                own_time: roles.time.map(|(_, time)| time),
            });
            all_roles.push(roles);
        }
        let names = match &self.reader.settings.name_property {
            Some(key) => {
                let name = |entry: &Entry<'a>| {
                    property(entry.object, key).and_then(|(key, name)| Some((key, lists::name_in(name)?)))
                };
                entries.iter().map(name).collect()
            }
            None => lists::names(&entries),
        };
        self.doubt(series, lists::rival(&entries, &names).map(cells::blend_warning));
        for ((entry, roles), name) in entries.iter().zip(&all_roles).zip(names) {
            match name {
                Some((key, name)) => self.object(&beneath(parent, &name), entry.object, roles, Some(key), around),
                None => self.object(series, entry.object, roles, None, around),
            }
        }
    }
}

/// Cut just past what the recorder takes, so that it refuses the name, and a payload cannot make names of any length.
fn beneath(series: &str, level: &str) -> String {
    let mut path = format!("{series}/{level:.0$}", MAX_NAME_BYTES);
    path.truncate(path.ceil_char_boundary(MAX_NAME_BYTES + 1));
    path
}
