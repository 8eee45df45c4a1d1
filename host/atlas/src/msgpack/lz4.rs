//! MessagePack-CSharp's two LZ4 wrappers. They are only read, since a peer that compresses also accepts plain data.

use std::borrow::Cow;

use super::Token;
use crate::Problem;

/// An extension that holds the plain length and one block.
const BLOCK: i8 = 99;
/// An extension that holds the plain lengths. It comes first in an array whose other elements are the blocks.
const BLOCK_ARRAY: i8 = 98;

/// The plain form of `bytes`, which may take up to `limit` bytes if they were compressed.
pub(crate) fn decompress(bytes: &[u8], limit: usize) -> Result<Cow<'_, [u8]>, Problem> {
    let (mut rest, mut plain) = (bytes, Vec::new());
    match (Token::take(&mut rest), Token::take(&mut rest)) {
        (Some(Token::Ext(BLOCK, mut block)), None) => {
            let len = take_length(&mut block)?;
            append(&mut plain, block, len, limit)?;
        }
        (Some(Token::Array(elements)), Some(Token::Ext(BLOCK_ARRAY, mut lengths))) => {
            for _ in 1..elements {
                let Some(Token::Bin(block)) = Token::take(&mut rest) else { return Err(Problem::Lz4) };
                append(&mut plain, block, take_length(&mut lengths)?, limit)?;
            }
        }
        _ => return Ok(bytes.into()),
    }
    Ok(plain.into())
}

fn take_length(input: &mut &[u8]) -> Result<usize, Problem> {
    rmp::decode::read_int(input).map_err(|_| Problem::Lz4)
}

fn append(plain: &mut Vec<u8>, block: &[u8], len: usize, limit: usize) -> Result<(), Problem> {
    let size = plain.len().saturating_add(len);
    if size > limit {
        return Err(Problem::TooLarge { size, limit });
    }
    let part = lz4_flex::block::decompress(block, len).ok().filter(|part| part.len() == len);
    plain.extend(part.ok_or(Problem::Lz4)?);
    Ok(())
}
