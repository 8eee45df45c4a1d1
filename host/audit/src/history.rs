//! The audit log, shown and verified.

use std::{io, io::Write, path::Path};

use bulkhead_runtime::audit_log::{self, Entry, Seal};
use bulkhead_sandbox::Digest;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::words::plain;

/// Past this, broken seals are only shown in their place.
const MAX_BREAKS: usize = 100;

/// What the chain of hashes says of a whole log.
#[derive(Default, Serialize)]
pub struct Verification {
    lines: usize,
    /// The lines whose predecessors are not as they were written.
    breaks: Vec<String>,
    /// Lines at the end that no hash covers.
    unsealed: usize,
    /// Whether older files have made way, so that the oldest lines cannot be checked.
    start_rotated_away: bool,
    /// Depends on every line. Kept elsewhere, it is the next audit's anchor.
    head: Option<Digest>,
    /// Whether the log once had the anchor as its head, if one was given.
    has_anchor: Option<bool>,
}

/// Prints the log as text, but for the counts of use.
pub fn write_text(state_dir: &Path, anchor: Option<Digest>, out: &mut impl Write) -> io::Result<Verification> {
    let mut has_chain = false;
    let verification = verify(state_dir, anchor, |entry, fields| {
        has_chain |= entry.seal != Seal::Absent;
        if has_chain && entry.seal == Seal::Absent && fields.is_some() {
            writeln!(out, "NO HASH: {} was edited or put in, unless an older release wrote it", place(entry))?;
        }
        if entry.seal == Seal::Broken {
            writeln!(out, "BROKEN: what comes before {} has been changed, removed or added", place(entry))?;
        }
        match fields {
            Some(fields) if fields.get("event").is_some_and(|event| event == "used") => Ok(()),
            Some(fields) => writeln!(out, "{}", plain(&sentence(fields))),
            None => writeln!(out, "{} cannot be read, as after a crash", place(entry)),
        }
    })?;
    verification.write_text(out).map(|()| verification)
}

/// Prints `entries`, each as it is written and with its `seal`, and then `verification`.
pub fn write_json(state_dir: &Path, anchor: Option<Digest>, out: &mut impl Write) -> io::Result<Verification> {
    let mut separator = "";
    write!(out, "{{\"schema_version\":1,\"entries\":[")?;
    let verification = verify(state_dir, anchor, |entry, fields| {
        let mut fields = fields.unwrap_or_default();
        fields.extend([("place".into(), place(entry).into()), ("seal".into(), json!(entry.seal))]);
        write!(out, "{}\n{}", std::mem::replace(&mut separator, ","), Value::Object(fields))
    })?;
    writeln!(out, "\n],\"intact\":{},\"verification\":{}}}", verification.is_intact(), json!(verification))?;
    Ok(verification)
}

fn verify(
    state_dir: &Path,
    anchor: Option<Digest>,
    mut each: impl FnMut(&Entry<'_>, Option<Map<String, Value>>) -> io::Result<()>,
) -> io::Result<Verification> {
    let mut found = Verification { has_anchor: anchor.map(|_| false), ..Verification::default() };
    audit_log::read(state_dir, |entry| {
        found.lines += 1;
        found.head = Some(entry.head);
        found.unsealed = if entry.seal == Seal::Absent { found.unsealed + 1 } else { 0 };
        found.start_rotated_away |= entry.seal == Seal::Oldest;
        if entry.seal == Seal::Broken && found.breaks.len() < MAX_BREAKS {
            found.breaks.push(place(&entry));
        }
        if anchor == Some(entry.head) {
            found.has_anchor = Some(true);
        }
        each(&entry, serde_json::from_slice(entry.text).ok())
    })?;
    Ok(found)
}

impl Verification {
    /// Whether no seal is broken, and the anchor was found.
    pub fn is_intact(&self) -> bool {
        self.breaks.is_empty() && self.has_anchor != Some(false)
    }

    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        match (self.lines, self.breaks.is_empty()) {
            (0, _) => writeln!(
                out,
                "The audit log is empty: no host has served from this state folder, or the log was removed."
            )?,
            (lines, true) => writeln!(out, "\n{lines} entries, counts of use included. No seal is broken.")?,
            (lines, false) => {
                writeln!(out, "\n{lines} entries. THE CHAIN IS BROKEN before {}.", self.breaks.join(", "))?
            }
        }
        if self.unsealed > 0 {
            writeln!(
                out,
                "The last {} have no hash, so nothing vouches for them until a host writes the next.",
                self.unsealed
            )?;
        }
        if self.start_rotated_away {
            writeln!(out, "Older files have made way, so the chain starts with the oldest sealed entry that is left.")?;
        }
        match self.has_anchor {
            Some(true) => writeln!(out, "The anchor is in the chain.")?,
            Some(false) => writeln!(
                out,
                "THE ANCHOR IS NOT IN THE CHAIN: the log was rewritten or cut short, or that entry has made way."
            )?,
            None => {
                writeln!(out, "Without --anchor, a log that was cut short or rewritten whole would look the same.")?
            }
        }
        self.head
            .map_or(Ok(()), |head| writeln!(out, "Keep this on another machine, for the next audit: --anchor {head}"))
    }
}

fn place(entry: &Entry<'_>) -> String {
    format!("{}:{}", entry.file.file_name().unwrap_or_default().display(), entry.number)
}

/// This goes by the fields and not by their types, so that it shows the entries of any release.
fn sentence(mut fields: Map<String, Value>) -> String {
    let mut take = |name| match fields.shift_remove(name) {
        Some(Value::String(text)) => text,
        None | Some(Value::Null) => String::new(),
        Some(other) => other.to_string(),
    };
    let [time, connector, event, direction, key, _] =
        ["time", "connector", "event", "direction", "key", "previous"].map(&mut take);
    let direction =
        if matches!(direction.as_str(), "" | "neutral") { String::new() } else { format!(" ({direction})") };
    let details = if event == "changed" {
        let [old, new] = ["old", "new"]
            .map(|side| fields.get(side).filter(|value| !value.is_null()).map_or("unset".into(), Value::to_string));
        format!(" {key}: {old} -> {new}")
    } else {
        let is_telling = |value: &Value| ![Value::Null, json!([]), json!({})].contains(value);
        fields.iter().filter(|(_, value)| is_telling(value)).map(|(name, value)| format!(" {name}={value}")).collect()
    };
    let subject = if connector.is_empty() { "(host)" } else { &connector };
    format!("{time:.19}Z {subject}: {event}{direction}{details}")
}
