//! The validator's findings in an operator's words.

use boon::{ErrorKind, InstanceToken, ValidationError};
use bulkhead_net::excerpt;

use crate::Node;

/// How alike a misspelt key is to the right one, at the least.
const NEAR: f64 = 0.85;

/// One mistake in a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// What leads to it. A list's item is its position.
    pub keys: Vec<String>,
    /// The cause and the fix, as one plain line.
    pub message: String,
    /// Whether the last of the keys has no place there.
    pub is_unknown_key: bool,
}

pub(crate) fn gather(error: &ValidationError<'_, '_>, root: Node<'_>, problems: &mut Vec<Problem>) {
    let keys = keys_of(error);
    let node = keys.iter().try_fold(root, |node, key| node.child(key));
    let mut add = |message: String| {
        problems.push(Problem { keys: keys.clone(), message: excerpt(&message), is_unknown_key: false })
    };
    match (&error.kind, node) {
        (ErrorKind::Group | ErrorKind::Schema { .. } | ErrorKind::Reference { .. } | ErrorKind::AllOf, _) => {
            error.causes.iter().for_each(|cause| gather(cause, root, problems));
        }
        (ErrorKind::AdditionalProperties { got }, _) => problems.extend(got.iter().map(|name| Problem {
            message: excerpt(&format!("unknown key `{name}`; {}", advice(name, &keys, node, root))),
            keys: [&keys[..], &[name.to_string()]].concat(),
            is_unknown_key: true,
        })),
        (ErrorKind::Required { want }, _) => {
            for name in want {
                let meaning = node.and_then(|node| node.child(name)).map(Node::description).unwrap_or_default();
                add(if meaning.is_empty() {
                    format!("missing key `{name}`")
                } else {
                    format!("missing key `{name}`: {meaning}")
                });
            }
        }
        (ErrorKind::Type { .. }, Some(node)) if node.type_name() == Some("string") && node.choices().is_empty() => {
            add(format!(
                "expected a string, {}",
                node.example().map_or("in quotes".into(), |it| format!("such as {it}"))
            ));
        }
        (
            ErrorKind::Type { .. }
            | ErrorKind::Enum { .. }
            | ErrorKind::Const { .. }
            | ErrorKind::AnyOf
            | ErrorKind::OneOf(_),
            Some(node),
        ) => add(format!("expected {}", node.expectation())),
        (ErrorKind::Minimum { want, .. }, _) => add(format!("expected at least {want}")),
        (ErrorKind::Maximum { want, .. }, _) => add(format!("expected at most {want}")),
        (ErrorKind::Pattern { want, .. }, _) => add(format!("expected a string that matches {want}")),
        (other, _) => {
            let keyword = other.keyword_path().map(|path| path.keyword).unwrap_or("rules");
            add(format!("the value breaks its schema's `{keyword}`"));
        }
    }
}

fn keys_of(error: &ValidationError<'_, '_>) -> Vec<String> {
    let key = |token: &InstanceToken<'_>| match token {
        InstanceToken::Prop(name) => name.to_string(),
        InstanceToken::Item(position) => position.to_string(),
    };
    error.instance_location.tokens.iter().map(key).collect()
}

/// What to do about the key `name`, which the `table` at `keys` does not have.
fn advice(name: &str, keys: &[String], table: Option<Node<'_>>, root: Node<'_>) -> String {
    let known: Vec<_> = table.into_iter().flat_map(Node::keys).map(|key| key.name).collect();
    let shared_start = |path: &Vec<String>| {
        path.iter().zip(keys).take_while(|(ours, theirs)| ours == theirs || *ours == "NAME").count()
    };
    // Of several right tables, the nearest. `max_by_key` takes the last of equals, which is then the outermost.
    match root.tables_with(name).into_iter().rev().max_by_key(shared_start) {
        Some(path) if path.is_empty() => return "it belongs in the outermost table".into(),
        Some(mut path) => {
            let shared = shared_start(&path);
            path.splice(..shared, keys.iter().take(shared).cloned());
            return format!("it belongs in `{}`", path.join("."));
        }
        None => {}
    }
    let scored = known.iter().map(|known| (strsim::jaro_winkler(&name.to_lowercase(), known), known));
    match scored.filter(|(score, _)| *score > NEAR).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, nearest)) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "this table takes none".into(),
        None => format!("expected one of `{}`", known.join("`, `")),
    }
}
