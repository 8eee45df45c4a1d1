//! Read-only access to the folders that the operator granted.

use std::io;

use crate::model::Ticks;
pub use crate::sys::File;
use crate::{Error, Result, sys};

/// Deep enough for `site/line/year/month/day`, and it ends a loop of symbolic links.
const MAX_DEPTH: usize = 8;

/// A granted folder. Paths inside it use `/`, and cannot lead out of it.
pub struct Folder(sys::Directory);

/// A file in a [`Folder`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileInfo {
    /// The path from the folder.
    pub path: String,
    /// The length in bytes.
    pub size: u64,
    /// When it was last written, if the file system says.
    pub modified: Option<Ticks>,
}

/// What a path leads to.
pub(crate) enum Entry {
    File { size: u64, modified: Option<Ticks> },
    Directory,
    Other,
}

impl Folder {
    /// The folder granted for the need `files.NAME` of the manifest.
    pub fn granted(name: &str) -> Result<Self> {
        let missing =
            || Error::configuration(format!("files.{name} is not granted; name it in the manifest and grant it"));
        sys::Directory::granted(name).map(Self).ok_or_else(missing)
    }

    /// Every file in the folder and its subfolders, in the order of their paths. Names that start with a dot are left
    /// out, and so are links that lead nowhere or out of the folder.
    pub fn files(&self) -> io::Result<Vec<FileInfo>> {
        let mut files = Vec::new();
        let mut pending = vec![(String::new(), 0)];
        while let Some((prefix, depth)) = pending.pop() {
            for name in self.0.names(&format!("{prefix}."))?.into_iter().filter(|name| !name.starts_with('.')) {
                let path = format!("{prefix}{name}");
                match self.0.entry(&path) {
                    Ok(Entry::File { size, modified }) => files.push(FileInfo { path, size, modified }),
                    Ok(Entry::Directory) if depth < MAX_DEPTH => pending.push((format!("{path}/"), depth + 1)),
                    Ok(Entry::Directory | Entry::Other) | Err(_) => {}
                }
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    /// Opens a file, which implements [`io::Read`] and [`io::Seek`]. Each read is a call to the host, so buffer them.
    pub fn open(&self, path: &str) -> io::Result<File> {
        self.0.open(path).map_err(|error| io::Error::new(error.kind(), format!("cannot open {path:?}: {error}")))
    }
}
