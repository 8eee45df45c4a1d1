//! The ways in which a peer's bytes can be unacceptable.

use bulkhead_net::excerpt;

/// Something that the peer sent, after which the connection cannot go on.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    /// The bytes are not the hub protocol.
    #[error("the peer sent a malformed SignalR message: expected {0}")]
    Malformed(&'static str),
    /// A message is over this side's size limit.
    #[error("the peer sent a message of {size} bytes, over the limit of {limit}")]
    TooLarge {
        /// The size that the peer announced.
        size: u64,
        /// The largest size accepted.
        limit: usize,
    },
    /// The server refused the handshake, in these words.
    #[error("the SignalR handshake was refused: {}", excerpt(.0))]
    Refused(String),
}
