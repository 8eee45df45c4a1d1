//! `GetRange`.

use bulkhead_model::{Applied, Pushdown, Table};
use bytes::Bytes;

use crate::{
    Misfit, Problem, Profile, Record, TooLarge,
    msgpack::{Reader, Sink, Size, Writer},
    pushdown::{Original, read_residual},
    request::Request,
    rows::RowEncoder,
};

/// The argument of `GetRange`, `[BindingPath, Pushdown]`, with the bytes that its residual is spliced from.
#[derive(Clone, Debug)]
pub struct RangeRequest {
    /// The binding path.
    pub path: String,
    /// What Atlas would like done.
    pub pushdown: Pushdown,
    original: Original,
}

impl RangeRequest {
    /// Why the first unknown predicate is unknown, if there is one. It is worth a warning: a wrong profile is a
    /// likelier cause than a newer Atlas.
    pub fn why_unknown(&self) -> Option<&Problem> {
        self.original.why_unknown.as_ref()
    }
}

impl Request for RangeRequest {
    const LEADING_FIELDS: usize = 1;

    fn read_fields(fields: &mut Reader<'_>) -> Result<Self, Problem> {
        let path = fields.text("BindingPath")?;
        let (pushdown, original) = Original::read(fields)?;
        Ok(Self { path, pushdown, original })
    }

    fn write_refusal(writer: &mut Writer<'_>) {
        Table::default().write(writer);
    }
}

/// The result of `GetRange`, `[Rows, Residual]`, as Atlas sees it. The host writes it with [`Profile::encode_reply`].
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    /// What the connector found.
    pub rows: Table,
    /// What Atlas must still do to the rows.
    pub residual: Pushdown,
}

impl Record for Reply {
    fn write(&self, writer: &mut Writer<'_>) {
        writer.array(2);
        self.rows.write(writer);
        self.residual.write(writer);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Problem> {
        reader.record("the reply", |fields| Ok(Self { rows: Table::read(fields)?, residual: read_residual(fields)? }))
    }
}

impl Profile {
    /// The argument of `GetRange`, as Atlas writes it.
    pub fn encode_range_request(&self, path: &str, pushdown: &Pushdown) -> Bytes {
        Writer::collect(self, |writer| {
            writer.array(2);
            writer.value(path);
            pushdown.write(writer);
        })
    }

    /// Reads the argument of `GetRange`.
    pub fn decode_range_request(&self, bytes: &[u8]) -> Result<RangeRequest, Misfit> {
        RangeRequest::decode(self, bytes)
    }

    /// The result of `GetRange`. Its residual is the request's own bytes, minus what was `applied`; filters are
    /// numbered as in [`Pushdown::conjuncts`]. A reply over `max_size` is refused before it is built.
    pub fn encode_reply(
        &self,
        request: &RangeRequest,
        rows: &Table,
        applied: &Applied,
        max_size: usize,
    ) -> Result<Bytes, TooLarge> {
        fn write(sink: &mut impl Sink, encoder: &RowEncoder, rows: &Table, residual: &[u8]) {
            sink.array(2);
            encoder.write(sink, rows);
            sink.put(residual);
        }

        let (encoder, residual) = (RowEncoder::new(self), request.original.without(applied, self));
        let size = Size::of(|size| write(size, &encoder, rows, &residual));
        if size > max_size {
            return Err(TooLarge { size, limit: max_size });
        }
        let mut reply = Vec::with_capacity(size);
        write(&mut reply, &encoder, rows, &residual);
        Ok(reply.into())
    }
}
