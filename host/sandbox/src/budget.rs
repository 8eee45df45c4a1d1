//! The memory that the replies of all calls share.

use std::sync::Arc;

use bytesize::ByteSize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The unit of the count, so that it fits a semaphore.
const UNIT: u64 = 64 << 10;
/// What each call may take without asking, so that one connector's large replies never hold up another's usual ones.
const ALLOWANCE: u64 = 1 << 20;

#[derive(Clone)]
pub(crate) struct Budget {
    units: Arc<Semaphore>,
    /// Calls that each hold a part could wait for one another for ever, so one at a time may go past the budget.
    overdraft: Arc<Semaphore>,
}

/// What one call holds, until its reply has left.
#[derive(Default)]
pub(crate) struct Share {
    units: Option<OwnedSemaphorePermit>,
    overdraft: Option<OwnedSemaphorePermit>,
}

impl Budget {
    pub(crate) fn new(size: ByteSize) -> Self {
        let units = (size.as_u64() / UNIT).min(u32::MAX.into());
        Self { units: Semaphore::new(units as usize).into(), overdraft: Semaphore::new(1).into() }
    }

    /// Waits until `share` covers `bytes`. Cancelling this loses nothing.
    pub(crate) async fn cover(&self, share: &mut Share, bytes: u64) {
        let held = share.units.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let missing = bytes.saturating_sub(ALLOWANCE).div_ceil(UNIT).saturating_sub(held as u64);
        if missing == 0 || share.overdraft.is_some() {
            return;
        }
        tokio::select! {
            biased;
            Ok(mut more) = self.units.clone().acquire_many_owned(missing.try_into().unwrap_or(u32::MAX)) => {
                share.units.take().into_iter().for_each(|held| more.merge(held));
                share.units = Some(more);
            }
            overdraft = self.overdraft.clone().acquire_owned() => share.overdraft = overdraft.ok(),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn calls_wait_for_memory_but_never_all_of_them() {
        let budget = Budget::new(ByteSize::mib(8));
        let grows = |share: &mut Share, mebibytes: u64| budget.cover(share, mebibytes << 20).now_or_never().is_some();
        let [mut first, mut second, mut third] = Default::default();
        assert!(grows(&mut first, 5) && grows(&mut second, 5));
        assert!(grows(&mut first, 6) && grows(&mut first, 100), "one may overdraw");
        assert!(!grows(&mut second, 6) && !grows(&mut third, 2));
        assert!(grows(&mut third, 1), "a usual reply never waits");
        drop(first);
        assert!(grows(&mut second, 6) && grows(&mut third, 2));
    }
}
