use crate::{FieldPath, Predicate};

/// What Atlas would like a connector to do. The same record comes back as the residual: what Atlas must still do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pushdown {
    /// The rows to keep. The time window is in here too.
    pub predicate: Option<Predicate>,
    /// The order, most significant key first.
    pub sort: Vec<SortKey>,
    /// The most rows to keep, after the skip.
    pub limit: Option<i64>,
    /// Rows to drop from the front, after the sort.
    pub skip: Option<i64>,
}

/// One key of a sort.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SortKey {
    /// The column to sort by.
    pub field: FieldPath,
    /// Which way.
    pub direction: Direction,
}

/// Which way a key sorts. Nulls come last either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// Smallest first.
    Ascending,
    /// Largest first.
    Descending,
}

/// The parts of a request that have been done. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Applied {
    /// Positions in the list of filters or conjuncts.
    pub filters: Vec<usize>,
    /// The whole sort.
    pub sort: bool,
    /// The skip.
    pub skip: bool,
    /// The limit.
    pub limit: bool,
}

impl Pushdown {
    /// What Atlas sends when it wants only the columns.
    pub fn probe() -> Self {
        Self { limit: Some(0), skip: Some(0), ..Self::default() }
    }

    /// Whether only the columns are wanted.
    pub fn is_probe(&self) -> bool {
        self.limit == Some(0)
    }

    /// The predicate's conjuncts, which [`Applied::filters`] counts through.
    pub fn conjuncts(&self) -> Vec<&Predicate> {
        self.predicate.as_ref().map(Predicate::conjuncts).unwrap_or_default()
    }

    /// What is left to do. The predicate keeps its shape if none of it was applied.
    pub fn without(&self, applied: &Applied) -> Self {
        let predicate = if applied.filters.is_empty() {
            self.predicate.clone()
        } else {
            Predicate::all(applied.remaining(self.conjuncts()).cloned())
        };
        Self {
            predicate,
            sort: if applied.sort { Vec::new() } else { self.sort.clone() },
            limit: self.limit.filter(|_| !applied.limit),
            skip: self.skip.filter(|_| !applied.skip),
        }
    }
}

impl Applied {
    /// Those of `filters` that were not applied.
    pub fn remaining<T, I: IntoIterator<Item = T>>(&self, filters: I) -> impl Iterator<Item = T> + use<T, I> {
        let applied: std::collections::BTreeSet<_> = self.filters.iter().copied().collect();
        filters.into_iter().enumerate().filter(move |(position, _)| !applied.contains(position)).map(|(_, kept)| kept)
    }
}
