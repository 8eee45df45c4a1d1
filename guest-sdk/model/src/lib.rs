//! The data that Bulkhead and its connectors share: ticks, columns, predicates and paths.
