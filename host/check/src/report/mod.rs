//! What the checks found. Every text in it is one line without control characters, whatever the plugin sent.

mod junit;
mod text;

use std::io::{self, Write};

use bulkhead_model::{Catalog, Severity};
use bulkhead_sandbox::Manifest;
use serde::Serialize;

use crate::survey::Survey;
use crate::verdict::{Finding, Miss};
use crate::{Check, Options};

const MAX_CATALOG_NOTES: usize = 10;
const MAX_LINE_CHARS: usize = 1000;

/// The result of every check that ran.
#[derive(Serialize)]
pub struct Report {
    plugin: String,
    version: String,
    seed: u64,
    passed: bool,
    /// What was read, and what was not.
    notes: Vec<String>,
    checks: Vec<CheckReport>,
}

#[derive(Serialize)]
struct CheckReport {
    name: &'static str,
    status: Status,
    results: Vec<PathReport>,
}

#[derive(Serialize)]
struct PathReport {
    /// `None` for the connector as a whole.
    path: Option<String>,
    status: Status,
    message: String,
    #[serde(flatten)]
    advice: Option<Advice>,
}

#[derive(Serialize)]
struct Advice {
    symptom: &'static str,
    fix: &'static str,
    reproduce: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    backtrace: Vec<String>,
}

/// A check has the last of these that any of its paths has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Status {
    NotApplicable,
    NoData,
    Passed,
    Failed,
}

impl Report {
    /// Whether every check that applies has passed.
    pub fn passed(&self) -> bool {
        self.passed
    }

    /// Writes it as one JSON object.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut out, self)?;
        writeln!(out)
    }

    fn count(&self, status: Status) -> usize {
        self.checks.iter().filter(|check| check.status == status).count()
    }
}

impl CheckReport {
    /// The results that gave the check its status.
    fn deciding(&self) -> impl Iterator<Item = &PathReport> + Clone {
        self.results.iter().filter(|result| result.status == self.status)
    }
}

impl PathReport {
    fn summary(&self) -> String {
        self.path.as_ref().map_or_else(|| self.message.clone(), |path| format!("{path}: {}", self.message))
    }

    /// The summary, and below it any advice.
    fn lines(&self) -> Vec<String> {
        let advice = self.advice.iter().flat_map(|Advice { symptom, fix, reproduce, backtrace }| {
            let advice =
                [format!("  In Atlas:  {symptom}"), format!("  To mend:   {fix}"), format!("  Reproduce: {reproduce}")];
            backtrace.iter().map(|frame| format!("    in {frame}")).chain(advice)
        });
        [self.summary()].into_iter().chain(advice).collect()
    }
}

/// A report in the making.
pub(crate) struct Findings<'a> {
    report: Report,
    connector: &'a str,
    options: &'a Options,
    /// Paths without rows that no other may stand in for, as the user named them.
    required: Vec<String>,
    /// Paths without rows that the survey chose by itself.
    optional: Vec<String>,
}

impl<'a> Findings<'a> {
    pub(crate) fn new(manifest: &Manifest, connector: &'a str, options: &'a Options) -> Self {
        let (plugin, version) = (manifest.name.clone(), manifest.version.clone());
        let report =
            Report { plugin, version, seed: options.seed, passed: true, notes: Vec::new(), checks: Vec::new() };
        Self { report, connector, options, required: Vec::new(), optional: Vec::new() }
    }

    pub(crate) fn note(&mut self, catalog: &Catalog, survey: &Survey) {
        let warnings = catalog.notes.iter().filter(|note| note.severity > Severity::Info).take(MAX_CATALOG_NOTES);
        let warnings = warnings.map(|note| format!("the plugin warns: {}", note.text));
        let read = survey.samples.iter().map(|sample| {
            let window = sample.probe.axis().map(|_| format!(" from {}", sample.window)).unwrap_or_default();
            format!("testing {} with {}{window}", sample.probe.target.path, crate::rows::count(sample.rows.len()))
        });
        let unread = survey.blanks.iter().map(|blank| format!("not testing {}: {}", blank.path, blank.reason));
        let left_out = (survey.left_out > 0).then(|| {
            let (left_out, all) = (survey.left_out, catalog.bindings.len());
            format!("{left_out} of the catalog's {all} paths and templates are left out; name any of them with --path")
        });
        self.report.notes.extend(warnings.chain(read).chain(unread).chain(left_out).map(|note| plain(&note)));
        for blank in &survey.blanks {
            if blank.named { &mut self.required } else { &mut self.optional }.push(blank.path.clone());
        }
    }

