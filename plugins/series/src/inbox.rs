//! Reads each document in the folder once. What has been read is kept in checkpoints, which commit with the rows:
//!
//! | Key | Holds |
//! |---|---|
//! | `file/PATH` | a [`Receipt`] as JSON, for as long as the file is there |
//! | `content/HASH` | nothing: a document with these bytes has been stored under these settings |

use std::collections::{BTreeMap, BTreeSet};
use std::{io::Read, time::Duration};

use bulkhead_sdk::archive::{Batch, Written};
use bulkhead_sdk::files::{FileInfo, Folder};
use bulkhead_sdk::{log, prelude::*};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::{STORE, delivery::Delivery, document, mapping::Mapping};

const NEED: &str = "inbox";
const FILE: &str = "file/";
/// About a million values, which the default memory and time limits have room for.
const MAX_DOCUMENT_BYTES: u64 = 96 << 20;
/// A document of this size may exhaust lowered limits, which ends the instance.
const RISKY_BYTES: u64 = 1 << 20;
/// No further document is begun after this, so that a backlog keeps neither its deadline nor subscriptions waiting.
const TURN: Duration = Duration::from_millis(250);

pub(crate) struct Inbox {
    mapping: Mapping,
    receipts: BTreeMap<String, Receipt>,
    /// The next is last.
    backlog: Vec<FileInfo>,
    /// Brings the next turn, while there is a backlog.
    timer: Option<Feed>,
}

#[derive(Clone, Deserialize, Serialize)]
struct Receipt {
    /// The file's size and time, and the settings' fingerprint.
    stamp: (u64, Option<i64>, u64),
    /// False if reading it was begun and never ended.
    done: bool,
    problem: Option<String>,
}

/// What is wrong with the documents that are in the folder.
pub(crate) fn problems() -> Result<Vec<String>> {
    Ok(receipts()?.into_iter().filter_map(|(path, receipt)| Some(format!("{path}: {}", receipt.problem?))).collect())
}

/// Says which files are never read, as whoever put them there may think that they are stored.
pub(crate) fn ignored() -> Result<Option<String>> {
    let mut files = Folder::granted(NEED)?.files()?;
    files.retain(|file| !is_document(file));
    let Some(first) = files.first() else { return Ok(None) };
    let more = if files.len() > 1 { format!(", and so are {} more files", files.len() - 1) } else { String::new() };
    let fix = "only .json documents are read, and `bulkhead archive import` takes a CSV file";
    Ok(Some(format!("{} in the inbox is ignored{more}; {fix}", first.path)))
}

fn is_document(file: &FileInfo) -> bool {
    file.path.to_lowercase().ends_with(".json")
}

fn receipts() -> Result<BTreeMap<String, Receipt>> {
    let parse = |(key, json): (String, Vec<u8>)| {
        Some((key.strip_prefix(FILE)?.to_owned(), serde_json::from_slice(&json).ok()?))
    };
    Ok(STORE.checkpoints(FILE)?.into_iter().filter_map(parse).collect())
}

impl Inbox {
    pub(crate) fn open(mapping: Mapping) -> Result<Self> {
        Feed::watch_files(NEED)?;
        Ok(Self { mapping, receipts: receipts()?, backlog: Vec::new(), timer: None })
    }

    /// Takes a turn at the backlog. After an error the host reports the folder as changed again.
    pub(crate) fn work(&mut self, folder_changed: bool) -> Result<()> {
        let (folder, until) = (Folder::granted(NEED)?, bulkhead_sdk::now() + TURN);
        if folder_changed {
            self.survey(&folder)?;
        }
        let mut outcome = Ok(());
        while let Some(file) = self.backlog.pop() {
            outcome = self.take(&folder, &file);
            if outcome.is_err() {
                self.backlog.insert(0, file);
            }
            if outcome.is_err() || bulkhead_sdk::now() >= until {
                break;
            }
        }
        if let Some(timer) = self.timer.take() {
            timer.close();
        }
        if !self.backlog.is_empty() {
            self.timer = Some(Feed::timer(Duration::from_millis(if outcome.is_ok() { 1 } else { 5000 }))?);
        }
        outcome
    }

