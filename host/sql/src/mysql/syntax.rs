//! How MySQL and MariaDB read a statement, and what they have that reaches past a read-only transaction.

use std::borrow::Cow;

use sqlparser::dialect::{Dialect, MySqlDialect};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use crate::dialect::{Reuse, Syntax};
use crate::policy::Policy;

/// Functions that read the server's files, hold others up, or run programs where they are installed.
const RESTRICTED: [&str; 5] = ["benchmark", "get_lock", "load_file", "sys_eval", "sys_exec"];

pub(crate) struct MySqlSyntax;

enum Piece<'a> {
    String(&'a str),
    /// `$1` is number 1.
    Placeholder(usize),
    Other(&'a str),
}

impl Syntax for MySqlSyntax {
    fn name(&self) -> &'static str {
        "mysql"
    }

    fn grammar(&self) -> &dyn Dialect {
        &MySqlDialect {}
    }

    /// Strings are emptied, as the parser knows prefixes after which it would find other ends for them.
    fn for_parser<'a>(&self, sql: &'a str) -> Result<Cow<'a, str>, String> {
        let text = |piece| match piece {
            Piece::String(_) => "''",
            Piece::Placeholder(_) => " ? ",
            Piece::Other(text) => text,
        };
        Ok(pieces(sql)?.into_iter().map(text).collect())
    }

    fn shows_sort(&self, plan_cell: &str) -> bool {
        plan_cell.contains("Using filesort")
    }

    fn quote(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    fn comments(&self) -> &'static str {
        "SELECT CAST(column_name AS CHAR), CAST(column_comment AS CHAR) FROM information_schema.columns \
         WHERE table_schema = COALESCE($1, DATABASE()) AND table_name = $2 AND column_comment <> ''"
    }

    /// Whether case matters depends on the server's file system, so it is taken to.
    fn spelling(&self, name: &str, _: Option<char>) -> String {
        name.into()
    }

    fn check_tokens(&self, mut tokens: &[&Token], policy: &Policy) -> Result<Reuse, String> {
        while let [token, rest @ ..] = tokens {
            tokens = rest;
            let Token::Word(word) = token else { continue };
            match word.keyword {
                Keyword::INTO => return Err("INTO would write a file or a variable".into()),
                Keyword::LOCK => return Err("LOCK IN SHARE MODE would lock rows".into()),
                Keyword::TABLE if policy.restricts_tables() => {
                    return Err("TABLE cannot be checked against the grant's `tables`; write SELECT * FROM".into());
                }
                _ => {}
            }
            let is_call = matches!(rest, [Token::LParen, ..]);
            if is_call && RESTRICTED.iter().any(|restricted| word.value.eq_ignore_ascii_case(restricted)) {
                policy.require_listed(&word.value)?;
            }
        }
        Ok(Reuse::AfterReset)
    }
}

/// The statement with a `?` for each `$1`, and the number of each in turn.
pub(super) fn with_question_marks(sql: &str) -> Result<(String, Vec<usize>), String> {
    let (mut text, mut numbers) = (String::new(), Vec::new());
    for piece in pieces(sql)? {
        match piece {
            Piece::String(piece) | Piece::Other(piece) => text += piece,
            Piece::Placeholder(number) => {
                text += " ? ";
                numbers.push(number);
            }
        }
    }
    Ok((text, numbers))
}

/// Splits a statement as the server does when `sql_mode` is empty.
fn pieces(mut sql: &str) -> Result<Vec<Piece<'_>>, &'static str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii();
    let mut pieces = Vec::new();
    while !sql.is_empty() {
        let length = match sql.as_bytes() {
            // The server runs what is in some comments, and takes others as hints that lift its time limit.
            [b'#', ..] | [b'-', b'-', ..] | [b'/', b'*', ..] => return Err("a statement may hold no comment"),
            [b'?', ..] => return Err("placeholders are written $1, $2 and so on"),
            [quote @ (b'\'' | b'"' | b'`'), body @ ..] => {
                1 + quoted_length(*quote, body).ok_or("a quote is not closed")?
            }
            _ => sql.find(|c| !is_word(c)).unwrap_or(sql.len()).max(1),
        };
        let (piece, rest) = sql.split_at(length);
        sql = rest;
        pieces.push(match piece.strip_prefix('$').and_then(|digits| digits.parse().ok()) {
            Some(number) => Piece::Placeholder(number),
            None if piece.starts_with(['\'', '"']) => Piece::String(piece),
            None => Piece::Other(piece),
        });
    }
    Ok(pieces)
}

/// How much of `body` is inside the quote, with its end.
fn quoted_length(quote: u8, body: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        match *body.get(at..)? {
            [b'\\', ..] if quote != b'`' => at += 2,
            [first, second, ..] if first == quote && second == quote => at += 2,
            [first, ..] if first == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}
