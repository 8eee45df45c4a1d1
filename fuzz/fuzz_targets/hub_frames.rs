//! What a peer's bytes mean does not depend on how the network divides them.

#![no_main]

use std::time::Instant;

use bulkhead_signalr::protocol::{Event, Protocol, Role};
use bulkhead_signalr::{CloseReason, Timing};
use bytes::Bytes;

const MAX_MESSAGE: usize = 2048;

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let piece_size = 1 + stream.len() % 7;
    for role in [Role::Client, Role::Server] {
        assert_eq!(receive(role, [stream]), receive(role, stream.chunks(piece_size)));
    }
});

fn receive<'a>(role: Role, pieces: impl IntoIterator<Item = &'a [u8]>) -> (Vec<Event>, Option<CloseReason>) {
    let now = Instant::now();
    let mut protocol = Protocol::new(role, MAX_MESSAGE, Timing::default(), now);
    let mut events = Vec::new();
    for mut piece in pieces.into_iter().map(Bytes::copy_from_slice) {
        while !piece.is_empty() {
            match protocol.receive(now, &mut piece) {
                Ok(event) => events.extend(event),
                Err(reason) => return (events, Some(reason)),
            }
        }
    }
    (events, None)
}
