//! The catalog, and the columns of replies.

use std::sync::Arc;

use bulkhead_model::{Catalog, Pushdown, Table, Ticks};
use bulkhead_runtime::{Outcome, Policy, Service};
use bulkhead_sandbox::{Fault, FaultKind, now};

use super::Suite;
use crate::probe::{Probe, VANISHES, instant};
use crate::rows::count;
use crate::survey::{Blank, Sample};
use crate::verdict::{Finding, Flaw, Miss, Verdict};

const UNDESCRIBED: Flaw = Flaw {
    symptom: "The connector does not load, so Atlas has none of its paths.",
    fix: "Mend the cause that the message names. No other check can run until describe succeeds.",
};
const MISSHAPEN: Flaw = Flaw {
    symptom: "The host refuses every such reply, so charts and tables are empty.",
    fix: "Write exactly the columns that the catalog declares: the same names, in the same case, of the same kinds.",
};
const UNSTEADY: Flaw = Flaw {
    symptom: "Transforms are validated against columns that later replies lack, and values come through as null.",
    fix: "Derive a path's columns from its declared type in the source, not from its rows or the time.",
};
const NEEDS_ROWS: Flaw = Flaw {
    symptom: "Each quiet slice of a chart counts as a failure, and enough of them pause the binding.",
    fix: "A window without rows is no error: write the leading row, if there is one, and succeed.",
};

pub(crate) fn undescribed(fault: &Fault) -> Finding {
    Finding::overall(Err(UNDESCRIBED.fault("describe", fault)))
}

/// The sandbox has refused a catalog that Atlas could not use, which leaves one that is empty.
pub(super) fn catalog(catalog: &Catalog) -> Finding {
    Finding::overall(match catalog.bindings.len() {
        0 => Err(Miss::NoData("describe declared no paths; check the settings and the source".into())),
        1 => Ok("1 binding".into()),
        bindings => Ok(format!("{bindings} bindings")),
    })
}

/// Rows that do not fit fail their call, so those of a sample do.
pub(super) fn columns(sample: &Sample) -> Verdict {
    Ok(format!("{} of {}", count(sample.rows.len()), sample.probe.schema))
}

/// A path that could not be sampled because a call failed.
pub(super) fn unreadable(blank: &Blank) -> Option<Finding> {
    let (path, fault) = blank.fault.as_ref()?;
    let miss = match fault.kind {
        FaultKind::Contract => MISSHAPEN.found(fault),
        _ => Miss::failed_call("a call in search of rows", fault),
    };
    Some(Finding { path: Some(path.clone()), window: None, verdict: Err(miss) })
}

pub(super) async fn headers(suite: &Suite<'_>, sample: &Sample) -> Verdict {
    let probe = &sample.probe;
    expect_headers(suite, probe, "the probe", &Pushdown::probe()).await?;
    if probe.axis().is_none() {
        return Ok("a probe".into());
    }
    // One tick after a row and one long before most, so that there is no row inside, with a leading row and without.
    for window in [sample.window.end, Ticks::UNIX_EPOCH].map(|time| instant(Ticks(time.0 + 1).min(Ticks::MAX))) {
        let call = probe.describe(window);
        let rows = probe.try_read(window).await.map_err(|fault| NEEDS_ROWS.fault(&call, &fault))?;
        rows.ok_or_else(|| VANISHES.found(format_args!("{call} was answered with not-served")))?;
    }
    Ok("a probe, and 2 windows without rows".into())
}

/// Sends a request that the host answers without `get-range`, as it knows that no rows are wanted.
pub(super) async fn expect_headers(
    suite: &Suite<'_>,
    probe: &Probe,
    call: &str,
    request: &Pushdown,
) -> Result<(), Miss> {
    let service = Service::new(Arc::new(suite.generation.clone()), suite.catalog.clone(), Policy::default());
    let service = service.map_err(|error| UNDESCRIBED.found(error))?;
    let answer = service.answer(&probe.target.path, request, now()).await;
    match &answer.outcome {
        Outcome::Served(_) if *answer.rows == Table::headers(&probe.schema) => Ok(()),
        Outcome::Served(_) => {
            let fields: Vec<_> = answer.rows.columns().iter().map(|column| column.field()).collect();
            let now = bulkhead_model::Schema { fields, time_axis: None };
            Err(UNSTEADY.found(format_args!("{call} gave the columns {now}, and an earlier call {}", probe.schema)))
        }
        Outcome::NotServed => Err(VANISHES.found(format_args!("{call} was answered with not-served"))),
        Outcome::Failed(fault) => Err(Miss::failed_call(call, fault)),
    }
}
