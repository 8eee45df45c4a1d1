//! A sound connector, except for the one mistake that `settings.flaw` names. Each would pass a smoke test.
//!
//! It serves a sample every ten minutes for five days of 2020, and takes on every filter, sort, skip and limit.

#![cfg(target_arch = "wasm32")]
#![allow(clippy::panic, reason = "some of the mistakes are panics")]

use std::{collections::BTreeSet, time::Duration};

use bulkhead_sdk::model::{Applied, Comparison, Direction, Predicate, Pushdown};
use bulkhead_sdk::{archive::Archive, files::Folder, http, prelude::*, sql::Database};

const SERIES: Layout<Sample<Option<f64>>> = Layout::SERIES;
const FIRST: Ticks = Ticks::from_unix_seconds(1_583_020_800);
const INTERVAL: Duration = Duration::from_secs(600);
const ZONE: Duration = Duration::from_secs(5 * 3600);
const SAMPLES: u32 = 720;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Flawed {
    #[serde(default)]
    flaw: String,
    /// The one path that is served.
    path: String,
    #[serde(skip)]
    followed: BTreeSet<Subscription>,
}

impl Connector for Flawed {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        match self.flaw.as_str() {
            "declares-twice" => _ = catalog.path(&self.path, SERIES),
            "declares-nothing" => return Ok(()),
            "hides-failed-describe" if ping().is_err() => return Ok(()),
            "hides-second-page-of-catalog" if ping().map(|()| ping().is_err())? => return Ok(()),
            "panics-in-describe" => panic!("has no catalog"),
            "trims-one-of-four" => ["a", "b", "c"].into_iter().for_each(|path| _ = catalog.path(path, SERIES)),
            "has-many-paths" => (0..500).for_each(|number| _ = catalog.path(number.to_string(), SERIES)),
            "polls-slowly" => bulkhead_sdk::suggest_poll_interval(INTERVAL),
            _ => {}
        }
        let binding = catalog.path(&self.path, SERIES);
        (binding.pushed, binding.columns_vary) = (true, true);
        Ok(())
    }

    fn columns(&self, _: &Target) -> Result<Schema> {
        let is_first = self.flaw != "unsteady-columns" || http::get("source", "/visits").send()?.json::<u32>()? == 0;
        Ok(Schema::series(if is_first { Kind::Double } else { Kind::Long }))
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        let Some(window) = self.ask_source(request.window)? else { return Ok(()) };
        let mut samples = self.samples(window)?;
        match self.flaw.as_str() {
            "hides-second-page" if ping().is_err() => samples.truncate(samples.len() / 2),
            "trims-one-of-four" if request.target.path == "c" => samples.retain(|(time, ..)| window.contains(*time)),
            _ => {}
        }
        let rows = SERIES.table(samples);
        match self.flaw.as_str() {
            "misnames" => reply.rows(Layout::rowset(["t", "v", "q"])).push((FIRST, 0.0, GOOD)),
            "mistypes" => reply.rows(Layout::SERIES).push((FIRST, 0_i64, GOOD)),
            _ => self.push_down(request, &rows, reply),
        }
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        match self.flaw.as_str() {
            "ignores-lost-broker" => _ = Feed::mqtt("broker")?,
            "ignores-lost-plc" => _ = bulkhead_sdk::opcua::Server::granted("plc").subscribe(Duration::ZERO)?,
            "ignores-lost-stream" => _ = Feed::server_sent_events(&http::get("source", "/ping"))?,
            _ => {}
        }
        Feed::timer(Duration::from_millis(20)).map(drop)
    }

    fn subscribe(&mut self, subscription: Subscription, _: &Target) -> Result<()> {
        if self.flaw == "subscribes-once" && !self.followed.is_empty() {
            return Err(Error::plugin("the tag is already subscribed"));
        }
        self.followed.insert(subscription);
        Ok(())
    }

    fn unsubscribe(&mut self, subscription: Subscription) {
        if !matches!(self.flaw.as_str(), "ignores-unsubscribe" | "subscribes-once") {
            self.followed.remove(&subscription);
        }
    }

    fn on_event(&mut self, _: Feed, _: Event) -> Result<()> {
        let now = bulkhead_sdk::now();
        self.followed.iter().try_for_each(|subscription| match self.flaw.as_str() {
            "emits-nothing" => Ok(()),
            "emits-other-kind" => subscription.emit(Layout::SERIES.table([(now, true, GOOD)])),
            _ => subscription.emit(SERIES.table([(now, Some(1.0), GOOD)])),
        })
    }
}

