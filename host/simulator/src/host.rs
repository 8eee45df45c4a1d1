use std::sync::Arc;

use bulkhead_atlas::{Handshake, Reconcile, Reply};
use bulkhead_model::Pushdown;
use bytes::Bytes;
use tokio::sync::{mpsc, oneshot, watch};

use crate::{Connector, Fault, Options, Query, hub::Command};

/// What a host has said about itself on one connection.
#[derive(Debug, Default)]
pub(crate) struct Introduction {
    pub(crate) handshake: Option<Handshake>,
    pub(crate) catalog: Option<Arc<Reconcile>>,
}

/// One connection of a Bulkhead host, as Atlas sees it. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Host {
    pub(crate) options: Arc<Options>,
    pub(crate) commands: mpsc::UnboundedSender<Command>,
    pub(crate) introduction: watch::Receiver<Introduction>,
}

impl Host {
    /// The argument of the host's `Handshake`, if it has called that.
    pub fn handshake(&self) -> Option<Handshake> {
        self.introduction.borrow().handshake.clone()
    }

    /// The latest `Reconcile`; empty before the first.
    pub fn catalog(&self) -> Arc<Reconcile> {
        self.introduction.borrow().catalog.clone().unwrap_or_default()
    }

    /// Waits until the latest `Reconcile` passes the test, which the current one may already do.
    pub async fn catalog_where(&self, test: impl Fn(&Reconcile) -> bool) -> Result<Arc<Reconcile>, Fault> {
        let mut introduction = self.introduction.clone();
        let passed = introduction.wait_for(|latest| latest.catalog.as_deref().is_some_and(&test)).await;
        passed.ok().and_then(|latest| latest.catalog.clone()).ok_or(Fault::Disconnected)
    }

    /// The first `Reconcile` that arrives after this call, even if the future is awaited later.
    pub fn next_catalog(&self) -> impl Future<Output = Result<Arc<Reconcile>, Fault>> + use<> {
        // Holding on to the current one keeps its address from being used again.
        let (host, current) = (self.clone(), self.catalog());
        async move { host.catalog_where(|catalog| !std::ptr::eq(catalog, &*current)).await }
    }

    /// Starts one user-visible query: a trend, a range, a rowset or a schema probe.
    pub fn query(&self) -> Query<Self> {
        Query::new(self.clone()).with_concurrency(self.options.concurrency)
    }

    /// One `GetRange`, with the residual not yet applied.
    pub async fn get_range(&self, path: &str, pushdown: &Pushdown) -> Result<Reply, Fault> {
        let profile = &self.options.profile;
        let result =
            self.invoke(&profile.methods.get_range, vec![profile.encode_range_request(path, pushdown)]).await?;
        Ok(profile.decode(&result)?)
    }

    /// Calls any method with any bytes, each of which should be one MessagePack value. There is no time limit.
    pub async fn invoke(&self, method: &str, arguments: Vec<Bytes>) -> Result<Bytes, Fault> {
        self.ask(|answer| Command::Invoke { method: method.into(), arguments, answer }).await
    }

    /// Drops the socket with no goodbye, as a hub that is killed does.
    pub async fn disconnect(&self) {
        self.commands.send(Command::Disconnect).ok();
        self.closed().await;
    }

    /// Waits until the connection has ended.
    pub async fn closed(&self) {
        self.commands.closed().await;
    }

    /// Whether the connection is still there.
    pub fn is_open(&self) -> bool {
        !self.commands.is_closed()
    }

    pub(crate) fn has_reconciled(&self) -> bool {
        self.introduction.borrow().catalog.is_some()
    }

    pub(crate) async fn ask<T>(
        &self,
        command: impl FnOnce(oneshot::Sender<Result<T, Fault>>) -> Command,
    ) -> Result<T, Fault> {
        let (answer, answered) = oneshot::channel();
        self.commands.send(command(answer)).map_err(|_| Fault::Disconnected)?;
        // A command that is sent just as the connection ends can stay in the channel, unanswered.
        tokio::select! {
            biased;
            answer = answered => answer.unwrap_or(Err(Fault::Disconnected)),
            () = self.closed() => Err(Fault::Disconnected),
        }
    }
}

impl Connector for Host {
    async fn get_range(&self, path: &str, pushdown: &Pushdown) -> Result<Reply, Fault> {
        Self::get_range(self, path, pushdown).await
    }
}
