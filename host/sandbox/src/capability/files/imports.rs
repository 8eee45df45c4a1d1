//! `wasi:filesystem`. wasmtime-wasi enforces every rule; this runs each call on its folder's threads, and reports what
//! it did.

use std::{collections::HashMap, fs, sync::Arc};

use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::filesystem::{Dir, WasiFilesystemCtxView, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::types::{self, *};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};
use wasmtime_wasi::{FsPerms, OpenMode};

use super::stream::{FileStream, OpenFile};
use super::{Files, Folder};
use crate::capability::import::Access;
use crate::{Blame, Fault, FaultKind, guest::Guest, transcript::Touch};

/// It must be the very version that wasmtime-wasi links, whose function this replaces with one that can wait.
const PREOPENS: &str = "wasi:filesystem/preopens@0.2.12";
const RULE: &str = "granted folders are read-only, and no path may lead out of one";

type Fd = Resource<Descriptor>;

/// One instance's open descriptors.
#[derive(Default)]
struct OpenFiles(HashMap<u32, OpenFile>);

/// The folder of each of its open listings.
#[derive(Default)]
struct Listings(HashMap<u32, Arc<Folder>>);

pub(super) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.instance(PREOPENS)?.func_wrap_async("get-directories", |mut store, (): ()| {
        Box::new(async move { Ok((store.data_mut().open_folders().await?,)) })
    })?;
    types::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)
}

impl Guest {
    /// Folders are opened only when a guest asks for them, so a call that reads the index never waits for a share.
    async fn open_folders(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let mut opened = Vec::new();
        for folder in self.caller.connector.capabilities.all::<Folder>().collect::<Vec<_>>() {
            let (name, path) = (&folder.name, folder.path.clone());
            let _wait = self.caller.upstream.wait_on(&format!("files.{name}"));
            // With the dot, anything but a folder is refused. A named pipe would wait for a writer.
            let file = folder.threads.run(move || fs::File::open(path.join("."))).await.map_err(|error| {
                let message = format!("cannot open {}, the folder of files.{name}: {error}", folder.path.display());
                Fault::new(Blame::Source, FaultKind::Reported, message)
            })?;
            // Its calls may block the thread that they are on, as that is one of the folder's.
            let fd = self.table.push(Descriptor::Dir(Dir::new(file, FsPerms::ReadOnly, OpenMode::READ, true)))?;
            self.keep_open(&fd, folder.clone())?;
            if let Some(mut touched) = self.caller.record_mode.touched() {
                touched.root(fd.rep(), name, &folder.path);
            }
            opened.push((fd, format!("/{name}")));
        }
        Ok(opened)
    }

    fn keep_open(&mut self, fd: &Fd, folder: Arc<Folder>) -> wasmtime::Result<()> {
        let file = match self.table.get(fd)? {
            Descriptor::File(file) => file.file.clone(),
            Descriptor::Dir(dir) => dir.dir.clone(),
        };
        self.instance_state.get::<OpenFiles>().0.insert(fd.rep(), OpenFile::new(folder, file));
        Ok(())
    }

    fn open_file(&mut self, descriptor: u32) -> FsResult<&OpenFile> {
        Ok(self.instance_state.get::<OpenFiles>().0.get(&descriptor).ok_or(ErrorCode::BadDescriptor)?)
    }

    /// The table goes along, so if the call hangs and the guest is dropped, what it had open stays with that thread.
    async fn on_folder_thread<T: Send + 'static>(
        &mut self,
        descriptor: u32,
        operation: &str,
        call: impl FnOnce(&mut WasiFilesystemCtxView<'_>) -> FsResult<T> + Send + 'static,
    ) -> FsResult<T> {
        let folder = self.open_file(descriptor)?.folder.clone();
        let _wait = self.caller.upstream.wait_on(&format!("files.{}", folder.name));
        let mut table = std::mem::take(&mut self.table);
        let work =
            move || (call(&mut WasiFilesystemCtxView { ctx: &mut Default::default(), table: &mut table }), table);
        let (result, table) = folder.threads.run(work).await;
        self.table = table;
        self.report_refusal(descriptor, operation, result)
    }

    fn report_refusal<T>(&mut self, descriptor: u32, operation: &str, result: FsResult<T>) -> FsResult<T> {
        if matches!(&result, Err(error) if error.downcast_ref() == Some(&ErrorCode::NotPermitted)) {
            let need = format!("files.{}", self.open_file(descriptor)?.folder.name);
            self.caller.deny(&need, &format!("{}: {RULE}", operation.replace('_', "-")));
        }
        result
    }

    /// To a guest, a file that `only` leaves out is not there. No link is then followed, as it could lead to one.
    fn look_up(&mut self, from: &Fd, follow: PathFlags, path: &str) -> FsResult<PathFlags> {
        let folder = &self.open_file(from.rep())?.folder;
        match (folder.shows(path), &folder.only) {
            (false, _) => Err(ErrorCode::NoEntry.into()),
            (true, Some(_)) => Ok(PathFlags::empty()),
            (true, None) => Ok(follow),
        }
    }

    fn note_touch(&self, from: u32, path: &str, touch: Touch, opened: Option<u32>) {
        if let Some(mut touched) = self.caller.record_mode.touched() {
            touched.path(from, path, touch, opened);
        }
    }
}

