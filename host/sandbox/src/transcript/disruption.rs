//! Fails one request of a call, for `bulkhead check` to see what the plugin makes of that.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::RecordMode;
use crate::bindings::wit;

/// Counts a call's requests to its sources, and fails one.
#[derive(Default)]
pub struct Disruption {
    /// Counted from 1.
    failing: Option<usize>,
    requests: AtomicUsize,
}

impl Disruption {
    /// One that fails the request with this number, counted from 1. The default fails none.
    pub fn of_request(number: usize) -> Self {
        Self { failing: Some(number), ..Self::default() }
    }

    /// How many have been made.
    pub fn requests(&self) -> usize {
        self.requests.load(Relaxed)
    }
}

impl RecordMode {
    /// To be called ahead of each request to the source of `need`.
    pub(crate) fn count_request(&self, need: &str) -> Result<(), wit::Error> {
        match self {
            Self::Disrupt(disruption) if Some(disruption.requests.fetch_add(1, Relaxed) + 1) == disruption.failing => {
                Err(wit::Error::Source(format!("{need}: the check has made this request fail")))
            }
            _ => Ok(()),
        }
    }
}
