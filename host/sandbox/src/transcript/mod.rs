//! Keeps what a call's capabilities answered, and gives the same answers again with no source at hand.
//!
//! Recording happens where the guest's imports arrive. It sees only what the guest sees, and so never a secret.

mod disruption;
mod files;
pub mod packed;

use std::{collections::BTreeMap, path::Path, path::PathBuf, sync::Arc};

pub use disruption::Disruption;
pub(crate) use files::Touch;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_bytes::ByteBuf;

use crate::{bindings::wit, trace};

/// All that one call was answered. It is stored in recordings, so neither it nor any question or answer may change
/// its form.
#[derive(Default, Deserialize, Serialize)]
pub struct Transcript {
    /// By the question as JSON, its answers in order, as MessagePack.
    answers: BTreeMap<String, Vec<ByteBuf>>,
    folders: BTreeMap<String, files::Folder>,
    #[serde(skip)]
    bytes: usize,
}

/// Where a call's answers come from, and whether they are kept.
#[derive(Clone)]
pub enum RecordMode {
    /// From its sources.
    Off,
    /// From its sources, into a transcript.
    Record(Arc<Recorder>),
    /// From a transcript.
    Replay(Arc<Replayer>),
    /// From its sources, but for one that fails.
    Disrupt(Arc<Disruption>),
}

/// Writes a transcript.
#[derive(Default)]
pub struct Recorder {
    transcript: Mutex<Transcript>,
    touched: Mutex<files::Touched>,
}

/// Answers from a transcript.
pub struct Replayer {
    /// The next answer to each question is the last.
    answers: Mutex<BTreeMap<String, Vec<ByteBuf>>>,
    pub(crate) folders: BTreeMap<String, PathBuf>,
}

/// A question that awaits its answer.
#[derive(Clone)]
pub(crate) struct Question {
    mode: RecordMode,
    json: String,
    is_traced: bool,
}

impl RecordMode {
    pub(crate) fn ask(&self, question: impl Serialize) -> Question {
        let json = match self {
            Self::Off if !trace::is_on() => String::new(),
            _ => serde_json::to_string(&question).unwrap_or_default(),
        };
        Question { mode: self.clone(), json, is_traced: trace::is_on() }
    }

    /// The files that the call has looked at, if it is being recorded.
    pub(crate) fn touched(&self) -> Option<MutexGuard<'_, files::Touched>> {
        match self {
            Self::Record(recorder) => Some(recorder.touched.lock()),
            Self::Off | Self::Replay(_) | Self::Disrupt(_) => None,
        }
    }
}

impl Recorder {
    /// Takes what has been recorded, and reads the files that were opened.
    pub fn finish(&self) -> anyhow::Result<Transcript> {
        let mut transcript = std::mem::take(&mut *self.transcript.lock());
        transcript.folders = self.touched.lock().gather(&mut transcript.bytes)?;
        anyhow::ensure!(
            transcript.bytes <= Transcript::MAX_SIZE,
            "the call read more than {} MiB; record a shorter window",
            Transcript::MAX_SIZE >> 20
        );
        Ok(transcript)
    }

    fn keep(&self, question: String, answer: &impl Serialize) {
        let answer = rmp_serde::to_vec_named(answer).unwrap_or_default();
        let mut transcript = self.transcript.lock();
        transcript.bytes += question.len() + answer.len() + size_of::<(String, ByteBuf)>();
        if transcript.bytes <= Transcript::MAX_SIZE {
            transcript.answers.entry(question).or_default().push(answer.into());
        }
    }
}

impl Replayer {
    /// Lays the transcript's files out in the empty `folder`.
    pub fn new(mut transcript: Transcript, folder: &Path) -> anyhow::Result<Self> {
        let folders = files::lay_out(&transcript.folders, folder)?;
        transcript.answers.values_mut().for_each(|answers| answers.reverse());
        Ok(Self { answers: transcript.answers.into(), folders })
    }

    fn next_answer<T: DeserializeOwned>(&self, question: &str) -> Option<T> {
        rmp_serde::from_slice(&self.answers.lock().get_mut(question)?.pop()?).ok()
    }
}

impl Question {
    /// Awaits the `real` answer, unless it is replayed.
    pub(crate) async fn answer<T: Serialize + DeserializeOwned>(
        self,
        real: impl Future<Output = Result<T, wit::Error>>,
    ) -> Result<T, wit::Error> {
        let real = async {
            let started = self.is_traced.then(std::time::Instant::now);
            let answer = real.await;
            started.inspect(|&started| trace::answer(&self.json, &answer, started));
            answer
        };
        match &self.mode {
            RecordMode::Off | RecordMode::Disrupt(_) => real.await,
            RecordMode::Record(recorder) => {
                let answer = real.await;
                recorder.keep(self.json.clone(), &answer);
                answer
            }
            RecordMode::Replay(replayer) => replayer
                .next_answer(&self.json)
                .unwrap_or_else(|| Err(wit::Error::Source(format!("the recording has no answer to {}", self.json)))),
        }
    }

    /// What follows from this question, such as the next rows of a statement.
    pub(crate) fn then(&self, step: &str) -> Self {
        Self { mode: self.mode.clone(), json: format!("{} {step}", self.json), is_traced: self.is_traced }
    }

    /// For a capability that writes a better line to the trace itself.
    pub(crate) fn untraced(self) -> Self {
        Self { is_traced: false, ..self }
    }
}

impl Transcript {
    /// The most that answers and files may take together.
    pub const MAX_SIZE: usize = 256 << 20;

    /// Each question whose answers have the type `T`, with each of those answers.
    pub(crate) fn answers<T: DeserializeOwned>(&self) -> impl Iterator<Item = (&str, Result<T, wit::Error>)> {
        let all = self.answers.iter().flat_map(|(question, answers)| answers.iter().map(move |it| (question, it)));
        all.filter_map(|(question, answer)| Some((question.as_str(), rmp_serde::from_slice(answer).ok()?)))
    }

    /// Each question and file, with the bytes that are held for it.
    pub fn contents(&self) -> impl Iterator<Item = (String, usize)> {
        let size = |answers: &Vec<ByteBuf>| answers.iter().map(|answer| answer.len()).sum();
        let answers = self.answers.iter().map(move |(question, answers)| (question.clone(), size(answers)));
        answers.chain(self.folders.iter().flat_map(|(need, folder)| files::contents(need, folder)))
    }
}
