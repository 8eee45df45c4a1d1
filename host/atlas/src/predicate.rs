//! The predicate and operand unions.

use bulkhead_model::{Expr, FieldPath, Opaque, Predicate, Ticks, Value};

use crate::{
    Problem,
    msgpack::{Reader, Sink, Writer},
    profile::{OperandTags, PredicateTags, Section},
};

/// The most nodes in a predicate. A node can take a hundred times as much memory as wire, so size alone is no bound.
pub const MAX_PREDICATE_NODES: usize = 100_000;

#[derive(Clone, Copy)]
pub(crate) enum Node {
    Compare,
    And,
    Or,
    Not,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operand {
    Field,
    DateTime,
    String,
    Double,
    Int,
    Bool,
    Null,
}

/// Reads a predicate in one pass, and keeps what the model's tree has no place for.
#[derive(Default)]
pub(crate) struct PredicateReader<'a> {
    /// The bytes of each of [`Predicate::conjuncts`].
    pub(crate) conjuncts: Vec<&'a [u8]>,
    /// Why the first unknown node is unknown.
    pub(crate) why_unknown: Option<Problem>,
    nodes: usize,
}

/// A node, read up to its child predicates.
enum Head {
    Leaf(Predicate),
    And(u32),
    Or(u32),
    Not,
}

impl<'a> PredicateReader<'a> {
    pub(crate) fn read(&mut self, reader: &mut Reader<'a>) -> Result<Predicate, Problem> {
        self.node(reader, true)
    }

    /// The only recursion. Its frame is small, since the work is done in [`Self::head`].
    fn node(&mut self, reader: &mut Reader<'a>, only_ands_above: bool) -> Result<Predicate, Problem> {
        let start = reader.clone();
        let predicate = match self.head(reader)? {
            Head::And(len) => return self.nodes(reader, len, only_ands_above).map(Predicate::And),
            Head::Or(len) => Predicate::Or(self.nodes(reader, len, false)?),
            Head::Not => Predicate::Not(self.node(reader, false)?.into()),
            Head::Leaf(leaf) => leaf,
        };
        if only_ands_above {
            self.conjuncts.push(reader.since(&start));
        }
        Ok(predicate)
    }

    fn nodes(&mut self, reader: &mut Reader<'a>, len: u32, only_ands_above: bool) -> Result<Vec<Predicate>, Problem> {
        (0..len).map(|_| self.node(reader, only_ands_above)).collect()
    }

    fn head(&mut self, reader: &mut Reader<'a>) -> Result<Head, Problem> {
        self.nodes += 1;
        if self.nodes > MAX_PREDICATE_NODES {
            return Err(Problem::TooManyNodes);
        }
        let start = reader.clone();
        Ok(known_head(reader).unwrap_or_else(|why| {
            self.why_unknown.get_or_insert(why);
            *reader = start;
            Head::Leaf(Predicate::Unknown(Opaque(reader.raw().into())))
        }))
    }
}

fn known_head(reader: &mut Reader<'_>) -> Result<Head, Problem> {
    let profile = reader.profile;
    let node = reader.union("a predicate", &profile.predicate_tags)?;
    enter_exactly::<PredicateTags>(reader, if let Node::Compare = node { 3 } else { 1 })?;
    Ok(match node {
        Node::Compare => Head::Leaf(Predicate::Compare {
            op: reader.member("an operator", &profile.operators)?,
            left: read_operand(reader)?,
            right: read_operand(reader)?,
        }),
        Node::And => Head::And(reader.enter("the operands of an And")?),
        Node::Or => Head::Or(reader.enter("the operands of an Or")?),
        Node::Not => Head::Not,
    })
}

/// An extra field may change what a node means, so unlike in other records it is not skipped.
fn enter_exactly<S: Section>(reader: &mut Reader<'_>, expected: u32) -> Result<(), Problem> {
    match reader.enter("a union's member")? {
        found if found == expected => Ok(()),
        found => Err(Problem::Arity { section: S::NAME, found, expected }),
    }
}

fn read_operand(reader: &mut Reader<'_>) -> Result<Expr, Problem> {
    let operand = reader.union("an operand", &reader.profile.operand_tags)?;
    enter_exactly::<OperandTags>(reader, (operand != Operand::Null).into())?;
    Ok(Expr::Literal(match operand {
        Operand::Field => return read_field_path(reader).map(Expr::Field),
        Operand::DateTime => Ticks(reader.value("a datetime literal")?).into(),
        Operand::String => reader.text("a string literal")?.into(),
        Operand::Double => Value::Double(reader.value("a double literal")?),
        Operand::Int => Value::Int(reader.value("an integer literal")?),
        Operand::Bool => Value::Bool(reader.value("a bool literal")?),
        Operand::Null => Value::Null,
    }))
}

pub(crate) fn read_field_path(reader: &mut Reader<'_>) -> Result<FieldPath, Problem> {
    let len = reader.enter("a field's path")?;
    (0..len).map(|_| reader.text("a part of a field's path")).collect::<Result<_, _>>().map(FieldPath)
}

pub(crate) fn write_predicate(writer: &mut Writer<'_>, predicate: &Predicate) {
    let profile = writer.profile;
    let tag = |node| *profile.predicate_tags.get(node);
    match predicate {
        Predicate::Compare { op, left, right } => {
            writer.union(tag(Node::Compare), 3);
            writer.member(profile.operators.get(*op));
            write_operand(writer, left);
            write_operand(writer, right);
        }
        Predicate::And(all) => {
            writer.union(tag(Node::And), 1);
            writer.list(all, write_predicate);
        }
        Predicate::Or(any) => {
            writer.union(tag(Node::Or), 1);
            writer.list(any, write_predicate);
        }
        Predicate::Not(inner) => {
            writer.union(tag(Node::Not), 1);
            write_predicate(writer, inner);
        }
        Predicate::Unknown(Opaque(bytes)) => writer.put(bytes),
    }
}

fn write_operand(writer: &mut Writer<'_>, expr: &Expr) {
    let profile = writer.profile;
    let tag = |operand| profile.operand_tags.get(operand);
    match expr {
        Expr::Field(FieldPath(parts)) => writer.value((tag(Operand::Field), [parts])),
        Expr::Literal(Value::DateTime(Ticks(ticks))) => writer.value((tag(Operand::DateTime), [ticks])),
        Expr::Literal(Value::String(text)) => writer.value((tag(Operand::String), [text])),
        Expr::Literal(Value::Double(number)) => writer.value((tag(Operand::Double), [number])),
        Expr::Literal(Value::Int(number)) => writer.value((tag(Operand::Int), [number])),
        Expr::Literal(Value::Bool(flag)) => writer.value((tag(Operand::Bool), [flag])),
        Expr::Literal(Value::Null) => writer.union(*tag(Operand::Null), 0),
    }
}
