//! The pure half of the range contract: what to ask a connector, and what to make of its rows.

mod guard;
mod plan;

pub use guard::{Guarded, Repairs, check_cells, guard};
pub use plan::Plan;
