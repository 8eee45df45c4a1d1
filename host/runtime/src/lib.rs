//! Configuration, routing, the range guard, live subscriptions and reloads.
//!
//! A [`Host`] keeps the configured connectors loaded and answers for them. [`Host::link`] joins it to Atlas.

mod answer;
pub mod audit_log;
mod backend;
mod breaker;
pub mod config;
pub mod contract;
pub mod deploy;
mod entry;
mod freshness;
mod gauges;
mod health;
mod host;
pub mod live;
mod metrics;
mod read_ahead;
pub mod recording;
mod repeats;
mod report;
mod scan;
mod service;
mod sharing;
mod source;
mod standby;
mod state_dir;

pub use answer::{Answer, Outcome};
pub use bulkhead_link::{Link, LinkStatus};
pub use config::{Config, ConfigError};
pub use host::{Host, Mode, Options, Progress};
pub use report::{ConnectorState, Dated, Failure, Report};
pub use scan::{Scan, Unread};
pub use service::{Policy, Service};
pub use source::Source;
