//! What a schema says of one value, for people to read.

use std::collections::VecDeque;

use bulkhead_net::excerpt;
use serde_json::Value;

/// Stands for the name that the operator chooses for an entry of a table.
const ANY_NAME: &str = "NAME";
/// How many tables are searched for a key's right place.
const MAX_TABLES: usize = 1000;

/// A part of a schema.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    root: &'a Value,
    json: &'a Value,
}

/// One key of a table.
pub struct Key<'a> {
    /// As the schema spells it.
    pub name: &'a str,
    /// Whether it must be set.
    pub is_required: bool,
    /// What it takes.
    pub value: Node<'a>,
}

pub(crate) fn follow<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    root.pointer(reference.strip_prefix('#')?)
}

impl<'a> Node<'a> {
    pub(crate) fn root(root: &'a Value) -> Self {
        Self { root, json: root }
    }

    fn at(self, json: &'a Value) -> Self {
        Self { json, ..self }
    }

    /// One of its keywords, or of what it refers to.
    fn get(self, keyword: &str) -> Option<&'a Value> {
        self.json.get(keyword).or_else(|| follow(self.root, self.json.get("$ref")?.as_str()?)?.get(keyword))
    }

    fn list(self, keyword: &str) -> &'a [Value] {
        self.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The forms that it may take, if it has several.
    pub fn alternatives(self) -> impl Iterator<Item = Self> {
        self.list("anyOf").iter().chain(self.list("oneOf")).map(move |json| self.at(json))
    }

    /// Its fixed keys, if it is a table.
    pub fn keys(self) -> impl Iterator<Item = Key<'a>> {
        let properties = self.get("properties").and_then(Value::as_object).into_iter().flatten();
        properties.map(move |(name, json)| Key {
            name,
            is_required: self.list("required").iter().any(|required| required == name),
            value: self.at(json),
        })
    }

    /// What each entry takes, if it is a table whose keys the operator chooses.
    pub fn entries(self) -> Option<Self> {
        self.get("additionalProperties").filter(|json| json.is_object()).map(|json| self.at(json))
    }

    /// What each item takes, if it is a list.
    pub fn items(self) -> Option<Self> {
        self.get("items").map(|json| self.at(json))
    }

    /// What its `key` takes.
    pub fn child(self, key: &str) -> Option<Self> {
        let forms = || [self].into_iter().chain(self.alternatives());
        let fixed = forms().flat_map(Self::keys).find(|known| known.name == key).map(|known| known.value);
        fixed.or_else(|| forms().find_map(|form| form.entries().or(form.items())))
    }

    /// Its description's first paragraph, as one plain line.
    pub fn description(self) -> String {
        let text = self.get("description").and_then(Value::as_str).unwrap_or_default();
        excerpt(text.split("\n\n").next().unwrap_or_default())
    }

    /// What it is when it is left out.
    pub fn default(self) -> Option<&'a Value> {
        self.get("default")
    }

    /// A value that it could have.
    pub fn example(self) -> Option<&'a Value> {
        self.list("examples").first().or_else(|| self.choices().first().copied())
    }

    /// The only values that it takes. None, if it takes others too.
    pub fn choices(self) -> Vec<&'a Value> {
        let own = |node: Self| Vec::from_iter(node.list("enum").iter().chain(node.get("const")));
        let of_alternatives: Vec<_> = self.alternatives().map(own).collect();
        if of_alternatives.iter().any(Vec::is_empty) {
            own(self)
        } else {
            [own(self), of_alternatives.concat()].concat()
        }
    }

    /// JSON's name for its type, if it has just one.
    pub fn type_name(self) -> Option<&'a str> {
        self.get("type")?.as_str()
    }

    /// What it takes, in TOML's words.
    pub fn expectation(self) -> String {
        let choices: Vec<_> = self.choices().iter().map(ToString::to_string).collect();
        if !choices.is_empty() {
            return excerpt(&format!("one of {}", choices.join(", ")));
        }
        let mut forms: Vec<_> =
            self.alternatives().flat_map(|form| [form].into_iter().chain(form.alternatives())).collect();
        forms.insert(0, self);
        let mut words = Vec::new();
        for form in forms {
            let names = form.type_name().into_iter().chain(form.list("type").iter().filter_map(Value::as_str));
            let required: Vec<_> = form.keys().filter(|key| key.is_required).map(|key| key.name).collect();
            words.extend(names.map(|name| match (name, required.as_slice()) {
                ("object", [only]) => format!("a table with `{only}`"),
                _ => type_in_words(name).into(),
            }));
        }
        words.dedup();
        if words.is_empty() { "any value".into() } else { excerpt(&words.join(" or ")) }
    }

    /// The tables in it that have a key called `name`, the outermost first, each as the keys that lead to it.
    pub fn tables_with(self, name: &str) -> Vec<Vec<String>> {
        let (mut found, mut pending) = (Vec::new(), VecDeque::from([(Vec::new(), self)]));
        for _ in 0..MAX_TABLES {
            let Some((path, table)) = pending.pop_front() else { break };
            if table.keys().any(|key| key.name == name) {
                found.push(path.clone());
            }
            let inner = table.keys().map(|key| (key.name, key.value)).chain(table.entries().map(|it| (ANY_NAME, it)));
            // A reference is how a schema contains itself.
            let inner = inner
                .filter(|(_, node)| node.json.get("$ref").is_none())
                .take(MAX_TABLES.saturating_sub(pending.len()));
            pending.extend(inner.map(|(key, node)| ([&path[..], &[key.to_owned()]].concat(), node)));
        }
        found
    }
}

fn type_in_words(name: &str) -> &str {
    match name {
        "string" => "a string",
        "integer" => "a whole number",
        "number" => "a number",
        "boolean" => "true or false",
        "array" => "a list",
        "object" => "a table",
        other => other,
    }
}
