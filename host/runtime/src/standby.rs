//! A host that shares a lease with others, and serves only while it holds it.

use std::{pin::pin, sync::Arc};

use bulkhead_archive::{Lease, LeaseState};
use bulkhead_link::Link;
use bulkhead_sandbox::{Blame, Fault, FaultKind};
use tokio_util::sync::CancellationToken;

use crate::Host;
use crate::audit_log::{AuditLog, Event};

impl Host {
    /// Why this host stands by, if it does.
    pub fn standby_reason(&self) -> Option<String> {
        reason(self.shared.lease.as_ref()?.state())
    }

    /// Runs `link` until `shutdown`, but only while this host does not stand by.
    pub async fn serve(self: Arc<Self>, link: Arc<Link>, shutdown: CancellationToken) {
        let Some(lease) = &self.shared.lease else { return link.run(shutdown).await };
        while let Some(tenure) = shutdown.run_until_cancelled(lease.acquired()).await {
            let leave = shutdown.child_token();
            let mut serving = pin!(link.clone().run(leave.clone()));
            tokio::select! {
                () = &mut serving => return,
                () = lease.lost(tenure) => leave.cancel(),
            }
            serving.await;
        }
    }
}

fn reason(state: LeaseState) -> Option<String> {
    match state {
        LeaseState::Held(_) => None,
        LeaseState::Standby => Some("another host holds the lease".into()),
        LeaseState::Unknown(cause) => Some(format!("the lease cannot be had: {cause}")),
    }
}

pub(crate) fn no_live_phase() -> Fault {
    Fault::new(
        Blame::Host,
        FaultKind::Reported,
        "this host stands by, so it runs no live phase; ask the one with the lease",
    )
}

/// Tells the log and the audit log of each change.
pub(crate) async fn announce(mut lease: Lease, audit_log: Arc<AuditLog>) {
    let mut was_held = false;
    loop {
        let reason = reason(lease.changed().await);
        let held = reason.is_none();
        match reason {
            Some(reason) => tracing::warn!("standing by: {reason}"),
            None => tracing::info!("this host holds the lease"),
        }
        if std::mem::replace(&mut was_held, held) || held {
            audit_log.record("", Event::Lease { held });
        }
    }
}
