//! A live connection: the protocol on a WebSocket, run by a task of its own.

mod driver;
mod farewell;
mod lane;
mod peer;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use self::driver::{Channels, Driver};
use self::lane::Slot;
pub use self::peer::{InvokeError, Peer, Responder};
use crate::protocol::{CHUNK_BYTES, Role};
use crate::{Closed, Timing};

/// A call from the peer.
#[derive(Debug)]
pub struct Invocation {
    /// The method's name.
    pub target: String,
    /// One raw MessagePack value each: complete, but of any depth.
    pub arguments: Vec<Bytes>,
    /// Where the answer goes.
    pub responder: Responder,
}

/// A connection whose handshake has succeeded. Dropping it closes it, as [`Peer::close`] does.
#[derive(Debug)]
pub struct Connection {
    peer: Peer,
    invocations: mpsc::UnboundedReceiver<(Invocation, Slot)>,
}

impl Connection {
    /// A handle for calling the other end.
    pub fn peer(&self) -> Peer {
        self.peer.clone()
    }

    /// The peer's next call. Safe to cancel.
    ///
    /// Keep calling this, also while awaiting [`Peer::invoke`]: a hub may hold its answer until it has had one, and
    /// once 16 MiB of calls are waiting here nothing more is read.
    ///
    /// After the connection has ended, waiting calls that need no answer are still given out. The others are dropped.
    pub async fn next(&mut self) -> Result<Invocation, Closed> {
        while let Some((invocation, _slot)) = self.invocations.recv().await {
            if !(invocation.responder.expects_answer() && self.peer.is_closed()) {
                return Ok(invocation);
            }
        }
        Err(self.peer.closed().await)
    }

    pub(crate) async fn open<S>(
        socket: WebSocketStream<S>,
        role: Role,
        max_message: usize,
        timing: Timing,
    ) -> Result<Self, Closed>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let (command_sender, commands) = mpsc::unbounded_channel();
        let (invocation_sender, invocations) = mpsc::unbounded_channel();
        let (opened, on_open) = oneshot::channel();
        let (closed, on_close) = watch::channel(None);
        let peer = Peer::new(command_sender, on_close);
        let channels = Channels { commands, invocations: invocation_sender, opened: Some(opened), closed };
        tokio::spawn(Driver::new(socket, role, max_message, timing, peer.clone(), channels).run());

        let connection = Self { peer, invocations };
        match on_open.await {
            Ok(()) => Ok(connection),
            Err(_) => Err(connection.peer.closed().await),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.peer.start_closing();
    }
}

/// Acts as the hub on a WebSocket that a client has opened, and waits for the client's handshake.
///
/// Give the WebSocket [`websocket_config`], and its TCP stream `TCP_NODELAY`. Negotiation is the HTTP server's job.
pub async fn accept<S>(socket: WebSocketStream<S>, max_message: usize) -> Result<Connection, Closed>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    Connection::open(socket, Role::Server, max_message, Timing::default()).await
}

/// WebSocket limits that suit hub messages of up to `max_message` bytes.
pub fn websocket_config(max_message: usize) -> WebSocketConfig {
    // One WebSocket message may carry many hub messages, so it needs room beyond the largest of them.
    let incoming = Some(max_message.saturating_add(16 << 20));
    WebSocketConfig::default()
        .max_message_size(incoming)
        .max_frame_size(incoming)
        // The buffer is zeroed before every read, however little arrives.
        .read_buffer_size(CHUNK_BYTES / 2)
        // Otherwise pongs would pile up for a peer that pings and does not read.
        .max_write_buffer_size(4 * CHUNK_BYTES)
}

/// Tokio's clock, which tests can pause.
fn now() -> std::time::Instant {
    tokio::time::Instant::now().into_std()
}