impl Flawed {
    /// Talks to the source, and gives the window that it will answer, if any.
    fn ask_source(&self, window: Window) -> Result<Option<Window>> {
        match self.flaw.as_str() {
            "hides-failure" => return Ok(ping().ok().map(|()| window)),
            "hides-empty-folder" => return Ok(Folder::granted("data")?.files()?.first().map(|_| window)),
            "hides-failed-statement" => return Ok(Database::granted("db").query("SELECT 1", &[]).ok().map(|_| window)),
            "hides-failed-archive" => return Ok(Archive::granted("store").series().ok().map(|_| window)),
            "denies-path-on-failure" => ping().map_err(|_| Error::NotServed)?,
            "panics-on-failure" => ping().unwrap_or_else(|_| panic!("is stuck\x1b[2J <b>&\"\u{ffff}")),
            "overflows" if window.end == Ticks::MAX => panic!("cannot add a day to {}", window.end),
            "pages-through-history" => (0..20).try_for_each(|_| ping())?,
            "downloads-history" => _ = http::get("source", "/everything").send()?,
            "parses-history" if window.end >= FIRST => pause(Duration::from_secs(1)),
            "parses-history" => {}
            "asks-in-local-time" => return Ok(Some(Window { start: window.start - ZONE, end: window.end - ZONE })),
            "shares-a-session" => {
                http::get("source", "/select")
                    .query("window", format!("[{},{}]", window.start.0, window.end.0))
                    .send()?;
                pause(Duration::from_millis(50));
                let [start, end] = http::get("source", "/selected").send()?.json()?;
                return Ok(Some(Window { start, end }));
            }
            _ => ping()?,
        }
        Ok(Some(window))
    }

    fn samples(&self, window: Window) -> Result<Vec<Sample<Option<f64>>>> {
        let time = |n: u32| match (self.flaw.as_str(), FIRST + INTERVAL * n) {
            ("takes-milliseconds-for-ticks", time) => Ticks(time.unix_seconds() * 1000),
            ("lives-in-another-zone", time) => time + ZONE,
            (_, time) => time,
        };
        let sample = |n: u32| (time(n), (n % 9 != 4).then_some(f64::from(n * 7 % 11)), GOOD);
        let times: Vec<_> = (0..SAMPLES).map(|n| sample(n).0).collect();
        let due = window.select(&times);
        let mut samples: Vec<_> = (due.start as u32..due.end as u32).map(sample).collect();
        let is_quiet = !samples.iter().any(|(time, ..)| window.contains(*time));
        match self.flaw.as_str() {
            "has-no-rows" => samples.clear(),
            "denies-quiet-window" if is_quiet => return Err(Error::NotServed),
            "fails-before-history" if samples.is_empty() => return Err(Error::source("no data")),
            "descends" => samples.reverse(),
            "ignores-window" => samples = (0..SAMPLES).map(sample).collect(),
            "trims-exactly" => samples.retain(|(time, ..)| window.contains(*time)),
            "looks-back-a-day" => samples.retain(|(time, ..)| *time >= window.start - INTERVAL * 144),
            "reads-one-page" => samples.truncate(500),
            "leaves-out-end" => samples.retain(|(time, ..)| *time < window.end),
            "uses-the-clock" => samples.iter_mut().for_each(|row| row.1 = Some(bulkhead_sdk::now().0 as f64)),
            _ => {}
        }
        Ok(samples)
    }

    fn push_down(&self, request: &Request, rows: &Table, reply: &mut Reply) {
        let (mut filters, mut sort) = (request.filters.clone(), request.sort.clone());
        let [mut skip, mut limit] = [request.skip, request.limit].map(|count| count.map(|count| count as i64));
        reply.applied = Applied { filters: (0..filters.len()).collect(), sort: true, skip: true, limit: true };
        match self.flaw.as_str() {
            "claims-unapplied-filter" => filters.clear(),
            "mistranslates-lte" => filters.iter_mut().for_each(|filter| {
                if let Predicate::Compare { op: op @ Comparison::Lte, .. } = filter {
                    *op = Comparison::Lt;
                }
            }),
            "ignores-direction" => sort.iter_mut().for_each(|key| key.direction = Direction::Ascending),
            "skips-one-more" => skip = skip.map(|skip| skip + 1),
            "limits-one-short" => limit = limit.map(|limit| limit - 1),
            "limits-below-filter" => {
                limit = limit.map(|limit| limit + skip.unwrap_or(0)).filter(|_| sort.is_empty());
                (filters, sort, skip, reply.applied) = Default::default();
            }
            "claims-limit-alone" => reply.applied = Applied { limit: true, ..Applied::default() },
            _ => {}
        }
        reply.write(rows.apply(&Pushdown { predicate: Predicate::all(filters), sort, skip, limit }));
    }
}

fn ping() -> Result<()> {
    http::get("source", "/ping").send()?.check_status()
}

fn pause(time: Duration) {
    wasip2::clocks::monotonic_clock::subscribe_duration(time.as_nanos() as u64).block();
}

bulkhead_sdk::export!(Flawed);
