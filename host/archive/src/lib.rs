//! History for sources that have none, and windowed series whose data arrives late, twice and out of order.
//!
//! An archive lives in a SQLite file, or in PostgreSQL where hosts share it. `docs/archive.md` has the rules.
//!
//! ```
//! use bulkhead_archive::Archive;
//! use bulkhead_model::{Column, Table, Ticks, Window};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let dir = tempfile::tempdir()?;
//! let config = toml::from_str("kind = 'raw'\ncolumns = { Value = 'double' }")?;
//! let archive = Archive::open("plant", &config, dir.path(), dir.path(), None).await?;
//!
//! let rows = Table::new(vec![Column::new("Timestamp", vec![Ticks::UNIX_EPOCH]), Column::new("Value", vec![21.5])])?;
//! let mut batch = archive.batch("broker");
//! batch.add("boiler/temperature", None, rows.clone())?;
//! archive.write(batch).await?;
//!
//! assert_eq!(archive.read("boiler/temperature", Window::ALL, 1 << 20).await?, Some(rows));
//! # Ok(())
//! # }
//! ```

mod archive;
mod backup;
mod batch;
mod cell;
mod checkpoint;
mod config;
mod definition;
mod delete;
mod error;
mod header;
mod layout;
mod lease;
mod merge;
mod migrate;
mod read;
mod retention;
mod rollup;
mod sql;
mod status;
mod transaction;
mod write;

pub use archive::Archive;
pub use batch::{Batch, MAX_BATCH_BYTES};
pub use config::{ArchiveConfig, ArchiveKind, Order, PrecedenceKey, RollupConfig};
pub use delete::Deletion;
pub use error::Error;
pub use header::State;
pub use layout::{Schemas, TIMESTAMP, WINDOW_END};
pub use lease::{Lease, LeaseConfig, LeaseState, Tenure};
pub use migrate::FORMAT;
pub use rollup::{Aggregate, Bucket};
pub use status::{Measures, RollupStatus, Stale, Status};
pub use write::Written;
