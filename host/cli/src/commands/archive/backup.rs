use std::io::{self, Write};
use std::{fs::File, path::PathBuf};

use anyhow::{Context, ensure};

use super::{Opened, Target, with_archive};
use crate::commands::Verdict;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,
    /// The file to make
    file: PathBuf,
}

pub(super) async fn run(Args { target, file }: Args) -> anyhow::Result<Verdict> {
    ensure!(!file.exists(), "{} exists, and may be the only good copy; choose another name", file.display());
    let unwritable = || format!("cannot write {}", file.display());
    let folder = std::path::absolute(&file)?.with_file_name("");
    with_archive(&target, async |Opened { name, archive, .. }| {
        // Only a whole copy gets the name.
        let partial =
            tempfile::Builder::new().prefix(".backup-").tempfile_in(&folder).with_context(unwritable)?.into_temp_path();
        archive.back_up(partial.to_path_buf()).await?;
        File::open(&partial)?.sync_all().with_context(unwritable)?;
        partial.persist_noclobber(&file).with_context(unwritable)?;
        File::open(&folder)?.sync_all().with_context(unwritable)?;
        Ok(writeln!(io::stdout(), "{name} is backed up in {}: {} bytes.", file.display(), file.metadata()?.len())?)
    })
    .await
}
