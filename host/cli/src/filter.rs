//! `--from`, `--to`, `--where` and `--order-by`, which are written as in SQL.

use anyhow::{Context, bail, ensure};
use bulkhead_model::read::{Local, Zone};
use bulkhead_model::{Comparison, Direction, Expr, Kind, Period, Predicate, Schema, SortKey, Ticks, Value};
use sqlparser::ast::{self, BinaryOperator, UnaryOperator};
use sqlparser::{dialect::GenericDialect, parser::Parser, parser::ParserError, tokenizer::Token};

/// Far above what anyone types, and low enough that a chain of `AND`s cannot overflow the stack.
const MAX_LENGTH: usize = 4096;

/// As [`time_in`], for UTC.
pub(crate) fn time(text: &str) -> anyhow::Result<Ticks> {
    time_in(text, &Zone::default())
}

/// Reads RFC 3339, a date or time without an offset in `zone`, `now`, or a time before now such as `-2h`.
pub(crate) fn time_in(text: &str, zone: &Zone) -> anyhow::Result<Ticks> {
    let text = text.trim();
    let now = bulkhead_sandbox::now();
    if let Some(ago) = text.strip_prefix("now-").or(text.strip_prefix('-')) {
        return Ok(now - ago.parse::<Period>()?.get());
    }
    if let Ok(instant) = if text == "now" { Ok(now) } else { text.parse() } {
        return Ok(instant);
    }
    let wall = text.parse::<jiff::civil::DateTime>().and_then(|time| jiff::tz::Offset::UTC.to_timestamp(time)).ok();
    let wall = wall
        .with_context(|| format!("{text:?} is not a time; write 2026-03-01, 2026-03-01T08:00:00+01:00, now or -2h"))?;
    match zone.clone().locate(wall.into(), None) {
        Local::Once(instant) | Local::Skipped(instant) => Ok(instant),
        Local::Twice(..) => bail!("the clocks showed {text:?} twice; add its offset, such as +01:00"),
    }
}

/// Reads a condition such as `Value > 5 AND NOT (Mode = 'off')`.
pub(crate) fn condition(text: &str, schema: &Schema, zone: &Zone) -> anyhow::Result<Predicate> {
    parse(text, Parser::parse_expr).and_then(|expr| predicate(&expr, schema, zone)).context("cannot use --where")
}

/// Reads sort keys such as `Value DESC, Timestamp`.
pub(crate) fn order(text: &str, schema: &Schema) -> anyhow::Result<Vec<SortKey>> {
    let key = |key: ast::OrderByExpr| {
        let name = column(&key.expr, schema)?.with_context(|| format!("{} is not a column", key.expr))?;
        ensure!(key.options.nulls_first != Some(true), "nulls always come last");
        let descending = key.options.sort == Some(ast::OrderBySort::Desc);
        Ok(SortKey {
            field: name.as_str().into(),
            direction: if descending { Direction::Descending } else { Direction::Ascending },
        })
    };
    let keys = parse(text, |parser| parser.parse_comma_separated(Parser::parse_order_by_expr));
    keys.and_then(|keys| keys.into_iter().map(key).collect()).context("cannot use --order-by")
}

