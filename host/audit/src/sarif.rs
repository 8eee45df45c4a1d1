//! The findings as SARIF 2.1.0, which code-scanning services read.

use std::{collections::BTreeSet, path::Path};

use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

use crate::{Report, finding::Finding, finding::Rule};

impl Report {
    /// A log with one run. Its paths start at `root`, which a code-scanning service takes for the repository's.
    pub fn sarif(&self, root: &Path) -> Value {
        let rule = |rule: Rule| {
            let (level, meaning) = rule.explain();
            json!({ "id": rule, "shortDescription": { "text": meaning }, "defaultConfiguration": { "level": level } })
        };
        let rules: BTreeSet<_> = self.findings.iter().map(|finding| finding.rule).collect();
        let rules: Vec<_> = rules.into_iter().map(rule).collect();
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": { "name": "bulkhead", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
                "results": self.findings.iter().map(|finding| result(finding, root)).collect::<Vec<_>>(),
            }],
        })
    }
}

fn result(finding: &Finding, root: &Path) -> Value {
    let encode = |segment: &str| byte_serialize(segment.as_bytes()).collect::<String>().replace('+', "%20");
    let artifact = json!({ "uri": relative(&finding.file, root).split('/').map(encode).collect::<Vec<_>>().join("/") });
    let location = match finding.line {
        Some(line) => json!({ "artifactLocation": artifact, "region": { "startLine": line } }),
        None => json!({ "artifactLocation": artifact }),
    };
    // In a SARIF message, square brackets would make a link.
    let text = finding.subject_and_message().replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({
        "ruleId": finding.rule,
        "level": finding.level,
        "message": { "text": text },
        "locations": [{ "physicalLocation": location }],
    })
}

fn relative(file: &str, root: &Path) -> String {
    let path = Path::new(file);
    if !path.is_absolute() {
        return file.trim_start_matches("./").into();
    }
    let inside = |(ups, folder)| Some("../".repeat(ups) + path.strip_prefix(folder).ok()?.to_str()?);
    root.ancestors().enumerate().find_map(inside).unwrap_or_else(|| file.into())
}
