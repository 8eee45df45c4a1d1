//! Which of several hosts may write: the one whose PostgreSQL session holds an advisory lock.
//!
//! The server alone decides. It ends a session that falls silent, and each write asks it, inside its own transaction,
//! whether its host's session still has the lock. So no clock of a host matters, and a frozen one can do no harm.

use std::{path::Path, path::PathBuf, time::Duration};

use bulkhead_net::{SecretSource, TlsConfig};
use bulkhead_sql::postgres::{Connection, Connector};
use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::error::{Error, Result};
use crate::sql::blocking;

/// How long the server lets a silent session keep the lease.
const EXPIRY: Duration = Duration::from_secs(8);
/// A holder that has had no answer for this long stands down, ahead of the server's verdict.
const PATIENCE: Duration = Duration::from_secs(6);
const INTERVAL: Duration = Duration::from_secs(1);

/// The first halves of the advisory locks' keys: "Leas", "Tenu" and "Writ".
const LEASE: i32 = 0x4c65_6173;
/// Held beside the lease under a random key, which tells one tenure from every other.
const TENURE: i32 = 0x5465_6e75;
/// Shared by each write for as long as it runs.
const WRITES: i32 = 0x5772_6974;
/// The SQLSTATE of a write that comes too late.
pub(crate) const FENCED: &str = "BH001";

/// `[lease]`.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self")]
#[schemars(!remote, deny_unknown_fields)]
pub struct LeaseConfig {
    /// The PostgreSQL database that holds the lease, and the archives that the hosts share.
    pub url: SecretSource,
    /// For `url`. With any of these keys, TLS is required.
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    pub tls: TlsConfig,
    /// Hosts with the same name share one lease.
    #[serde(default)]
    pub name: String,
}

bulkhead_net::deserialize_with_tls!(LeaseConfig);

/// Where this host stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LeaseState {
    /// It is the one that serves and writes.
    Held(Tenure),
    /// Another host is.
    Standby,
    /// It cannot tell, for this reason, and so stands by.
    Unknown(String),
}

/// One spell of holding the lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tenure {
    lease: i32,
    token: i32,
}

/// Follows the lease. Clones follow the same one, and are equal.
#[derive(Clone, Debug)]
pub struct Lease(watch::Receiver<LeaseState>);

impl PartialEq for Lease {
    fn eq(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }
}

impl LeaseConfig {
    /// Reads the secret and the certificates, without connecting.
    pub fn connector(&self, base_dir: &Path) -> Result<Connector> {
        let connector = Connector::new(&self.url, &self.tls, base_dir);
        let misconfigured = |error: bulkhead_net::SettingError| Error::Config {
            key: format!("lease.{}", error.key),
            problem: error.to_string(),
        };
        Ok(connector.map_err(misconfigured)?.for_writing())
    }

    /// Whether a host could contend for it. This takes no lock.
    pub async fn try_out(&self, base_dir: &Path) -> Result<()> {
        Session::open(&self.connector(base_dir)?).await.map(drop)
    }

    /// The same on every host and in every release. A key that is not negative reads the same in `pg_locks`.
    fn key(&self) -> i32 {
        self.name.bytes().fold(0_i32, |key, byte| key.wrapping_mul(31).wrapping_add(byte.into())) & i32::MAX
    }
}

impl Lease {
    /// Starts contending, in a task that gives the lease up once nothing follows it any more.
    pub fn contend(config: LeaseConfig, base_dir: PathBuf) -> Self {
        let (state, lease) = watch::channel(LeaseState::Unknown("it has not been asked for yet".into()));
        tokio::spawn(async move {
            tokio::select! {
                () = state.closed() => {}
                () = keep_contending(&config, &base_dir, &state) => {}
            }
        });
        Self(lease)
    }

    /// Where this host stands now.
    pub fn state(&self) -> LeaseState {
        self.0.borrow().clone()
    }

    /// Waits for the state to be another than this handle last saw, and gives it.
    pub async fn changed(&mut self) -> LeaseState {
        _ = self.0.changed().await;
        self.0.borrow_and_update().clone()
    }

    /// `None` unless this host holds it.
    pub fn tenure(&self) -> Option<Tenure> {
        if let LeaseState::Held(tenure) = *self.0.borrow() { Some(tenure) } else { None }
    }

    /// Waits until this host holds it.
    pub async fn acquired(&self) -> Tenure {
        let mut lease = self.clone();
        loop {
            match self.tenure() {
                Some(tenure) => return tenure,
                None => _ = lease.changed().await,
            }
        }
    }

