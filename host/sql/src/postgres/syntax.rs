//! How PostgreSQL reads a statement, and what it has that reaches past a read-only transaction.

use std::borrow::Cow;

use sqlparser::dialect::{Dialect, PostgreSqlDialect};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use crate::dialect::{Reuse, Syntax};
use crate::policy::Policy;

/// Functions whose effects outlast a rollback, or that read what a string names.
const RESTRICTED: &str = "connectby crosstab crosstab2 crosstab3 crosstab4 cursor_to_xml cursor_to_xmlschema \
    database_to_xml database_to_xml_and_xmlschema database_to_xmlschema dblink dblink_build_sql_delete \
    dblink_build_sql_insert dblink_build_sql_update dblink_cancel_query dblink_close dblink_connect dblink_connect_u \
    dblink_disconnect dblink_exec dblink_fetch dblink_get_notify dblink_get_pkey dblink_get_result dblink_open \
    dblink_send_query pg_cancel_backend pg_logical_emit_message pg_terminate_backend query_to_xml \
    query_to_xml_and_xmlschema query_to_xmlschema schema_to_xml schema_to_xml_and_xmlschema schema_to_xmlschema \
    table_to_xml table_to_xml_and_xmlschema table_to_xmlschema ts_rewrite ts_stat";

/// Functions that leave what no reset removes: the name of a custom setting, and the seed of `random`.
const OUTLAST_A_RESET: [&str; 2] = ["set_config", "setseed"];

pub(crate) struct PostgresSyntax;

impl Syntax for PostgresSyntax {
    fn name(&self) -> &'static str {
        "postgresql"
    }

    fn grammar(&self) -> &dyn Dialect {
        &PostgreSqlDialect {}
    }

    fn for_parser<'a>(&self, sql: &'a str) -> Result<Cow<'a, str>, String> {
        Ok(sql.into())
    }

    fn shows_sort(&self, plan_cell: &str) -> bool {
        matches!(plan_cell.trim_start_matches([' ', '-', '>']), "Sort" | "Incremental Sort")
    }

    fn quote(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    fn comments(&self) -> &'static str {
        "SELECT attname::text, description FROM pg_catalog.pg_attribute \
         JOIN pg_catalog.pg_description ON objoid = attrelid AND objsubid = attnum \
         WHERE classoid = 'pg_catalog.pg_class'::regclass \
         AND attrelid = to_regclass(concat_ws('.', quote_ident($1), quote_ident($2)))"
    }

    /// The server reads a name in lower case unless it is quoted.
    fn spelling(&self, name: &str, quote: Option<char>) -> String {
        if quote.is_some() { name.into() } else { name.to_ascii_lowercase() }
    }

    fn check_tokens(&self, mut tokens: &[&Token], policy: &Policy) -> Result<Reuse, String> {
        let (mut reuse, mut previous) = (Reuse::AfterReset, None);
        while let [token, rest @ ..] = tokens {
            refuse_ambiguity(tokens)?;
            tokens = rest;
            let follows_period = previous.replace(*token) == Some(&Token::Period);
            let Token::Word(word) = token else { continue };
            if word.keyword == Keyword::TABLE && policy.restricts_tables() {
                return Err("TABLE cannot be checked against the grant's `tables`; write SELECT * FROM".into());
            }
            // `(argument).function` is a call too. Any other word is at most a column.
            if !follows_period && !matches!(rest, [Token::LParen, ..]) {
                continue;
            }
            let name = self.spelling(&word.value, word.quote_style);
            if RESTRICTED.split(' ').any(|restricted| name == restricted) {
                policy.require_listed(&name)?;
            }
            if name == "set_config" && !spares_read_only(rest) {
                return Err("set_config must name its setting in a literal, and not transaction_read_only".into());
            }
            if OUTLAST_A_RESET.contains(&name.as_str()) {
                reuse = Reuse::Never;
            }
        }
        Ok(reuse)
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
