use bulkhead_atlas::DecodeError;
use bulkhead_model::ShapeError;
use bulkhead_net::excerpt;
use bulkhead_signalr::ProtocolError;

/// Why a call failed. Atlas neither catches nor retries these, so one of them fails the whole query.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The host sent an error completion.
    #[error("the host answered with an error: {}", excerpt(.0))]
    Error(String),
    /// The host sent a void completion.
    #[error("the host answered with no result")]
    Void,
    /// The result is not the record that was due, or its residual is nil.
    #[error("the host's answer cannot be read: {0}")]
    Unreadable(#[from] DecodeError),
    /// The connection ended before the answer came.
    #[error("the host's connection ended before it answered")]
    Disconnected,
    /// Two replies for one property have different columns.
    #[error("the host's replies do not join up: {0}")]
    Columns(#[from] ShapeError),
    /// A time series has rows but no time axis.
    #[error("the host's rows have no datetime column {0:?}; name the binding's own time axis, or fetch it as a rowset")]
    NoAxis(String),
}

/// Something that a host did wrong, and that Atlas might pass over in silence.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    /// An `Emit` or a `SubscriptionStatus` overtook the subscription's ack.
    #[error("the host sent values or a status for {path:?} before the subscription's ack")]
    BeforeAck {
        /// The subscription's binding path.
        path: String,
    },
    /// An `Emit` or a `SubscriptionStatus` has an id that was never issued.
    #[error("the host named the subscription {0:?}, which was never made")]
    UnknownSubscription(String),
    /// The hub has no such method, or none with that many arguments.
    #[error("the hub has no method {method:?} that takes {arguments} arguments")]
    UnknownMethod {
        /// The name that was called.
        method: String,
        /// How many arguments came.
        arguments: usize,
    },
    /// An argument or an ack is not the record that was due.
    #[error("the host sent a record that cannot be read: {0}")]
    Unreadable(#[from] DecodeError),
    /// The host broke SignalR's rules or the size limit, and was disconnected.
    #[error(transparent)]
    Protocol(ProtocolError),
}
