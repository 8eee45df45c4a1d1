//! A reply that is written while it is read. One that fails on the way can never pass for whole.
//!
//! Its body then lacks HTTP's last chunk. A proxy or a file would lose that sign, so it also ends in bytes that no reader
//! of its format accepts.

use std::{io, mem, time::Duration};

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use bulkhead_model::{Field, Table, read::Zone};
use futures::{StreamExt, stream};
use tokio::{sync::mpsc, task::block_in_place};
use tokio_util::task::AbortOnDropHandle;

use super::Refusal;
use crate::output::{arrow, printable, rows};

/// Lets the last bytes leave before the connection is broken off.
const LINGER: Duration = Duration::from_millis(200);
/// In Arrow's framing, the start of a message of 1 MiB.
const ARROW_STUMP: &[u8] = b"\xff\xff\xff\xff\x00\x00\x10\x00";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Json,
    Csv,
    Arrow,
}

pub(super) enum Reply {
    JsonArray(rows::Writer<Vec<u8>>),
    JsonLines(Vec<u8>, Option<Zone>),
    Csv(rows::Writer<Vec<u8>>),
    Arrow(Box<arrow::Writer>),
}

/// Takes a reply's rows.
pub(super) struct Rows {
    reply: Reply,
    chunks: mpsc::Sender<io::Result<Vec<u8>>>,
}

impl Reply {
    pub(super) fn table(format: Format, fields: &[Field], zone: Option<Zone>) -> Result<Self, Refusal> {
        let text = |format| rows::Writer::start(Vec::new(), format, fields, zone).map_err(unwritable);
        Ok(match format {
            Format::Json => Self::JsonArray(text(rows::Format::Json)?),
            Format::Csv => Self::Csv(text(rows::Format::Csv)?),
            Format::Arrow => Self::Arrow(arrow::Writer::start(fields).map_err(unwritable)?.into()),
        })
    }

    /// For rows without an end, which no JSON array could hold.
    pub(super) fn lines(format: Format, fields: &[Field], zone: Option<Zone>) -> Result<Self, Refusal> {
        if format == Format::Json { Ok(Self::JsonLines(Vec::new(), zone)) } else { Self::table(format, fields, zone) }
    }

    /// Sends what `fill` gives it. That stops when the client goes away.
    pub(super) fn stream<F>(self, fill: impl FnOnce(Rows) -> F) -> Response
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let media_type = match self {
            Self::JsonArray(_) => "application/json",
            Self::JsonLines(..) => "application/x-ndjson",
            Self::Csv(_) => "text/csv; charset=utf-8",
            Self::Arrow(_) => "application/vnd.apache.arrow.stream",
        };
        let (chunks, mut receiver) = mpsc::channel(2);
        let mut task = AbortOnDropHandle::new(tokio::spawn(fill(Rows { reply: self, chunks })));
        let body = stream::poll_fn(move |context| match std::task::ready!(receiver.poll_recv(context)) {
            None => std::pin::Pin::new(&mut task).poll(context).map(|ended| ended.err().map(|error| Err(error.into()))),
            chunk => chunk.into(),
        });
        ([(CONTENT_TYPE, media_type)], Body::from_stream(body.fuse())).into_response()
    }

    fn write(&mut self, table: Table) -> anyhow::Result<()> {
        match self {
            Self::JsonArray(writer) | Self::Csv(writer) => Ok(writer.write(table)?),
            Self::JsonLines(out, zone) => {
                Ok(rows::write_more(out, rows::Format::Json, &rows::in_zone(table, zone.as_ref()), false)?)
            }
            Self::Arrow(writer) => writer.write(table),
        }
    }

    fn finish(&mut self) -> anyhow::Result<()> {
        match self {
            Self::JsonArray(writer) | Self::Csv(writer) => Ok(writer.finish().map(drop)?),
            Self::JsonLines(..) => Ok(()),
            Self::Arrow(writer) => writer.finish(),
        }
    }

    fn spoil(&mut self, reason: &str) {
        let start = match self {
            Self::JsonArray(_) | Self::JsonLines(..) => b"\n".as_slice(),
            Self::Csv(_) => b"\"",
            Self::Arrow(_) => ARROW_STUMP,
        };
        let words = format!("ERROR: this reply is incomplete: {}\n", printable(reason).replace('"', "'"));
        self.bytes().extend([start, words.as_bytes()].concat());
    }

    fn bytes(&mut self) -> &mut Vec<u8> {
        match self {
            Self::JsonArray(writer) | Self::Csv(writer) => &mut writer.out,
            Self::JsonLines(out, _) => out,
            Self::Arrow(writer) => writer.bytes(),
        }
    }
}

impl Rows {
    pub(super) async fn send(&mut self, table: Table) -> Result<(), Refusal> {
        block_in_place(|| self.reply.write(table)).map_err(unwritable)?;
        self.flush().await
    }

    /// Sends something that readers skip.
    pub(super) async fn keep_alive(&mut self) -> Result<(), Refusal> {
        match &mut self.reply {
            Reply::Arrow(writer) => writer.write_nothing().map_err(unwritable)?,
            text => text.bytes().push(b'\n'),
        }
        self.flush().await
    }

    /// Ends the reply as whole, or as failed.
    pub(super) async fn end(mut self, outcome: Result<(), Refusal>) {
        let Err(refusal) = outcome.and_then(|()| self.reply.finish().map_err(unwritable)) else {
            _ = self.flush().await;
            return;
        };
        self.reply.spoil(refusal.message());
        _ = self.flush().await;
        tokio::time::sleep(LINGER).await;
        _ = self.chunks.send(Err(io::Error::other(refusal.message()))).await;
    }

    async fn flush(&mut self) -> Result<(), Refusal> {
        self.chunks.send(Ok(mem::take(self.reply.bytes()))).await.map_err(unwritable)
    }
}

fn unwritable(error: impl std::fmt::Display) -> Refusal {
    Refusal::Unavailable(format!("{error:#}"))
}
