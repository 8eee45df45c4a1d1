//! Keeps secrets out of the log. The host's own keys only ever name one, but a plugin's settings may hold anything.

use bulkhead_sandbox::Digest;
use serde_json::Value;
use url::Url;

const HIDDEN: &str = "(hidden)";
/// A key with one of these in its name is taken for a secret's.
const PARTS: [&str; 12] = [
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "secret",
    "token",
    "credential",
    "authoriz",
    "apikey",
    "accesskey",
    "privatekey",
    "connectionstring",
];
/// So is all that lies under one of these.
const NAMES: [&str; 8] = ["auth", "body", "dsn", "headers", "key", "params", "parameters", "pass"];
/// A shorter value would match within the words of any message.
const SHORTEST_SECRET: usize = 4;
const JSON_PATH_ROOT: char = '$';
const MAX_BYTES: usize = 8 << 10;

/// The value of the key at `path`, as the log may show it.
pub(super) fn presentable(path: &[&str], value: &Value) -> Value {
    let shown = without_secrets(path, value);
    match shown.to_string() {
        text if text.len() > MAX_BYTES => format!("({} bytes, sha256 {})", text.len(), Digest::of(&text)).into(),
        _ => shown,
    }
}

/// `text` without the secrets in `tables`, the configuration. A refusal may quote the setting that it is about.
pub(super) fn without_quoted(mut text: String, path: &[&str], tables: &Value) -> String {
    let secret = match tables {
        Value::Object(table) => {
            return table.iter().fold(text, |text, (key, inner)| without_quoted(text, &[path, &[key]].concat(), inner));
        }
        Value::Array(items) => return items.iter().fold(text, |text, item| without_quoted(text, path, item)),
        shown if without_secrets(path, shown) == *shown => return text,
        Value::String(secret) => secret.clone(),
        other => other.to_string(),
    };
    if secret.len() >= SHORTEST_SECRET {
        for spelling in [format!("{secret:?}"), tables.to_string(), secret] {
            text = text.replace(&spelling, HIDDEN);
        }
    }
    text
}

fn without_secrets(path: &[&str], value: &Value) -> Value {
    match value {
        Value::Object(table) => {
            table.iter().map(|(key, inner)| (key.clone(), without_secrets(&[path, &[key]].concat(), inner))).collect()
        }
        Value::Array(items) => items.iter().map(|item| without_secrets(path, item)).collect(),
        _ if is_secret(path) => HIDDEN.into(),
        Value::String(text) => without_credentials(text).into(),
        _ => value.clone(),
    }
}

fn is_secret(path: &[&str]) -> bool {
    let keys = match path {
        // The column that names a row's tag.
        ["connectors", _, "settings", "tables", _, "key"] => return false,
        // These go by the paths that they serve, whose names say nothing of their keys.
        ["connectors", _, "settings", "tables" | "queries" | "series", _, keys @ ..] if !keys.is_empty() => keys,
        ["connectors", _, "settings", keys @ ..] => keys,
        [.., "file" | "env"] => return false,
        _ => return path.contains(&"headers"),
    };
    // A `query` that is a text is a statement. One that is a table holds a request's parameters.
    let is_parameter = keys.split_last().is_some_and(|(_, tables)| tables.contains(&"query"));
    let mut keys = keys.iter().map(|key| key.to_lowercase().replace(['_', '-'], ""));
    is_parameter || keys.any(|key| NAMES.contains(&key.as_str()) || PARTS.iter().any(|part| key.contains(part)))
}

/// A URL loses its user and password, and anything like one its query. `a=1&b=2` and `a=1;b=2` are hidden whole.
fn without_credentials(text: &str) -> String {
    let is_word = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    if text.split_once('=').is_some_and(|(name, _)| is_word(name)) {
        return HIDDEN.into();
    }
    let is_address = |start: &str| !start.contains(char::is_whitespace) && !start.starts_with(JSON_PATH_ROOT);
    let (start, query) = match text.split_once('?') {
        Some((start, query)) if query.contains('=') && is_address(start) => (start, format!("?{HIDDEN}")),
        _ => (text, String::new()),
    };
    match Url::parse(start) {
        Ok(url) if url.password().is_some() || !url.username().is_empty() => bulkhead_net::redact_url(&url) + &query,
        _ => format!("{start}{query}"),
    }
}
