//! What one connector can reach: that which its plugin needs and its operator has granted.

use std::{any::Any, collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::future::join_all;

use crate::suspension;

/// How long a source may take to show that it is there.
pub(crate) const STATUS_TIMEOUT: Duration = Duration::from_secs(4);

/// One need, joined with its grant and ready for use.
#[async_trait]
pub(crate) trait Granted: Any + Send + Sync {
    /// Why the source is down, if it is. This is asked every second, so it must be cheap for the source.
    async fn outage(&self) -> Option<String>;

    /// Why the source cannot be used, if it cannot. This is asked once, by `validate`, and may make a connection.
    async fn unreachable(&self) -> Option<String>;

    /// The folders and files whose changes call for a new `describe`.
    fn watched_paths(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether the source takes only so many requests, so that none may be spent on a guess.
    fn is_rationed(&self) -> bool;
}

/// A connector's granted needs, by their full names, such as `files.data`.
#[derive(Clone, Default)]
pub struct Capabilities(pub(crate) BTreeMap<String, Arc<dyn Granted>>);

impl Capabilities {
    pub(crate) fn get<T: Granted>(&self, need: &str) -> Option<Arc<T>> {
        let granted: Arc<dyn Any + Send + Sync> = self.0.get(need)?.clone();
        granted.downcast().ok()
    }

    pub(crate) fn all<T: Granted>(&self) -> impl Iterator<Item = Arc<T>> {
        self.0.keys().filter_map(|need| self.get(need))
    }

    /// The folders whose changes call for a new `describe`.
    pub fn watched_paths(&self) -> Vec<PathBuf> {
        self.0.values().flat_map(|granted| granted.watched_paths()).collect()
    }

    pub(crate) async fn first_unreachable(&self) -> Option<String> {
        join_all(self.0.values().map(|granted| granted.unreachable())).await.into_iter().flatten().next()
    }

    /// Looks at every source, and gives each need with why its source is down, if it is.
    pub async fn outages(&self) -> Vec<(String, Option<String>)> {
        loop {
            let suspended = suspension::total();
            let outages = join_all(self.0.values().map(|granted| granted.outage())).await;
            // After a suspension of the host, a source would seem to have taken too long.
            if suspension::total() == suspended {
                return self.0.keys().cloned().zip(outages).collect();
            }
        }
    }
}
