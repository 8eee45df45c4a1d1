//! What a check makes of one path.

use std::fmt::Display;

use bulkhead_model::Window;
use bulkhead_sandbox::Fault;

/// A pass says what was tested.
pub(crate) type Verdict = Result<String, Miss>;

/// Why a check did not pass.
#[derive(Clone, Debug)]
pub(crate) enum Miss {
    Failed {
        flaw: &'static Flaw,
        found: String,
        /// The guest's stack, if it trapped.
        backtrace: Vec<String>,
    },
    /// There could be a flaw, but nothing would show it.
    NoData(String),
    /// There can be no such flaw.
    NotApplicable(&'static str),
}

/// A kind of mistake.
#[derive(Debug)]
pub(crate) struct Flaw {
    /// What Atlas's users would see.
    pub(crate) symptom: &'static str,
    pub(crate) fix: &'static str,
}

/// A verdict, and where it was reached.
pub(crate) struct Finding {
    pub(crate) path: Option<String>,
    /// Surveying this window gives the same rows to test with.
    pub(crate) window: Option<Window>,
    pub(crate) verdict: Verdict,
}

const FAILED_CALL: Flaw = Flaw {
    symptom: "The chart has a gap where this slice belongs, and a table is empty.",
    fix: "Mend the cause that the message names. RUST_LOG=guest=debug shows what the plugin logged.",
};

impl Flaw {
    /// A failure of this kind.
    pub(crate) fn found(&'static self, found: impl Display) -> Miss {
        Miss::Failed { flaw: self, found: found.to_string(), backtrace: Vec::new() }
    }

    /// A failure of this kind, in which `call` gave no answer.
    pub(crate) fn fault(&'static self, call: impl Display, fault: &Fault) -> Miss {
        let found = format!("{call} failed (cause: {}): {fault}", fault.blame);
        Miss::Failed { flaw: self, found, backtrace: fault.backtrace.clone() }
    }
}

impl Miss {
    /// A call failed for a reason that is not the running check's concern.
    pub(crate) fn failed_call(call: impl Display, fault: &Fault) -> Self {
        FAILED_CALL.fault(call, fault)
    }
}

impl Finding {
    /// A verdict on the connector as a whole.
    pub(crate) fn overall(verdict: Verdict) -> Self {
        Self { path: None, window: None, verdict }
    }
}
