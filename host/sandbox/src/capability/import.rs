//! What every import of a capability does first: find the need, check the phase, log a denial, mark the need as used,
//! and record or replay.

use std::sync::Arc;

use bulkhead_net::excerpt;
use serde::{Serialize, de::DeserializeOwned};

use super::Capability;
use crate::guest::{Caller, Wait};
use crate::{Phase, bindings::wit};

pub(super) type Answer<T> = Result<T, wit::Error>;

/// What an import wants of its source.
#[derive(Clone, Copy)]
pub(super) enum Access {
    /// Every phase may.
    Read,
    /// Only the live phase may.
    Feed,
    /// Only the live phase may.
    Write,
}

/// One use of a need. For as long as it lives, the call counts as waiting on that source.
pub(super) struct Import<C: Capability> {
    pub(super) granted: Arc<C::Granted>,
    /// Such as `sql.db`.
    pub(super) need: String,
    _wait: Wait,
}

impl Caller {
    /// The need that the guest means by `name`, if it may have `access` to it.
    pub(super) fn import<C: Capability>(&self, name: &str, access: Access) -> Answer<Import<C>> {
        let need = format!("{}.{name}", C::NAME);
        let Some(granted) = self.connector.capabilities.get(&need) else {
            // A name that the guest made up stays out of the capability, which becomes a label of metrics.
            let need = excerpt(&need);
            let rule = format!(
                "the manifest has no need {need}, or it is optional and not granted; a call must name one of the \
                 manifest's needs, and may ask `is-granted` first"
            );
            return Err(self.deny(C::NAME, &rule));
        };
        match (access, self.phase) {
            (Access::Read, _) | (_, Phase::Live) => {}
            (Access::Feed, _) => return Err(self.deny("feeds", "only the live phase may open a feed")),
            (Access::Write, _) => return Err(self.deny(&need, "only the live phase may write")),
        }
        self.connector.observer.used(&need);
        Ok(Import { _wait: self.upstream.wait_on(&need), granted, need })
    }

    /// Reads from a need's source, or from the recording that stands in for it. `question` tells the read from all
    /// others in a recording, and starts with the capability and `name`.
    pub(super) async fn read<C, T, F>(
        &self,
        name: &str,
        question: impl Serialize,
        real: impl FnOnce(Import<C>) -> F,
    ) -> Answer<T>
    where
        C: Capability,
        T: Serialize + DeserializeOwned,
        F: Future<Output = Answer<T>>,
    {
        let real = async {
            let import = self.import(name, Access::Read)?;
            self.record_mode.count_request(&import.need)?;
            real(import).await
        };
        self.record_mode.ask(question).answer(real).await
    }
}
