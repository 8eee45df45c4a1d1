//! The log on disk: `audit.jsonl`, and the older `audit.1.jsonl` to `audit.9.jsonl`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use bulkhead_sandbox::Digest;

use super::{Line, chain};

const FILES: usize = 10;
const ROTATE_AT: u64 = 10_000_000;

pub(super) fn path(state_dir: &Path, age: usize) -> PathBuf {
    state_dir.join(if age == 0 { "audit.jsonl".into() } else { format!("audit.{age}.jsonl") })
}

/// The files as they are at one moment, the oldest first.
pub(super) struct Snapshot {
    files: Vec<(PathBuf, io::Take<File>)>,
    /// Whether there are so many that older ones may have made way.
    pub(super) is_full: bool,
}

impl Snapshot {
    pub(super) fn take(state_dir: &Path) -> io::Result<Self> {
        let folder = if_found(File::open(state_dir))?;
        folder.as_ref().map(File::lock_shared).transpose()?;
        Self::under_lock(state_dir)
    }

    fn under_lock(state_dir: &Path) -> io::Result<Self> {
        let mut files = Vec::new();
        for path in (0..FILES).rev().map(|age| path(state_dir, age)) {
            if let Some(file) = if_found(File::open(&path))? {
                let length = file.metadata()?.len().min(10 * ROTATE_AT);
                files.push((path, file.take(length)));
            }
        }
        Ok(Self { is_full: files.len() == FILES, files })
    }

    /// Gives `each` every line, with its file and number.
    pub(super) fn each_line(self, mut each: impl FnMut(&Path, usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
        for (path, file) in self.files {
            for (position, line) in BufReader::new(file).split(b'\n').enumerate() {
                each(&path, position + 1, &line?)?;
            }
        }
        Ok(())
    }
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(None) } else { Err(error) })
}

pub(super) struct Writer {
    pub(super) state_dir: PathBuf,
    /// The chain's head, with the newest file's inode and length for which it holds.
    head: Option<(Digest, (u64, u64))>,
}

impl Writer {
    pub(super) fn new(state_dir: &Path) -> Self {
        Self { state_dir: state_dir.into(), head: None }
    }

    pub(super) fn append(&mut self, lines: &[Line]) -> io::Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        // Commands write too, and two writers must not both continue from one line.
        let folder = File::open(&self.state_dir)?;
        folder.lock()?;
        let mut file = self.open_newest()?;
        let (inode, length) = identity(&file)?;
        let mut head = match self.head.take() {
            Some((head, known)) if known == (inode, length) => head,
            _ => chain::head(Snapshot::under_lock(&self.state_dir)?)?,
        };
        let mut text = Vec::new();
        if length >= ROTATE_AT {
            file = self.rotate()?;
        } else if length > 0 && last_byte(&file, length)? != b'\n' {
            // A crash has cut the last line short.
            text.push(b'\n');
        }
        for line in lines {
            head = chain::write_sealed(&mut text, line, head)?;
        }
        file.write_all(&text)?;
        file.sync_data()?;
        self.head = Some((head, identity(&file)?));
        Ok(())
    }

    fn open_newest(&self) -> io::Result<File> {
        File::options().create(true).read(true).append(true).mode(0o600).open(path(&self.state_dir, 0))
    }

    fn rotate(&self) -> io::Result<File> {
        for age in (1..FILES).rev() {
            if_found(fs::rename(path(&self.state_dir, age - 1), path(&self.state_dir, age)))?;
        }
        self.open_newest()
    }
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|file| (file.ino(), file.len()))
}

fn last_byte(file: &File, length: u64) -> io::Result<u8> {
    let mut byte = [0];
    file.read_exact_at(&mut byte, length - 1).map(|()| u8::from_be_bytes(byte))
}

#[cfg(test)]
mod tests {
    use super::super::{Event, summarize};
    use super::*;

    /// What a release wrote must open in every later one, so this text never changes.
    const FORMAT_1: &str = r#"{"time":"2026-03-01T00:00:00Z","connector":"mill","event":"used","counts":{"index":2}}
{"time":"2026-03-01T00:00:00Z","connector":"mill","event":"denied","capability":"sockets","phase":"get-range","rule":"no","count":3}
"#;

    #[test]
    fn a_full_file_makes_way_and_only_the_oldest_is_lost() {
        let state = tempfile::tempdir().unwrap();
        (0..FILES).for_each(|age| fs::write(path(state.path(), age), FORMAT_1).unwrap());
        File::options().write(true).open(path(state.path(), 0)).unwrap().set_len(ROTATE_AT).unwrap();
        let event = Event::Used { counts: [("index".into(), 100)].into() };
        Writer::new(state.path()).append(&[Line::now("mill", event)]).unwrap();

        assert_eq!(fs::read_dir(state.path()).unwrap().count(), FILES);
        let mill = &summarize(state.path()).unwrap()["mill"];
        assert_eq!((mill.used["index"], mill.denied.values().sum()), (100 + 9 * 2, 9 * 3));
    }
}
