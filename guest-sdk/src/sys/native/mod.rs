mod files;

use std::{cell::RefCell, collections::BTreeMap, path::PathBuf};

pub(crate) use files::Directory;
pub use files::File;

use crate::live::{Feed, Subscription};
use crate::model::{Table, Ticks};
use crate::{Error, Result, testing::Report};

/// What a harness holds in the host's place.
#[derive(Default)]
pub(crate) struct StandIn {
    pub(crate) phase: Option<Phase>,
    pub(crate) now: Option<Ticks>,
    pub(crate) folders: BTreeMap<String, PathBuf>,
    pub(crate) index: BTreeMap<String, std::rc::Rc<[u8]>>,
    pub(crate) archive: crate::archive::StandIn,
    pub(crate) http: crate::http::StandIn,
    pub(crate) mqtt: crate::mqtt::StandIn,
    pub(crate) opcua: BTreeMap<String, crate::opcua::StandIn>,
    pub(crate) sql: crate::sql::StandIn,
    pub(crate) withheld: Vec<String>,
    pub(crate) labels: BTreeMap<String, (Option<String>, Option<String>)>,
    pub(crate) feeds: Vec<Feed>,
    feeds_opened: u32,
    pub(crate) emitted: Vec<(Subscription, Result<Table, String>)>,
    pub(crate) reports: Vec<Report>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Describe,
    GetRange,
    Live,
}

thread_local! {
    pub(crate) static CURRENT: RefCell<StandIn> = RefCell::default();
}

impl StandIn {
    /// Runs `call` with this as its host.
    pub(crate) fn serve<T>(&mut self, phase: Phase, call: impl FnOnce() -> T) -> T {
        self.phase = Some(phase);
        CURRENT.set(std::mem::take(self));
        let result = call();
        *self = CURRENT.take();
        result
    }

    pub(crate) fn open_feed(&mut self) -> Feed {
        self.feeds_opened += 1;
        *self.feeds.push_mut(Feed(self.feeds_opened))
    }
}

pub(crate) fn only_in<T>(phase: Phase, what: &str, action: impl FnOnce(&mut StandIn) -> T) -> Result<T> {
    CURRENT.with_borrow_mut(|host| match host.phase {
        Some(current) if current == phase => Ok(action(host)),
        _ => Err(Error::plugin(format!("only the {phase:?} phase may {what}"))),
    })
}

pub(crate) fn now() -> Ticks {
    let real = || Ticks::UNIX_EPOCH + std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    CURRENT.with_borrow(|host| host.now).unwrap_or_else(real)
}

pub(crate) fn is_granted(need: &str) -> bool {
    CURRENT.with_borrow(|host| !host.withheld.iter().any(|withheld| withheld == need))
}

pub(crate) fn label(path: &str, unit: Option<&str>, description: Option<&str>) {
    let label = (unit.map(Into::into), description.map(Into::into));
    _ = only_in(Phase::Describe, "label a path", |host| host.labels.insert(path.into(), label));
}

pub(crate) fn scope_note(text: &str, path: &str) {
    log::debug!("on {path}: {text}");
}

pub(crate) fn declare_reach(seconds: u64) {
    log::debug!("a leading row is searched for up to {seconds} s back");
}

pub(crate) fn declare_unlisted(prefix: &str, reason: &str) {
    log::debug!("not all paths that start with {prefix:?} are listed: {reason}");
}

pub(crate) fn suggest_poll_interval(milliseconds: u64) {
    log::debug!("live values should be polled every {milliseconds} ms");
}

pub(crate) fn progress(task: &str, done: u64, total: u64) {
    log::debug!("{task}: {done} of {total}");
}

pub(crate) fn report(subject: &str, problem: &str, dropped: u64) {
    let report = Report { subject: subject.into(), problem: problem.into(), dropped };
    CURRENT.with_borrow_mut(|host| host.reports.push(report));
}

pub(crate) fn index_get(key: &str) -> Result<Option<Vec<u8>>> {
    Ok(CURRENT.with_borrow(|host| host.index.get(key).map(|value| value.to_vec())))
}

pub(crate) fn index_put(key: &str, value: &[u8]) -> Result<()> {
    only_in(Phase::Describe, "write the index", |host| _ = host.index.insert(key.into(), value.into()))
}

pub(crate) fn index_remove_prefix(prefix: &str) -> Result<()> {
    only_in(Phase::Describe, "write the index", |host| host.index.retain(|key, _| !key.starts_with(prefix)))
}

pub(crate) fn emit(subscription: Subscription, rows: Table) -> Result<()> {
    only_in(Phase::Live, "emit", |host| host.emitted.push((subscription, Ok(rows))))
}

pub(crate) fn fault(subscription: Subscription, reason: &str) -> Result<()> {
    only_in(Phase::Live, "fault a subscription", |host| host.emitted.push((subscription, Err(reason.into()))))
}

pub(crate) fn timer(_milliseconds: u32) -> Result<Feed> {
    only_in(Phase::Live, "open a feed", StandIn::open_feed)
}

pub(crate) fn watch_files(name: &str) -> Result<Feed> {
    crate::files::Folder::granted(name)?;
    only_in(Phase::Live, "open a feed", StandIn::open_feed)
}

pub(crate) fn close(feed: Feed) {
    CURRENT.with_borrow_mut(|host| host.feeds.retain(|&open| open != feed));
}
