//! What the hub reports.

use anyhow::Context;
use bytes::Bytes;
use rmpv::decode::read_value_ref;
use serde::{Deserialize, Deserializer, de};

/// Something that happened at the hub.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Event {
    /// A negotiation or a WebSocket upgrade arrived.
    Request(Request),
    /// A client finished the SignalR handshake.
    Connected,
    /// A client is gone.
    Disconnected {
        /// The message of the exception that ended the connection, which the client is never told.
        error: Option<String>,
    },
    /// A client's call of `Handshake`, `Reconcile`, `Emit` or `SubscriptionStatus` began to run.
    Invoked {
        /// What the client sent.
        #[serde(rename = "frame", deserialize_with = "call_in_frame")]
        call: Call,
    },
}

/// An HTTP request from a client.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Request {
    /// Such as `/hub/negotiate`.
    pub path: String,
    /// With its `?`, or empty.
    pub query: String,
    /// The `Authorization` header.
    pub authorization: Option<String>,
}

/// A client's call of a hub method.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    /// The method's name.
    pub target: String,
    /// Its one argument, as raw MessagePack.
    pub argument: Bytes,
}

fn call_in_frame<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Call, D::Error> {
    let frame = hex::decode(String::deserialize(deserializer)?).map_err(de::Error::custom)?;
    parse_frame(&frame).map_err(de::Error::custom)
}

/// Takes `length [type, headers, id, target, [argument], …]` apart without the codec that is under test.
fn parse_frame(frame: &[u8]) -> anyhow::Result<Call> {
    let mut rest = frame;
    while rest.split_off_first().context("no length prefix")? & 0x80 != 0 {}
    rmp::decode::read_array_len(&mut rest)?;
    for _field in ["type", "headers", "id"] {
        read_value_ref(&mut rest)?;
    }
    let target = read_value_ref(&mut rest)?.to_owned().as_str().context("no target")?.to_owned();
    rmp::decode::read_array_len(&mut rest)?;
    let mut argument = Bytes::copy_from_slice(rest);
    read_value_ref(&mut rest)?;
    argument.truncate(argument.len() - rest.len());
    Ok(Call { target, argument })
}
