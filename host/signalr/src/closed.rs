//! Why a connection ended.

use std::time::Duration;

use bulkhead_net::excerpt;

use crate::ProtocolError;

/// The end of a connection.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Closed {
    /// What ended it.
    pub reason: CloseReason,
    /// The largest call or reply that was written, wholly or in part, in the last ten seconds.
    ///
    /// An ASP.NET Core hub closes on a message over its size limit and does not say so. This is the only evidence.
    pub largest_recent: Option<Written>,
}

/// What ended a connection.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CloseReason {
    /// This side closed it.
    #[error("the connection was closed from this side")]
    Local,
    /// The peer sent a Close message.
    #[error("the peer closed the connection{}", .error.as_deref().map(|e| format!(": {}", excerpt(e))).unwrap_or_default())]
    Remote {
        /// The peer's words, if it closed because of an error.
        error: Option<String>,
        /// Whether the peer invites a new connection.
        allow_reconnect: bool,
    },
    /// The handshake did not finish in this time.
    #[error("the peer did not finish the SignalR handshake within {0:?}")]
    HandshakeTimeout(Duration),
    /// Nothing arrived for this long, not even a ping.
    #[error("the peer sent nothing for {0:?}")]
    Silence(Duration),
    /// The peer took none of the bytes that waited for it for this long.
    #[error("the peer read nothing for {0:?}")]
    Stalled(Duration),
    /// The peer broke the protocol, or a limit.
    #[error(transparent)]
    Protocol(#[from] ProtocolError),
    /// The WebSocket failed, or ended without a Close message.
    #[error("the connection was lost: {0}")]
    Socket(String),
}

/// A message that this side wrote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Written {
    /// What it was.
    pub subject: Subject,
    /// Its bytes on the wire, with the envelope and the length prefix, as a hub counts them against its limit.
    pub size: usize,
    /// The time from when any of it was last written to the close.
    pub age: Duration,
}

/// What a written message was.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    /// The answer to one of the peer's calls.
    Reply,
    /// A call of the peer's method of this name.
    Invocation(String),
}
