use std::{fmt, ops::Range, time::Duration};

use crate::{Comparison, Expr, Predicate, Ticks, Value};

/// A span of time that includes both of its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// The first instant inside.
    pub start: Ticks,
    /// The last instant inside.
    pub end: Ticks,
}

impl Window {
    /// Every instant that Atlas can hold.
    pub const ALL: Self = Self { start: Ticks::MIN, end: Ticks::MAX };

    /// Whether the start lies after the end.
    pub fn is_empty(&self) -> bool {
        self.start > self.end
    }

    /// Whether `time` lies inside.
    pub fn contains(&self, time: Ticks) -> bool {
        self.start <= time && time <= self.end
    }

    /// Which of the ascending `times` answer this window: those inside it, and the last one before it unless one
    /// sits exactly on its start. That leading row is how a chart knows the value at its left edge.
    pub fn select(&self, times: &[Ticks]) -> Range<usize> {
        let first = times.partition_point(|&time| time < self.start);
        let end = times.partition_point(|&time| time <= self.end);
        if self.is_empty() {
            0..0
        } else if times.get(first) == Some(&self.start) {
            first..end
        } else {
            first.saturating_sub(1)..end
        }
    }

    /// The multiples of `interval` since the Unix epoch that answer this window, the leading one included.
    pub fn every(&self, interval: Duration) -> impl Iterator<Item = Ticks> + use<> {
        let step = Ticks::count(interval).max(1);
        let leading = self.start.0.saturating_sub(self.start.unix_ticks().rem_euclid(step));
        let first = if leading < Ticks::MIN.0 { leading.saturating_add(step) } else { leading };
        let count = if self.is_empty() || first > self.end.0 { 0 } else { self.end.0.saturating_sub(first) / step + 1 };
        // Adding, since few processors can multiply 64-bit vectors quickly.
        let mut next = first;
        (0..count).map(move |_| {
            let time = next;
            next = time.wrapping_add(step);
            Ticks(time)
        })
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.start, self.end)
    }
}

/// Inclusive limits on a time axis. Either may be missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    /// The earliest instant allowed.
    pub min: Option<Ticks>,
    /// The latest instant allowed.
    pub max: Option<Ticks>,
}

impl Bounds {
    /// The bounds that say the same as `predicate`, if it compares `axis` with a datetime literal.
    pub fn equivalent_to(predicate: &Predicate, axis: &str) -> Option<Self> {
        let Predicate::Compare { op, left, right } = predicate else { return None };
        let (op, time) = match (left, right) {
            (Expr::Field(field), Expr::Literal(Value::DateTime(time))) if field.is(axis) => (*op, *time),
            (Expr::Literal(Value::DateTime(time)), Expr::Field(field)) if field.is(axis) => (op.mirrored(), *time),
            _ => return None,
        };
        let (min, max) = match op {
            Comparison::Eq => (Some(time), Some(time)),
            Comparison::Gte => (Some(time), None),
            Comparison::Gt => (Some(Ticks(time.0.saturating_add(1))), None),
            Comparison::Lte => (None, Some(time)),
            Comparison::Lt => (None, Some(Ticks(time.0.saturating_sub(1)))),
            Comparison::Neq => return None,
        };
        Some(Self { min, max })
    }

    /// Bounds that every row matching `predicate` lies within. Rows within them need not match.
    pub fn enclosing(predicate: &Predicate, axis: &str) -> Self {
        let enclosing = |inner| Self::enclosing(inner, axis);
        match predicate {
            Predicate::And(all) => all.iter().map(enclosing).reduce(Self::intersection),
            Predicate::Or(any) => any.iter().map(enclosing).reduce(Self::hull),
            other => Self::equivalent_to(other, axis),
        }
        .unwrap_or_default()
    }

    /// What both allow.
    pub fn intersection(self, other: Self) -> Self {
        Self { min: self.min.into_iter().chain(other.min).max(), max: self.max.into_iter().chain(other.max).min() }
    }

    /// The narrowest bounds that allow what either does.
    fn hull(self, other: Self) -> Self {
        Self {
            min: self.min.zip(other.min).map(|(a, b)| a.min(b)),
            max: self.max.zip(other.max).map(|(a, b)| a.max(b)),
        }
    }

    /// Closes the open ends: a missing end is `now`, and a missing start is `lookback` before the end.
    pub fn to_window(self, now: Ticks, lookback: Duration) -> Window {
        let end = self.max.unwrap_or(now);
        let start = self.min.unwrap_or(end - lookback);
        Window { start: start.max(Ticks::MIN), end: end.min(Ticks::MAX) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(start: i64, end: i64) -> Window {
        Window { start: Ticks(start), end: Ticks(end) }
    }

    #[test]
    fn the_leading_row_is_selected_unless_a_row_sits_on_the_start() {
        let times = [10, 20, 20, 30].map(Ticks);
        assert_eq!(window(20, 30).select(&times), 1..4);
        assert_eq!(window(21, 29).select(&times), 2..3);
        assert_eq!(window(0, 9).select(&times), 0..0);
        assert_eq!(window(99, 100).select(&times), 3..4);
        assert_eq!(window(30, 10).select(&times), 0..0);
    }

    #[test]
    fn a_grid_starts_at_the_leading_sample_and_never_before_time_does() {
        let at = Ticks::from_unix_seconds;
        let grid = |window: Window, seconds| window.every(Duration::from_secs(seconds)).collect::<Vec<_>>();
        assert_eq!(grid(Window { start: at(-5), end: at(10) }, 10), [at(-10), at(0), at(10)]);
        assert_eq!(grid(Window { start: at(10), end: at(19) }, 10), [at(10)]);
        assert_eq!(grid(window(0, 1), 11), []);
        assert_eq!(grid(Window::ALL, u64::MAX), [Ticks::UNIX_EPOCH]);
    }

    #[test]
    fn an_or_is_bounded_only_where_every_branch_is() {
        let time = |op, ticks| Predicate::compare("At", op, Ticks(ticks));
        let early = Predicate::And(vec![time(Comparison::Gt, 10), time(Comparison::Lt, 20)]);
        let either = Predicate::Or(vec![early, time(Comparison::Gte, 50)]);
        assert_eq!(Bounds::enclosing(&either, "At"), Bounds { min: Some(Ticks(11)), max: None });
        assert_eq!(Bounds::enclosing(&either, "at"), Bounds::default());
    }
}
