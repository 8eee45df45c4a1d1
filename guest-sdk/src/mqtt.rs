//! Subscribe-only MQTT. The host holds the connection and the credentials.
//!
//! In the harness any need is granted, and [`Harness::deliver`](crate::testing::Harness::deliver) plays the broker.

use crate::{Result, live::Feed};

impl Feed {
    /// Follows the topics that both the manifest's need `mqtt.NAME` and its grant list.
    ///
    /// A message is acknowledged once `on_event` has succeeded. After an error it comes again, ahead of all later
    /// ones, so succeed on a message that can never be used.
    pub fn mqtt(name: &str) -> Result<Self> {
        subscribe(name)
    }
}

#[cfg(target_arch = "wasm32")]
fn subscribe(name: &str) -> Result<Feed> {
    Ok(Feed(crate::sys::bindings::bulkhead::connector::mqtt::subscribe(name)?))
}

#[cfg(not(target_arch = "wasm32"))]
fn subscribe(_name: &str) -> Result<Feed> {
    use crate::sys::{Phase, StandIn, only_in};
    only_in(Phase::Live, "open a feed", StandIn::open_feed)
}
