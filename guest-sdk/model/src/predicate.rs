use std::{fmt, sync::Arc};

use crate::Value;

/// A condition on a row.
#[derive(Clone, Debug, PartialEq)]
pub enum Predicate {
    /// Compares two operands.
    Compare {
        /// How they are compared.
        op: Comparison,
        /// The left operand.
        left: Expr,
        /// The right operand.
        right: Expr,
    },
    /// Holds if all of these do.
    And(Vec<Predicate>),
    /// Holds if any of these does.
    Or(Vec<Predicate>),
    /// Holds if this does not.
    Not(Box<Predicate>),
    /// Something that a newer Atlas sent. The host hands it back, and never offers it to a connector.
    Unknown(Opaque),
}

/// The wire bytes of a predicate that is not understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opaque(pub Arc<[u8]>);

/// An operand of a comparison.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// The row's cell in this column.
    Field(FieldPath),
    /// A constant.
    Literal(Value<'static>),
}

/// Names a column: its parts, joined with dots.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldPath(pub Vec<String>);

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `=`
    Eq,
    /// `<>`
    Neq,
    /// `<`
    Lt,
    /// `<=`
    Lte,
    /// `>`
    Gt,
    /// `>=`
    Gte,
}

impl Predicate {
    /// `column op literal`.
    pub fn compare(column: &str, op: Comparison, literal: impl Into<Value<'static>>) -> Self {
        Self::Compare { op, left: Expr::Field(column.into()), right: Expr::Literal(literal.into()) }
    }

    /// The simplest predicate that holds if all the `conjuncts` do; none, if there are none.
    pub fn all(conjuncts: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut conjuncts: Vec<_> = conjuncts.into_iter().collect();
        if conjuncts.len() > 1 { Some(Self::And(conjuncts)) } else { conjuncts.pop() }
    }

    /// The operands of nested `And`s, from left to right.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match self {
            Self::And(all) => all.iter().flat_map(Self::conjuncts).collect(),
            other => vec![other],
        }
    }

    /// Whether every part is understood.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Compare { .. } => true,
            Self::And(parts) | Self::Or(parts) => parts.iter().all(Self::is_known),
            Self::Not(inner) => inner.is_known(),
            Self::Unknown(_) => false,
        }
    }
}

impl FieldPath {
    /// The name of the column.
    pub fn column(&self) -> String {
        self.0.join(".")
    }

    /// Whether this names `column`.
    pub fn is(&self, column: &str) -> bool {
        self.column() == column
    }
}

impl From<&str> for FieldPath {
    fn from(column: &str) -> Self {
        Self(vec![column.into()])
    }
}

impl Comparison {
    /// The operator that says the same with its operands swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::Lte => Self::Gte,
            Self::Gt => Self::Lt,
            Self::Gte => Self::Lte,
            symmetric => symmetric,
        }
    }
}

/// The operator as SQL and Cypher write it.
impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Eq => "=",
            Self::Neq => "<>",
            Self::Lt => "<",
            Self::Lte => "<=",
            Self::Gt => ">",
            Self::Gte => ">=",
        })
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(field) => field.column().escape_debug().fmt(f),
            Self::Literal(Value::String(text)) => write!(f, "{text:?}"),
            Self::Literal(value) => value.fmt(f),
        }
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let join = |parts: &[Self], word| parts.iter().map(Self::to_string).collect::<Vec<_>>().join(word);
        match self {
            Self::Compare { op, left, right } => write!(f, "{left} {op} {right}"),
            Self::And(all) => write!(f, "({})", join(all, " AND ")),
            Self::Or(any) => write!(f, "({})", join(any, " OR ")),
            Self::Not(inner) => write!(f, "NOT {inner}"),
            Self::Unknown(Opaque(bytes)) => write!(f, "<unknown predicate of {} bytes>", bytes.len()),
        }
    }
}
