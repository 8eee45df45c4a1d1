use std::fmt::{self, Display};

use bulkhead_model::Error;
use bulkhead_net::excerpt;
use serde::{Deserialize, Serialize};
use wasmtime::component::ResourceTableError;

use crate::{guest::MAX_HANDLES, source_lines::SourceLines};

/// What `bulkhead build` names the traps that it puts in place of a browser's functions.
const BROWSER_TRAP: &str = "browser API for ";
/// How Rust's standard library refuses to read a clock on the guests' target.
const NO_CLOCK: &str = "time not implemented on this platform";
/// The crates whose frames lie between a call for the time and its panic.
const RUST_RUNTIME: [&str; 5] = ["std", "core", "alloc", "__rustc", "panic_abort"];

/// Why a call has no answer.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    /// Who can mend it.
    pub blame: Blame,
    /// What went wrong.
    pub kind: FaultKind,
    /// The cause and the fix, as one line without control characters.
    pub message: String,
    /// The guest's stack, innermost first, if it was running.
    pub backtrace: Vec<String>,
}

/// Whose fault a failure is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Blame {
    /// The plugin's code.
    Plugin,
    /// What the plugin reads from.
    Source,
    /// A setting, grant or limit.
    Configuration,
    /// The host's load, or its disk.
    Host,
}

/// What went wrong in a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    /// The guest panicked or overflowed its stack.
    Trap,
    /// The call ran out of time.
    Deadline,
    /// The call went past a limit on memory or size.
    Limit,
    /// The call found no room to run.
    Overload,
    /// The guest returned an error.
    Reported,
    /// The guest's rows, claims or catalog broke the contract.
    Contract,
    /// The binding is paused after failing again and again.
    Paused,
}

impl Fault {
    /// A fault without a backtrace.
    pub fn new(blame: Blame, kind: FaultKind, message: impl Display) -> Self {
        Self { blame, kind, message: excerpt(&message.to_string()), backtrace: Vec::new() }
    }

    /// The plugin broke the contract.
    pub fn contract(message: impl Display) -> Self {
        Self::new(Blame::Plugin, FaultKind::Contract, message)
    }

    /// Splits a guest's answer three ways: a value, *not served* as `None`, or a fault.
    pub fn sort_out<T>(answer: Result<T, impl Into<Error>>) -> Result<Option<T>, Self> {
        let (blame, message) = match answer.map_err(Into::into) {
            Ok(value) => return Ok(Some(value)),
            Err(Error::NotServed) => return Ok(None),
            Err(Error::Configuration(message)) => (Blame::Configuration, message),
            Err(Error::Source(message)) => (Blame::Source, message),
            Err(Error::Plugin(message)) => (Blame::Plugin, message),
        };
        Err(Self::new(blame, FaultKind::Reported, message))
    }

    /// Explains a call that ended in a trap. `last_words` is what the guest said just before.
    pub(crate) fn from_trap(error: &wasmtime::Error, last_words: Option<String>, lines: &SourceLines) -> Self {
        let frames = error.downcast_ref::<wasmtime::WasmBacktrace>().map(|trace| trace.frames()).unwrap_or_default();
        let backtrace: Vec<_> = frames.iter().map(|frame| frame_text(frame, lines)).collect();
        let fault = error.downcast_ref::<Self>().cloned().unwrap_or_else(|| {
            if let Some(ResourceTableError::Full) = error.downcast_ref() {
                let message =
                    format!("the plugin holds more than {MAX_HANDLES} handles; it should close its files and replies");
                return Self::new(Blame::Plugin, FaultKind::Limit, message);
            }
            let message = unavailable(&backtrace, last_words.as_deref()).or(last_words).unwrap_or_else(|| match error
                .downcast_ref()
            {
                // Rust keeps a second stack in linear memory, which overflows by running off its start.
                Some(wasmtime::Trap::MemoryOutOfBounds) => {
                    "accessed memory out of bounds, or overflowed its stack".into()
                }
                _ => format!("trapped: {}", error.root_cause()),
            });
            Self::new(Blame::Plugin, FaultKind::Trap, format_args!("the plugin {message}; report this to its author"))
        });
        Self { backtrace, ..fault }
    }
}

/// What the plugin asked for that no sandbox has, with the crate that asked and what to use instead.
fn unavailable(backtrace: &[String], last_words: Option<&str>) -> Option<String> {
    if let Some(crates) = backtrace.first()?.strip_prefix(BROWSER_TRAP) {
        return Some(format!(
            "called a browser's API through {crates}; use bulkhead_sdk::now for the time, bulkhead_sdk::read::Zone \
             for local time, and bulkhead_sdk::http for requests"
        ));
    }
    last_words.filter(|words| words.contains(NO_CLOCK))?;
    let crates = backtrace.iter().filter_map(|frame| Some(frame.trim_start_matches(['<', '&']).split_once("::")?.0));
    let callers = crates.skip_while(|name| RUST_RUNTIME.contains(name) || *name == "bulkhead_sdk");
    let caller =
        callers.take(1).map(|name| format!(" from the crate {name}, or from code inlined there")).collect::<String>();
    Some(format!("called SystemTime::now or Instant::now{caller}; use bulkhead_sdk::now for the time"))
}

fn frame_text(frame: &wasmtime::FrameInfo, lines: &SourceLines) -> String {
    let name = match frame.func_name() {
        Some(name) => excerpt(&format!("{:#}", rustc_demangle::demangle(name))),
        None => format!("function {}", frame.func_index()),
    };
    match frame.module_offset().and_then(|offset| lines.place_of(offset)) {
        Some(place) => format!("{name}, at {place}"),
        None => name,
    }
}

impl Display for Blame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