/// wasmtime-wasi's functions are futures even where they block.
fn block_on<T>(call: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(call)
}

/// Passes on methods whose first argument is a descriptor.
macro_rules! pass_on {
    ($(async fn $name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        async fn $name(&mut self, fd: Fd, $($argument: $kind),*) -> FsResult<$result> {
            self.on_folder_thread(fd.rep(), stringify!($name), move |files| {
                block_on(HostDescriptor::$name(files, fd, $($argument),*))
            })
            .await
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
        async fn read(length: Filesize, offset: Filesize) -> (Vec<u8>, bool);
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

    // These are refused before they touch the file.
    pass_on! {
        fn append_via_stream() -> Resource<DynOutputStream>;
        fn write_via_stream(offset: Filesize) -> Resource<DynOutputStream>;
    }

    async fn metadata_hash_at(&mut self, fd: Fd, follow: PathFlags, path: String) -> FsResult<MetadataHashValue> {
        let follow = self.look_up(&fd, follow, &path)?;
        self.on_folder_thread(fd.rep(), "metadata_hash_at", move |files| {
            block_on(HostDescriptor::metadata_hash_at(files, fd, follow, path))
        })
        .await
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        self.look_up(&fd, PathFlags::empty(), &path)?;
        self.on_folder_thread(fd.rep(), "readlink_at", move |files| {
            block_on(HostDescriptor::readlink_at(files, fd, path))
        })
        .await
    }

    fn read_via_stream(&mut self, fd: Fd, offset: Filesize) -> FsResult<Resource<DynInputStream>> {
        if let Descriptor::Dir(_) = self.table.get(&fd)? {
            return Err(ErrorCode::IsDirectory.into());
        }
        let stream: DynInputStream = Box::new(FileStream::new(self.open_file(fd.rep())?.clone(), offset));
        Ok(self.table.push(stream)?)
    }

    async fn open_at(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
        how: OpenFlags,
        access: DescriptorFlags,
    ) -> FsResult<Fd> {
        let (from, follow, wanted) = (fd.rep(), self.look_up(&fd, follow, &path)?, path.clone());
        let open = move |files: &mut WasiFilesystemCtxView<'_>| {
            // Opening a named pipe would hold a thread until something writes to it.
            let found = block_on(HostDescriptor::stat_at(files, Fd::new_borrow(from), follow, wanted.clone()));
            if found.is_ok_and(|stat| !matches!(stat.type_, DescriptorType::RegularFile | DescriptorType::Directory)) {
                return Err(ErrorCode::Unsupported.into());
            }
            block_on(HostDescriptor::open_at(files, fd, follow, wanted, how, access))
        };
        let opened = self.on_folder_thread(from, "open_at", open).await?;
        let name = self.open_file(from)?.folder.name.clone();
        let folder = self.caller.import::<Files>(&name, Access::Read).map_err(|_| ErrorCode::NotPermitted)?.granted;
        self.keep_open(&opened, folder).map_err(FsError::trap)?;
        self.note_touch(from, &path, Touch::Content, Some(opened.rep()));
        Ok(opened)
    }

    async fn stat_at(&mut self, fd: Fd, follow: PathFlags, path: String) -> FsResult<DescriptorStat> {
        let (from, follow, wanted) = (fd.rep(), self.look_up(&fd, follow, &path)?, path.clone());
        let stat = self
            .on_folder_thread(from, "stat_at", move |files| {
                block_on(HostDescriptor::stat_at(files, fd, follow, wanted))
            })
            .await?;
        self.note_touch(from, &path, Touch::Metadata, None);
        Ok(stat)
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let from = fd.rep();
        let entries = self
            .on_folder_thread(from, "read_directory", move |files| block_on(HostDescriptor::read_directory(files, fd)))
            .await?;
        let folder = self.open_file(from)?.folder.clone();
        match &folder.only {
            Some(names) => names.iter().for_each(|name| self.note_touch(from, name, Touch::Metadata, None)),
            None => self.note_touch(from, ".", Touch::Listing, None),
        }
        self.instance_state.get::<Listings>().0.insert(entries.rep(), folder);
        Ok(entries)
    }

    async fn is_same_object(&mut self, one: Fd, other: Fd) -> wasmtime::Result<bool> {
        let descriptor = one.rep();
        let compare = move |files: &mut WasiFilesystemCtxView<'_>| {
            block_on(HostDescriptor::is_same_object(files, one, other)).map_err(FsError::trap)
        };
        Ok(self.on_folder_thread(descriptor, "is_same_object", compare).await?)
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        let _last_to_let_go = self.instance_state.get::<OpenFiles>().0.remove(&fd.rep());
        HostDescriptor::drop(&mut self.filesystem(), fd)
    }
}

/// A listing is read whole when it is made.
impl HostDirectoryEntryStream for Guest {
    async fn read_directory_entry(
        &mut self,
        entries: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let folder =
            self.instance_state.get::<Listings>().0.get(&entries.rep()).ok_or(ErrorCode::BadDescriptor)?.clone();
        loop {
            match self.filesystem().read_directory_entry(Resource::new_borrow(entries.rep())).await {
                Ok(Some(entry)) if !folder.shows(&entry.name) => {}
                next => return next,
            }
        }
    }

    fn drop(&mut self, entries: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.instance_state.get::<Listings>().0.remove(&entries.rep());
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