    pub(crate) fn add(&mut self, check: Check, findings: Vec<Finding>) {
        let is_among = |paths: &[String], finding: &Finding| finding.path.as_ref().is_some_and(|it| paths.contains(it));
        let lacks_required = findings.iter().any(|finding| is_among(&self.required, finding));
        // A path that a check does not apply to has shown as much, whatever a guess at another path came to.
        let shown = findings.iter().any(|finding| matches!(finding.verdict, Err(Miss::NotApplicable(_))));
        let counts = |finding: &Finding| {
            !(shown && matches!(finding.verdict, Err(Miss::NoData(_))) && is_among(&self.optional, finding))
        };
        let results: Vec<_> = findings.into_iter().filter(counts).map(|finding| self.result(check, finding)).collect();
        let status = match results.iter().map(|result| result.status).max().unwrap_or(Status::NoData) {
            Status::Passed if lacks_required => Status::NoData,
            status => status,
        };
        self.report.passed &= matches!(status, Status::Passed | Status::NotApplicable);
        self.report.checks.push(CheckReport { name: check.name(), status, results });
    }

    pub(crate) fn finish(self) -> Report {
        self.report
    }

    fn result(&self, check: Check, finding: Finding) -> PathReport {
        let reproduce = self.command(check, &finding);
        let (status, message, advice) = match finding.verdict {
            Ok(message) => (Status::Passed, message, None),
            Err(Miss::NoData(message)) => (Status::NoData, message, None),
            Err(Miss::NotApplicable(message)) => (Status::NotApplicable, message.into(), None),
            Err(Miss::Failed { flaw, found, backtrace }) => {
                let backtrace = backtrace.iter().map(|frame| plain(frame)).collect();
                (Status::Failed, found, Some(Advice { symptom: flaw.symptom, fix: flaw.fix, reproduce, backtrace }))
            }
        };
        PathReport { path: finding.path.as_deref().map(plain), status, message: plain(&message), advice }
    }

    /// The command that runs this one check again, on the same rows.
    fn command(&self, check: Check, finding: &Finding) -> String {
        let Options { command, paths, bounds, seed, .. } = self.options;
        let mut words = command.clone();
        let mut option = |name: &str, value: String| words.extend([name.into(), value]);
        option("--only", check.name().into());
        // No quoting makes a control character safe to paste. Without such a path, the same survey finds it again.
        match finding.path.as_ref().filter(|&path| plain(path) == *path) {
            Some(path) => option("--path", format!("{}/{path}", self.connector)),
            None => paths.iter().for_each(|path| option("--path", path.clone())),
        }
        let (from, to) = finding.window.map_or((bounds.min, bounds.max), |it| (Some(it.start), Some(it.end)));
        from.into_iter().for_each(|from| option("--from", from.to_string()));
        to.into_iter().for_each(|to| option("--to", to.to_string()));
        if check == Check::Pushdown {
            option("--seed", seed.to_string());
        }
        let words: Vec<_> = words.iter().map(|word| plain(word)).collect();
        // Only a nul cannot be quoted, and none is left.
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    }
}

/// The start of `text`, with escapes for what could steer a terminal or is not allowed in XML.
fn plain(text: &str) -> String {
    let (mut chars, mut plain) = (text.chars(), String::new());
    for c in chars.by_ref().take(MAX_LINE_CHARS) {
        if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') {
            plain.extend(c.escape_default())
        } else {
            plain.push(c)
        }
    }
    plain.extend(chars.next().map(|_| '…'));
    plain
}
