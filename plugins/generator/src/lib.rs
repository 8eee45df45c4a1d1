//! Sine, ramp and step signals. A value depends on its time alone, so a chart can be checked against known values.

use std::{collections::BTreeMap, f64::consts::TAU, time::Duration};

use bulkhead_sdk::prelude::*;

/// Each signal repeats hourly.
const CYCLE_SECONDS: i64 = 3600;
/// A timer any faster would only make smaller batches.
const SHORTEST_TIMER: Duration = Duration::from_millis(10);
const SERIES: Layout<Sample<f64>> = Layout::SERIES;

/// The connector, and its settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Generator {
    /// There is a sample at every multiple of this since the Unix epoch.
    #[serde(default = "one_second")]
    interval: Period,
    #[serde(skip)]
    live: Live,
}

fn one_second() -> Period {
    Period::seconds(1)
}

#[derive(Default)]
struct Live {
    /// Runs only while there are subscriptions.
    timer: Option<Feed>,
    /// Each subscription's signal, and the time up to which it has been sent.
    followed: BTreeMap<Subscription, (Signal, Ticks)>,
}

#[derive(Clone, Copy)]
enum Signal {
    /// Between -1 and 1, rising through 0 on the hour.
    Sine,
    /// The Unix time in seconds, modulo 3600.
    Ramp,
    /// 0 in the first half of each hour, and 1 in the second.
    Step,
}

impl Signal {
    const BINDINGS: [(&str, Self); 3] =
        [("sine/[Name]", Self::Sine), ("ramp/[Name]", Self::Ramp), ("step/[Name]", Self::Step)];

    fn of(target: &Target) -> Result<Self> {
        let found = Self::BINDINGS.into_iter().find(|(binding, _)| *binding == target.binding);
        found.map(|(_, signal)| signal).ok_or(Error::NotServed)
    }

    /// The samples at `times`, which are `interval` apart. It works a column at a time, which the compiler turns into
    /// vector instructions, and adds its way through the cycle, as a remainder for each row would take most of the time.
    fn samples(self, times: Vec<Ticks>, interval: Period) -> Result<Table> {
        const CYCLE: i64 = CYCLE_SECONDS * Ticks::PER_SECOND;
        let step = Ticks::count(interval.get()).max(1) % CYCLE;
        let mut next = times.first().map_or(0, |first| first.unix_ticks().rem_euclid(CYCLE));
        let ticks_into_cycle = |_| {
            let ticks = next;
            next += if ticks < CYCLE - step { step } else { step - CYCLE };
            ticks as f64
        };
        let ticks: Vec<f64> = times.iter().map(ticks_into_cycle).collect();
        let seconds = ticks.into_iter().map(|ticks| ticks / Ticks::PER_SECOND as f64);
        let values: Vec<f64> = match self {
            Self::Sine => seconds.map(|seconds| (TAU * seconds / CYCLE_SECONDS as f64).sin()).collect(),
            Self::Ramp => seconds.collect(),
            Self::Step => seconds.map(|seconds| f64::from(seconds >= (CYCLE_SECONDS / 2) as f64)).collect(),
        };
        let qualities = vec![GOOD; times.len()];
        Ok(SERIES.columns((times, values, qualities))?)
    }
}

impl Connector for Generator {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        for (template, _) in Signal::BINDINGS {
            catalog.template(template, SERIES)?.pushed = true;
        }
        Ok(())
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        let signal = Signal::of(&request.target)?;
        let mut times = request.window.every(self.interval.get());
        loop {
            let chunk: Vec<_> = times.by_ref().take(Reply::CHUNK_ROWS).collect();
            if chunk.is_empty() {
                return Ok(());
            }
            reply.write(signal.samples(chunk, self.interval)?);
        }
    }

    fn subscribe(&mut self, subscription: Subscription, target: &Target) -> Result<()> {
        let (signal, now) = (Signal::of(target)?, bulkhead_sdk::now());
        if self.live.timer.is_none() {
            self.live.timer = Some(Feed::timer(self.interval.get().max(SHORTEST_TIMER))?);
        }
        self.live.followed.insert(subscription, (signal, now));
        let current = Window { start: now, end: now }.every(self.interval.get());
        subscription.emit(signal.samples(current.collect(), self.interval)?)
    }

    fn unsubscribe(&mut self, subscription: Subscription) {
        self.live.followed.remove(&subscription);
        if let Some(timer) = self.live.timer.take_if(|_| self.live.followed.is_empty()) {
            timer.close();
        }
    }

    fn on_event(&mut self, _: Feed, _: Event) -> Result<()> {
        let now = bulkhead_sdk::now();
        for (subscription, (signal, sent)) in &mut self.live.followed {
            let due = Window { start: *sent, end: now }.every(self.interval.get()).skip_while(|time| time <= sent);
            subscription.emit(signal.samples(due.collect(), self.interval)?)?;
            *sent = now.max(*sent);
        }
        Ok(())
    }
}

bulkhead_sdk::export!(Generator);

#[cfg(test)]
mod tests {
    use bulkhead_sdk::testing::Harness;

    use super::*;

    fn harness() -> Harness<Generator> {
        let mut harness = Harness::new(r#"{ "interval": "15m" }"#);
        harness.describe().unwrap();
        harness
    }

    fn at(time: &str) -> Ticks {
        format!("2026-03-01T{time}Z").parse().unwrap()
    }

    fn series<const N: usize>(samples: [(&str, f64); N]) -> Table {
        SERIES.table(samples.map(|(time, value)| (at(time), value, GOOD)))
    }

    #[test]
    fn signals_have_known_values_from_the_leading_sample_on() {
        let read = |path, start, end| harness().get_range(path, Window { start: at(start), end: at(end) }).unwrap();
        assert_eq!(read("ramp/a", "00:50", "01:15"), series([("00:45", 2700.0), ("01:00", 0.0), ("01:15", 900.0)]));
        assert_eq!(read("step/a", "00:15", "00:30"), series([("00:15", 0.0), ("00:30", 1.0)]));
        assert_eq!(read("sine/a", "00:00", "00:15"), series([("00:00", 0.0), ("00:15", 1.0)]));
    }

    #[test]
    fn the_ramp_keeps_to_the_clock_across_chunks_whatever_the_interval() {
        for interval in ["7s", "1h", "61m"] {
            let mut harness = Harness::<Generator>::new(&format!(r#"{{ "interval": "{interval}" }}"#));
            harness.describe().unwrap();
            let end = Ticks::UNIX_EPOCH + interval.parse::<Period>().unwrap().get() * 5000;
            let rows = harness.get_range("ramp/a", Window { start: Ticks::from_unix_seconds(-5000), end }).unwrap();
            let sample = |&time: &Ticks| (time, time.unix_seconds().rem_euclid(3600) as f64, GOOD);
            assert!(rows.len() > 5000 && rows == SERIES.table(rows.times("Timestamp").unwrap().iter().map(sample)));
        }
    }

    #[test]
    fn a_late_tick_leaves_no_gap_and_repeats_nothing() {
        let mut harness = harness();
        harness.set_time(at("00:20"));
        let subscription = harness.subscribe("ramp/a").unwrap();
        harness.set_time(at("00:46"));
        harness.deliver(&Event::Tick).unwrap();
        let expected = [series([("00:15", 900.0)]), series([("00:30", 1800.0), ("00:45", 2700.0)])];
        assert_eq!(harness.take_emitted(), expected.map(|rows| (subscription, Ok(rows))));
    }
}
