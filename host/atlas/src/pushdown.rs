//! `[Predicate, SortKeys, Limit, Skip]`: a request's pushdown, and a reply's residual.

use bulkhead_model::{Applied, Pushdown, SortKey};
use bytes::Bytes;

use crate::{
    Problem, Profile, Record,
    msgpack::{EMPTY_ARRAY, NIL, Reader, Sink, Token, Writer},
    predicate::{Node, PredicateReader, read_field_path, write_predicate},
    profile::Section,
};

/// `[nil, [], nil, nil]`: nothing to do.
pub(crate) const EMPTY_PUSHDOWN: &[u8] = &[0x94, 0xc0, 0x90, 0xc0, 0xc0];

/// A pushdown's own bytes. A residual is spliced from them, so that whatever is not understood goes back untouched.
#[derive(Clone, Debug)]
pub(crate) struct Original {
    whole: Bytes,
    predicate: Bytes,
    conjuncts: Vec<Bytes>,
    sort: Bytes,
    limit: Bytes,
    skip: Bytes,
    /// The number and the bytes of any fields after the known four.
    extras: (u32, Bytes),
    pub(crate) why_unknown: Option<Problem>,
}

impl Original {
    /// Reads a request's pushdown. Nil counts as an empty one, so that no residual is ever nil.
    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<(Pushdown, Self), Problem> {
        let raw = reader.raw();
        let whole = Bytes::copy_from_slice(if raw == NIL { EMPTY_PUSHDOWN } else { raw });
        let reader = Reader::new(reader.profile, &whole)?;
        let (pushdown, PredicateReader { conjuncts, why_unknown, .. }) = read_pushdown(&mut reader.clone())?;
        let conjuncts = conjuncts.into_iter().map(|conjunct| whole.slice_ref(conjunct)).collect();
        let original = reader.clone().record("the pushdown", |fields| {
            let [predicate, sort, limit, skip] = [NIL, EMPTY_ARRAY, NIL, NIL].map(|default| match fields.raw() {
                NIL => Bytes::from_static(default),
                field => whole.slice_ref(field),
            });
            let (count, extras) = fields.remainder();
            let extras = (count, whole.slice_ref(extras));
            Ok(Self { whole: whole.clone(), predicate, conjuncts, sort, limit, skip, extras, why_unknown })
        })?;
        Ok((pushdown, original))
    }

    /// The bytes that mean what [`Pushdown::without`] gives.
    pub(crate) fn without(&self, applied: &Applied, profile: &Profile) -> Bytes {
        if *applied == Applied::default() {
            return self.whole.clone();
        }
        let (extra_count, extras) = &self.extras;
        Writer::collect(profile, |writer| {
            writer.array(4 + *extra_count as usize);
            match applied.remaining(&self.conjuncts).collect::<Vec<_>>().as_slice() {
                _ if applied.filters.is_empty() => writer.put(&self.predicate),
                [] => writer.put(NIL),
                [only] => writer.put(only),
                several => {
                    writer.union(*profile.predicate_tags.get(Node::And), 1);
                    writer.list(several, |writer, conjunct| writer.put(conjunct));
                }
            }
            writer.put(if applied.sort { EMPTY_ARRAY } else { &self.sort });
            writer.put(if applied.limit { NIL } else { &self.limit });
            writer.put(if applied.skip { NIL } else { &self.skip });
            writer.put(extras);
        })
    }
}

impl Record for Pushdown {
    fn write(&self, writer: &mut Writer<'_>) {
        writer.array(4);
        match &self.predicate {
            Some(predicate) => write_predicate(writer, predicate),
            None => writer.put(NIL),
        }
        writer.list(&self.sort, |writer, SortKey { field, direction }| {
            writer.array(2);
            writer.value([&field.0]);
            writer.member(writer.profile.directions.get(*direction));
        });
        writer.value(self.limit);
        writer.value(self.skip);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Problem> {
        read_pushdown(reader).map(|(pushdown, _)| pushdown)
    }
}

/// Reads the pushdown at the end of a reply or an ack.
pub(crate) fn read_residual(reader: &mut Reader<'_>) -> Result<Pushdown, Problem> {
    if let Token::Nil = reader.peek() { Err(Problem::NilResidual) } else { Pushdown::read(reader) }
}

fn read_pushdown<'a>(reader: &mut Reader<'a>) -> Result<(Pushdown, PredicateReader<'a>), Problem> {
    let mut predicates = PredicateReader::default();
    let pushdown = reader.record("the pushdown", |fields| {
        Ok(Pushdown {
            predicate: fields.optional(|field| predicates.read(field))?,
            sort: fields.list("SortKeys", read_sort_key)?,
            limit: fields.value("Limit")?,
            skip: fields.value("Skip")?,
        })
    })?;
    Ok((pushdown, predicates))
}

fn read_sort_key(reader: &mut Reader<'_>) -> Result<SortKey, Problem> {
    reader.record("a sort key", |fields| {
        Ok(SortKey {
            // Its type is the concrete field reference, so it has no union wrapper.
            field: fields.record("a sort key's field", read_field_path)?,
            direction: fields.member("a sort direction", &fields.profile.directions)?,
        })
    })
}
