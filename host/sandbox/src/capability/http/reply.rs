//! Replies as recordings keep them.

use bytes::Bytes;
use http::Response;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Transcript;

/// A recorded request, and what came of it.
pub struct Exchange {
    /// Such as `http.api: GET /tags`, and any body.
    pub request: String,
    /// The status and body, or why there was no reply.
    pub reply: Result<(u16, Bytes), String>,
}

/// The HTTP requests of a transcript, in the order of their texts.
pub fn exchanges(transcript: &Transcript) -> impl Iterator<Item = Exchange> {
    transcript.answers::<Result<Reply, String>>().filter_map(|(question, answer)| {
        let (capability, need, method, target, body): (String, String, String, Option<String>, String) =
            serde_json::from_str(question).ok()?;
        let request = format!("{capability}.{need}: {method} {} {body}", target.as_deref().unwrap_or("/"));
        let reply = answer.map_err(|error| error.into_message()).flatten();
        Some(Exchange { request: request.trim_end().into(), reply: reply.map(|reply| (reply.status, reply.body)) })
    })
}

/// A response in the form that a recording keeps.
#[derive(Deserialize, Serialize)]
pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(String, ByteBuf)>,
    /// Never a copy: the grant counts these very bytes as held, until the guest has read or dropped them.
    #[serde(serialize_with = "serialize_body", deserialize_with = "deserialize_body")]
    pub(super) body: Bytes,
}

fn serialize_body<S: serde::Serializer>(body: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(body)
}

fn deserialize_body<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    Ok(ByteBuf::deserialize(deserializer)?.into_vec().into())
}

impl From<Response<Bytes>> for Reply {
    fn from(response: Response<Bytes>) -> Self {
        let (head, body) = response.into_parts();
        let headers = head.headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec().into()));
        Self { status: head.status.as_u16(), headers: headers.collect(), body }
    }
}

impl TryFrom<Reply> for Response<Bytes> {
    type Error = http::Error;

    fn try_from(Reply { status, headers, body }: Reply) -> Result<Self, http::Error> {
        let head = Response::builder().status(status);
        headers.into_iter().fold(head, |head, (name, value)| head.header(name, value.into_vec())).body(body)
    }
}
