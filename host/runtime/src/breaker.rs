//! Pauses what keeps failing, so that its calls are answered at once and stop taking turns from the rest.

use std::{collections::HashMap, time::Duration};

use bulkhead_sandbox::{Fault, FaultKind};
use parking_lot::Mutex;
use tokio::time::Instant;

const FAILURES_TO_PAUSE: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Below this, "most of its bindings" says too little about the rest.
const PATHS_TO_PAUSE_CONNECTOR: usize = 8;
/// Paths that are tracked. Past this, all are forgotten.
const MAX_PATHS: usize = 100_000;

pub(crate) struct Breaker {
    declared_bindings: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Every path that was called, with its failures in a row.
    paths: HashMap<String, Streak>,
    /// Paths whose streak is long enough for a pause.
    failing: usize,
    connector: Streak,
}

#[derive(Default)]
struct Streak {
    failures: u32,
    pause: Option<Box<Pause>>,
}

struct Pause {
    until: Instant,
    length: Duration,
    cause: Fault,
}

impl Streak {
    fn current_pause(&self) -> Option<&Pause> {
        self.pause.as_deref().filter(|pause| Instant::now() < pause.until)
    }

    /// Calls that were already running when a pause began do not lengthen it.
    fn fail(&mut self, cause: &Fault) {
        self.failures = self.failures.saturating_add(1);
        if self.failures >= FAILURES_TO_PAUSE && self.current_pause().is_none() {
            let length = self.pause.as_ref().map_or(FIRST_PAUSE, |last| (last.length * 2).min(LONGEST_PAUSE));
            self.pause = Some(Box::new(Pause { until: Instant::now() + length, length, cause: cause.clone() }));
        }
    }
}

impl Breaker {
    pub(crate) fn new(declared_bindings: usize) -> Self {
        Self { declared_bindings, state: Mutex::default() }
    }

    pub(crate) fn is_connector_paused(&self) -> bool {
        self.state.lock().connector.current_pause().is_some()
    }

    pub(crate) fn check(&self, path: &str) -> Result<(), Fault> {
        let state = self.state.lock();
        let binding = state.paths.get(path).and_then(Streak::current_pause).map(|pause| ("binding", pause));
        match binding.or(state.connector.current_pause().map(|pause| ("connector", pause))) {
            None => Ok(()),
            Some((what, Pause { length, cause, .. })) => {
                let message = format!("the {what} is paused for {length:?} because it keeps failing: {cause}");
                Err(Fault::new(cause.blame, FaultKind::Paused, message))
            }
        }
    }

    pub(crate) fn record(&self, path: &str, fault: Option<&Fault>) {
        if fault.is_some_and(|fault| matches!(fault.kind, FaultKind::Overload | FaultKind::Paused)) {
            return;
        }
        let state = &mut *self.state.lock();
        if state.paths.len() >= MAX_PATHS {
            *state = State::default();
        }
        let streak = state.paths.entry(path.into()).or_default();
        let was_failing = streak.pause.is_some();
        match fault {
            Some(fault) => streak.fail(fault),
            None => *streak = Streak::default(),
        }
        state.failing = state.failing + usize::from(streak.pause.is_some()) - usize::from(was_failing);
        let most_fail = state.failing >= PATHS_TO_PAUSE_CONNECTOR
            && 2 * state.failing > state.paths.len().max(self.declared_bindings);
        match fault {
            Some(fault) if most_fail => state.connector.fail(fault),
            Some(_) => {}
            None => state.connector = Streak::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use bulkhead_sandbox::Blame;

    use super::*;

    fn fail(breaker: &Breaker, path: &str, kind: FaultKind, times: u32) {
        (0..times).for_each(|_| breaker.record(path, Some(&Fault::new(Blame::Source, kind, "it is down"))));
    }

    #[tokio::test(start_paused = true)]
    async fn a_failing_binding_pauses_for_longer_each_time_until_it_succeeds() {
        let breaker = Breaker::new(2);
        fail(&breaker, "a", FaultKind::Deadline, FAILURES_TO_PAUSE - 1);
        assert!(breaker.check("a").is_ok());
        for seconds in [1, 2, 4] {
            fail(&breaker, "a", FaultKind::Deadline, 30);
            let expected = format!("the binding is paused for {seconds}s because it keeps failing: it is down");
            assert_eq!(breaker.check("a").unwrap_err().message, expected);
            assert!(breaker.check("b").is_ok());
            tokio::time::advance(Duration::from_secs(seconds)).await;
            assert!(breaker.check("a").is_ok());
        }
        breaker.record("a", None);
        fail(&breaker, "a", FaultKind::Deadline, 1);
        assert!(breaker.check("a").is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn the_connector_pauses_only_when_most_of_its_bindings_fail() {
        let breaker = Breaker::new(20);
        (0..10).for_each(|path| fail(&breaker, &path.to_string(), FaultKind::Trap, 10));
        assert!(breaker.check("other").is_ok());
        fail(&breaker, "10", FaultKind::Trap, 10);
        assert!(breaker.check("other").unwrap_err().message.starts_with("the connector is paused"));
    }

    #[tokio::test(start_paused = true)]
    async fn overload_pauses_nothing() {
        let breaker = Breaker::new(1);
        fail(&breaker, "a", FaultKind::Overload, 100);
        assert!(breaker.check("a").is_ok());
    }
}
