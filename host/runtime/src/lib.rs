//! Configuration, routing, the range guard, live subscriptions and reloads.
//!
//! A [`Host`] keeps the configured connectors loaded and answers for them. A [`Link`] joins it to Atlas.

mod answer;
pub mod audit_log;
mod breaker;
pub mod config;
pub mod contract;
pub mod deploy;
mod entry;
mod health;
mod host;
mod link;
pub mod live;
mod metrics;
pub mod recording;
mod service;
mod sharing;
mod source;
mod throttle;

pub use answer::{Answer, Outcome};
pub use config::{Config, ConfigError};
pub use health::{ConnectorState, Dated, Failure, Report};
pub use host::{Host, Mode, Options, Progress};
pub use link::{Link, LinkStatus};
pub use service::{Policy, Service};
pub use source::Source;
