//! Split-and-stitch: each part of a window is read with the strategy that was in force there.

use std::collections::BTreeMap;

use bulkhead_model::{Bounds, Comparison, Direction, Predicate, Pushdown, SortKey, Table, Ticks, Values, Window};

use super::times;
use crate::Fault;

/// A time-series property of one entity, with the timeline of what it is bound to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Property {
    /// Tells it from other properties, even if they are bound to the same path.
    pub name: String,
    /// The datetime column that windows apply to.
    pub axis: String,
    /// The binding path from each changeover on. `None` is a strategy that calls no connector.
    timeline: BTreeMap<Ticks, Option<String>>,
}

impl Property {
    /// A property that has always been bound to `path`. It is named after that, and its axis is `Timestamp`.
    pub fn bound(path: impl Into<String>) -> Self {
        let path = path.into();
        Self { name: path.clone(), axis: "Timestamp".into(), timeline: [(Ticks::MIN, Some(path))].into() }
    }

    /// The same property on another time axis.
    pub fn with_axis(self, axis: impl Into<String>) -> Self {
        Self { axis: axis.into(), ..self }
    }

    /// Adds a changeover to another binding path, or to the same one.
    pub fn rebound_at(mut self, changeover: Ticks, path: impl Into<String>) -> Self {
        self.timeline.insert(changeover, Some(path.into()));
        self
    }

    /// Adds a changeover to a calculation. The simulator calculates nothing, so that part has no rows.
    pub fn calculated_from(mut self, changeover: Ticks) -> Self {
        self.timeline.insert(changeover, None);
        self
    }

    /// The parts of `window` that have one strategy each, in order.
    pub(super) fn segments(&self, window: Window) -> Vec<Segment<'_>> {
        let ends = self.timeline.keys().skip(1).map(|next| Ticks(next.0.saturating_sub(1))).chain([Ticks::MAX]);
        let segments = self.timeline.iter().zip(ends).map(|((&from, path), until)| Segment {
            path: path.as_deref(),
            window: Window { start: from.max(window.start), end: until.min(window.end) },
            follows_changeover: from > window.start,
        });
        segments.filter(|segment| !segment.window.is_empty()).collect()
    }
}

/// A part of a window with one strategy.
#[derive(Debug)]
pub(super) struct Segment<'a> {
    pub(super) path: Option<&'a str>,
    window: Window,
    follows_changeover: bool,
}

/// The window that a request's comparisons of `axis` give. A missing bound is the end of time.
pub(super) fn window_of(request: &Pushdown, axis: &str) -> Window {
    let bounds = request.conjuncts().into_iter().filter_map(|conjunct| Bounds::equivalent_to(conjunct, axis));
    let Bounds { min, max } = bounds.fold(Bounds::default(), Bounds::intersection);
    Window { start: min.unwrap_or(Ticks::MIN), end: max.unwrap_or(Ticks::MAX) }
}

impl Segment<'_> {
    /// The request with this segment's bounds in place of its own. Skip and limit are left for the stitched whole.
    pub(super) fn clip(&self, request: &Pushdown, axis: &str) -> Pushdown {
        let Window { start, end } = self.window;
        let lower = (start > Ticks::MIN).then(|| Predicate::compare(axis, Comparison::Gte, start));
        let upper = (end < Ticks::MAX).then(|| Predicate::compare(axis, Comparison::Lt, Ticks(end.0 + 1)));
        let others = request.conjuncts().into_iter().filter(|conjunct| Bounds::equivalent_to(conjunct, axis).is_none());
        let predicate = Predicate::all(lower.into_iter().chain(upper).chain(others.cloned()));
        Pushdown { predicate, sort: request.sort.clone(), limit: None, skip: None }
    }

    /// The leak guard: keeps this strategy's rows out of its neighbours' time. After a changeover the leading row
    /// is stamped with the changeover's instant, so that a chart steps there.
    pub(super) fn guard(&self, rows: &Table, axis: &str) -> Result<Table, Fault> {
        let by_time = SortKey { field: axis.into(), direction: Direction::Ascending };
        let sorted = rows.apply(&Pushdown { sort: vec![by_time], ..Pushdown::default() });
        let kept: Vec<_> = self.window.select(times(&sorted, axis)?).collect();
        let mut columns = sorted.take(&kept).into_columns();
        if self.follows_changeover
            && let Some(column) = columns.iter_mut().find(|column| column.name == axis)
            && let Values::DateTime(times) = &mut column.values
            && let Some(leading) = times.first_mut()
        {
            *leading = self.window.start.max(*leading);
        }
        Ok(Table::new(columns)?)
    }
}

