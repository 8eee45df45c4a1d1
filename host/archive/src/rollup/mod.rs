//! Aggregates over buckets of time.
//!
//! Each series has a watermark in each rollup. Every bucket before it is either up to date or listed as stale, and no
//! bucket after it is stored. Buckets change in the transaction that changes their rows, so none is seen half done.

mod aggregate;
mod fold;
mod grid;
mod refresh;
mod watermark;

use std::collections::BTreeSet;

use bulkhead_model::Field;

pub use self::aggregate::Aggregate;
pub use self::grid::Bucket;
pub(crate) use self::grid::Grid;
use crate::ArchiveKind;
use crate::layout::View;

#[derive(Debug)]
pub(crate) struct Rollup {
    pub(crate) name: String,
    pub(crate) grid: Grid,
    pub(crate) outputs: Vec<Output>,
}

/// One column of a rollup.
#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) field: Field,
    /// The index of the archive's column that it is computed from.
    pub(crate) source: usize,
    pub(crate) function: Aggregate,
}

impl Rollup {
    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.outputs.iter().map(|output| &output.field)
    }

    pub(crate) fn view(&self) -> View {
        View::timed(ArchiveKind::TimeRange, self.fields())
    }

    /// Whether a bucket depends on the last row before it, as a raw sample holds until the next.
    pub(crate) fn looks_back(&self, kind: ArchiveKind) -> bool {
        kind == ArchiveKind::Raw && self.weighs_time()
    }

    fn weighs_time(&self) -> bool {
        self.outputs.iter().any(|output| output.function == Aggregate::TimeWeightedAvg)
    }

    /// The indexes of the columns that it reads, ascending.
    fn sources(&self) -> Vec<usize> {
        Vec::from_iter(self.outputs.iter().map(|output| output.source).collect::<BTreeSet<_>>())
    }
}

pub(crate) fn table_name(rollup: &str) -> String {
    format!("\"{rollup}_rollup\"")
}
