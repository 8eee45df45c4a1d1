//! Every record but those of `GetRange`. Their layouts are assumptions, so they are kept together for whoever has to
//! correct them.

use std::sync::Arc;

use bulkhead_model::{Applied, Binding, BindingPath, Field, Pushdown, Schema, Table};
use bytes::Bytes;

use crate::{
    Misfit, Problem, Profile, Record,
    msgpack::{Reader, Sink, Size, Writer},
    profile::Section,
    pushdown::{Original, read_residual},
    request::Request,
    rows::RowEncoder,
};

/// The host's first call: `[HostId, Version, ProtocolVersion]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handshake {
    /// Tells this host from others.
    pub host_id: String,
    /// The host's own version.
    pub version: String,
    /// The version of these records.
    pub protocol_version: i32,
}

impl Handshake {
    /// The version of the records in this crate.
    pub const PROTOCOL_VERSION: i32 = 1;
}

impl Record for Handshake {
    fn write(&self, writer: &mut Writer<'_>) {
        writer.value((&self.host_id, &self.version, self.protocol_version));
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Problem> {
        reader.record("the handshake", |fields| {
            Ok(Self {
                host_id: fields.text("HostId")?,
                version: fields.text("Version")?,
                protocol_version: fields.value::<Option<_>>("ProtocolVersion")?.unwrap_or_default(),
            })
        })
    }
}

/// The result of `Handshake`: `[Accepted, Reason]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HandshakeReply {
    /// Whether Atlas will use this host.
    pub accepted: bool,
    /// Why not.
    pub reason: Option<String>,
}

impl Record for HandshakeReply {
    fn write(&self, writer: &mut Writer<'_>) {
        writer.value((self.accepted, &self.reason));
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Problem> {
        reader.record("the handshake's result", |fields| {
            Ok(Self { accepted: fields.value("Accepted")?, reason: fields.optional(|field| field.text("Reason"))? })
        })
    }
}

/// The host's whole catalog: `[Paths, Templates]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reconcile {
    /// Concrete paths.
    pub paths: Vec<Entry>,
    /// Paths with parameters.
    pub templates: Vec<Entry>,
}

/// One path or template: `[Path, TimeAxis or nil, [[Name, ColumnTag]…]]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The full path, with the connector's name in front.
    pub path: String,
    /// Its columns.
    pub schema: Arc<Schema>,
}

impl Reconcile {
    /// Lists `binding` under its full `path`, among the paths or the templates.
    pub fn push(&mut self, path: String, binding: &Binding) {
        let entries = match binding.path {
            BindingPath::Concrete(_) => &mut self.paths,
            BindingPath::Template(_) => &mut self.templates,
        };
        entries.push(Entry { path, schema: Arc::clone(&binding.schema) });
    }
}

impl Record for Reconcile {
    fn write(&self, writer: &mut Writer<'_>) {
        writer.array(2);
        writer.list(&self.paths, |writer, entry| entry.write(writer));
        writer.list(&self.templates, |writer, entry| entry.write(writer));
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Problem> {
        reader.record("the catalog", |fields| {
            Ok(Self { paths: fields.list("Paths", Entry::read)?, templates: fields.list("Templates", Entry::read)? })
        })
    }
}

impl Record for Entry {
    fn write(&self, writer: &mut Writer<'_>) {
        let tags = &writer.profile.column_tags;
        let columns: Vec<_> = self.schema.fields.iter().map(|field| (&field.name, tags.get(field.kind))).collect();
        writer.value((&self.path, &self.schema.time_axis, columns));
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Problem> {
        let tags = &reader.profile.column_tags;
        reader.record("a catalog entry", |entry| {
            let path = entry.text("Path")?;
            let time_axis = entry.optional(|axis| axis.text("TimeAxis"))?;
            let fields = entry.list("an entry's columns", |column| {
                column.record("an entry's column", |column| Ok(Field::new(column.text("Name")?, column.tag(tags)?)))
            })?;
            Ok(Self { path, schema: Schema { fields, time_axis }.into() })
        })
    }
}

/// The state of a subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// Values flow.
    Active,
    /// The path is not served.
    Rejected,
    /// Values have stopped, and Atlas should subscribe again.
    Faulted,
}

impl Record for Status {
    fn write(&self, writer: &mut Writer<'_>) {
        writer.member(writer.profile.statuses.get(*self));
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Problem> {
        reader.member("Status", &reader.profile.statuses)
    }
}

/// The argument of `Subscribe`, `[SubscriptionId, BindingPath, Pushdown]`, with the bytes that its residual is
/// spliced from.
#[derive(Clone, Debug)]
pub struct SubscribeRequest {
    /// Atlas's name for the subscription.
    pub id: String,
    /// The binding path.
    pub path: String,
    /// What Atlas would like done to every emit.
    pub pushdown: Pushdown,
    original: Original,
}

impl SubscribeRequest {
    /// Why the first unknown predicate is unknown, if there is one.
    pub fn why_unknown(&self) -> Option<&Problem> {
        self.original.why_unknown.as_ref()
    }
}

impl Request for SubscribeRequest {
    const LEADING_FIELDS: usize = 2;

    fn read_fields(fields: &mut Reader<'_>) -> Result<Self, Problem> {
        let (id, path) = (fields.text("SubscriptionId")?, fields.text("BindingPath")?);
        let (pushdown, original) = Original::read(fields)?;
        Ok(Self { id, path, pushdown, original })
    }

