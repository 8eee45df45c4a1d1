//! Random filters, sorts, skips and limits: what Atlas ends up with must be what evaluating them here gives.

mod case;
mod random;

use std::collections::HashMap;
use std::time::Duration;

use bulkhead_model::{Applied, Pushdown, Request, SortKey, Table, Window};
use bulkhead_runtime::contract::{Guarded, Plan, guard};

use self::{case::Case, random::Dice};
use crate::probe::{Probe, VANISHES};
use crate::rows::{count, difference, first_not_in, show};
use crate::survey::Sample;
use crate::verdict::{Flaw, Miss, Verdict};

const MAX_CASES: usize = 60;
/// A rowset has no window to narrow, so a large one gets fewer cases, and about this many rows in all.
const ROW_BUDGET: usize = 100_000;
const MIN_CASES: usize = 4;
const MAX_SHRINKING_CALLS: usize = 200;

const WRONG_ROWS: Flaw = Flaw {
    symptom: "A query with WHERE, ORDER BY, SKIP or LIMIT silently gives wrong rows, as Atlas does not redo what was claimed.",
    fix: "Claim only what the source evaluates exactly as Atlas does; claiming nothing is always right. Choose the \
          leading row before filtering, and apply a skip or limit only after every filter and the sort.",
};
const REFUSED: Flaw = Flaw {
    symptom: "A query with WHERE, ORDER BY, SKIP or LIMIT gets no rows at all.",
    fix: "Leave unclaimed whatever cannot be translated, and claim a skip or limit only with all that comes before it.",
};

pub(super) async fn check(sample: &Sample, seed: u64) -> Verdict {
    let (probe, tail) = (&sample.probe, sample.tail());
    let rows = probe.inside(&sample.rows, tail);
    let cases = (ROW_BUDGET / rows.len().max(1)).clamp(MIN_CASES, MAX_CASES);
    let mut dice = Dice::new(seed, &rows, probe.axis(), tail);
    let mut judge = Judge { probe, plain: HashMap::new() };
    let mut all_claims = Vec::new();
    for _ in 0..cases {
        let case = dice.case();
        match judge.try_case(&case).await {
            Ok(claims) => all_claims.push(claims),
            Err(miss) => return Err(judge.shrink(case, miss).await),
        }
    }
    let claimed = |part: fn(&Applied) -> bool| all_claims.iter().filter(|claims| part(claims)).count();
    match [claimed(|it| !it.filters.is_empty()), claimed(|it| it.sort), claimed(|it| it.skip), claimed(|it| it.limit)] {
        [0, 0, 0, 0] => Err(Miss::NotApplicable("it claims nothing, and leaves Atlas the rows to do it all")),
        [filters, sort, skip, limit] => Ok(format!(
            "of {cases} requests it claimed filters in {filters}, the sort in {sort}, the skip in {skip}, the limit in {limit}"
        )),
    }
}

struct Judge<'a> {
    probe: &'a Probe,
    /// Each window's rows when nothing else is asked.
    plain: HashMap<Window, Table>,
}

