//! A host with its link and console, as `run` and `demo` both start it.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use bulkhead_runtime::config::AtlasConfig;
use bulkhead_runtime::{Config, Host, Mode};
use bulkhead_sandbox::{FileThreads, watch::Watch};
use bulkhead_simulator::Simulator;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::{commands::host_options, console};

pub(crate) struct Serving {
    pub(crate) host: Arc<Host>,
    /// Stands in for Atlas, if the configuration names none.
    pub(crate) simulator: Option<Simulator>,
    pub(crate) console: SocketAddr,
    shutdown: CancellationToken,
    link: tokio::task::JoinHandle<()>,
    config_file: Watch,
}

/// The signals that steer a host. Listening starts early, as each of them would otherwise kill the process.
pub(crate) struct Signals {
    hangup: Signal,
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    pub(crate) fn listen() -> std::io::Result<Self> {
        Ok(Self {
            hangup: signal(SignalKind::hangup())?,
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    /// Waits for SIGTERM or Ctrl-C.
    pub(crate) async fn stop(&mut self) {
        while !self.next_is_stop().await {}
    }

    /// Waits for one, and says whether it asks for a stop rather than a reload.
    async fn next_is_stop(&mut self) -> bool {
        tokio::select! {
            _ = self.hangup.recv() => false,
            _ = self.interrupt.recv() => true,
            _ = self.terminate.recv() => true,
        }
    }
}

impl Serving {
    pub(crate) async fn start(config: Config) -> anyhow::Result<Self> {
        let config_file = Watch::new([config.file.path().to_owned()]).await;
        let (atlas, simulator) = match config.atlas.clone() {
            Some(atlas) => (atlas, None),
            None => {
                let simulator = Simulator::start(Default::default()).await?;
                (AtlasConfig::new(simulator.url().clone()), Some(simulator))
            }
        };
        let host = Host::start(config, host_options(Mode::Serve))?;
        let link = host.link(atlas)?;
        let console = console::start(host.clone(), link.clone(), simulator.is_some()).await?;
        tokio::spawn(return_freed_memory());
        let shutdown = CancellationToken::new();
        let link = tokio::spawn(host.clone().serve(link, shutdown.clone()));
        Ok(Self { host, simulator, console, shutdown, link, config_file })
    }

    /// Reloads on each change of the configuration and on SIGHUP, until SIGTERM or Ctrl-C.
    pub(crate) async fn until_stopped(mut self, mut signals: Signals) -> anyhow::Result<()> {
        let hangup = Notify::new();
        let signalled = async {
            while !signals.next_is_stop().await {
                tracing::info!("reloading on SIGHUP");
                hangup.notify_one();
            }
        };
        // The file may lie on a share that hangs, which must not keep a stop waiting.
        let reloading = async {
            loop {
                tokio::select! {
                    () = hangup.notified() => {}
                    () = self.config_file.settled_after_change() => {}
                }
                let host = self.host.clone();
                FileThreads::of("configuration").run(move || host.reload()).await;
            }
        };
        tokio::select! {
            () = signalled => {}
            () = reloading => {}
        }
        tracing::info!("stopping once the running calls have finished; signal again to stop now");
        let host = self.host.clone();
        tokio::select! {
            stopped = self.stop() => stopped,
            () = signals.stop() => Ok(tokio::task::spawn_blocking(move || host.close_audit_log()).await?),
        }
    }

    /// Lets running calls finish, and closes the connection.
    pub(crate) async fn stop(self) -> anyhow::Result<()> {
        self.shutdown.cancel();
        self.link.await?;
        // The console holds the host until the process ends, and by then the demo has removed its state folder.
        Ok(tokio::task::spawn_blocking(move || self.host.close_audit_log()).await?)
    }
}

/// mimalloc gives freed memory back to the system only when it is next called, which an idle host may not do for hours.
async fn return_freed_memory() {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        _ = tokio::task::spawn_blocking(|| mimalloc::collect(false)).await;
    }
}
