/// Defines the conversions between a [`Request`](crate::Request) and the WIT's, whose `range` interface is at `$range`.
///
/// WIT has no recursion, so each filter travels as a list of nodes, children first.
#[doc(hidden)]
#[macro_export]
macro_rules! wit_request_conversions {
    ($range:ident) => {
        $crate::wit_conversions!(@enum $crate::Comparison, $range::Operator, Eq Eq, Neq Neq, Lt Lt, Lte Lte, Gt Gt, Gte Gte);

        impl From<&$crate::Request> for $range::Request {
            fn from(request: &$crate::Request) -> Self {
                use $crate::{Comparison, Direction, Expr, Predicate, SortKey, Value};
                use $range::{Node, Operand};

                /// Returns the position of the root.
                fn flatten(predicate: &Predicate, nodes: &mut Vec<Node>) -> u32 {
                    let operand = |expr: &Expr| match expr {
                        Expr::Field(field) => Operand::Field(field.column()),
                        Expr::Literal(value) => Operand::Literal(value.clone().into()),
                    };
                    let compare = |op: Comparison, left, right| {
                        Node::Compare($range::Comparison { operator: op.into(), left: operand(left), right: operand(right) })
                    };
                    let null = Expr::Literal(Value::Null);
                    let node = match predicate {
                        Predicate::Compare { op, left, right } => compare(*op, left, right),
                        Predicate::And(all) => Node::AllOf(all.iter().map(|part| flatten(part, nodes)).collect()),
                        Predicate::Or(any) => Node::AnyOf(any.iter().map(|part| flatten(part, nodes)).collect()),
                        Predicate::Not(inner) => Node::Negation(flatten(inner, nodes)),
                        // The planner offers no unknown predicate. Its truth is unknown, as is that of `null = null`.
                        Predicate::Unknown(_) => compare(Comparison::Eq, &null, &null),
                    };
                    nodes.push(node);
                    nodes.len() as u32 - 1
                }

                let filter = |predicate| {
                    let mut nodes = Vec::new();
                    flatten(predicate, &mut nodes);
                    nodes
                };
                let key = |key: &SortKey| $range::SortKey {
                    field: key.field.column(),
                    descending: key.direction == Direction::Descending,
                };
                Self {
                    target: request.target.clone().into(),
                    window: request.window.into(),
                    filters: request.filters.iter().map(filter).collect(),
                    sort: request.sort.iter().map(key).collect(),
                    skip: request.skip,
                    limit: request.limit,
                }
            }
        }

        impl TryFrom<$range::Request> for $crate::Request {
            type Error = $crate::Error;

            fn try_from(request: $range::Request) -> Result<Self, $crate::Error> {
                use $crate::{Direction, Expr, Predicate, SortKey};
                use $range::{Node, Operand};

                fn tree(nodes: Vec<Node>) -> Option<Predicate> {
                    let expr = |operand| match operand {
                        Operand::Field(name) => Expr::Field(name.as_str().into()),
                        Operand::Literal(scalar) => Expr::Literal(scalar.into()),
                    };
                    let mut built: Vec<Option<Predicate>> = Vec::with_capacity(nodes.len());
                    for node in nodes {
                        let mut child = |position: u32| built.get_mut(position as usize)?.take();
                        let predicate = match node {
                            Node::Compare($range::Comparison { operator, left, right }) => {
                                Predicate::Compare { op: operator.into(), left: expr(left), right: expr(right) }
                            }
                            Node::AllOf(parts) => Predicate::And(parts.into_iter().map(child).collect::<Option<_>>()?),
                            Node::AnyOf(parts) => Predicate::Or(parts.into_iter().map(child).collect::<Option<_>>()?),
                            Node::Negation(inner) => Predicate::Not(child(inner)?.into()),
                        };
                        built.push(Some(predicate));
                    }
                    built.pop()?
                }

                let key = |key: $range::SortKey| SortKey {
                    field: key.field.as_str().into(),
                    direction: if key.descending { Direction::Descending } else { Direction::Ascending },
                };
                let filters = request.filters.into_iter().map(tree).collect::<Option<_>>();
                Ok(Self {
                    target: request.target.into(),
                    window: request.window.into(),
                    filters: filters.ok_or_else(|| $crate::Error::plugin("a filter's nodes do not form a tree"))?,
                    sort: request.sort.into_iter().map(key).collect(),
                    skip: request.skip,
                    limit: request.limit,
                })
            }
        }
    };
}