impl Judge<'_> {
    /// Gives the claims that held.
    async fn try_case(&mut self, case: &Case) -> Result<Applied, Miss> {
        let Probe { target, schema, .. } = self.probe;
        let pushdown = case.pushdown(self.probe.axis());
        let plan = Plan::new(target.clone(), &pushdown, self.probe.axis(), case.window.end, Duration::ZERO);
        let request = &plan.request;
        if request.window.is_empty() {
            return Ok(Applied::default());
        }
        let call = format!("{}{case}", self.probe.describe(case.window));
        let answer = self.probe.call(request).await.map_err(|fault| REFUSED.fault(&call, &fault))?;
        let (raw, claims) =
            answer.ok_or_else(|| VANISHES.found(format_args!("{call} was answered with not-served")))?;
        let wrong = |problem: String| WRONG_ROWS.found(format_args!("{call}: {problem}"));
        if let Some(problem) = broken_claim(request, &raw, &claims) {
            return Err(wrong(problem));
        }
        let Guarded { rows, claims, .. } =
            guard(request, schema, raw, claims).map_err(|fault| REFUSED.fault(&call, &fault))?;
        let got = rows.apply(&pushdown.without(&plan.applied(&claims)));
        let everything = pushdown.without(&plan.applied(&Applied::default()));
        let axis = self.probe.axis();
        match disagreement(&got, self.plain(request.window).await?, &everything, axis) {
            Some(problem) => Err(wrong(problem)),
            None => Ok(claims),
        }
    }

    async fn plain(&mut self, window: Window) -> Result<&Table, Miss> {
        if !self.plain.contains_key(&window) {
            let request = Request::new(self.probe.target.clone(), window);
            let guarded = guard(&request, &self.probe.schema, self.probe.read(window).await?, Applied::default());
            let guarded = guarded.map_err(|fault| Miss::failed_call(self.probe.describe(window), &fault))?;
            self.plain.insert(window, guarded.rows);
        }
        Ok(self.plain.entry(window).or_default())
    }

    /// Takes the first simpler case that still fails, for as long as there is one.
    async fn shrink(&mut self, case: Case, mut miss: Miss) -> Miss {
        let mut candidates = case.simpler().into_iter();
        for _ in 0..MAX_SHRINKING_CALLS {
            let Some(candidate) = candidates.next() else { break };
            if let Err(smaller) = self.try_case(&candidate).await {
                (candidates, miss) = (candidate.simpler().into_iter(), smaller);
            }
        }
        miss
    }
}

/// A claim that the rows themselves refute. The guard would mend these, and so hide them.
fn broken_claim(request: &Request, rows: &Table, claims: &Applied) -> Option<String> {
    for filter in claims.filters.iter().filter_map(|&filter| request.filters.get(filter)) {
        let matches = rows.matcher(filter);
        if let Some(row) = (0..rows.len()).find(|&row| !matches(row)) {
            return Some(format!("it claimed {filter}, but wrote {}", show(rows, row)));
        }
    }
    let order = rows.comparator(&request.sort);
    let row = (1..rows.len()).find(|&row| claims.sort && order(row - 1, row).is_gt())?;
    Some(format!("it claimed the sort, but wrote {} before {}", show(rows, row - 1), show(rows, row)))
}

/// How `got` differs from `request` applied to `plain`. Among rows that tie in the sort, any choice will do.
fn disagreement(got: &Table, plain: &Table, request: &Pushdown, axis: Option<&str>) -> Option<String> {
    let expected = plain.apply(request);
    if got.is_identical(&expected) {
        return None;
    }
    let sorted_by = |name: &str| match request.sort.as_slice() {
        [] => axis == Some(name),
        keys => keys.iter().any(|SortKey { field, .. }| field.is(name)),
    };
    let keys = |rows: &Table| Table::new(rows.columns().iter().filter(|it| sorted_by(&it.name)).cloned().collect());
    let same_keys = matches!((keys(got), keys(&expected)), (Ok(got), Ok(expected)) if got.is_identical(&expected));
    let matching = plain.apply(&Pushdown { predicate: request.predicate.clone(), ..Pushdown::default() });
    if got.len() == expected.len() && same_keys && first_not_in(got, &matching).is_none() {
        return None;
    }
    let difference = difference(got, &expected).unwrap_or_else(|| format!("{} in another order", count(got.len())));
    Some(format!("what Atlas ends up with differs from local evaluation: {difference}"))
}

#[cfg(test)]
mod tests {
    use bulkhead_model::{Column, Direction};

    use super::*;

    #[test]
    fn any_choice_among_tied_rows_will_do() {
        let plain = Table::new(vec![Column::new("Id", vec![1, 2, 3]), Column::new("Load", vec![5, 5, 9])]).unwrap();
        let sort = vec![SortKey { field: "Load".into(), direction: Direction::Ascending }];
        let agrees = |rows: &[usize], limit| {
            let request = Pushdown { sort: sort.clone(), limit: Some(limit), ..Pushdown::default() };
            disagreement(&plain.take(rows), &plain, &request, None).is_none()
        };
        assert!(agrees(&[1], 1) && agrees(&[1, 0, 2], 3));
        assert!(!agrees(&[2], 1) && !agrees(&[1, 1], 2) && !agrees(&[0], 2) && !agrees(&[2, 1, 0], 3));
    }
}
