//! Frames: a length as a varint, then that many bytes. They bear no relation to the WebSocket's messages.

use std::collections::VecDeque;
use std::mem;

use bytes::{Buf, Bytes};

use super::ProtocolError;

const MAX_PREFIX_BYTES: u32 = 5;
const MORE: u8 = 0x80;

/// An outgoing frame, in pieces, so that a large payload is never copied to join its envelope.
#[derive(Debug)]
pub(super) struct Frame(pub(super) VecDeque<Bytes>);

impl Frame {
    pub(super) fn new(body: impl IntoIterator<Item = Bytes>) -> Self {
        let mut frame = Self(body.into_iter().collect());
        let mut length = frame.len();
        let mut prefix = Vec::new();
        while length >= usize::from(MORE) {
            prefix.push(length as u8 | MORE);
            length >>= 7;
        }
        prefix.push(length as u8);
        frame.0.push_front(prefix.into());
        frame
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(Bytes::len).sum()
    }
}

/// Gathers incoming frames. Each gets a buffer of its own, so a small one that is kept does not pin its neighbours.
#[derive(Debug)]
pub(super) struct Deframer {
    limit: usize,
    state: State,
}

#[derive(Debug)]
enum State {
    Prefix { length: u64, bytes: u32 },
    Body { length: usize, body: Vec<u8> },
}

const START: State = State::Prefix { length: 0, bytes: 0 };

impl Deframer {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, state: START }
    }

    /// Consumes `input` up to the end of the next frame and returns its body, or consumes all of it.
    pub(super) fn read(&mut self, input: &mut Bytes) -> Result<Option<Bytes>, ProtocolError> {
        loop {
            match &mut self.state {
                State::Prefix { length, bytes } => {
                    let Ok(byte) = input.try_get_u8() else { return Ok(None) };
                    *length |= u64::from(byte & !MORE) << (7 * *bytes);
                    *bytes += 1;
                    if byte & MORE == 0 {
                        let too_large = ProtocolError::TooLarge { size: *length, limit: self.limit };
                        let length = usize::try_from(*length).ok().filter(|&n| n <= self.limit).ok_or(too_large)?;
                        self.state = State::Body { length, body: Vec::with_capacity(length) };
                    } else if *bytes == MAX_PREFIX_BYTES {
                        return Err(ProtocolError::Malformed("a length prefix of at most five bytes"));
                    }
                }
                State::Body { length, body } => {
                    body.extend_from_slice(&input.split_to(input.len().min(*length - body.len())));
                    if body.len() < *length {
                        return Ok(None);
                    }
                    let body = mem::take(body);
                    self.state = START;
                    return Ok(Some(body.into()));
                }
            }
        }
    }
}
