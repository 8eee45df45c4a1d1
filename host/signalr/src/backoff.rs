//! Delays between attempts to reconnect.

use std::time::Duration;

/// Delays that double up to a maximum. Each is shortened by up to half at random, so that the clients of a restarted
/// hub do not all return at once.
#[derive(Debug, Clone)]
pub struct Backoff {
    first: Duration,
    max: Duration,
    next: Duration,
}

impl Backoff {
    /// Delays of at most `first`, twice that, and so on up to `max`.
    pub fn new(first: Duration, max: Duration) -> Self {
        Self { first, max, next: first }
    }

    /// How long to wait before the next attempt.
    pub fn next_delay(&mut self) -> Duration {
        let ceiling = self.next.min(self.max);
        self.next = ceiling.saturating_mul(2);
        ceiling - (ceiling / 2).mul_f64(fastrand::f64())
    }

    /// Starts over, once a connection has proved itself.
    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

impl Default for Backoff {
    /// From half a second to half a minute.
    fn default() -> Self {
        Self::new(Duration::from_millis(500), Duration::from_secs(30))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_maximum_and_start_over() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(10));
        for _ in 0..100 {
            for ceiling in [1, 2, 4, 8, 10, 10].map(Duration::from_secs) {
                assert!((ceiling / 2..=ceiling).contains(&backoff.next_delay()));
            }
            backoff.reset();
        }
    }

    #[test]
    fn two_clients_wait_for_different_times() {
        fastrand::seed(1);
        assert_ne!(Backoff::default().next_delay(), Backoff::default().next_delay());
    }
}
