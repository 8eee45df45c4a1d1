use std::{fs, io, path::PathBuf, time::UNIX_EPOCH};

use crate::{files::Entry, model::Ticks};

pub(crate) struct Directory(PathBuf);

impl Directory {
    pub(crate) fn granted(name: &str) -> Option<Self> {
        super::CURRENT.with_borrow(|host| host.folders.get(name).cloned().map(Self))
    }

    pub(crate) fn names(&self, path: &str) -> io::Result<Vec<String>> {
        fs::read_dir(self.0.join(path))?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    pub(crate) fn entry(&self, path: &str) -> io::Result<Entry> {
        let metadata = fs::metadata(self.0.join(path))?;
        let age = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(if metadata.is_file() {
            Entry::File { size: metadata.len(), modified: age.map(|age| Ticks::UNIX_EPOCH + age) }
        } else if metadata.is_dir() {
            Entry::Directory
        } else {
            Entry::Other
        })
    }

    pub(crate) fn open(&self, path: &str) -> io::Result<File> {
        fs::File::open(self.0.join(path)).map(File)
    }
}

/// A file that is open for reading.
pub struct File(fs::File);

impl io::Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl io::Seek for File {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}