#[cfg(test)]
mod tests {
    use bulkhead_model::Column;

    use super::*;

    fn rows<const N: usize>(samples: [(i64, i32); N]) -> Table {
        let (times, values): (Vec<_>, Vec<_>) = samples.into_iter().map(|(time, value)| (Ticks(time), value)).unzip();
        Table::new(vec![Column::new("T", times), Column::new("V", values)]).unwrap()
    }

    fn window(start: i64, end: i64) -> Window {
        Window { start: Ticks(start), end: Ticks(end) }
    }

    #[test]
    fn a_changeover_splits_only_the_window_that_it_is_inside() {
        let property = Property::bound("old").rebound_at(Ticks(50), "new");
        let parts = |whole| property.segments(whole).iter().map(|part| (part.path, part.window)).collect::<Vec<_>>();
        assert_eq!(parts(window(10, 49)), [(Some("old"), window(10, 49))]);
        assert_eq!(parts(window(10, 50)), [(Some("old"), window(10, 49)), (Some("new"), window(50, 50))]);
        assert_eq!(parts(window(50, 90)), [(Some("new"), window(50, 90))]);
    }

    #[test]
    fn the_leak_guard_sorts_trims_and_restamps() {
        let property = Property::bound("old").rebound_at(Ticks(50), "new");
        let [old, new] = property.segments(window(10, 90)).try_into().unwrap();
        let leaky = rows([(60, 6), (5, 1), (45, 4), (20, 2), (1, 0), (99, 9)]);
        assert_eq!(old.guard(&leaky, "T").unwrap(), rows([(5, 1), (20, 2), (45, 4)]));
        assert_eq!(new.guard(&leaky, "T").unwrap(), rows([(50, 4), (60, 6)]));
    }

    #[test]
    fn no_point_is_made_at_a_changeover_that_has_its_own_or_no_leading_row() {
        let property = Property::bound("old").rebound_at(Ticks(50), "new");
        let [_, new] = property.segments(window(10, 90)).try_into().unwrap();
        assert_eq!(new.guard(&rows([(45, 4), (50, 5)]), "T").unwrap(), rows([(50, 5)]));
        assert_eq!(new.guard(&rows([(60, 6)]), "T").unwrap(), rows([(60, 6)]));
    }

    #[test]
    fn a_clipped_request_keeps_other_filters_and_the_sort_but_not_skip_or_limit() {
        let (time, high) =
            (|op, ticks| Predicate::compare("T", op, Ticks(ticks)), Predicate::compare("V", Comparison::Gt, 3));
        let sort = vec![SortKey { field: "V".into(), direction: Direction::Descending }];
        let predicate = Predicate::all([time(Comparison::Gt, 9), high.clone(), time(Comparison::Lte, 90)]);
        let request = Pushdown { predicate, sort: sort.clone(), limit: Some(1), skip: Some(1) };

        let property = Property::bound("old").rebound_at(Ticks(50), "new");
        let [old, _] = property.segments(window_of(&request, "T")).try_into().unwrap();
        let predicate = Predicate::all([time(Comparison::Gte, 10), time(Comparison::Lt, 50), high]);
        assert_eq!(old.clip(&request, "T"), Pushdown { predicate, sort, limit: None, skip: None });
    }
}
