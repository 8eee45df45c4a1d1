//! Which statements may go to the server.

mod names;
#[cfg(test)]
mod tests;

use names::{Name, Names};
use sqlparser::ast::Statement;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::Grant;

const MAX_BYTES: usize = 256 << 10;
const MAX_TOKENS: usize = 20_000;
/// `1+1+1+…` makes a tree as deep as it is long, and dropping that recurses. Only what is touched takes memory.
const PARSER_STACK_BYTES: usize = 32 << 20;

/// How the names start of functions whose effects outlast a rollback, or that read what a string names.
const RESTRICTED: [&str; 13] = [
    "connectby",
    "crosstab",
    "cursor_to_xml",
    "database_to_xml",
    "dblink",
    "pg_cancel_backend",
    "pg_logical_emit_message",
    "pg_terminate_backend",
    "query_to_xml",
    "schema_to_xml",
    "table_to_xml",
    "ts_rewrite",
    "ts_stat",
];

/// Functions that leave what no reset removes: the name of a custom setting, and the seed of `random`.
const STAINING: [&str; 2] = ["set_config", "setseed"];

/// What may become of a session after a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Session {
    Reusable,
    Spent,
}

pub(crate) struct Policy {
    tables: Option<Vec<Name>>,
    functions: Option<Vec<Name>>,
}

impl Policy {
    pub(crate) fn new(grant: &Grant) -> Self {
        let names = |list: &Vec<String>| list.iter().map(|entry| Name::listed(entry)).collect();
        Self { tables: grant.tables.as_ref().map(names), functions: grant.functions.as_ref().map(names) }
    }

    /// Passes a statement, or gives the rule that it breaks.
    pub(crate) fn check(&self, sql: &str) -> Result<Session, String> {
        let too_long = || format!("a statement may have {MAX_TOKENS} tokens, in {} KiB", MAX_BYTES >> 10);
        if sql.len() > MAX_BYTES {
            return Err(too_long());
        }
        let tokens = Tokenizer::new(&PostgreSqlDialect {}, sql).tokenize_with_location().map_err(not_a_query)?;
        let solid: Vec<_> =
            tokens.iter().map(|at| &at.token).filter(|token| !matches!(token, Token::Whitespace(_))).collect();
        if solid.len() > MAX_TOKENS {
            return Err(too_long());
        }
        let session = self.check_tokens(&solid)?;
        let Names { tables, functions } = stacker::grow(PARSER_STACK_BYTES, || {
            let mut parser = Parser::new(&PostgreSqlDialect {}).with_tokens_with_locations(tokens);
            match parser.parse_statements().map_err(not_a_query)?.as_slice() {
                [Statement::Query(query)] => Names::of(query),
                [_] => Err("only a query may run: SELECT, WITH or VALUES".into()),
                several => Err(format!("exactly one statement may run, but there are {}", several.len())),
            }
        })?;
        for (what, named, allowed) in [("table", tables, &self.tables), ("function", functions, &self.functions)] {
            if let Some(name) = allowed.as_ref().and_then(|allowed| named.iter().find(|name| !allowed.contains(name))) {
                return Err(format!("the {what} {name} is not among the grant's `{what}s`"));
            }
        }
        Ok(session)
    }

    /// Goes by words and not by calls, because `(argument).function` calls a function too.
    fn check_tokens(&self, mut tokens: &[&Token]) -> Result<Session, String> {
        let mut session = Session::Reusable;
        while let [token, rest @ ..] = tokens {
            refuse_ambiguity(tokens)?;
            tokens = rest;
            let Token::Word(word) = token else { continue };
            let name = names::fold(&word.value, word.quote_style);
            let listed = || self.functions.iter().flatten().any(|function| function.ends_in(&name));
            if RESTRICTED.iter().any(|start| name.starts_with(start)) && !listed() {
                return Err(format!("{name} can reach past the transaction, so the grant's `functions` must list it"));
            }
            if name == "set_config" && !spares_read_only(rest) {
                return Err("set_config must name its setting in a literal, and not transaction_read_only".into());
            }
            if word.keyword == Keyword::TABLE && self.tables.is_some() {
                return Err("TABLE cannot be checked against the grant's `tables`; write SELECT * FROM".into());
            }
            if STAINING.contains(&name.as_str()) {
                session = Session::Spent;
            }
        }
        Ok(session)
    }
}

/// PostgreSQL 15 lets a query reset `transaction_read_only`, and no rollback takes back a `nextval` after that.
fn spares_read_only(arguments: &[&Token]) -> bool {
    matches!(arguments, [Token::LParen, Token::SingleQuotedString(setting), Token::Comma, ..]
        if !setting.eq_ignore_ascii_case("transaction_read_only"))
}

/// Refuses tokens at the start of `tokens` that the server would split at other places than the parser has.
fn refuse_ambiguity(tokens: &[&Token]) -> Result<(), &'static str> {
    match tokens {
        [Token::CustomBinaryOperator(operator), ..] if operator.contains("--") || operator.contains("/*") => {
            Err("a comment starts inside an operator; put a space before it")
        }
        [Token::EscapedStringLiteral(_), Token::SingleQuotedString(_), ..] => {
            Err("an E'…' string goes on in a second string; join them with ||")
        }
        [Token::Word(prefix), Token::Ampersand, Token::Word(name), ..]
            if prefix.value.eq_ignore_ascii_case("u") && name.quote_style.is_some() =>
        {
            Err("a U&\"…\" name cannot be checked; write it without escapes")
        }
        _ => Ok(()),
    }
}

fn not_a_query(error: impl std::fmt::Display) -> String {
    format!("the statement must parse as a query: {error}")
}
