//! The data that Bulkhead and its connectors share: ticks, columns, predicates and paths.
//!
//! Everything here is pure, so the host and a guest compute the same answers from it.

mod call;
mod catalog;
mod column;
mod convert;
mod eval;
mod json_schema;
mod period;
mod predicate;
mod pushdown;
pub mod read;
mod routes;
mod schema;
mod table;
mod template;
mod ticks;
mod value;
mod window;
mod wit;
mod wit_request;

pub use call::{Error, Request, TOO_LARGE_TO_HOLD, Target};
pub use catalog::{Binding, BindingPath, Catalog, Note, Severity};
pub use column::{Column, Values};
pub use json_schema::json_schema;
pub use period::{Period, PeriodError};
pub use predicate::{Comparison, Expr, FieldPath, Opaque, Predicate};
pub use pushdown::{Applied, Direction, Pushdown, SortKey};
pub use routes::{CatalogError, Routes};
pub use schema::{Field, Kind, Schema, SchemaError};
pub use table::{ShapeError, Table};
pub use template::{Template, TemplateError};
pub use ticks::Ticks;
pub use uuid::Uuid;
pub use value::Value;
pub use window::{Bounds, Window};
