//! Handles for writing to a connection from any task.

use bulkhead_net::excerpt;
use bytes::Bytes;
use tokio::sync::{mpsc, oneshot, watch};

use super::lane::{Lane, Slot};
use crate::protocol::Outcome;
use crate::{CloseReason, Closed};

const REPLY_LANE_BYTES: u32 = 1 << 20;
const CALL_LANE_BYTES: u32 = 256 << 10;

/// A request to the connection's driver.
pub(super) enum Command {
    Invoke { target: String, arguments: Vec<Bytes>, answer: oneshot::Sender<Outcome>, _slot: Slot },
    Send { target: String, arguments: Vec<Bytes>, _slot: Slot },
    Complete { id: String, outcome: Outcome, _slot: Slot },
    Close,
}

/// Why a call has no result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum InvokeError {
    /// The peer answered with this error. The connection is still good.
    #[error("the peer answered with an error: {}", excerpt(.0))]
    Remote(String),
    /// The connection ended before the answer came.
    #[error(transparent)]
    Closed(#[from] Closed),
}

/// The other end of one connection. Cheap to clone.
///
/// Messages are written in the order in which they were queued. Calls and replies each have their own bounded share
/// of the queue, so a flood of one kind cannot keep the other out.
#[derive(Debug, Clone)]
pub struct Peer {
    commands: mpsc::UnboundedSender<Command>,
    calls: Lane,
    replies: Lane,
    closed: watch::Receiver<Option<Closed>>,
}

impl Peer {
    pub(super) fn new(commands: mpsc::UnboundedSender<Command>, closed: watch::Receiver<Option<Closed>>) -> Self {
        Self { commands, calls: Lane::new(CALL_LANE_BYTES), replies: Lane::new(REPLY_LANE_BYTES), closed }
    }

    /// Calls a method and waits, with no time limit of its own, for the result.
    ///
    /// A void completion gives `None`. ASP.NET Core answers for a void method with nil instead.
    pub async fn invoke(&self, target: &str, arguments: Vec<Bytes>) -> Result<Option<Bytes>, InvokeError> {
        let _slot = self.reserve_call(&arguments).await?;
        let (answer, answered) = oneshot::channel();
        self.submit(Command::Invoke { target: target.to_owned(), arguments, answer, _slot }).await?;
        match self.while_open(answered).await? {
            Ok(outcome) => outcome.map_err(InvokeError::Remote),
            Err(_) => Err(self.closed().await.into()),
        }
    }

    /// Calls a method and asks for no answer. Waits for room in the queue; if cancelled, it has sent nothing.
    pub async fn send(&self, target: &str, arguments: Vec<Bytes>) -> Result<(), Closed> {
        let _slot = self.reserve_call(&arguments).await?;
        self.submit(Command::Send { target: target.to_owned(), arguments, _slot }).await
    }

    /// Writes out what is queued, says goodbye, and waits until the connection has ended.
    pub async fn close(&self) {
        self.start_closing();
        self.closed().await;
    }

    /// Waits until the connection has ended, for whatever reason.
    pub async fn closed(&self) -> Closed {
        let published = self.closed.clone().wait_for(Option::is_some).await.ok().and_then(|closed| closed.clone());
        // The driver ends without a word only when its runtime shuts down.
        published.unwrap_or(Closed { reason: CloseReason::Local, largest_recent: None })
    }

    pub(super) fn is_closed(&self) -> bool {
        self.commands.is_closed()
    }

    pub(super) fn start_closing(&self) {
        // It fails only if the connection is closing already.
        self.commands.send(Command::Close).ok();
    }

    async fn reserve_call(&self, arguments: &[Bytes]) -> Result<Slot, Closed> {
        self.while_open(self.calls.reserve(arguments.iter().map(Bytes::len).sum())).await
    }

    /// A command that is sent just as the driver ends can stay in the channel, and nobody must wait for it.
    async fn while_open<T>(&self, wait: impl Future<Output = T>) -> Result<T, Closed> {
        tokio::select! {
            biased;
            done = wait => Ok(done),
            closed = self.closed() => Err(closed),
        }
    }

    async fn submit(&self, command: Command) -> Result<(), Closed> {
        if self.commands.send(command).is_ok() { Ok(()) } else { Err(self.closed().await) }
    }
}

/// Answers one call, on the connection that it came by and on no other.
///
/// Each method returns once the answer is queued, so whatever is sent after that is written after it. If the caller
/// wants no answer they do nothing. A responder that is dropped leaves the caller waiting.
#[derive(Debug)]
#[must_use = "the caller waits until it is answered"]
pub struct Responder {
    pub(super) id: Option<String>,
    pub(super) peer: Peer,
}

impl Responder {
    /// Whether the call had an id.
    pub fn expects_answer(&self) -> bool {
        self.id.is_some()
    }

    /// Answers with one raw MessagePack value.
    pub async fn respond(self, result: Bytes) -> Result<(), Closed> {
        self.complete(result.len(), Ok(Some(result))).await
    }

    /// Answers with no value. In .NET, that faults a call that expects one.
    pub async fn respond_void(self) -> Result<(), Closed> {
        self.complete(0, Ok(None)).await
    }

    /// Fails the call.
    pub async fn respond_error(self, message: impl Into<String>) -> Result<(), Closed> {
        let message = message.into();
        self.complete(message.len(), Err(message)).await
    }

    async fn complete(self, size: usize, outcome: Outcome) -> Result<(), Closed> {
        let Some(id) = self.id else { return Ok(()) };
        let _slot = self.peer.while_open(self.peer.replies.reserve(id.len() + size)).await?;
        self.peer.submit(Command::Complete { id, outcome, _slot }).await
    }
}
