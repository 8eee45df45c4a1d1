//! Keeps what a call's capabilities answered, and gives the same answers again with no source at hand.
//!
//! The tape sits where the guest's imports arrive. It sees only what the guest sees, and so never a secret.

mod files;
pub mod packed;

use std::{collections::BTreeMap, path::Path, sync::Arc};

pub(crate) use files::Touch;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_bytes::ByteBuf;

use crate::bindings::wit;
use crate::capability::Capabilities;

/// The default does nothing. Clones share one reel.
#[derive(Clone, Default)]
pub struct Tape(Option<Arc<Deck>>);

struct Deck {
    replaying: bool,
    reel: Mutex<Reel>,
    touched: Mutex<files::Touched>,
}

/// What a tape holds. It is stored in recordings, so neither it nor any question or answer may change its form.
#[derive(Default, Deserialize, Serialize)]
pub struct Reel {
    /// By the question as JSON, its answers in order, as MessagePack.
    answers: BTreeMap<String, Vec<ByteBuf>>,
    folders: BTreeMap<String, files::Folder>,
    #[serde(skip)]
    bytes: usize,
}

/// A question that awaits its answer.
#[derive(Clone)]
pub(crate) struct Question(Option<(Arc<Deck>, String)>);

impl Tape {
    /// An empty tape that keeps every answer.
    pub fn recording() -> Self {
        Self::load(Reel::default(), false)
    }

    /// A tape that answers from `reel`, and the capabilities to go with it: its files, laid out in the empty `folder`.
    pub fn replaying(mut reel: Reel, folder: &Path) -> anyhow::Result<(Self, Capabilities)> {
        let files = files::lay_out(&reel.folders, folder)?;
        reel.answers.values_mut().for_each(|answers| answers.reverse());
        Ok((Self::load(reel, true), Capabilities { files, ..Capabilities::default() }))
    }

    fn load(reel: Reel, replaying: bool) -> Self {
        Self(Some(Arc::new(Deck { replaying, reel: reel.into(), touched: Mutex::default() })))
    }

    /// Takes what has been recorded, and reads the files that were opened.
    pub fn eject(&self) -> anyhow::Result<Reel> {
        let Some(deck) = &self.0 else { return Ok(Reel::default()) };
        let mut reel = std::mem::take(&mut *deck.reel.lock());
        reel.folders = deck.touched.lock().gather(&mut reel.bytes)?;
        anyhow::ensure!(
            reel.bytes <= Reel::MAX_SIZE,
            "the call read more than {} MiB; record a shorter window",
            Reel::MAX_SIZE >> 20
        );
        Ok(reel)
    }

    pub(crate) fn ask(&self, question: impl Serialize) -> Question {
        Question(self.0.clone().map(|deck| (deck, serde_json::to_string(&question).unwrap_or_default())))
    }

    /// Notes files, if this records.
    pub(crate) fn touch(&self, note: impl FnOnce(&mut files::Touched)) {
        if let Some(deck) = self.0.as_ref().filter(|deck| !deck.replaying) {
            note(&mut deck.touched.lock());
        }
    }
}

impl Question {
    /// Awaits the `real` answer, unless the tape replays.
    pub(crate) async fn answer<T: Serialize + DeserializeOwned>(
        self,
        real: impl Future<Output = Result<T, wit::Error>>,
    ) -> Result<T, wit::Error> {
        let Some((deck, question)) = self.0 else { return real.await };
        if deck.replaying {
            let kept = deck.reel.lock().answers.get_mut(&question).and_then(Vec::pop);
            let missing = || Err(wit::Error::Source(format!("the recording has no answer to {question}")));
            return kept.and_then(|bytes| rmp_serde::from_slice(&bytes).ok()).unwrap_or_else(missing);
        }
        let answer = real.await;
        let (mut reel, bytes) = (deck.reel.lock(), rmp_serde::to_vec_named(&answer).unwrap_or_default());
        reel.bytes += question.len() + bytes.len() + size_of::<(String, ByteBuf)>();
        if reel.bytes <= Reel::MAX_SIZE {
            reel.answers.entry(question).or_default().push(bytes.into());
        }
        answer
    }

    /// What follows from this question, such as the next rows of a statement.
    pub(crate) fn then(&self, step: &str) -> Self {
        Self(self.0.as_ref().map(|(deck, question)| (deck.clone(), format!("{question} {step}"))))
    }
}

impl Reel {
    /// The most that answers and files may take together.
    pub const MAX_SIZE: usize = 256 << 20;

    /// Each question and file, with the bytes that are held for it.
    pub fn contents(&self) -> impl Iterator<Item = (String, usize)> {
        let size = |answers: &Vec<ByteBuf>| answers.iter().map(|answer| answer.len()).sum();
        let answers = self.answers.iter().map(move |(question, answers)| (question.clone(), size(answers)));
        answers.chain(self.folders.iter().flat_map(|(need, folder)| files::contents(need, folder)))
    }
}
