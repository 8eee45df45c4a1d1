use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use bulkhead_archive::{Archive, Batch, Written};

use super::csv_file::{CsvFile, Reading};
use super::{Opened, Target, attach, with_archive};
use crate::commands::{Verdict, refuse};

/// Who the rows count as written by.
const WRITER: &str = "import";

#[derive(clap::Args)]
#[command(after_help = "The whole file is checked before any of it is stored.")]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,
    /// A header of Series, Timestamp and any of the archive's columns, and a line for each row
    file: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

pub(super) async fn run(Args { target, file, reading }: Args) -> anyhow::Result<Verdict> {
    ensure!(file.is_file(), "{} is not a file; it is read twice, so a pipe will not do", file.display());
    let config = target.config.read()?;
    let (name, settings) = target.choose_one(&config)?;
    if attach(&config, name, settings).await?.is_none() {
        Archive::open(name, settings, &config.state_dir(), config.base_dir(), config.host.max_retroactive_reach)
            .await?;
    }
    let mut mistake = None;
    let verdict = with_archive(&target, async |opened| {
        let open = || CsvFile::open(&file, &reading, &opened.archive.schemas().series);
        let check = |mut rows: CsvFile| {
            while next_batch(&mut rows, &opened.archive)?.is_some() {}
            anyhow::Ok(())
        };
        mistake = open().and_then(check).err();
        if mistake.is_some() { Ok(()) } else { store(opened, open()?, &file).await }
    });
    let verdict = verdict.await?;
    mistake
        .map_or(Ok(verdict), |mistake| refuse(format_args!("nothing is imported from {}: {mistake:#}", file.display())))
}

fn next_batch(rows: &mut CsvFile, archive: &Archive) -> anyhow::Result<Option<Batch>> {
    let (mut batch, page) = (archive.batch(WRITER), rows.next_page()?);
    let is_empty = page.is_empty();
    for ((series, parent), rows) in page {
        batch.add(&series, parent.as_deref(), rows)?;
    }
    Ok((!is_empty).then_some(batch))
}

async fn store(opened: &Opened, mut rows: CsvFile, file: &Path) -> anyhow::Result<()> {
    let mut total = Written::default();
    let stored = async {
        while let Some(batch) = next_batch(&mut rows, &opened.archive)? {
            let Written { inserted, replaced, outranked, expired, stale_buckets, .. } =
                opened.archive.write(batch).await?;
            total.inserted += inserted;
            total.replaced += replaced;
            total.outranked += outranked;
            total.expired += expired;
            total.stale_buckets += stale_buckets;
        }
        anyhow::Ok(())
    };
    let stored = stored.await;
    let Written { inserted, replaced, outranked, expired, stale_buckets, .. } = total;
    let counts = format!("{inserted} new, {replaced} replacing stored ones, {outranked} outranked by stored ones");
    opened.log(format!("imported {file:?}{}: {counts}", if stored.is_ok() { "" } else { " in part" }))?;
    writeln!(io::stdout(), "Rows: {counts}.")?;
    if expired > 0 {
        eprintln!("warning: {expired} rows are older than the archive's retention, and are not stored");
    }
    if stale_buckets > 0 {
        eprintln!(
            "warning: {stale_buckets} rollup buckets lie beyond the retroactive reach; run `bulkhead archive recompute`"
        );
    }
    stored.context("only a part is stored; importing the file again completes it")
}
