use axum::{Router, routing};
use bulkhead_http::{Error, EventSource, StreamEvent};
use http::HeaderMap;

use crate::support::{SECRET, Server};

fn stream(body: String) -> ([(&'static str, &'static str); 1], String) {
    ([("content-type", "text/event-stream; charset=utf-8")], body)
}

fn message(name: &str, data: &str) -> StreamEvent {
    StreamEvent::Message { name: name.into(), data: data.into() }
}

#[tokio::test]
async fn a_stream_that_ends_is_reported_and_resumed_after_its_last_event() {
    let events = async |headers: HeaderMap| match headers.get("last-event-id") {
        None => stream(": hello\r\n\r\nid: 7\nevent: data\ndata: a\ndata: b\n\ndata: cut sh".into()),
        Some(id) => stream(format!("data: after {}\n\n", id.to_str().unwrap())),
    };
    let server = Server::start(Router::new().fallback(events)).await;
    let mut source = EventSource::new(&server.client(""), "/api/stream").unwrap();
    let closed = StreamEvent::Interrupted(Error::Failed("the source closed the event stream".into()));
    let connected = || StreamEvent::Connected;
    for expected in [connected(), message("data", "a\nb"), closed, connected(), message("message", "after 7")] {
        assert_eq!(source.next().await, expected);
    }
}

#[tokio::test]
async fn what_is_not_a_sound_stream_interrupts_it() {
    let routes = Router::new()
        .route("/api/page", routing::get(axum::response::Html("<html>")))
        .route("/api/echo", routing::get(stream(format!("data: {SECRET}\n\n"))))
        .route("/api/huge", routing::get(stream(format!("data: {}", "x".repeat(2 << 20)))));
    let client = Server::start(routes).await.client("token = { file = 'secret' }");
    for (path, cause) in
        [("missing", "404"), ("page", "other than"), ("echo", "holds the credential"), ("huge", "an event may take")]
    {
        let mut source = EventSource::new(&client, &format!("/api/{path}")).unwrap();
        let event = match source.next().await {
            StreamEvent::Connected => source.next().await,
            event => event,
        };
        assert!(matches!(&event, StreamEvent::Interrupted(error) if error.to_string().contains(cause)), "{event:?}");
    }
}

#[tokio::test]
async fn streams_are_held_to_the_policy_and_to_a_number() {
    let client = Server::start(Router::new().fallback(async || "")).await.client("");
    assert!(matches!(EventSource::new(&client, "/admin"), Err(Error::Forbidden(_))));
    let mut open: Vec<_> = std::iter::from_fn(|| EventSource::new(&client, "/api").ok()).take(1000).collect();
    assert_eq!(open.len(), 256);
    open.pop();
    assert!(EventSource::new(&client, "/api").is_ok());
}