    /// Lists what is new or changed, oldest first, and forgets what is gone.
    fn survey(&mut self, folder: &Folder) -> Result<()> {
        let mut files = folder.files()?;
        files.retain(is_document);
        let present: BTreeSet<_> = files.iter().map(|file| &file.path).collect();
        let mut batch = STORE.batch();
        for (gone, _) in self.receipts.extract_if(.., |path, _| !present.contains(path)) {
            batch.checkpoint(&format!("{FILE}{gone}"), None)?;
        }
        batch.commit()?;

        let done = |file: &FileInfo| {
            self.receipts
                .get(&file.path)
                .filter(|receipt| receipt.stamp == self.stamp(file))
                .map(|receipt| receipt.done)
        };
        files.retain(|file| done(file) != Some(true));
        // One that ended the last instance goes to the back, so that it holds up no other.
        files.sort_by_key(|file| (done(file).is_some(), file.modified));
        files.reverse();
        self.backlog = files;
        Ok(())
    }

    fn stamp(&self, file: &FileInfo) -> (u64, Option<i64>, u64) {
        (file.size, file.modified.map(|time| time.0), self.mapping.fingerprint)
    }

    /// Stores a document, or why it cannot be stored. An error is one that may pass.
    fn take(&mut self, folder: &Folder, file: &FileInfo) -> Result<()> {
        let receipt = Receipt { stamp: self.stamp(file), done: true, problem: None };
        if (RISKY_BYTES..=MAX_DOCUMENT_BYTES).contains(&file.size) {
            commit(STORE.batch(), file, &Receipt { done: false, ..receipt.clone() })?;
        }
        let receipt = match self.store(folder, file, receipt.clone()) {
            Ok(receipt) => receipt,
            Err(Error::Plugin(reason)) => {
                let refused = Receipt { problem: Some(format!("nothing is stored, as {reason}")), ..receipt };
                // A path can be too long for a checkpoint's key. It is then only read again after a restart.
                _ = commit(STORE.batch(), file, &refused);
                refused
            }
            Err(error) => return Err(error),
        };
        if let Some(problem) = &receipt.problem {
            log::warn!("{}: {problem}", file.path);
        }
        self.receipts.insert(file.path.clone(), receipt);
        Ok(())
    }

    /// An [`Error::Plugin`] is the document's fault.
    fn store(&self, folder: &Folder, file: &FileInfo, receipt: Receipt) -> Result<Receipt> {
        if file.size > MAX_DOCUMENT_BYTES {
            return Err(Error::plugin(format!("it is over {} MiB; deliver it in parts", MAX_DOCUMENT_BYTES >> 20)));
        }
        let mut bytes = Vec::with_capacity(file.size as usize);
        folder.open(&file.path)?.take(file.size).read_to_end(&mut bytes)?;
        // Writing it again would let it win its ties against whatever has been delivered since.
        let content = format!("content/{:032x}", xxh3_128_with_seed(&bytes, self.mapping.fingerprint));
        if !STORE.checkpoints(&content)?.is_empty() {
            log::info!("{}: the same document has been stored before", file.path);
            return commit(STORE.batch(), file, &receipt).map(|_| receipt);
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            return Err(Error::plugin("it is not UTF-8; have it delivered as UTF-8"));
        }
        let mut delivery = Delivery::new(&self.mapping, STORE.batch());
        if let Err(error) = document::read(&text, &self.mapping, &mut delivery) {
            let malformed = || Error::plugin(format!("it is malformed: {error}; it is read again once it changes"));
            return Err(delivery.failure.unwrap_or_else(malformed));
        }
        delivery.batch.checkpoint(&content, Some(&[]))?;
        let receipt = Receipt { problem: delivery.flaws.summary(), ..receipt };
        let written = commit(delivery.batch, file, &receipt)?;
        log::info!(
            "{}: {} values stored, {} outranked, {} past the retention",
            file.path,
            written.stored,
            written.outranked,
            written.expired
        );
        if written.stale_buckets > 0 {
            let count = written.stale_buckets;
            log::warn!("{}: {count} rollup buckets are stale; `bulkhead archive recompute` mends them", file.path);
        }
        Ok(receipt)
    }
}

/// Commits a batch together with the file's receipt.
fn commit(mut batch: Batch<'_>, file: &FileInfo, receipt: &Receipt) -> Result<Written> {
    batch.checkpoint(&format!("{FILE}{}", file.path), Some(&serde_json::to_vec(receipt).map_err(Error::plugin)?))?;
    batch.commit()
}
