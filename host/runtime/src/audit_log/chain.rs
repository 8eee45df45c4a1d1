//! Each line holds, as `previous`, a SHA-256 that depends on all the lines before it.
//!
//! After such a line, the chain's head is that line's SHA-256. After any other (an earlier release's, or one that a crash
//! cut short) it is the SHA-256 of the head in hexadecimal and then the line. So the next line vouches for those too.

use std::{io, path::Path};

use bulkhead_sandbox::Digest;
use serde::{Deserialize, Serialize};

use super::{Line, files::Snapshot};

/// One line of the log, checked against those before it.
pub struct Entry<'a> {
    /// The file that holds it.
    pub file: &'a Path,
    /// Its number there.
    pub number: usize,
    /// As it is written.
    pub text: &'a [u8],
    /// What it proves of the lines before it.
    pub seal: Seal,
    /// The chain's head after it.
    pub head: Digest,
}

/// What a line proves of the lines before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Seal {
    /// They are as they were when it was written.
    Sound,
    /// They are not.
    Broken,
    /// Nothing: it has no hash.
    Absent,
    /// Nothing: it is the oldest with a hash, and older files have made way.
    Oldest,
}

#[derive(Deserialize)]
struct Link {
    previous: Digest,
}

#[derive(Serialize)]
struct Sealed<'a> {
    #[serde(flatten)]
    line: &'a Line,
    previous: Digest,
}

/// Gives `each` the log's lines, the oldest first.
pub fn read(state_dir: &Path, each: impl FnMut(Entry<'_>) -> io::Result<()>) -> io::Result<()> {
    follow(Snapshot::take(state_dir)?, each).map(drop)
}

pub(super) fn head(log: Snapshot) -> io::Result<Digest> {
    follow(log, |_| Ok(()))
}

fn follow(log: Snapshot, mut each: impl FnMut(Entry<'_>) -> io::Result<()>) -> io::Result<Digest> {
    let (mut head, mut may_lack_start) = (Digest::of(""), log.is_full);
    log.each_line(|file, number, text| {
        let seal = match serde_json::from_slice(text) {
            Err(_) => Seal::Absent,
            Ok(Link { previous }) if previous == head => Seal::Sound,
            Ok(_) if may_lack_start => Seal::Oldest,
            Ok(_) => Seal::Broken,
        };
        if seal == Seal::Absent {
            head = Digest::of([head.to_string().as_bytes(), text].concat());
        } else {
            (head, may_lack_start) = (Digest::of(text), false);
        }
        each(Entry { file, number, text, seal, head })
    })?;
    Ok(head)
}

/// Adds `line` to `text`, and gives the new head.
pub(super) fn write_sealed(text: &mut Vec<u8>, line: &Line, previous: Digest) -> io::Result<Digest> {
    let sealed = serde_json::to_vec(&Sealed { line, previous })?;
    text.extend(&sealed);
    text.push(b'\n');
    Ok(Digest::of(sealed))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::super::{archive_changed, files::path};
    use super::Seal::*;
    use super::*;

    fn seals(state: &Path) -> Vec<Seal> {
        let mut seals = Vec::new();
        let keep = |entry: Entry<'_>| {
            seals.push(entry.seal);
            Ok(())
        };
        read(state, keep).unwrap();
        seals
    }

    #[test]
    fn an_edit_or_a_removal_breaks_the_next_seal_and_a_crash_does_not() {
        let state = tempfile::tempdir().unwrap();
        let (state, file) = (state.path(), path(state.path(), 0));
        fs::write(&file, "{\"event\":\"unsealed\"}\n{\"event\":\"cut sh").unwrap();
        for archive in ["first", "second", "third"] {
            archive_changed(state, archive, String::new()).unwrap();
        }
        assert_eq!(seals(state), [Absent, Absent, Sound, Sound, Sound]);

        let text = fs::read_to_string(&file).unwrap();
        let without = |word| text.split_inclusive('\n').filter(|line| !line.contains(word)).collect::<String>();
        for (changed, expected) in [
            (text.replace("unsealed", "other"), &[Absent, Absent, Broken, Sound, Sound][..]),
            (text.replace("second", "other"), &[Absent, Absent, Sound, Sound, Broken]),
            (without("second"), &[Absent, Absent, Sound, Broken]),
            (without("unsealed"), &[Absent, Broken, Sound, Sound]),
        ] {
            fs::write(&file, changed).unwrap();
            assert_eq!(seals(state), expected);
        }
    }
}
