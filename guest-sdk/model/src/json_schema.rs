//! JSON Schemas of what operators write in TOML.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::Value;

/// The JSON Schema of the TOML that `T` is read from. Only a type that contains itself is kept apart, under `$defs`.
pub fn json_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings.with_transform(RecursiveTransform(remove_null)).into_generator().into_root_schema_for::<T>().into()
}

/// TOML has no null: a key that may be `None` is left out instead.
fn remove_null(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, value| !(keyword == "default" && value.is_null()));
    if let Some(Value::Array(values)) = keywords.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = keywords.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.clone().as_slice() {
            keywords.insert("type".into(), only.clone());
        }
    }
    if let Some(Value::Array(choices)) = keywords.get_mut("anyOf") {
        choices.retain(|choice| choice.get("type").is_none_or(|name| name != "null"));
        if let [Value::Object(only)] = choices.clone().as_slice() {
            keywords.remove("anyOf");
            for (keyword, value) in only {
                keywords.entry(keyword).or_insert_with(|| value.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Period, read::Mark};

    #[test]
    fn an_optional_key_has_the_schema_of_its_value() {
        #[derive(JsonSchema)]
        #[expect(dead_code, reason = "only its schema is used")]
        struct Settings {
            /// How often.
            every: Option<Period>,
            decimal: Option<Mark>,
        }
        let properties = &json_schema::<Settings>()["properties"];
        assert_eq!(properties["every"], json!({ "description": "How often.", "type": "string", "examples": ["15m"] }));
        assert_eq!(properties["decimal"]["oneOf"][1]["const"], ",");
    }
}
