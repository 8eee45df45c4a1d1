//! Calls in both directions, and the hub's size limit.

use std::time::Duration;

use bulkhead_signalr::{InvokeError, Subject};
use bytes::Bytes;
use rmpv::Value;
use tokio::time::timeout;

use super::{closed_with_an_error, join};
use crate::support::{NIL, blob, echo, pack};

const ACCEPTED: Bytes = Bytes::from_static(b"\x92\xc3\xc0");

#[tokio::test]
async fn the_client_calls_hub_methods() {
    let hub = hub!();
    let connection = join(&hub).await;
    let (peer, record) = (connection.peer(), pack(vec![Value::from("host"), 1.into()]));
    assert_eq!(peer.invoke("Handshake", vec![record.clone()]).await, Ok(Some(ACCEPTED)));
    // A void hub method is answered with nil, and not with a void completion.
    assert_eq!(peer.invoke("Reconcile", vec![record.clone()]).await, Ok(Some(NIL)));
    peer.send("Emit", vec![record.clone()]).await.unwrap();
    peer.send("SubscriptionStatus", vec![record.clone()]).await.unwrap();
    for target in ["Handshake", "Reconcile", "Emit", "SubscriptionStatus"] {
        assert_eq!(hub.calls(target, 1).await.unwrap(), std::slice::from_ref(&record));
    }
}

#[tokio::test]
async fn a_missing_method_fails_only_its_call() {
    let hub = hub!(no_lifecycle: true);
    let connection = join(&hub).await;
    let outcome = connection.peer().invoke("Handshake", vec![NIL]).await;
    assert!(matches!(&outcome, Err(InvokeError::Remote(error)) if error.contains("does not exist")), "{outcome:?}");
    tokio::spawn(echo(connection));
    assert_eq!(hub.invoke("Echo", pack(1)).await.unwrap(), Ok(pack(1)));
}

#[tokio::test]
async fn an_error_or_a_void_completion_faults_the_hubs_call() {
    let hub = hub!();
    let mut connection = join(&hub).await;
    let fail = async { connection.next().await.unwrap().responder.respond_error("boom").await.unwrap() };
    assert_eq!(tokio::join!(hub.invoke("A", NIL), fail).0.unwrap(), Err("HubException: boom".into()));
    let void = async { connection.next().await.unwrap().responder.respond_void().await.unwrap() };
    assert!(tokio::join!(hub.invoke("B", NIL), void).0.unwrap().unwrap_err().starts_with("HubException"));
}

#[tokio::test]
async fn a_call_without_an_id_gets_no_answer() {
    let hub = hub!();
    let mut connection = join(&hub).await;
    hub.send("Notify", pack("x")).await.unwrap();
    let call = connection.next().await.unwrap();
    assert_eq!(
        (call.target.as_str(), call.arguments, call.responder.expects_answer()),
        ("Notify", vec![pack("x")], false)
    );
    // Had this been written, it would have been over the limit.
    call.responder.respond(blob(100_000)).await.unwrap();
    assert_eq!(connection.peer().invoke("Reconcile", vec![NIL]).await, Ok(Some(NIL)));
}

#[tokio::test]
async fn two_hundred_calls_are_open_at_once() {
    let hub = hub!();
    let mut connection = join(&hub).await;
    let arguments: Vec<_> = (0..200).map(pack).collect();
    let (answers, ()) = tokio::join!(hub.invoke_all("Echo", &arguments), async {
        let mut calls = Vec::new();
        while calls.len() < 200 {
            calls.push(connection.next().await.unwrap());
        }
        for mut call in calls.into_iter().rev() {
            call.responder.respond(call.arguments.remove(0)).await.unwrap();
        }
    });
    assert_eq!(answers.unwrap(), arguments.into_iter().map(Ok).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_reply_of_86_400_rows_arrives_whole() {
    let hub = hub!(max_message: Some(64 << 20));
    tokio::spawn(echo(join(&hub).await));
    let column = |cell: fn(i64) -> Value| Value::Array((0..86_400).map(cell).collect());
    let ticks = column(|row| (639_000_000_000_000_000 + row * 10_000_000).into());
    let rows = pack(vec![ticks, column(|row| (row as f64).into()), column(|_| 192.into())]);
    assert!(hub.invoke("Echo", rows.clone()).await.unwrap() == Ok(rows));
}

#[tokio::test]
async fn one_byte_over_the_limit_closes_the_connection_and_fails_every_call() {
    // The length prefix, then `[3, {}, "s2", 3,`.
    const ENVELOPE: usize = 3 + 7;
    let hub = hub!();
    let mut connection = join(&hub).await;
    let mut answer_one_of_two = async |size| {
        let [first, second] = [connection.next().await.unwrap(), connection.next().await.unwrap()];
        first.responder.respond(blob(size - ENVELOPE)).await.unwrap();
        second
    };

    let two = [NIL; 2];
    let within = async { answer_one_of_two(32_768).await.responder.respond(NIL).await.unwrap() };
    let answers = tokio::join!(hub.invoke_all("A", &two), within).0.unwrap();
    assert!(answers.iter().all(Result::is_ok));

    let answers = tokio::join!(hub.invoke_all("A", &two), answer_one_of_two(32_769)).0.unwrap();
    assert!(answers.iter().all(Result::is_err));
    let closed = connection.next().await.unwrap_err();
    assert_eq!(closed.reason, closed_with_an_error());
    assert_eq!(closed.largest_recent.map(|written| (written.subject, written.size)), Some((Subject::Reply, 32_769)));
    assert!(hub.disconnections(1).await.unwrap().remove(0).unwrap().contains("maximum message size of 32768B"));
}

#[tokio::test]
async fn the_close_message_is_read_in_the_middle_of_a_large_write() {
    let hub = hub!();
    for _ in 0..5 {
        let connection = join(&hub).await;
        let outcome = connection.peer().invoke("Reconcile", vec![blob(64 << 20)]).await;
        let Err(InvokeError::Closed(closed)) = outcome else { panic!("{outcome:?}") };
        assert_eq!(closed.reason, closed_with_an_error());
        assert_eq!(closed.largest_recent.unwrap().subject, Subject::Invocation("Reconcile".into()));
    }
}

#[tokio::test]
async fn a_call_from_inside_a_hub_method_must_be_answered_before_any_other_is_made() {
    let hub = hub!(handshake_calls: Some(("Probe".into(), NIL)));
    let mut connection = join(&hub).await;
    let peer = connection.peer();

    let answer = async { connection.next().await.unwrap().responder.respond(NIL).await.unwrap() };
    assert_eq!(tokio::join!(peer.invoke("Handshake", vec![NIL]), answer).0, Ok(Some(ACCEPTED)));

    let interrupt = async {
        let probe = connection.next().await.unwrap();
        peer.send("Emit", vec![NIL]).await.unwrap();
        probe.responder.respond(NIL).await.unwrap();
    };
    let (hung, ()) = tokio::join!(timeout(Duration::from_secs(1), peer.invoke("Handshake", vec![NIL])), interrupt);
    assert!(hung.is_err(), "{hung:?}");
}
