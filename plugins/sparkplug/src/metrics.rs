//! One message's metrics as readings, with the names and types that births gave them.

use std::{collections::BTreeMap, rc::Rc};

use bulkhead_sdk::model::Value;
use bulkhead_sdk::recorder::{MAX_NAME_BYTES, Reading, Recorder, Role};
use bulkhead_sdk::{prelude::*, read::quality, report};
use prost::bytes::Bytes;

use crate::payload::{self, Field, Metric, Template};
use crate::value::{self, Content, datatype::UNKNOWN};

const MAX_DEPTH: usize = 16;
/// What the readings of one message may take.
const MAX_BYTES: usize = 16 << 20;
/// What a reading or a table's entry takes, beside its name.
const OVERHEAD: usize = 128;

/// What is known of the metrics of a node, or of one of its devices.
#[derive(Default)]
pub(crate) struct Table {
    /// By series.
    metrics: BTreeMap<Rc<str>, Known>,
    aliases: BTreeMap<u64, Rc<str>>,
    pub(crate) bytes: usize,
}

#[derive(Clone, Copy, Default)]
struct Known {
    datatype: u32,
    is_transient: bool,
    /// The time of its current value, which a death would end.
    alive_since: Option<Ticks>,
}

impl Table {
    /// For each metric that has a current value, a reading that ends it.
    pub(crate) fn into_stale(self, time: Ticks) -> impl Iterator<Item = (Rc<str>, Reading)> {
        self.metrics.into_iter().filter_map(move |(series, known)| {
            let role = if known.is_transient { Role::Transient } else { Role::Current };
            Some((series, Reading::stale_after(known.alive_since?, time).with_role(role)))
        })
    }

    /// Leaves the metrics, so that a death still ends them.
    pub(crate) fn forget_birth(&mut self) {
        self.aliases.clear();
        self.metrics.values_mut().for_each(|known| known.datatype = UNKNOWN);
    }

    pub(crate) fn has_alive(&self, series: &str) -> bool {
        self.metrics.get(series).is_some_and(|known| known.alive_since.is_some())
    }

    fn entry(&mut self, series: &Rc<str>) -> &mut Known {
        self.metrics.entry(series.clone()).or_insert_with(|| {
            self.bytes += series.len() + OVERHEAD;
            Known::default()
        })
    }
}

/// What a message, or a template in it, says about the metrics inside.
#[derive(Clone, Copy)]
pub(crate) struct Around {
    pub(crate) time: Ticks,
    /// Whether `time` is only when a message arrived that had waited.
    pub(crate) is_misdated: bool,
    pub(crate) quality: i32,
    pub(crate) role: Role,
    pub(crate) depth: usize,
}

/// Reads one message.
pub(crate) struct Reader<'a> {
    table: &'a mut Table,
    recorder: &'a mut Recorder,
    is_birth: bool,
    bytes: usize,
    pub(crate) readings: Vec<(Rc<str>, Reading)>,
    /// The metrics whose name or type only a birth could give.
    pub(crate) unresolved: u64,
}

/// The instant of a Sparkplug timestamp. Some publishers write 0 for none.
pub(crate) fn instant(milliseconds: Option<u64>) -> Option<Ticks> {
    milliseconds.filter(|&count| count > 0).map(|count| Ticks::from_unix_nanos(i128::from(count) * 1_000_000))
}

impl<'a> Reader<'a> {
    pub(crate) fn new(table: &'a mut Table, recorder: &'a mut Recorder, is_birth: bool) -> Self {
        Self { table, recorder, is_birth, bytes: 0, readings: Vec::new(), unresolved: 0 }
    }

    /// Reads the metrics whose series are beneath `path`.
    pub(crate) fn read(&mut self, path: &str, metrics: &[Bytes], around: Around) {
        for (position, bytes) in metrics.iter().enumerate() {
            self.bytes += path.len() + OVERHEAD;
            if self.bytes > MAX_BYTES || around.depth > MAX_DEPTH || path.len() > MAX_NAME_BYTES {
                let problem = "its message has too many metrics, or nests them too deeply; have the node split it";
                return report(path, problem, (metrics.len() - position) as u64);
            }
            match payload::decode(bytes.clone()) {
                Ok(metric) => self.metric(path, metric, around),
                Err(problem) => report(path, &problem, 1),
            }
        }
    }

