//! Compares rows with what the author knows the source to hold. No other check can see that all times are off alike.

use std::time::Duration;

use bulkhead_model::{Routes, Table, Ticks, Value, Window};

use super::{Suite, zone};
use crate::known::KnownRow;
use crate::probe::Probe;
use crate::rows::show;
use crate::survey::route;
use crate::verdict::{Finding, Flaw, Miss, Verdict};

/// People read times to the second, and numbers to about six digits.
const SLACK: Duration = Duration::from_secs(1);
const PRECISION: f64 = 1e-6;

const UNKNOWN: Flaw = Flaw {
    symptom: "Charts look sound, and show other values than the source holds.",
    fix: "Compare the connector's reading of times and numbers with the source's documentation. If the known value is \
          what is wrong, mend known-values.toml.",
};
const SHIFTED: Flaw = Flaw {
    symptom: "Every value is drawn hours from when it was measured, and nothing looks amiss.",
    fix: "Find out which zone the source's times are in. Read them in that zone, and write the window's ends in it.",
};

pub(super) async fn check(suite: &Suite<'_>) -> anyhow::Result<Vec<Finding>> {
    let routes = Routes::new(suite.catalog.bindings.iter().cloned())?;
    let mut findings = Vec::new();
    for known in &suite.options.known.rows {
        let verdict = verify(suite, &routes, known).await;
        findings.push(Finding::overall(verdict.map(|found| format!("{}: {found}", known.path))));
    }
    let advice = "none are stated; put some in known-values.toml, as only they show a wrong time zone or scale";
    findings.extend(findings.is_empty().then(|| Finding::overall(Err(Miss::NotApplicable(advice)))));
    Ok(findings)
}

async fn verify(suite: &Suite<'_>, routes: &Routes, known: &KnownRow) -> Verdict {
    let KnownRow { path, time, cells } = known;
    let unserved = || UNKNOWN.found(format_args!("{path} has a known value, but is not served"));
    let (binding, target) = route(routes, suite.bench.subject.name, path).ok_or_else(unserved)?;
    let probe = Probe::open(suite.generation, binding, target).await;
    let probe =
        probe.map_err(|fault| Miss::failed_call(format_args!("the call for {path}"), &fault))?.ok_or_else(unserved)?;
    if let Some(name) = cells.keys().find(|name| probe.schema.kind_of(name).is_none()) {
        return Err(UNKNOWN.found(format_args!("{path} has no column {name:?}, only {}", probe.schema)));
    }

    let rows = probe.read(around(*time)).await?;
    if known.is_among(&probe, &rows, *time) {
        return Ok(format!("the row at {time} is as stated"));
    }
    let stated = Vec::from_iter(cells.iter().map(|(name, cell)| format!("{name} = {cell}"))).join(", ");
    for shift in zone::shifts().flat_map(|shift| [shift, -shift]) {
        let shifted = Ticks(time.0 + shift).clamp(Ticks::MIN, Ticks::MAX);
        // The window spans both, as the source may be asked for one time and the row be given the other.
        let window = Window { start: around(shifted.min(*time)).start, end: around(shifted.max(*time)).end };
        if known.is_among(&probe, &probe.read(window).await?, shifted) {
            let (hours, direction) = (zone::in_hours(shift), if shift > 0 { "late" } else { "early" });
            return Err(SHIFTED.found(format_args!(
                "{path} lacks {stated} at {time}, but has it at {shifted}, {hours} {direction}; suspect the time zone"
            )));
        }
    }
    let instead =
        rows.len().checked_sub(1).map_or("it gave no row".into(), |last| format!("it gave {}", show(&rows, last)));
    Err(UNKNOWN.found(format_args!("{path} lacks {stated} at {time}; {instead}")))
}

fn around(time: Ticks) -> Window {
    Window { start: time - SLACK, end: time + SLACK }
}

impl KnownRow {
    /// Whether one of `rows` has its cells at about `time`.
    fn is_among(&self, probe: &Probe, rows: &Table, time: Ticks) -> bool {
        let rows = probe.inside(rows, around(time));
        let has = |row, name: &str, known| rows.column(name).is_some_and(|column| agrees(&column.get(row), known));
        (0..rows.len()).any(|row| self.cells.iter().all(|(name, known)| has(row, name, known)))
    }
}

fn agrees(cell: &Value<'_>, known: &Value<'_>) -> bool {
    match (cell, known.as_f64()) {
        (Value::Double(cell), Some(known)) => (cell - known).abs() <= known.abs() * PRECISION,
        (Value::DateTime(cell), _) => known.to_string().parse().is_ok_and(|known: Ticks| known == *cell),
        _ => cell.to_string() == known.to_string(),
    }
}
