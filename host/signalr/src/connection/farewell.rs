//! Closing the WebSocket without losing the last messages.

use std::time::Duration;

use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::coop::consume_budget;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use super::now;
use crate::protocol::Protocol;

/// How long the peer gets to act on our Close message, and then again to close the WebSocket.
const LINGER: Duration = Duration::from_secs(2);

/// Writes what is left and closes the WebSocket. `close_written` says that our Close message is out already.
pub(super) async fn farewell<S: AsyncRead + AsyncWrite + Unpin>(
    mut protocol: Protocol,
    mut sink: SplitSink<WebSocketStream<S>, Message>,
    mut stream: SplitStream<WebSocketStream<S>>,
    close_written: bool,
) {
    // When the WebSocket closes, ASP.NET Core discards the messages that it has not dispatched yet. So let it hang up
    // first, which it does on reaching our Close message.
    if close_written {
        timeout(LINGER, drain(&mut stream)).await.ok();
    }
    let write = async {
        while let Some(chunk) = protocol.poll_transmit(now()) {
            sink.send(Message::Binary(chunk)).await?;
        }
        sink.close().await
    };
    // Closing a socket with unread input resets it, which can also cost the peer our last messages.
    timeout(LINGER, async { tokio::join!(write, drain(&mut stream)) }).await.ok();
}

async fn drain<S: AsyncRead + AsyncWrite + Unpin>(stream: &mut SplitStream<WebSocketStream<S>>) {
    while let Some(Ok(_)) = stream.next().await {
        consume_budget().await;
    }
}
