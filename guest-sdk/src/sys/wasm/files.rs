//! Files over `wasi:filesystem`, since `std::fs` does not work on `wasm32-unknown-unknown`.

use std::io;

use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{Descriptor, DescriptorFlags, DescriptorType, ErrorCode, OpenFlags, PathFlags};

use crate::files::Entry;

pub(crate) struct Directory(Descriptor);

impl Directory {
    pub(crate) fn granted(name: &str) -> Option<Self> {
        let found = preopens::get_directories().into_iter().find(|(_, path)| path.strip_prefix('/') == Some(name));
        found.map(|(descriptor, _)| Self(descriptor))
    }

    pub(crate) fn names(&self, path: &str) -> io::Result<Vec<String>> {
        let directory = self.open_at(path, OpenFlags::DIRECTORY)?;
        let entries = directory.read_directory().map_err(io_error)?;
        let names = std::iter::from_fn(|| entries.read_directory_entry().transpose());
        // A name that is not UTF-8 cannot be opened through WASI, and should not hide its neighbours.
        let readable = names.filter(|entry| !matches!(entry, Err(ErrorCode::IllegalByteSequence)));
        readable.map(|entry| entry.map(|entry| entry.name).map_err(io_error)).collect()
    }

    pub(crate) fn entry(&self, path: &str) -> io::Result<Entry> {
        let stat = self.0.stat_at(PathFlags::SYMLINK_FOLLOW, path).map_err(io_error)?;
        Ok(match stat.type_ {
            DescriptorType::RegularFile => {
                Entry::File { size: stat.size, modified: stat.data_modification_timestamp.map(super::ticks) }
            }
            DescriptorType::Directory => Entry::Directory,
            _ => Entry::Other,
        })
    }

    pub(crate) fn open(&self, path: &str) -> io::Result<File> {
        Ok(File { descriptor: self.open_at(path, OpenFlags::empty())?, position: 0 })
    }

    fn open_at(&self, path: &str, flags: OpenFlags) -> io::Result<Descriptor> {
        self.0.open_at(PathFlags::SYMLINK_FOLLOW, path, flags, DescriptorFlags::READ).map_err(io_error)
    }
}

/// A file that is open for reading.
pub struct File {
    descriptor: Descriptor,
    position: u64,
}

impl io::Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (bytes, _) = self.descriptor.read(buffer.len() as u64, self.position).map_err(io_error)?;
        let count = bytes.as_slice().read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl io::Seek for File {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        let position = match to {
            io::SeekFrom::Start(position) => Some(position),
            io::SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            io::SeekFrom::End(offset) => self.descriptor.stat().map_err(io_error)?.size.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

fn io_error(code: ErrorCode) -> io::Error {
    match code {
        ErrorCode::NoEntry => io::ErrorKind::NotFound.into(),
        ErrorCode::Access | ErrorCode::NotPermitted => io::ErrorKind::PermissionDenied.into(),
        other => io::Error::other(other.name()),
    }
}
