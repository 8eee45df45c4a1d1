//! A stand-in for Atlas: a real SignalR hub that calls connectors as Atlas's documentation says Atlas does.
//!
//! ```no_run
//! use bulkhead_simulator::{Options, Property, Simulator, days_ending};
//!
//! # async fn chart() -> anyhow::Result<()> {
//! let simulator = Simulator::start(Options::default()).await?;
//! println!("point a host at {}", simulator.url());
//!
//! let host = simulator.host().await;
//! let month = days_ending("2026-10-01T00:00:00Z".parse()?, 30);
//! let trend = host.query().trend(&[Property::bound("sim/ramp/pump1")], month).await?;
//! assert_eq!(trend.calls, 30);
//! # Ok(())
//! # }
//! ```

mod error;
mod host;
mod hub;
mod query;
mod simulator;
mod subscription;

pub use error::{Fault, Violation};
pub use host::Host;
pub use query::{Connector, Property, Query, Trend, days_ending};
pub use simulator::{Options, Simulator};
pub use subscription::{Event, Subscription};
