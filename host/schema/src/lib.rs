//! Reads the JSON Schemas of settings and of the configuration, and says what is wrong by them.
//!
//! A plugin's schema is a stranger's file. It can refer to nothing outside itself, and its size is limited.

mod node;
mod problem;

use anyhow::{Context, anyhow, ensure};
use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use bulkhead_net::excerpt;
pub use node::{Key, Node};
pub use problem::Problem;
use serde_json::Value;

const MAX_BYTES: usize = 256 << 10;
/// With each reference followed. A few that each name the next twice would take a validator for ever.
const MAX_PARTS: usize = 100_000;
const MAX_DEPTH: usize = 200;
const URL: &str = "urn:bulkhead:schema";

/// A JSON Schema of a TOML table.
pub struct JsonSchema {
    json: Value,
    compiled: Schemas,
    index: SchemaIndex,
}

impl JsonSchema {
    /// Reads one from its text.
    pub fn parse(text: &[u8]) -> anyhow::Result<Self> {
        ensure!(text.len() <= MAX_BYTES, "it is larger than 256 KiB; shorten it");
        Self::new(serde_json::from_slice(text).context("it is not JSON")?)
    }

    /// Checks that `json` is one.
    pub fn new(json: Value) -> anyhow::Result<Self> {
        count_parts(&json, &json, &mut Vec::new(), &mut 0)?;
        let (mut compiler, mut compiled) = (Compiler::new(), Schemas::new());
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let unusable = |error| anyhow!("it is no JSON Schema: {}", excerpt(&format!("{error:#}")));
        compiler.add_resource(URL, json.clone()).map_err(unusable)?;
        let index = compiler.compile(URL, &mut compiled).map_err(unusable)?;
        Ok(Self { json, compiled, index })
    }

    /// As it was written.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// What it says of the whole table.
    pub fn root(&self) -> Node<'_> {
        Node::root(&self.json)
    }

    /// All that is wrong with `table`. No message repeats a value, which may be a secret in the wrong place.
    pub fn problems(&self, table: &Value) -> Vec<Problem> {
        let mut problems = Vec::new();
        if let Err(error) = self.compiled.validate(table, self.index) {
            problem::gather(&error, self.root(), &mut problems);
        }
        problems
    }
}

/// `around` holds the parts that lead to this one.
fn count_parts<'a>(
    root: &'a Value,
    part: &'a Value,
    around: &mut Vec<&'a Value>,
    count: &mut usize,
) -> anyhow::Result<()> {
    *count += 1;
    ensure!(*count <= MAX_PARTS && around.len() <= MAX_DEPTH, "it is too intricate to check settings by; simplify it");
    if around.iter().any(|outer| std::ptr::eq(*outer, part)) {
        return Ok(());
    }
    let mut inner: Vec<_> = part.as_array().into_iter().flatten().collect();
    for (keyword, value) in part.as_object().into_iter().flatten() {
        inner.push(match (keyword.as_str(), value.as_str()) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", Some(reference)) => {
                node::follow(root, reference).with_context(|| {
                    format!("{reference:.100?} leads nowhere; write references such as \"#/$defs/Name\"")
                })?
            }
            _ => value,
        });
    }
    around.push(part);
    inner.into_iter().try_for_each(|inner| count_parts(root, inner, around, count))?;
    around.pop();
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(json: Value) -> String {
        JsonSchema::new(json).err().unwrap().to_string()
    }

    #[test]
    fn a_schema_reads_no_file_and_cannot_take_for_ever() {
        assert!(refusal(json!({ "$ref": "file:///settings.json" })).contains("leads nowhere"));
        assert!(refusal(json!({ "type": "table" })).contains("is no JSON Schema"));
        let twice = |next: usize| json!({ "allOf": vec![json!({ "$ref": format!("#/$defs/{next}") }); 2] });
        let chain: Value =
            (0..40).map(|link| (link.to_string(), twice(link + 1))).chain([("40".into(), json!({}))]).collect();
        assert!(refusal(json!({ "$ref": "#/$defs/0", "$defs": chain })).contains("too intricate"));
    }

    #[test]
    fn every_problem_is_named_with_its_keys_and_without_its_value() {
        let table = |properties| json!({ "type": "object", "additionalProperties": false, "properties": properties });
        let mut meter =
            table(json!({ "time": { "type": "string" }, "unit": { "oneOf": [{ "const": "s" }, { "const": "ms" }] } }));
        meter["required"] = json!(["time"]);
        let schema = table(json!({ "refresh": { "type": "string" }, "meters": { "additionalProperties": meter } }));
        let settings =
            json!({ "refersh": "1s", "time": "t", "refresh": 31_415, "meters": { "a": { "unit": "secret" } } });
        let problems = JsonSchema::new(schema).unwrap().problems(&settings);
        let mut found: Vec<_> = problems.iter().map(|it| format!("{}: {}", it.keys.join("."), it.message)).collect();
        found.sort();
        assert_eq!(
            found,
            [
                "meters.a.unit: expected one of \"s\", \"ms\"",
                "meters.a: missing key `time`",
                "refersh: unknown key `refersh`; did you mean `refresh`?",
                "refresh: expected a string, in quotes",
                "time: unknown key `time`; it belongs in `meters.NAME`",
            ]
        );
    }
}