    fn write_refusal(writer: &mut Writer<'_>) {
        Status::Rejected.write(writer);
    }
}

/// The result of `Subscribe`, `[Status, Residual]`, as Atlas sees it. The host writes it with [`Profile::encode_ack`].
#[derive(Clone, Debug, PartialEq)]
pub struct Ack {
    /// Whether values will flow.
    pub status: Status,
    /// What the connector leaves undone, for the life of the subscription.
    pub residual: Pushdown,
}

impl Record for Ack {
    fn write(&self, writer: &mut Writer<'_>) {
        writer.array(2);
        self.status.write(writer);
        self.residual.write(writer);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Problem> {
        reader.record("the ack", |fields| Ok(Self { status: Status::read(fields)?, residual: read_residual(fields)? }))
    }
}

impl Profile {
    /// The argument of `Subscribe`, as Atlas writes it.
    pub fn encode_subscribe(&self, id: &str, path: &str, pushdown: &Pushdown) -> Bytes {
        Writer::collect(self, |writer| {
            writer.array(3);
            writer.value(id);
            writer.value(path);
            pushdown.write(writer);
        })
    }

    /// Reads the argument of `Subscribe`.
    pub fn decode_subscribe(&self, bytes: &[u8]) -> Result<SubscribeRequest, Misfit> {
        SubscribeRequest::decode(self, bytes)
    }

    /// The result of `Subscribe`. Its residual is the request's own bytes, minus what was `applied`.
    pub fn encode_ack(&self, request: &SubscribeRequest, status: Status, applied: &Applied) -> Bytes {
        Writer::collect(self, |writer| {
            writer.array(2);
            status.write(writer);
            writer.put(&request.original.without(applied, self));
        })
    }
}

/// The argument of `Unsubscribe`: a bare `SubscriptionId`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsubscribe {
    /// The subscription to end.
    pub id: String,
}

impl Unsubscribe {
    /// The result, `true`, for a call that awaits one.
    pub const RESULT: Bytes = Bytes::from_static(&[0xc3]);
}

impl Record for Unsubscribe {
    fn write(&self, writer: &mut Writer<'_>) {
        writer.value(&self.id);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Problem> {
        Ok(Self { id: reader.text("SubscriptionId")? })
    }
}

/// A change in a subscription's state: `[SubscriptionId, Status, Message]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubscriptionStatus {
    /// The subscription.
    pub id: String,
    /// Its new state.
    pub status: Status,
    /// Why it changed.
    pub message: Option<String>,
}

impl Record for SubscriptionStatus {
    fn write(&self, writer: &mut Writer<'_>) {
        writer.array(3);
        writer.value(&self.id);
        self.status.write(writer);
        writer.value(&self.message);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Problem> {
        reader.record("the subscription's status", |fields| {
            Ok(Self {
                id: fields.text("SubscriptionId")?,
                status: Status::read(fields)?,
                message: fields.optional(|field| field.text("Message"))?,
            })
        })
    }
}

/// Live values, `[[SubscriptionId, Rows]…]`, as Atlas sees them. The host writes them with an [`EmitBatch`].
#[derive(Clone, Debug, PartialEq)]
pub struct Emit(pub Vec<(String, Table)>);

impl Record for Emit {
    fn write(&self, writer: &mut Writer<'_>) {
        let encoder = RowEncoder::new(writer.profile);
        writer.list(&self.0, |writer, (id, rows)| write_emit_entry(writer, &encoder, id, rows));
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Problem> {
        let entry = |fields: &mut Reader<'_>| Ok((fields.text("SubscriptionId")?, Table::read(fields)?));
        reader.list("the emit", |reader| reader.record("an emit's entry", entry)).map(Self)
    }
}

fn write_emit_entry(sink: &mut impl Sink, encoder: &RowEncoder, id: &str, rows: &Table) {
    sink.array(2);
    sink.text(id);
    encoder.write(sink, rows);
}

/// Builds the arguments of `Emit` entry by entry, with no allocation for each.
///
/// ```
/// # use bulkhead_atlas::{EmitBatch, Profile};
/// # let rows = bulkhead_model::Table::default();
/// let (mut batch, mut frames) = (EmitBatch::new(&Profile::default()), Vec::new());
/// for id in ["a", "b", "c"] {
///     if !batch.is_empty() && batch.size_with(id, &rows) > 16 {
///         frames.push(batch.finish());
///     }
///     batch.push(id, &rows);
/// }
/// frames.push(batch.finish());
/// assert_eq!(frames.iter().map(|frame| frame.len()).collect::<Vec<_>>(), [13, 7]);
/// ```
#[derive(Clone, Debug)]
pub struct EmitBatch {
    encoder: RowEncoder,
    entries: Vec<u8>,
    count: usize,
}

impl EmitBatch {
    /// An empty batch.
    pub fn new(profile: &Profile) -> Self {
        Self { encoder: RowEncoder::new(profile), entries: Vec::new(), count: 0 }
    }

    /// Adds one subscription's rows.
    pub fn push(&mut self, id: &str, rows: &Table) {
        write_emit_entry(&mut self.entries, &self.encoder, id, rows);
        self.count += 1;
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// How many bytes [`Self::finish`] would give.
    pub fn size(&self) -> usize {
        Size::of(|size| size.array(self.count)) + self.entries.len()
    }

    /// What [`Self::size`] would be after pushing this entry.
    pub fn size_with(&self, id: &str, rows: &Table) -> usize {
        let entry = Size::of(|size| write_emit_entry(size, &self.encoder, id, rows));
        Size::of(|size| size.array(self.count + 1)) + self.entries.len() + entry
    }

    /// Gives the argument, and leaves the batch empty for the next one.
    pub fn finish(&mut self) -> Bytes {
        let mut argument = Vec::with_capacity(self.size());
        argument.array(std::mem::take(&mut self.count));
        argument.append(&mut self.entries);
        argument.into()
    }
}
