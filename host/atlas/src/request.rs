//! What `GetRange` and `Subscribe` share: limits on the way in, and an answer even when the request cannot be read.

use crate::{
    DecodeError, Misfit, Problem, Profile,
    msgpack::{self, Reader, Sink, Token, Writer},
    pushdown::EMPTY_PUSHDOWN,
};

/// The most bytes in a request, before and after decompression. A one-day slice takes about a hundred.
pub const MAX_REQUEST_SIZE: usize = 4 << 20;

/// A call from Atlas whose argument holds a pushdown, and whose result is `[outcome, residual]`.
pub(crate) trait Request: Sized {
    /// How many fields come before the pushdown.
    const LEADING_FIELDS: usize;

    fn read_fields(fields: &mut Reader<'_>) -> Result<Self, Problem>;

    /// Writes the outcome that says "nothing here".
    fn write_refusal(writer: &mut Writer<'_>);

    fn decode(profile: &Profile, bytes: &[u8]) -> Result<Self, Misfit> {
        let misfit = |problem, received: &[u8], pushdown: Option<&[u8]>| Misfit {
            error: DecodeError::new(problem, received),
            reply: Writer::collect(profile, |writer| {
                writer.array(2);
                Self::write_refusal(writer);
                writer.put(pushdown.unwrap_or(EMPTY_PUSHDOWN));
            }),
        };
        if bytes.len() > MAX_REQUEST_SIZE {
            return Err(misfit(Problem::TooLarge { size: bytes.len(), limit: MAX_REQUEST_SIZE }, bytes, None));
        }
        let plain = msgpack::decompress(bytes, MAX_REQUEST_SIZE).map_err(|problem| misfit(problem, bytes, None))?;
        let reader = Reader::new(profile, &plain).map_err(|problem| misfit(problem, &plain, None))?;
        let request = reader.clone().record("the request", Self::read_fields);
        request.map_err(|problem| misfit(problem, &plain, find_pushdown(reader, Self::LEADING_FIELDS)))
    }
}

/// The pushdown's bytes, if they have the outline of one. Atlas can read back tags and enums that it wrote itself.
fn find_pushdown<'a>(mut request: Reader<'a>, leading_fields: usize) -> Option<&'a [u8]> {
    if request.enter("the request").ok()? as usize <= leading_fields {
        return None;
    }
    for _ in 0..leading_fields {
        request.raw();
    }
    let bytes = request.clone().raw();
    let outline = request.record("the pushdown", |fields| Ok([(); 4].map(|()| Token::peek(fields.raw())))).ok()?;
    let [predicate, sort, limit, skip] = outline;
    let lists = [predicate, sort].iter().all(|field| matches!(field, Some(Token::Nil | Token::Array(_))));
    let counts = [limit, skip].iter().all(|field| matches!(field, Some(Token::Nil | Token::Int)));
    (lists && counts).then_some(bytes)
}
