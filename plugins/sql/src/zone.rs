//! Local times, as a column without a zone holds them.
//!
//! A time of the hour that comes twice in autumn is taken as its first coming. One of the hour that spring skips is taken
//! as the moment of the skip. So a later local time is never an earlier instant, and an index on it serves a window.

use bulkhead_sdk::model::{Column, Ticks, Values};
use bulkhead_sdk::read::{self, Local};
use serde::{Deserialize, Serialize};

#[derive(Clone, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String", description = "The zone of times that have none.", example = &"Europe/Berlin")]
pub(crate) struct Zone {
    name: String,
    rules: read::Zone,
}

impl Zone {
    pub(crate) fn is_utc(&self) -> bool {
        self.name.eq_ignore_ascii_case("UTC")
    }

    /// What the clock shows at `time`.
    pub(crate) fn local(&self, time: Ticks) -> Ticks {
        self.rules.wall(time)
    }

    /// The latest local time that the clock has shown by `time`. It may have been put back just before.
    pub(crate) fn latest_local(&self, time: Ticks) -> Ticks {
        let before_change = self.rules.last_change(time).map(|change| self.local(Ticks(change.0 - 1)));
        self.local(time).max(before_change.unwrap_or(Ticks::MIN))
    }

    /// Turns a column of local times into instants.
    pub(crate) fn resolve(&self, column: &mut Column) {
        let Values::DateTime(times) = &mut column.values else { return };
        let mut rules = self.rules.clone();
        for time in times {
            *time = match rules.locate(*time, None) {
                Local::Once(instant) | Local::Twice(instant, _) => instant,
                Local::Skipped(instant) => rules.last_change(instant).unwrap_or(instant),
            };
        }
    }

    /// For each of these local times, whether it comes twice.
    pub(crate) fn repeats<'a>(&self, local_times: &'a [Ticks]) -> impl Iterator<Item = bool> + use<'a> {
        let mut rules = self.rules.clone();
        local_times.iter().map(move |&time| matches!(rules.locate(time, None), Local::Twice(..)))
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Ok(Self { rules: name.parse()?, name })
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_time_is_its_first_coming_and_a_skipped_one_is_the_skip() {
        let zone = Zone::try_from("Europe/Berlin".to_owned()).unwrap();
        for (local, instant, is_ambiguous) in [
            ("2026-07-01T12:00Z", "2026-07-01T10:00Z", false),
            ("2026-03-29T01:59Z", "2026-03-29T00:59Z", false),
            ("2026-03-29T02:00Z", "2026-03-29T01:00Z", false),
            ("2026-03-29T02:30Z", "2026-03-29T01:00Z", false),
            ("2026-10-25T02:30Z", "2026-10-25T00:30Z", true),
            ("2026-10-25T03:00Z", "2026-10-25T02:00Z", false),
        ] {
            let local_times: Vec<Ticks> = vec![local.parse().unwrap()];
            assert!(zone.repeats(&local_times).eq([is_ambiguous]), "{local}");
            let mut column = Column::new("At", local_times);
            zone.resolve(&mut column);
            assert_eq!(column, Column::new("At", vec![instant.parse::<Ticks>().unwrap()]), "{local}");
        }
    }
}