    fn metric(&mut self, path: &str, metric: Metric, outer: Around) {
        let template = match &metric.value {
            Some(Field::Template(bytes)) => match payload::decode::<Template>(bytes.clone()) {
                Ok(template) if template.is_definition => return,
                Ok(template) => Some(template),
                Err(problem) => return report(path, &problem, 1),
            },
            _ => None,
        };
        let Some(series) = self.series_of(path, &metric, outer.depth) else {
            self.unresolved += 1;
            return;
        };
        if outer.depth == 0 && is_protocol(series.get(path.len() + 1..).unwrap_or_default()) {
            return;
        }
        self.bytes += series.len();
        let known = self.table.entry(&series);
        // The birth's type stands: with an alias, some publishers repeat a wrong one.
        if self.is_birth || known.datatype == UNKNOWN {
            known.datatype = metric.datatype;
        }
        let datatype = known.datatype;
        let around = inside(&metric, known.is_transient, outer);
        if self.is_birth {
            known.is_transient = around.role == Role::Transient;
            let text = |names: &[&str]| value::text_property(metric.properties.clone(), names);
            self.recorder.label(
                &series,
                text(&["engUnit"]).as_deref(),
                text(&["documentation", "description"]).as_deref(),
            );
        }
        match (template, metric.value) {
            (Some(template), _) => self.read(&series, &template.metrics, around),
            (None, _) if metric.is_null => self.add_null(series, around),
            (None, None) => self.add_null(series, around),
            (None, Some(Field::Int(_) | Field::Long(_) | Field::Bytes(_))) if datatype == UNKNOWN && !self.is_birth => {
                self.unresolved += 1;
            }
            (None, Some(field)) => match value::content(field, datatype) {
                Ok(Content::One(value)) => self.add(series, value, around),
                Ok(Content::Elements(values)) => self.add_elements(&series, values, around),
                Err(problem) => report(&series, &problem, 1),
            },
        }
    }

    fn series_of(&mut self, path: &str, metric: &Metric, depth: usize) -> Option<Rc<str>> {
        if metric.name.is_empty() {
            let series = self.table.aliases.get(&metric.alias?)?;
            return series.strip_prefix(path)?.starts_with('/').then(|| series.clone());
        }
        let series: Rc<str> = format!("{path}/{:.1$}", metric.name, MAX_NAME_BYTES).into();
        // Some publishers give every member of a template the alias 0.
        if let Some(alias) = metric.alias.filter(|&alias| self.is_birth && (depth == 0 || alias != 0)) {
            self.table.bytes += OVERHEAD;
            // Of two metrics with one alias, neither can be told from the other.
            let known = self.table.aliases.entry(alias).or_insert_with(|| series.clone());
            if *known != series {
                *known = "".into();
            }
        }
        Some(series)
    }

    /// An array or a template that is null has each of its parts null.
    fn add_null(&mut self, series: Rc<str>, around: Around) {
        let parts = self.alive_beneath(&series);
        if parts.is_empty() {
            self.add(series, Value::Null, around);
        }
        parts.into_iter().for_each(|part| self.add(part, Value::Null, around));
    }

    /// Elements past the end of an array that has shrunk are null.
    fn add_elements(&mut self, series: &str, values: Vec<Value<'static>>, around: Around) {
        let count = values.len();
        let mut values = values.into_iter();
        for position in 0.. {
            let element: Rc<str> = format!("{series}/{position}").into();
            if position >= count && !self.table.has_alive(&element) {
                break;
            }
            self.bytes += element.len() + OVERHEAD;
            self.add(element, values.next().unwrap_or(Value::Null), around);
        }
    }

    fn alive_beneath(&mut self, series: &str) -> Vec<Rc<str>> {
        let is_whole = |known: &Known| known.datatype >= value::datatype::TEMPLATE;
        if !self.table.metrics.get(series).is_some_and(is_whole) {
            return Vec::new();
        }
        // `0` is the character after `/`.
        let parts =
            self.table.metrics.range::<Rc<str>, _>(Rc::from(format!("{series}/"))..Rc::from(format!("{series}0")));
        self.bytes += OVERHEAD * parts.clone().count();
        parts.filter(|(_, known)| known.alive_since.is_some()).map(|(part, _)| part.clone()).collect()
    }

    fn add(&mut self, series: Rc<str>, value: Value<'static>, around: Around) {
        if around.role != Role::Historical {
            let known = self.table.entry(&series);
            known.alive_since = (value != Value::Null).then_some(around.time);
            known.is_transient |= self.is_birth && around.role == Role::Transient;
        }
        let quality = if around.is_misdated { quality::doubted(around.quality) } else { around.quality };
        self.readings.push((series, Reading::new(around.time, value, quality).with_role(around.role)));
    }
}

fn inside(metric: &Metric, was_born_transient: bool, outer: Around) -> Around {
    let time = instant(metric.timestamp);
    let role = if metric.is_historical {
        Role::Historical
    } else if metric.is_transient || was_born_transient {
        Role::Transient
    } else {
        outer.role
    };
    Around {
        time: time.unwrap_or(outer.time),
        is_misdated: outer.is_misdated && time.is_none(),
        quality: value::quality(metric.properties.clone()).unwrap_or(outer.quality),
        role,
        depth: outer.depth + 1,
    }
}

/// Whether a metric is part of Sparkplug's own workings, and no measurement.
fn is_protocol(name: &str) -> bool {
    name == "bdSeq" || name.starts_with("Node Control/") || name.starts_with("Device Control/")
}
