//! Between the model's types and the WIT's.

use super::bindings::bulkhead::connector::{feeds, types as wit};
use super::bindings::exports::bulkhead::connector::range;
use crate::live::Event;
use crate::model::*;

bulkhead_model::wit_conversions!(wit);

impl From<Catalog> for range::Catalog {
    fn from(catalog: Catalog) -> Self {
        let binding = |binding: Binding| range::Binding {
            path: match binding.path {
                BindingPath::Concrete(path) => range::BindingPath::Concrete(path),
                BindingPath::Template(template) => range::BindingPath::Template(template.into()),
            },
            schema: (&*binding.schema).into(),
            columns_vary: binding.columns_vary,
            pushed: binding.pushed,
        };
        let note = |note: Note| range::Note { severity: note.severity.into(), text: note.text };
        Self {
            bindings: catalog.bindings.into_iter().map(binding).collect(),
            notes: catalog.notes.into_iter().map(note).collect(),
            refresh_seconds: catalog.refresh.map(|refresh| u32::try_from(refresh.as_secs()).unwrap_or(u32::MAX)),
        }
    }
}

impl TryFrom<range::Request> for Request {
    type Error = Error;

    fn try_from(request: range::Request) -> Result<Self, Error> {
        let key = |key: range::SortKey| SortKey {
            field: key.field.as_str().into(),
            direction: if key.descending { Direction::Descending } else { Direction::Ascending },
        };
        let filters = request.filters.into_iter().map(predicate).collect::<Option<_>>();
        Ok(Self {
            target: request.target.into(),
            window: request.window.into(),
            filters: filters.ok_or_else(|| Error::plugin("a filter's nodes do not form a tree"))?,
            sort: request.sort.into_iter().map(key).collect(),
            skip: request.skip,
            limit: request.limit,
        })
    }
}

fn predicate(nodes: Vec<range::Node>) -> Option<Predicate> {
    let mut built: Vec<Option<Predicate>> = Vec::with_capacity(nodes.len());
    for node in nodes {
        let mut child = |position: u32| built.get_mut(position as usize)?.take();
        let predicate = match node {
            range::Node::Compare(range::Comparison { operator, left, right }) => {
                Predicate::Compare { op: operator.into(), left: left.into(), right: right.into() }
            }
            range::Node::AllOf(parts) => Predicate::And(parts.into_iter().map(child).collect::<Option<_>>()?),
            range::Node::AnyOf(parts) => Predicate::Or(parts.into_iter().map(child).collect::<Option<_>>()?),
            range::Node::Negation(inner) => Predicate::Not(child(inner)?.into()),
        };
        built.push(Some(predicate));
    }
    built.pop()?
}

impl From<range::Operator> for Comparison {
    fn from(operator: range::Operator) -> Self {
        match operator {
            range::Operator::Eq => Self::Eq,
            range::Operator::Neq => Self::Neq,
            range::Operator::Lt => Self::Lt,
            range::Operator::Lte => Self::Lte,
            range::Operator::Gt => Self::Gt,
            range::Operator::Gte => Self::Gte,
        }
    }
}

impl From<range::Operand> for Expr {
    fn from(operand: range::Operand) -> Self {
        match operand {
            range::Operand::Field(name) => Self::Field(name.as_str().into()),
            range::Operand::Literal(scalar) => Self::Literal(scalar.into()),
        }
    }
}

impl From<Applied> for range::Applied {
    fn from(Applied { filters, sort, skip, limit }: Applied) -> Self {
        Self { filters: filters.into_iter().map(|position| position as u32).collect(), sort, skip, limit }
    }
}

impl From<feeds::Event> for Event {
    fn from(event: feeds::Event) -> Self {
        match event {
            feeds::Event::Tick => Self::Tick,
            feeds::Event::FilesChanged => Self::FilesChanged,
            feeds::Event::Connected => Self::Connected,
            feeds::Event::Message(feeds::Message { topic, payload }) => Self::Message { topic, payload },
            feeds::Event::Interrupted(reason) => Self::Interrupted(reason),
        }
    }
}
