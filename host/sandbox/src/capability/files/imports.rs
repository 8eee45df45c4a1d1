//! `wasi:filesystem`. wasmtime-wasi enforces every rule; this passes each call on, and reports what it did.

use std::collections::HashMap;

use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::filesystem::WasiFilesystemView;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{self, *};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use crate::{guest::Guest, tape::Touch};

const RULE: &str = "granted folders are read-only, and no path may lead out of one";

/// What the host keeps for one instance: the capability that each descriptor stems from, such as `files.data`.
#[derive(Default)]
pub(crate) struct State(HashMap<u32, String>);

type Fd = Resource<Descriptor>;

pub(in crate::capability) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    preopens::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)?;
    types::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)
}

impl Guest {
    fn report_refusal<T>(&self, descriptor: u32, operation: &str, result: FsResult<T>) -> FsResult<T> {
        if matches!(&result, Err(error) if error.downcast_ref() == Some(&ErrorCode::NotPermitted)) {
            let capability = self.files.0.get(&descriptor).map_or("files", String::as_str);
            self.deny(capability, &format!("{}: {RULE}", operation.replace('_', "-")));
        }
        result
    }
}

impl preopens::Host for Guest {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let directories = preopens::Host::get_directories(&mut self.filesystem())?;
        for (descriptor, mount) in &directories {
            let Some((need, folder)) = self.connector.capabilities.files.get_key_value(mount.trim_start_matches('/'))
            else {
                continue;
            };
            self.files.0.insert(descriptor.rep(), format!("files.{need}"));
            self.tape.touch(|touched| touched.root(descriptor.rep(), need, folder.path()));
        }
        Ok(directories)
    }
}

/// Passes on methods whose first argument is a descriptor.
macro_rules! pass_on {
    ($(async fn $name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        async fn $name(&mut self, fd: Fd, $($argument: $kind),*) -> FsResult<$result> {
            let (descriptor, result) = (fd.rep(), HostDescriptor::$name(&mut self.filesystem(), fd, $($argument),*).await);
            self.report_refusal(descriptor, stringify!($name), result)
        }
    )*};
    ($(fn $name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        fn $name(&mut self, fd: Fd, $($argument: $kind),*) -> FsResult<$result> {
            let (descriptor, result) = (fd.rep(), HostDescriptor::$name(&mut self.filesystem(), fd, $($argument),*));
            self.report_refusal(descriptor, stringify!($name), result)
        }
    )*};
}

impl HostDescriptor for Guest {
    pass_on! {
        async fn advise(offset: Filesize, length: Filesize, advice: Advice) -> ();
        async fn create_directory_at(path: String) -> ();
        async fn get_flags() -> DescriptorFlags;
        async fn get_type() -> DescriptorType;
        async fn link_at(flags: PathFlags, path: String, to: Fd, to_path: String) -> ();
        async fn metadata_hash() -> MetadataHashValue;
        async fn metadata_hash_at(flags: PathFlags, path: String) -> MetadataHashValue;
        async fn read(length: Filesize, offset: Filesize) -> (Vec<u8>, bool);
        async fn readlink_at(path: String) -> String;
        async fn remove_directory_at(path: String) -> ();
        async fn rename_at(path: String, to: Fd, to_path: String) -> ();
        async fn set_size(size: Filesize) -> ();
        async fn set_times(accessed: NewTimestamp, modified: NewTimestamp) -> ();
        async fn set_times_at(flags: PathFlags, path: String, accessed: NewTimestamp, modified: NewTimestamp) -> ();
        async fn stat() -> DescriptorStat;
        async fn symlink_at(target: String, path: String) -> ();
        async fn sync() -> ();
        async fn sync_data() -> ();
        async fn unlink_file_at(path: String) -> ();
        async fn write(bytes: Vec<u8>, offset: Filesize) -> Filesize;
    }

    pass_on! {
        fn append_via_stream() -> Resource<DynOutputStream>;
        fn read_via_stream(offset: Filesize) -> Resource<DynInputStream>;
        fn write_via_stream(offset: Filesize) -> Resource<DynOutputStream>;
    }

    async fn open_at(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
        how: OpenFlags,
        access: DescriptorFlags,
    ) -> FsResult<Fd> {
        let from = fd.rep();
        // Opening a named pipe would hold a thread until something writes to it.
        let found = HostDescriptor::stat_at(&mut self.filesystem(), Fd::new_borrow(from), follow, path.clone()).await;
        if found.is_ok_and(|stat| !matches!(stat.type_, DescriptorType::RegularFile | DescriptorType::Directory)) {
            return Err(ErrorCode::Unsupported.into());
        }
        let opened = HostDescriptor::open_at(&mut self.filesystem(), fd, follow, path.clone(), how, access).await;
        let opened = self.report_refusal(from, "open_at", opened)?;
        if let Some(capability) = self.files.0.get(&from).cloned() {
            self.connector.observer.used(&capability);
            self.files.0.insert(opened.rep(), capability);
        }
        self.tape.touch(|touched| touched.path(from, &path, Touch::Content, Some(opened.rep())));
        Ok(opened)
    }

    async fn stat_at(&mut self, fd: Fd, follow: PathFlags, path: String) -> FsResult<DescriptorStat> {
        let (from, stat) = (fd.rep(), HostDescriptor::stat_at(&mut self.filesystem(), fd, follow, path.clone()).await);
        let stat = self.report_refusal(from, "stat_at", stat)?;
        self.tape.touch(|touched| touched.path(from, &path, Touch::Metadata, None));
        Ok(stat)
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let (from, entries) = (fd.rep(), HostDescriptor::read_directory(&mut self.filesystem(), fd).await?);
        self.tape.touch(|touched| touched.path(from, ".", Touch::Listing, None));
        Ok(entries)
    }

    async fn is_same_object(&mut self, one: Fd, other: Fd) -> wasmtime::Result<bool> {
        HostDescriptor::is_same_object(&mut self.filesystem(), one, other).await
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        self.files.0.remove(&fd.rep());
        HostDescriptor::drop(&mut self.filesystem(), fd)
    }
}

impl HostDirectoryEntryStream for Guest {
    async fn read_directory_entry(
        &mut self,
        entries: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        self.filesystem().read_directory_entry(entries).await
    }

    fn drop(&mut self, entries: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        HostDirectoryEntryStream::drop(&mut self.filesystem(), entries)
    }
}

impl types::Host for Guest {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(&mut self, error: Resource<wasmtime::Error>) -> wasmtime::Result<Option<ErrorCode>> {
        self.filesystem().filesystem_error_code(error)
    }
}
