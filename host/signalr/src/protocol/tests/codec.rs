//! Frames and envelopes, against those that Microsoft's .NET and JavaScript libraries wrote.

use std::collections::HashMap;

use bytes::Bytes;
use rmpv::Value;

use crate::protocol::ProtocolError::{self, Malformed, Refused, TooLarge};
use crate::protocol::frame::Deframer;
use crate::protocol::handshake;
use crate::protocol::message::Message;

fn fixtures(section: &str) -> HashMap<String, Bytes> {
    let file: serde_json::Value = serde_json::from_str(include_str!("hub-frames.json")).unwrap();
    let entry =
        |entry: &serde_json::Value| (entry["name"].as_str().unwrap().into(), unhex(entry["hex"].as_str().unwrap()));
    file[section].as_array().unwrap().iter().map(entry).collect()
}

fn unhex(hex: &str) -> Bytes {
    hex::decode(hex.replace(' ', "")).unwrap().into()
}

fn decode(mut frame: Bytes) -> Result<Option<Message>, ProtocolError> {
    let body = Deframer::new(16 << 20).read(&mut frame)?.unwrap();
    assert!(frame.is_empty());
    Message::decode(&body)
}

fn encode(message: Message) -> Bytes {
    Vec::from(message.encode().0).concat().into()
}

fn call_with(arguments: Vec<Bytes>) -> Message {
    Message::Invocation { id: Some("1".into()), target: "GetRange".into(), arguments }
}

#[test]
fn every_dotnet_frame_is_written_back_as_it_came_or_ignored() {
    let frames = fixtures("frames");
    assert_eq!(frames.len(), 16);
    for (name, frame) in frames {
        match (name.as_str(), decode(frame.clone()).unwrap()) {
            ("cancel_invocation" | "stream_item" | "ack" | "sequence", message) => assert_eq!(message, None),
            ("invocation_with_headers", Some(Message::Invocation { id, arguments, .. })) => {
                assert_eq!(id.as_deref(), Some("3"));
                assert_eq!(arguments, [unhex("92 b0706c616e742f70756d70312f666c6f77 94c0900000")]);
            }
            (_, message) => assert_eq!(encode(message.unwrap()), frame, "{name}"),
        }
    }
}

#[test]
fn frames_mean_what_their_descriptions_say() {
    let frames: HashMap<_, _> = fixtures("frames").into_iter().chain(fixtures("frames_from_npm")).collect();
    let completion = |outcome| Message::Completion { id: "1".into(), outcome };
    let close = |error: Option<&str>, allow_reconnect| Message::Close { error: error.map(Into::into), allow_reconnect };
    for (name, message) in [
        ("invocation_no_id", Message::Invocation { id: None, target: "Notify".into(), arguments: vec![unhex("a178")] }),
        ("invocation_five_elements", call_with(vec![unhex("a178")])),
        ("completion_null_result", completion(Ok(Some(unhex("c0"))))),
        ("completion_error", completion(Err("boom".into()))),
        ("completion_void", completion(Ok(None))),
        ("ping", Message::Ping),
        ("close_two_elements", close(None, false)),
        ("close_allow_reconnect", close(None, true)),
        ("close_error", close(Some("Connection closed with an error."), true)),
    ] {
        assert_eq!(decode(frames[name].clone()), Ok(Some(message)), "{name}");
    }
}

#[test]
fn handshake_records_match_dotnets() {
    let records = fixtures("handshake");
    let refusal = "The protocol 'x' is not supported.";
    assert_eq!(handshake::request(), records["request"]);
    assert_eq!(handshake::response(None), records["response_ok"]);
    assert_eq!(handshake::response(Some(refusal)), records["response_error"]);
    let record = records["response_error"].strip_suffix(b"\x1e").unwrap();
    assert_eq!(handshake::check_response(record), Err(Refused(refusal.into())));
}

#[test]
fn frames_survive_being_cut_anywhere() {
    let frames: Vec<_> = fixtures("frames").into_values().collect();
    let expected: Vec<_> = frames.iter().cloned().map(decode).collect();
    let stream = frames.concat();
    for size in 1..=stream.len() {
        let (mut deframer, mut messages) = (Deframer::new(1000), Vec::new());
        for mut piece in stream.chunks(size).map(Bytes::copy_from_slice) {
            while let Some(body) = deframer.read(&mut piece).unwrap() {
                messages.push(Message::decode(&body));
            }
        }
        assert_eq!(messages, expected);
    }
}

#[test]
fn the_end_of_every_kind_of_value_is_found() {
    let mut values = vec![Value::Nil, true.into(), false.into(), 1.5f32.into(), 1.5f64.into()];
    values.extend(
        [0, 8, 16, 32, 62].into_iter().flat_map(|bits| [(1i64 << bits) - 1, -1 << bits, -100]).map(Value::from),
    );
    for len in [0, 1, 2, 3, 4, 8, 16, 32, 256, 65_536] {
        values.extend(["x".repeat(len).into(), vec![0xc1u8; len].into(), Value::Ext(99, vec![0xc1; len])]);
        values.extend([Value::Array(vec![Value::Nil; len]), Value::Map(vec![(1.into(), "a".into()); len])]);
    }
    let raw = |value| {
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, value).unwrap();
        bytes.into()
    };
    let call = call_with(values.iter().map(raw).collect());
    assert_eq!(decode(encode(call.clone())), Ok(Some(call)));
}

#[test]
fn an_argument_may_nest_a_million_deep() {
    let call = call_with(vec![[vec![0x91; 1_000_000], vec![0xc0]].concat().into()]);
    assert_eq!(decode(encode(call.clone())), Ok(Some(call)));
}

#[test]
fn a_bad_envelope_names_what_was_expected() {
    for (frame, expected) in [
        ("00", "an array"),
        ("01 90", "more fields"),
        ("06 94 03 c0 a131 02", "a map of headers"),
        ("05 94 03 80 01 02", "an invocation id"),
        ("06 94 03 80 a131 04", "a result kind of 1, 2 or 3"),
        ("0b 95 03 80 a131 03 ddffffffff", "a result"),
        ("09 95 01 80 c0 a178 dc0100", "at most 255 arguments"),
        ("ffffffffff", "a length prefix of at most five bytes"),
    ] {
        assert_eq!(decode(unhex(frame)), Err(Malformed(expected)), "{frame}");
    }
}

#[test]
fn an_oversize_frame_is_refused_on_its_length_alone() {
    assert_eq!(Deframer::new(128).read(&mut unhex("8001")), Ok(None));
    assert_eq!(Deframer::new(128).read(&mut unhex("8101")), Err(TooLarge { size: 129, limit: 128 }));
}

#[test]
fn whatever_is_accepted_of_a_damaged_frame_is_a_whole_message() {
    let mut frames: Vec<_> = fixtures("frames").into_values().collect();
    frames.sort();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..20_000 {
        let mut frame = random.choice(&frames).unwrap().to_vec();
        for _ in 0..random.u8(1..4) {
            let at = random.usize(..frame.len());
            frame[at] = random.u8(..);
        }
        if let Ok(Some(body)) = Deframer::new(1000).read(&mut frame.into())
            && let Ok(Some(message)) = Message::decode(&body)
        {
            assert_eq!(decode(encode(message.clone())), Ok(Some(message)));
        }
    }
}
