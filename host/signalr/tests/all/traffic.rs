//! A client and a server under load, over TCP.

use bulkhead_signalr::{CloseReason, InvokeError, ProtocolError, Subject};
use futures::future::join_all;
use tokio::task::JoinSet;

use crate::support::{MAX_MESSAGE, NIL, blob, echo, pack, pair};

#[tokio::test]
async fn a_call_ends_with_a_result_nothing_or_an_error() {
    let (client, mut server) = pair(MAX_MESSAGE).await;
    let peer = client.peer();
    let calls =
        async { [peer.invoke("A", vec![]).await, peer.invoke("B", vec![]).await, peer.invoke("C", vec![]).await] };
    let (outcomes, ()) = tokio::join!(calls, async {
        server.next().await.unwrap().responder.respond(pack(1)).await.unwrap();
        server.next().await.unwrap().responder.respond_void().await.unwrap();
        server.next().await.unwrap().responder.respond_error("boom").await.unwrap();
    });
    assert_eq!(outcomes, [Ok(Some(pack(1))), Ok(None), Err(InvokeError::Remote("boom".into()))]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_burst_is_answered_while_an_earlier_call_waits() {
    let (mut client, server) = pair(MAX_MESSAGE).await;
    let call = |n: u32| {
        let peer = server.peer();
        async move { assert_eq!(peer.invoke("Echo", vec![pack(n)]).await, Ok(Some(pack(n)))) }
    };
    let slow_call = tokio::spawn(call(0));
    let slow = client.next().await.unwrap();
    tokio::spawn(echo(client));

    (1..=10_000).map(call).collect::<JoinSet<_>>().join_all().await;
    slow.responder.respond(pack(0)).await.unwrap();
    slow_call.await.unwrap();
}

#[tokio::test]
async fn both_sides_can_write_more_than_the_sockets_hold_at_once() {
    let (client, server) = pair(MAX_MESSAGE).await;
    let (peers, large) = ([client.peer(), server.peer()], blob(16 << 20));
    tokio::spawn(echo(client));
    tokio::spawn(echo(server));
    for answer in join_all(peers.iter().map(|peer| peer.invoke("Echo", vec![large.clone()]))).await {
        assert!(answer == Ok(Some(large.clone())));
    }
}

#[tokio::test]
async fn closing_delivers_everything_that_was_queued() {
    let (client, mut server) = pair(MAX_MESSAGE).await;
    let peer = client.peer();
    for n in 0..2000 {
        peer.send("Emit", vec![pack(n), blob(1000)]).await.unwrap();
    }
    peer.close().await;
    assert_eq!(peer.send("Emit", vec![]).await.unwrap_err().reason, CloseReason::Local);

    for n in 0..2000 {
        assert_eq!(server.next().await.unwrap().arguments[0], pack(n));
    }
    assert_eq!(server.next().await.unwrap_err().reason, CloseReason::Remote { error: None, allow_reconnect: false });
}

#[tokio::test]
async fn dropping_a_connection_fails_its_calls_and_its_responders() {
    let (mut client, server) = pair(MAX_MESSAGE).await;
    let peer = server.peer();
    let (outcome, call) = tokio::join!(peer.invoke("Echo", vec![NIL]), async move { client.next().await.unwrap() });
    assert!(matches!(outcome, Err(InvokeError::Closed(_))));
    assert_eq!(call.responder.respond(NIL).await.unwrap_err().reason, CloseReason::Local);
}

#[tokio::test]
async fn an_oversize_message_closes_the_connection_and_is_named() {
    let (mut client, mut server) = pair(32 << 10).await;
    client.peer().send("Reconcile", vec![blob(32 << 20)]).await.unwrap();

    let closed = client.next().await.unwrap_err();
    assert!(matches!(closed.reason, CloseReason::Remote { error: Some(_), allow_reconnect: true }), "{closed}");
    assert_eq!(closed.largest_recent.unwrap().subject, Subject::Invocation("Reconcile".into()));
    let reason = server.next().await.unwrap_err().reason;
    assert!(matches!(reason, CloseReason::Protocol(ProtocolError::TooLarge { limit: 32_768, .. })), "{reason}");
}
