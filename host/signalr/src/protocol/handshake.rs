//! The handshake: one JSON record each way, before the first frame.

use bytes::{Buf, Bytes};
use serde::Deserialize;
use serde_json::json;

use super::ProtocolError::{self, Malformed, Refused};

const RECORD_SEPARATOR: u8 = 0x1e;
const MAX_RECORD_BYTES: usize = 16 << 10;
const PROTOCOL: &str = "messagepack";
/// Version 2 adds only stateful reconnection.
const VERSION: u32 = 1;

pub(super) fn request() -> Bytes {
    record(&json!({ "protocol": PROTOCOL, "version": VERSION }))
}

pub(super) fn response(error: Option<&str>) -> Bytes {
    record(&error.map_or(json!({}), |error| json!({ "error": error })))
}

fn record(value: &serde_json::Value) -> Bytes {
    format!("{value}{}", char::from(RECORD_SEPARATOR)).into()
}

/// Moves `input` into `record` until that is complete, and says whether it is. Frames may follow in the same input.
pub(super) fn gather(record: &mut Vec<u8>, input: &mut Bytes) -> Result<bool, ProtocolError> {
    while let Ok(byte) = input.try_get_u8() {
        if byte == RECORD_SEPARATOR {
            return Ok(true);
        }
        if record.len() == MAX_RECORD_BYTES {
            return Err(Malformed("the end of the handshake"));
        }
        record.push(byte);
    }
    Ok(false)
}

pub(super) fn check_request(record: &[u8]) -> Result<(), ProtocolError> {
    #[derive(Deserialize)]
    struct Request {
        protocol: String,
        version: u32,
    }

    let Request { protocol, version } = serde_json::from_slice(record).map_err(|_| Malformed("a handshake request"))?;
    if !protocol.eq_ignore_ascii_case(PROTOCOL) {
        return Err(Refused(format!("The protocol '{protocol}' is not supported.")));
    }
    if version != VERSION {
        return Err(Refused(format!("The server does not support version {version} of the '{PROTOCOL}' protocol.")));
    }
    Ok(())
}

pub(super) fn check_response(record: &[u8]) -> Result<(), ProtocolError> {
    #[derive(Deserialize)]
    struct Response {
        error: Option<String>,
    }

    let Response { error } = serde_json::from_slice(record).map_err(|_| Malformed("a handshake response"))?;
    error.map_or(Ok(()), |error| Err(Refused(error)))
}
