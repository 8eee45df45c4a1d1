//! Tries new code beside the running version before it may replace it.

use std::sync::Arc;

use bulkhead_model::{BindingPath, Pushdown, Routes, Table};

use super::LoadError;
use crate::{Answer, Outcome, Service};

/// Bindings that are read, beyond Atlas's recent requests.
const PROBED_BINDINGS: usize = 3;

/// Refuses a candidate that faults where the running version does not. Otherwise says where their rows differ.
pub(super) async fn trial(
    running: &Service,
    candidate: &Service,
    recent: Vec<(String, Pushdown)>,
) -> Result<Vec<String>, LoadError> {
    let probes = candidate
        .routes()
        .bindings()
        .take(PROBED_BINDINGS)
        .map(|binding| (example(&binding.path), Pushdown::default()));
    let (now, mut differing) = (bulkhead_sandbox::now(), Vec::new());
    for (path, pushdown) in recent.into_iter().chain(probes.collect::<Vec<_>>()) {
        // Each answer is let go before the next call, as it holds one of its connector's turns.
        let keep = |answer: Answer| (answer.outcome, answer.rows, pushdown.without(&answer.applied));
        let (old_outcome, old_rows, old_residual) = keep(running.answer(&path, &pushdown, now).await);
        let (new_outcome, new_rows, new_residual) = keep(candidate.answer(&path, &pushdown, now).await);
        match (old_outcome, new_outcome) {
            (Outcome::Served(_), Outcome::Failed(mut fault)) => {
                fault.message = format!("the new code fails on {path:?}, where the running code does not: {fault}");
                return Err(fault.into());
            }
            (Outcome::Served(_), Outcome::Served(_)) => {
                let settle = |rows, residual| Arc::<Table>::unwrap_or_clone(rows).apply(&residual);
                let differ = move || !settle(old_rows, old_residual).is_identical(&settle(new_rows, new_residual));
                if tokio::task::spawn_blocking(differ).await.unwrap_or(true) && !differing.contains(&path) {
                    differing.push(path);
                }
            }
            _ => {}
        }
    }
    Ok(differing)
}

/// The first change that would blank a chart: a path that is gone, or whose columns have changed.
pub(super) fn breaking_change(running: &Routes, candidate: &Routes) -> Option<String> {
    running.bindings().find_map(|old| {
        let path = old.path.as_str();
        match candidate.route(&example(&old.path)) {
            Some((new, _)) if new.schema == old.schema => None,
            Some((new, _)) => {
                Some(format!("changes the columns of {path:?} from ({}) to ({})", old.schema, new.schema))
            }
            None => Some(format!("no longer serves {path:?}")),
        }
    })
}

/// A path that the binding serves. A template matches its own text, and with a `/` where it admits one.
fn example(path: &BindingPath) -> String {
    match path {
        BindingPath::Concrete(path) => path.clone(),
        BindingPath::Template(template) => template.as_str().replace(":path]", "/path]"),
    }
}
