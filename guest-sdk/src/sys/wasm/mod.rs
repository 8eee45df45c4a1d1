#![allow(unexpected_cfgs, reason = "`bulkhead build` sets bulkhead_getrandom")]

pub(crate) mod convert;
mod exports;
mod files;
#[cfg(bulkhead_getrandom)]
mod random;
pub mod settings_schema;

use bindings::bulkhead::connector::{feeds, host, index, subscriptions};
pub use exports::Exports;
pub(crate) use files::Directory;
pub use files::File;

use crate::Result;
use crate::live::{Feed, Subscription};
use crate::model::{Table, Ticks};

#[allow(unsafe_code, clippy::all, clippy::restriction, reason = "generated")]
pub mod bindings {
    wit_bindgen::generate!({ world: "connector", pub_export_macro: true, export_macro_name: "export_world" });
}

/// The standard library's copy of this allocator is older, and ignores the heap that an instance starts with.
#[cfg(all(feature = "allocator", target_os = "unknown"))]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

fn ticks(time: wasip2::clocks::wall_clock::Datetime) -> Ticks {
    Ticks::UNIX_EPOCH + std::time::Duration::new(time.seconds, time.nanoseconds)
}

pub(crate) fn now() -> Ticks {
    ticks(wasip2::clocks::wall_clock::now())
}

pub(crate) use host::{declare_reach, declare_unlisted, is_granted, label, scope_note, suggest_poll_interval};

pub(crate) fn progress(task: &str, done: u64, total: u64) {
    host::progress(task, done, total);
}

pub(crate) fn report(subject: &str, problem: &str, dropped: u64) {
    host::report(subject, problem, dropped);
}

pub(crate) fn index_get(key: &str) -> Result<Option<Vec<u8>>> {
    Ok(index::get(key)?)
}

pub(crate) fn index_put(key: &str, value: &[u8]) -> Result<()> {
    Ok(index::put(key, value)?)
}

pub(crate) fn index_remove_prefix(prefix: &str) -> Result<()> {
    Ok(index::remove_prefix(prefix)?)
}

pub(crate) fn emit(subscription: Subscription, rows: Table) -> Result<()> {
    Ok(subscriptions::emit(subscription.0, &convert::columns(rows))?)
}

pub(crate) fn fault(subscription: Subscription, reason: &str) -> Result<()> {
    Ok(subscriptions::fault(subscription.0, reason)?)
}

pub(crate) fn timer(milliseconds: u32) -> Result<Feed> {
    Ok(Feed(feeds::timer(milliseconds)?))
}

pub(crate) fn watch_files(name: &str) -> Result<Feed> {
    Ok(Feed(feeds::watch_files(name)?))
}

pub(crate) fn close(feed: Feed) {
    feeds::close(feed.0);
}
