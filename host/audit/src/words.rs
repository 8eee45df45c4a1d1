//! Puts what a plugin or a configuration says into a report.

use std::fmt::Display;

/// The text with whatever could steer a terminal, or hide or reorder other text, written as an escape.
///
/// Nothing is cut off, since the end of a long list is where a manifest would hide its widest path.
pub(crate) fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        if matches!(c, '\'' | '"' | '\\') { plain.push(c) } else { plain.extend(c.escape_debug()) }
    }
    plain
}

/// `a, b, c`, or `none`.
pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".into() } else { items.join(", ") }
}
