//! The state machine, on simulated time.

use std::iter;
use std::time::{Duration, Instant};

use bytes::Bytes;

use crate::protocol::{CHUNK_BYTES, Event, Protocol, ProtocolError, Role, Timing};
use crate::{CloseReason, Subject, Written};

const PING: &[u8] = b"\x02\x91\x06";
const NIL: Bytes = Bytes::from_static(b"\xc0");

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn start(role: Role, now: Instant) -> Protocol {
    Protocol::new(role, 1 << 20, Timing::default(), now)
}

fn output(protocol: &mut Protocol, now: Instant) -> Vec<u8> {
    iter::from_fn(|| protocol.poll_transmit(now)).flatten().collect()
}

fn feed(protocol: &mut Protocol, now: Instant, input: &[u8]) -> Result<Vec<Event>, CloseReason> {
    let (mut input, mut events) = (Bytes::copy_from_slice(input), Vec::new());
    while !input.is_empty() {
        events.extend(protocol.receive(now, &mut input)?);
    }
    Ok(events)
}

fn carry(from: &mut Protocol, to: &mut Protocol, now: Instant) -> Result<Vec<Event>, CloseReason> {
    feed(to, now, &output(from, now))
}

/// A client and a server past their handshake, with nothing left to write.
fn open_pair() -> (Protocol, Protocol, Instant) {
    let now = Instant::now();
    let (mut client, mut server) = (start(Role::Client, now), start(Role::Server, now));
    assert_eq!(carry(&mut client, &mut server, now), Ok(vec![Event::Opened]));
    assert_eq!(carry(&mut server, &mut client, now), Ok(vec![Event::Opened]));
    assert_eq!(output(&mut client, now), PING);
    (client, server, now)
}

#[test]
fn a_frame_glued_to_the_handshake_is_not_lost() {
    let now = Instant::now();
    let events = feed(&mut start(Role::Client, now), now, b"{}\x1e\x07\x95\x01\x80\xc0\xa1x\x90");
    let call = Event::Invocation { id: None, target: "x".into(), arguments: vec![], size: 7 };
    assert_eq!(events, Ok(vec![Event::Opened, call]));
}

#[test]
fn a_trickled_handshake_still_times_out() {
    let t0 = Instant::now();
    for mut protocol in [start(Role::Client, t0), start(Role::Server, t0)] {
        assert_eq!(feed(&mut protocol, t0 + secs(14), b"{"), Ok(vec![]));
        assert_eq!(protocol.handle_timeout(t0 + secs(14)), Ok(()));
        assert_eq!(protocol.handle_timeout(t0 + secs(15)), Err(CloseReason::HandshakeTimeout(secs(15))));
    }
}

#[test]
fn an_endless_handshake_is_refused() {
    let now = Instant::now();
    let refusal = feed(&mut start(Role::Server, now), now, &[b' '; 20_000]);
    assert_eq!(refusal, Err(ProtocolError::Malformed("the end of the handshake").into()));
}

#[test]
fn the_server_tells_a_client_that_its_protocol_is_not_supported() {
    let now = Instant::now();
    let mut server = start(Role::Server, now);
    let refusal = Err(ProtocolError::Refused("The protocol 'json' is not supported.".into()).into());
    assert_eq!(feed(&mut server, now, b"{\"protocol\":\"json\",\"version\":1}\x1e"), refusal);
    assert_eq!(carry(&mut server, &mut start(Role::Client, now), now), refusal);
}

#[test]
fn answers_find_their_calls_in_any_order() {
    let (mut client, mut server, now) = open_pair();
    let calls = [client.invoke(now, "A".into(), vec![]), client.invoke(now, "B".into(), vec![])];
    for event in carry(&mut client, &mut server, now).unwrap().into_iter().rev() {
        let Event::Invocation { id: Some(id), target, .. } = event else { panic!("{event:?}") };
        server.complete(now, id, Err(target));
    }
    let answers = vec![Event::Completion(calls[1], Err("B".into())), Event::Completion(calls[0], Err("A".into()))];
    assert_eq!(carry(&mut server, &mut client, now), Ok(answers));
}

