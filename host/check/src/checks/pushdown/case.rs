//! One request, and the ways to make it simpler.

use std::fmt;

use bulkhead_model::{Comparison, Direction, Predicate, Pushdown, SortKey, Ticks, Window};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Case {
    pub(super) window: Window,
    pub(super) filters: Vec<Predicate>,
    pub(super) sort: Vec<SortKey>,
    pub(super) skip: Option<i64>,
    /// Never 0, which would make it a probe.
    pub(super) limit: Option<i64>,
}

impl Case {
    /// As Atlas would send it.
    pub(super) fn pushdown(&self, axis: Option<&str>) -> Pushdown {
        let bounds = [(Comparison::Gte, self.window.start), (Comparison::Lte, self.window.end)];
        let bounds = axis.into_iter().flat_map(|axis| bounds.map(|(op, time)| Predicate::compare(axis, op, time)));
        let predicate = Predicate::all(bounds.chain(self.filters.iter().cloned()));
        Pushdown { predicate, sort: self.sort.clone(), skip: self.skip, limit: self.limit }
    }

    /// Every case that is one step simpler, those that drop the most first.
    pub(super) fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        let mut add = |change: &dyn Fn(&mut Self)| {
            let mut case = self.clone();
            change(&mut case);
            simpler.extend((case != *self).then_some(case));
        };
        add(&|case| case.limit = None);
        add(&|case| case.skip = None);
        (0..self.sort.len()).for_each(|key| add(&|case| _ = case.sort.remove(key)));
        for (position, filter) in self.filters.iter().enumerate() {
            add(&|case| _ = case.filters.remove(position));
            for part in parts(filter) {
                add(&|case| _ = case.filters.splice(position..=position, [part.clone()]));
            }
        }
        add(&|case| case.limit = case.limit.map(|limit| limit.min(1)));
        add(&|case| case.skip = case.skip.map(|skip| skip.min(1)));
        let Window { start, end } = self.window;
        // Whole seconds keep the times easy to read. A rowset's window means nothing.
        let half = (end.0 - start.0) / 2 / Ticks::PER_SECOND * Ticks::PER_SECOND;
        if self.window != Window::ALL {
            add(&|case| case.window.end = Ticks(end.0 - half));
            add(&|case| case.window.start = Ticks(start.0 + half));
        }
        simpler
    }
}

fn parts(filter: &Predicate) -> &[Predicate] {
    match filter {
        Predicate::And(parts) | Predicate::Or(parts) => parts,
        Predicate::Not(inner) => std::slice::from_ref(inner),
        Predicate::Compare { .. } | Predicate::Unknown(_) => &[],
    }
}

/// All but the window, as clauses that each start with a space.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, filter) in self.filters.iter().enumerate() {
            write!(f, " {} {filter}", if position == 0 { "WHERE" } else { "AND" })?;
        }
        for (position, SortKey { field, direction }) in self.sort.iter().enumerate() {
            let descending = if *direction == Direction::Descending { " DESC" } else { "" };
            write!(f, "{} {}{descending}", if position == 0 { " ORDER BY" } else { "," }, field.column())?;
        }
        self.skip.iter().try_for_each(|skip| write!(f, " SKIP {skip}"))?;
        self.limit.iter().try_for_each(|limit| write!(f, " LIMIT {limit}"))
    }
}
