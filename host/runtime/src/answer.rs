use std::sync::Arc;

use bulkhead_model::{Applied, Table, Window};
use bulkhead_sandbox::Fault;

use crate::{contract::Repairs, sharing::SharedSlot};

/// What to tell Atlas. There always is one.
pub struct Answer {
    /// The rows, which other answers may share.
    pub rows: Arc<Table>,
    /// What Atlas need not do. The residual is the request without this.
    pub applied: Applied,
    /// How it came about.
    pub outcome: Outcome,
    /// The window that was read, where there was a call on a time series.
    pub window: Option<Window>,
    /// What a failure would answer.
    pub(crate) fallback: (Arc<Table>, Applied),
    /// Kept until the rows have left, so that a slow reader holds calls up instead of letting replies pile up.
    pub(crate) slot: SharedSlot,
}

/// How an answer came about.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// Nothing is at this path.
    NotServed,
    /// The rows are the connector's, after these repairs.
    Served(Repairs),
    /// The answer is the contract's failure answer.
    Failed(Fault),
}

impl Answer {
    pub(crate) fn new(headers: Arc<Table>, applied: Applied, outcome: Outcome) -> Self {
        let fallback = (headers.clone(), applied.clone());
        Self { rows: headers, applied, outcome, window: None, fallback, slot: SharedSlot::default() }
    }

    /// No columns, and the whole request left to do.
    pub(crate) fn not_served() -> Self {
        Self::new(Arc::default(), Applied::default(), Outcome::NotServed)
    }

    /// Turns this into the failure answer.
    pub(crate) fn fail(self, fault: Fault) -> Self {
        Self { window: self.window, ..Self::new(self.fallback.0, self.fallback.1, Outcome::Failed(fault)) }
    }

    /// For a caller that may keep this while it makes another call.
    pub(crate) fn without_slot(self) -> Self {
        Self { slot: SharedSlot::default(), ..self }
    }
}