fn parse<T>(text: &str, rule: impl FnOnce(&mut Parser<'static>) -> Result<T, ParserError>) -> anyhow::Result<T> {
    ensure!(text.len() <= MAX_LENGTH, "it is longer than {MAX_LENGTH} bytes");
    let mut parser = Parser::new(&GenericDialect).try_with_sql(text)?;
    let parsed = rule(&mut parser)?;
    let rest = parser.peek_token();
    ensure!(rest.token == Token::EOF, "unexpected {rest}; put a column name that has spaces in \"double quotes\"");
    Ok(parsed)
}

fn predicate(expr: &ast::Expr, schema: &Schema, zone: &Zone) -> anyhow::Result<Predicate> {
    const SUPPORTED: &str = "compare with =, <>, <, <=, > or >=, and combine with AND, OR and NOT";
    let (left, op, right) = match expr {
        ast::Expr::Nested(inner) => return predicate(inner, schema, zone),
        ast::Expr::UnaryOp { op: UnaryOperator::Not, expr } => {
            return Ok(Predicate::Not(predicate(expr, schema, zone)?.into()));
        }
        ast::Expr::BinaryOp { left, op, right } => (left, op, right),
        other => bail!("{other} is not a condition that Atlas can send; {SUPPORTED}"),
    };
    let op = match op {
        BinaryOperator::And => {
            return Ok(Predicate::And(vec![predicate(left, schema, zone)?, predicate(right, schema, zone)?]));
        }
        BinaryOperator::Or => {
            return Ok(Predicate::Or(vec![predicate(left, schema, zone)?, predicate(right, schema, zone)?]));
        }
        BinaryOperator::Eq => Comparison::Eq,
        BinaryOperator::NotEq => Comparison::Neq,
        BinaryOperator::Lt => Comparison::Lt,
        BinaryOperator::LtEq => Comparison::Lte,
        BinaryOperator::Gt => Comparison::Gt,
        BinaryOperator::GtEq => Comparison::Gte,
        other => bail!("Atlas has no operator {other}; {SUPPORTED}"),
    };
    Ok(Predicate::Compare { op, left: operand(left, right, schema, zone)?, right: operand(right, left, schema, zone)? })
}

/// A literal takes its kind from the column that it is compared with, which is how text becomes a time.
fn operand(expr: &ast::Expr, other: &ast::Expr, schema: &Schema, zone: &Zone) -> anyhow::Result<Expr> {
    if let Some(name) = column(expr, schema)? {
        return Ok(Expr::Field(name.as_str().into()));
    }
    let kind = column(other, schema)?.and_then(|name| schema.kind_of(&name));
    let value = match (literal(expr)?, kind) {
        (Value::String(text), Some(Kind::DateTime)) => time_in(&text, zone)?.into(),
        (Value::String(text), Some(Kind::Guid)) => text.to_lowercase().into(),
        (value @ (Value::Int(_) | Value::Double(_)), Some(Kind::Double | Kind::Int | Kind::Long))
        | (value @ Value::String(_), Some(Kind::String))
        | (value @ Value::Bool(_), Some(Kind::Bool))
        | (value @ Value::Null, _)
        | (value, None) => value,
        (_, Some(kind)) => bail!("{other} holds {kind} values, which cannot be compared with {expr}"),
    };
    Ok(Expr::Literal(value))
}

fn literal(expr: &ast::Expr) -> anyhow::Result<Value<'static>> {
    if let ast::Expr::Value(value) = expr {
        match &value.value {
            ast::Value::SingleQuotedString(text) => return Ok(text.clone().into()),
            ast::Value::Boolean(flag) => return Ok((*flag).into()),
            ast::Value::Null => return Ok(Value::Null),
            _ => {}
        }
    }
    let text = expr.to_string();
    let number = text.parse::<i64>().map(Value::from).or_else(|_| text.parse::<f64>().map(Value::from));
    number
        .ok()
        .with_context(|| format!("{text} is neither a column nor a value; put text and times in 'single quotes'"))
}

/// The column that `expr` names, if it is a name.
fn column(expr: &ast::Expr, schema: &Schema) -> anyhow::Result<Option<String>> {
    let name = match expr {
        ast::Expr::Identifier(name) => name.value.clone(),
        ast::Expr::CompoundIdentifier(parts) => {
            parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".")
        }
        _ => return Ok(None),
    };
    let known = || schema.fields.iter().map(|field| &field.name).collect::<Vec<_>>();
    ensure!(
        schema.kind_of(&name).is_some(),
        "there is no column {name:?}, only {:?}; text goes in 'single quotes'",
        known()
    );
    Ok(Some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        condition(text, &Schema::series(Kind::Double), &Zone::default())
            .map(|read| read.to_string())
            .map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn conditions_follow_sql_precedence_and_take_their_kinds_from_the_columns() {
        assert_eq!(
            read(r#"Timestamp >= '2026-03-01' and -1.5e0 < "Value" or not Quality != 192"#).unwrap(),
            "((Timestamp >= 2026-03-01T00:00:00Z AND -1.5 < Value) OR NOT Quality <> 192)"
        );
    }

    #[test]
    fn a_condition_that_could_never_match_is_refused_with_the_reason() {
        for (text, reason) in [
            ("value > 1", "there is no column \"value\""),
            ("Value > 'high'", "holds double values"),
            ("Timestamp > 'yesterday'", "is not a time"),
            ("Value LIKE 1", "not a condition that Atlas can send"),
            ("Value > 1 2", "unexpected 2"),
        ] {
            assert!(read(text).unwrap_err().contains(reason), "{text}: {:?}", read(text));
        }
    }

    #[test]
    fn sort_keys_ascend_unless_told_otherwise() {
        let keys = order("Value desc, Timestamp", &Schema::series(Kind::Double)).unwrap();
        let keys: Vec<_> = keys.iter().map(|key| (key.field.column(), key.direction)).collect();
        assert_eq!(keys, [("Value".into(), Direction::Descending), ("Timestamp".into(), Direction::Ascending)]);
    }
}