#[test]
fn pings_keep_an_idle_connection_open_for_a_day() {
    let (mut client, mut server, t0) = open_pair();
    for beat in 1..=5760 {
        let now = client.poll_timeout().min(server.poll_timeout());
        assert_eq!(now, t0 + secs(15) * beat);
        assert_eq!((client.handle_timeout(now), server.handle_timeout(now)), (Ok(()), Ok(())));
        assert_eq!(carry(&mut client, &mut server, now), Ok(vec![]));
        assert_eq!(carry(&mut server, &mut client, now), Ok(vec![]));
    }
}

#[test]
fn any_message_puts_off_the_next_ping() {
    let (mut client, _, t0) = open_pair();
    client.send(t0 + secs(10), "Emit".into(), vec![NIL]);
    output(&mut client, t0 + secs(10));
    assert_eq!(client.poll_timeout(), t0 + secs(25));
}

#[test]
fn a_silent_peer_is_dropped_and_told_why() {
    let (mut client, mut server, t0) = open_pair();
    server.handle_timeout(t0 + secs(29)).unwrap();
    assert_eq!(server.handle_timeout(t0 + secs(30)), Err(CloseReason::Silence(secs(30))));
    let told = CloseReason::Remote { error: Some("the peer sent nothing for 30s".into()), allow_reconnect: true };
    assert_eq!(carry(&mut server, &mut client, t0 + secs(30)), Err(told));
}

#[test]
fn a_slow_reader_is_kept_and_a_stopped_one_dropped() {
    let (mut client, _, mut now) = open_pair();
    client.complete(now, "1".into(), Ok(Some(vec![0; 10 * CHUNK_BYTES].into())));
    for _ in 0..5 {
        now += secs(29);
        feed(&mut client, now, PING).unwrap();
        client.handle_timeout(now).unwrap();
        client.poll_transmit(now).unwrap();
    }
    feed(&mut client, now + secs(29), PING).unwrap();
    assert_eq!(client.handle_timeout(now + secs(30)), Err(CloseReason::Stalled(secs(30))));
}

#[test]
fn closing_follows_what_was_queued_and_ends_the_output() {
    let (mut client, _, now) = open_pair();
    client.complete(now, "1".into(), Ok(None));
    client.close(now);
    client.complete(now, "2".into(), Ok(None));
    assert_eq!(output(&mut client, now), b"\x06\x94\x03\x80\xa11\x02\x04\x93\x07\xc0\xc2");
}

#[test]
fn the_middle_of_a_large_result_is_written_without_a_copy() {
    let (mut client, _, now) = open_pair();
    let result = Bytes::from(vec![0; 10 * CHUNK_BYTES]);
    client.complete(now, "1".into(), Ok(Some(result.clone())));
    let chunks: Vec<_> = iter::from_fn(|| client.poll_transmit(now)).collect();
    assert_eq!(chunks.len(), 11);
    assert!(chunks[1..].iter().all(|chunk| result.as_ptr_range().contains(&chunk.as_ptr())));
}

#[test]
fn a_close_names_the_largest_message_of_the_last_ten_seconds() {
    let (mut client, _, t0) = open_pair();
    client.complete(t0, "1".into(), Ok(Some(vec![0; 50_000].into())));
    let reply = output(&mut client, t0).len();
    client.send(t0 + secs(5), "Emit".into(), vec![NIL]);
    let emit = output(&mut client, t0 + secs(5)).len();
    client.send(t0 + secs(6), "NeverWritten".into(), vec![vec![0; 90_000].into()]);

    let largest = |at| client.closed(t0 + secs(at), CloseReason::Local).largest_recent;
    assert_eq!(largest(6), Some(Written { subject: Subject::Reply, size: reply, age: secs(6) }));
    assert_eq!(largest(11), Some(Written { subject: Subject::Invocation("Emit".into()), size: emit, age: secs(6) }));
    assert_eq!(largest(16), None);
}
