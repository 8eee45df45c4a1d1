//! Settings, labels, the log and progress: the `host` interface, and a guest's standard output and error.

use std::{pin::Pin, sync::Arc, task::Context, task::Poll, time::Duration};

use bulkhead_net::excerpt;
use bytes::Bytes;
use parking_lot::Mutex;
use tracing::Level;
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use super::{Guest, Rights};
use crate::{Observer, bindings::imports::host};

/// Each line is also cut to an excerpt.
const MAX_LINES_PER_CALL: usize = 100;
const MAX_PRINTED_BYTES: usize = 16 << 10;
/// Only the operator can have the host poll more often, or less.
const SHORTEST_POLL_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_POLL_INTERVAL: Duration = Duration::from_secs(3600);

/// What one call has said so far.
#[derive(Default)]
pub(crate) struct Log {
    lines: usize,
    fatal: Option<String>,
    printed: Printed,
}

impl Log {
    pub(super) fn prepare(&self, wasi: &mut WasiCtxBuilder) {
        wasi.stdout(self.printed.clone()).stderr(self.printed.clone());
    }

    fn write(&mut self, observer: &dyn Observer, level: Level, line: &str) {
        self.lines = self.lines.saturating_add(1);
        if self.lines <= MAX_LINES_PER_CALL {
            observer.log(level, &excerpt(line));
        }
    }

    /// Ends a call: logs what it printed, and returns its last words if it `trapped`.
    pub(crate) fn finish(&mut self, observer: &dyn Observer, trapped: bool) -> Option<String> {
        let printed = std::mem::take(&mut *self.printed.0.lock());
        for line in String::from_utf8_lossy(&printed).lines() {
            self.write(observer, Level::INFO, line);
        }
        let dropped = std::mem::take(&mut self.lines).saturating_sub(MAX_LINES_PER_CALL);
        if dropped > 0 {
            observer
                .log(Level::WARN, &format!("{dropped} more lines were dropped; a call may log {MAX_LINES_PER_CALL}"));
        }
        if let Some(line) = self.fatal.take_if(|_| !trapped) {
            observer.log(Level::ERROR, &line);
        }
        self.fatal.take()
    }
}

impl host::Host for Guest {
    fn settings(&mut self) -> wasmtime::Result<String> {
        Ok(self.caller.connector.settings.clone())
    }

    async fn is_granted(&mut self, need: String) -> wasmtime::Result<bool> {
        let caller = &self.caller;
        let real = async { Ok(caller.connector.capabilities.0.contains_key(&need)) };
        Ok(caller.record_mode.ask(("is-granted", &need)).answer(real).await.unwrap_or(false))
    }

    fn label(&mut self, path: String, unit: Option<String>, description: Option<String>) -> wasmtime::Result<()> {
        match &mut self.rights {
            Rights::Describe { labels } => labels.set(path, unit.as_deref(), description.as_deref()),
            _ => _ = self.caller.record_denial("labels", "only describe may label a path"),
        }
        Ok(())
    }

    fn scope_note(&mut self, text: String, path: String) -> wasmtime::Result<()> {
        match &mut self.rights {
            Rights::Describe { labels } => labels.scope(text, path),
            _ => _ = self.caller.record_denial("labels", "only describe may scope a note"),
        }
        Ok(())
    }

    fn declare_reach(&mut self, seconds: u64) -> wasmtime::Result<()> {
        match &mut self.rights {
            Rights::Describe { labels } => labels.reach = Some(Duration::from_secs(seconds)),
            _ => _ = self.caller.record_denial("labels", "only describe may declare a reach"),
        }
        Ok(())
    }

    fn declare_unlisted(&mut self, prefix: String, reason: String) -> wasmtime::Result<()> {
        match &mut self.rights {
            Rights::Describe { labels } => labels.add_unlisted(prefix, &reason),
            _ => _ = self.caller.record_denial("labels", "only describe may declare unlisted paths"),
        }
        Ok(())
    }

    fn suggest_poll_interval(&mut self, milliseconds: u64) -> wasmtime::Result<()> {
        let interval = Duration::from_millis(milliseconds).clamp(SHORTEST_POLL_INTERVAL, LONGEST_POLL_INTERVAL);
        match &mut self.rights {
            Rights::Describe { labels } => labels.poll_interval = Some(interval),
            _ => _ = self.caller.record_denial("labels", "only describe may suggest a poll interval"),
        }
        Ok(())
    }

    fn log(&mut self, level: host::Level, message: String) -> wasmtime::Result<()> {
        let level = match level {
            host::Level::Debug => Level::DEBUG,
            host::Level::Info => Level::INFO,
            host::Level::Warn => Level::WARN,
            host::Level::Error => Level::ERROR,
            host::Level::Fatal => {
                self.log.fatal = Some(excerpt(&message));
                return Ok(());
            }
        };
        self.log.write(&*self.caller.connector.observer, level, &message);
        Ok(())
    }

    fn progress(&mut self, task: String, done: u64, total: u64) -> wasmtime::Result<()> {
        self.observer().progress(&excerpt(&task), done.min(total), total);
        Ok(())
    }

    fn report(&mut self, subject: String, problem: String, dropped: u64) -> wasmtime::Result<()> {
        self.observer().reported(&excerpt(&subject), &excerpt(&problem), dropped);
        Ok(())
    }
}

/// Keeps the start of what a call prints. It takes the rest too, since a write that fails makes `println!` panic.
#[derive(Clone, Default)]
struct Printed(Arc<Mutex<Vec<u8>>>);

impl Printed {
    fn keep(&self, bytes: &[u8]) {
        let mut kept = self.0.lock();
        let room = MAX_PRINTED_BYTES - kept.len();
        kept.extend(bytes.iter().take(room));
    }
}

impl IsTerminal for Printed {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printed {
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for Printed {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.keep(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_PRINTED_BYTES)
    }
}

#[async_trait::async_trait]
impl Pollable for Printed {
    async fn ready(&mut self) {}
}

impl tokio::io::AsyncWrite for Printed {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<std::io::Result<usize>> {
        self.keep(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
