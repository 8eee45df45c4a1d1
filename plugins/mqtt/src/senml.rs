//! SenML (RFC 8428), whose records take the start of their name, time and value from earlier ones.

use serde_json::json;

use crate::json::Json;

/// A time under this many seconds counts from now.
const RELATIVE_TIMES: f64 = (1 << 28) as f64;

/// If `json` is a pack that has base fields, its records as a list of names, values and times.
pub(crate) fn resolve(json: &Json, now_seconds: f64) -> Option<Json> {
    let records = json.as_array()?;
    records.first().filter(|first| first["bn"].is_string() || first["bt"].is_number())?;
    let (mut base_name, mut base_time, mut base_value) = ("", 0.0, 0.0);
    let mut base_unit = None;
    let mut resolved = Vec::new();
    for record in records {
        base_name = record["bn"].as_str().unwrap_or(base_name);
        base_time = record["bt"].as_f64().unwrap_or(base_time);
        base_value = record["bv"].as_f64().unwrap_or(base_value);
        base_unit = record["bu"].as_str().or(base_unit);
        let value = match record["v"].as_f64() {
            Some(number) => Some(Json::from(base_value + number)),
            None => ["v", "vb", "vs", "vd", "s"].iter().find_map(|key| record.get(key)).cloned(),
        };
        let Some(value) = value else { continue };
        let seconds = base_time + record["t"].as_f64().unwrap_or_default();
        let time = (seconds != 0.0).then_some(if seconds < RELATIVE_TIMES { now_seconds + seconds } else { seconds });
        let name = format!("{base_name:.1000}{}", record["n"].as_str().unwrap_or_default());
        let unit = format!("{:.40}", record["u"].as_str().or(base_unit).unwrap_or_default());
        resolved.push(json!({ "name": name, "value": value, "timestamp": time, "u": unit }));
    }
    Some(resolved.into())
}
