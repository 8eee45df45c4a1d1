//! A plugin's settings as TOML. What must be set is written, and the rest is in comments.

use bulkhead_schema::{Key, Node};

use super::{comment, key};

/// Tables that lie deeper than this are only named.
const MAX_DEPTH: usize = 2;

pub(super) fn table(path: &str, node: Node<'_>) -> String {
    if node.keys().next().is_none() { String::new() } else { format!("\n{}", table_at(path, node, 0)) }
}

fn table_at(path: &str, node: Node<'_>, depth: usize) -> String {
    let (mut text, mut tables) = (format!("[{path}]\n"), String::new());
    let mut keys: Vec<_> = node.keys().collect();
    keys.sort_by_key(|key| !key.is_required);
    for Key { name, is_required, value } in keys {
        let has_keys = |node: &Node<'_>| depth < MAX_DEPTH && node.keys().next().is_some();
        let (name, meaning) = (key(name), comment(&value.description()));
        let if_needed = |text: String| if is_required { text } else { comment(&text) };
        if let Some(entry) = value.entries().filter(has_keys) {
            tables += &format!("\n{meaning}{}", if_needed(table_at(&format!("{path}.{name}.NAME"), entry, depth + 1)));
        } else if has_keys(&value) {
            tables += &format!("\n{meaning}{}", if_needed(table_at(&format!("{path}.{name}"), value, depth + 1)));
        } else {
            let choices = if value.choices().len() > 1 {
                comment(&format!("It takes {}.", value.expectation()))
            } else {
                String::new()
            };
            text += &format!("{meaning}{choices}{}", if_needed(format!("{name} = {}\n", sample(value, depth))));
        }
    }
    text + &tables
}

/// The default, an example, or an empty value of the right type.
fn sample(node: Node<'_>, depth: usize) -> toml::Value {
    let inner = |node| sample(node, depth + 1);
    let is_telling = |value: &&serde_json::Value| value.as_array().is_none_or(|list| !list.is_empty());
    let given =
        node.default().filter(is_telling).or(node.example()).and_then(|value| toml::Value::try_from(value).ok());
    given.unwrap_or_else(|| match (node.type_name(), node.alternatives().next()) {
        _ if depth > 2 * MAX_DEPTH => "".into(),
        (Some("integer" | "number"), _) => 0.into(),
        (Some("boolean"), _) => false.into(),
        (Some("array"), _) => Vec::from_iter(node.items().map(inner)).into(),
        (Some("object"), _) => toml::Table::from_iter(
            node.keys().filter(|key| key.is_required).map(|key| (key.name.into(), inner(key.value))),
        )
        .into(),
        (None, Some(first)) => inner(first),
        _ => "".into(),
    })
}