    /// Waits until `tenure` is over.
    pub async fn lost(&self, tenure: Tenure) {
        _ = self.0.clone().wait_for(|state| *state != LeaseState::Held(tenure)).await;
    }
}

impl Tenure {
    /// The statements that start a write. They fail unless the tenure lasts, and hold up the next until the write ends.
    pub(crate) fn fence(self) -> String {
        let Self { lease, token } = self;
        format!(
            "SET LOCAL idle_in_transaction_session_timeout = {};
            SELECT pg_advisory_xact_lock_shared({WRITES}, {lease});
            DO $$ BEGIN
                IF NOT EXISTS (
                    SELECT FROM {LOCKS} AND (classid, objid) IN (({LEASE}, {lease}), ({TENURE}, {token})) GROUP BY pid HAVING count(*) = 2
                ) THEN
                    RAISE 'the lease is lost' USING ERRCODE = '{FENCED}';
                END IF;
            END $$;",
            EXPIRY.as_millis()
        )
    }
}

/// The advisory locks that are held in this database.
const LOCKS: &str = "pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND granted \
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

async fn keep_contending(config: &LeaseConfig, base_dir: &Path, state: &watch::Sender<LeaseState>) {
    let publish = |new: LeaseState| _ = state.send_if_modified(|old| std::mem::replace(old, new.clone()) != new);
    loop {
        // The secret is read each time, as it may have been rotated.
        let (owned, base_dir) = (config.clone(), base_dir.to_owned());
        let contend = async {
            let connector = blocking(move || owned.connector(&base_dir)).await?;
            Session::open(&connector).await?.contend(config.key(), &publish).await
        };
        let Err(error) = contend.await;
        publish(LeaseState::Unknown(match error {
            Error::Unavailable(cause) | Error::Storage(cause) => cause,
            other => other.to_string(),
        }));
        sleep(INTERVAL).await;
    }
}

struct Session(Connection);

impl Session {
    async fn open(connector: &Connector) -> Result<Self> {
        let session = Self(connector.connect(1).await.map_err(|error| Error::Unavailable(error.to_string()))?);
        // Each replica has advisory locks of its own, so one would hand out a second lease.
        if session.ask("SELECT pg_is_in_recovery()").await? {
            return Err(Error::Unavailable("the server is a replica; name the primary in lease.url".into()));
        }
        if !session.ask("SELECT current_setting('server_version_num')::int >= 140000").await? {
            return Err(Error::Unavailable(
                "a lease needs PostgreSQL 14 or later, which can end an idle session".into(),
            ));
        }
        session
            .ask(&format!("SELECT set_config('idle_session_timeout', '{}', false) <> ''", EXPIRY.as_millis()))
            .await?;
        Ok(session)
    }

    /// Waits for the lease, and then holds it until the session fails.
    async fn contend(self, lease: i32, publish: impl Fn(LeaseState)) -> Result<std::convert::Infallible> {
        while !self.ask(&format!("SELECT pg_try_advisory_lock({LEASE}, {lease})")).await? {
            publish(LeaseState::Standby);
            sleep(INTERVAL).await;
        }
        let token = fastrand::i32(0..);
        self.ask(&format!("SELECT pg_advisory_lock({TENURE}, {token}) IS NOT NULL")).await?;
        // A write of the last holder may have passed the fence, and hang. Another role's must run into its time-out.
        let stragglers = format!("{LOCKS} AND (classid, objid) = ({WRITES}, {lease})");
        _ = self.ask(&format!("SELECT count(pg_terminate_backend(pid)) > 0 FROM {stragglers}")).await;
        let mut confirmed = Instant::now();
        while !self.ask(&format!("SELECT pg_try_advisory_xact_lock({WRITES}, {lease})")).await? {
            sleep(INTERVAL / 10).await;
            confirmed = Instant::now();
        }

        publish(LeaseState::Held(Tenure { lease, token }));
        loop {
            sleep(INTERVAL).await;
            let asked = Instant::now();
            timeout_at(confirmed + PATIENCE, self.ask("SELECT true")).await.map_err(|_| silence())??;
            confirmed = asked;
        }
    }

    async fn ask(&self, question: &str) -> Result<bool> {
        let row = timeout(PATIENCE, self.0.client.query_one(question, &[])).await.map_err(|_| silence())??;
        Ok(row.try_get(0)?)
    }
}

fn silence() -> Error {
    Error::Unavailable(format!("the server did not confirm the lease within {PATIENCE:?}"))
}
