use std::time::Duration;

use bulkhead_model::{Applied, Bounds, Predicate, Pushdown, Request, Target, Ticks, Window};

/// A pushdown, split into the window and what is offered to the connector.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// What the connector is asked. If its window is empty, there is no need to ask.
    pub request: Request,
    /// The positions of the conjuncts that the window stands for.
    bounds: Vec<usize>,
    /// The position of the conjunct behind each of the request's filters.
    offered: Vec<usize>,
}

impl Plan {
    /// Plans a call on a binding with this time axis, or none for a rowset.
    pub fn new(target: Target, pushdown: &Pushdown, axis: Option<&str>, now: Ticks, lookback: Duration) -> Self {
        let mut plan = Self { request: Request::new(target, Window::ALL), bounds: Vec::new(), offered: Vec::new() };
        let (mut exact, mut hull, mut all_known) = (Bounds::default(), Bounds::default(), true);
        for (position, conjunct) in pushdown.conjuncts().into_iter().enumerate() {
            if let Some(bounds) = axis.and_then(|axis| Bounds::equivalent_to(conjunct, axis)) {
                exact = exact.intersection(bounds);
                plan.bounds.push(position);
                continue;
            }
            if let (Some(axis), Predicate::Or(_)) = (axis, conjunct) {
                hull = hull.intersection(Bounds::enclosing(conjunct, axis));
            }
            if conjunct.is_known() {
                plan.request.filters.push(conjunct.clone());
                plan.offered.push(position);
            } else {
                all_known = false;
            }
        }
        if axis.is_some() {
            let bounds = Bounds { min: exact.min.or(hull.min), max: exact.max.or(hull.max) };
            plan.request.window = bounds.to_window(now, lookback);
        }
        plan.request.sort.clone_from(&pushdown.sort);
        // Rows can be counted off only after every filter, and a negative count means what Atlas takes it to mean.
        let count = |number: Option<i64>| number.map(u64::try_from).transpose();
        if let (true, Ok(skip), Ok(limit)) = (all_known, count(pushdown.skip), count(pushdown.limit)) {
            (plan.request.skip, plan.request.limit) = (skip, limit);
        }
        plan
    }

    /// What Atlas need not do, in terms of its own conjuncts, given the connector's checked `claims`.
    pub fn applied(&self, claims: &Applied) -> Applied {
        let claimed = claims.filters.iter().filter_map(|&filter| self.offered.get(filter));
        let mut filters: Vec<_> = claimed.chain(&self.bounds).copied().collect();
        filters.sort_unstable();
        Applied { filters, ..*claims }
    }
}
