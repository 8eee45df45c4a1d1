//! A checked grant, and how it connects.

use std::{path::Path, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use bulkhead_net::{Tls, TlsFailure, bare_host};
use bytesize::ByteSize;
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tokio::{net::TcpStream, time::timeout};

use crate::connection::{Connection, Socket};
use crate::packet::{Incoming, Refusal, Session, Version, not_mqtt};
use crate::rebirth::Rebirths;
use crate::{Filter, Grant, Need, Rebirth};

/// The filters of a need times those of its grant. Working out what they have in common takes the square of this.
const MAX_FILTER_PAIRS: usize = 1024;
/// The length of a text in a packet is 16 bits.
const MAX_TEXT_BYTES: usize = u16::MAX as usize;
/// How long a broker may take to show that it speaks MQTT 5.
const VERSION_TIMEOUT: Duration = Duration::from_secs(8);

/// What the broker keeps between connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Persistence {
    /// The subscriptions, and each QoS 1 message until it is acknowledged.
    PersistentSession,
    /// Nothing. It has a name of its own, so it takes nothing away from a persistent session of the same grant.
    CleanSession,
}

/// One need on one broker.
pub struct Client {
    pub(crate) filters: Vec<Filter>,
    pub(crate) max_payload: ByteSize,
    address: (String, u16),
    tls: Option<Tls>,
    login: Option<(String, SecretString)>,
    id: String,
    persistence: Persistence,
    /// A broker ends a session's connection when another comes, so two subscribers would keep displacing each other.
    pub(crate) turn: tokio::sync::Mutex<()>,
    /// `None` unless asking for them is allowed.
    pub(crate) rebirths: Option<Mutex<Rebirths>>,
}

impl Client {
    /// Checks the grant and reads its files, without connecting. Paths start at `base_dir`.
    pub fn new(
        need: &Need,
        grant: &Grant,
        default_id: &str,
        persistence: Persistence,
        base_dir: &Path,
    ) -> anyhow::Result<Self> {
        ensure!(
            need.topics.len() * grant.topics.len() <= MAX_FILTER_PAIRS,
            "the plugin's topic filters times the granted ones are over {MAX_FILTER_PAIRS}; join some with wildcards"
        );
        let filters = grant.topics_for(need);
        let needed = Vec::from_iter(need.topics.iter().map(Filter::as_str));
        ensure!(
            !filters.is_empty(),
            "`topics` has nothing in common with the plugin's {needed:?}; grant some of those"
        );
        if let Some(key) = grant.tls.keys_set().next() {
            ensure!(grant.uses_tls(), "`{key}` applies only to TLS; use an mqtts:// URL");
        }
        ensure!(grant.username.is_some() || grant.password.is_none(), "`password` needs a `username`; add one");

        let password = grant.password.as_ref().map(|secret| secret.read(base_dir)).transpose()?.unwrap_or_default();
        let id = grant.client_id.as_deref().unwrap_or(default_id);
        ensure!(!id.is_empty(), "`client_id` is empty; remove it, or name the session");
        let id = match persistence {
            Persistence::PersistentSession => id.into(),
            Persistence::CleanSession => format!("{id}-{:08x}", fastrand::u32(..)),
        };
        let texts = [&id, grant.username.as_deref().unwrap_or_default(), password.expose_secret()];
        ensure!(texts.iter().all(|text| text.len() <= MAX_TEXT_BYTES), "a name or password is too long for MQTT");

        let may_publish = need.rebirth && grant.rebirth && persistence == Persistence::PersistentSession;
        let host = bare_host(&grant.url);
        let tls = grant.uses_tls().then(|| Tls::new(host, &grant.tls, base_dir)).transpose()?;
        Ok(Self {
            address: (host.into(), grant.url.port().unwrap_or(if grant.uses_tls() { 8883 } else { 1883 })),
            tls,
            login: grant.username.clone().map(|name| (name, password)),
            max_payload: grant.max_payload,
            turn: tokio::sync::Mutex::default(),
            rebirths: may_publish.then(|| Rebirths::new().into()),
            filters,
            id,
            persistence,
        })
    }

    /// Whether every topic that passes `filter` reaches this client. A topic is a filter too.
    pub fn covers(&self, filter: &str) -> bool {
        self.filters.iter().any(|granted| granted.matches(filter))
    }

    /// Has the subscriber ask a Sparkplug edge node to send its birth again.
    pub fn request_rebirth(&self, group: &str, node: &str) -> Rebirth {
        self.rebirths.as_ref().map_or(Rebirth::NotGranted, |rebirths| rebirths.lock().request(group, node))
    }

    /// Logs in and hangs up. With a persistent session, that would displace its subscriber.
    pub async fn try_login(&self) -> anyhow::Result<()> {
        let patience = 2 * VERSION_TIMEOUT;
        timeout(patience, self.connect())
            .await
            .with_context(|| format!("the broker did not answer within {patience:?}; check `url`"))?
            .map(drop)
    }

    pub(crate) fn is_persistent(&self) -> bool {
        self.persistence == Persistence::PersistentSession
    }

    /// Logs in with MQTT 5, or else with 3.1.1.
    pub(crate) async fn connect(&self) -> anyhow::Result<(Connection, Session)> {
        let mut connection = self.open(Version::V5).await?;
        // An older broker may refuse in its own terms, hang up, or say nothing.
        let answer = match timeout(VERSION_TIMEOUT, self.greet(&mut connection)).await {
            Ok(Ok(answer)) if answer != Incoming::Refused(Refusal::Version) => answer,
            _ => {
                drop(connection);
                connection = self.open(Version::V311).await?;
                self.greet(&mut connection).await.map_err(|error| self.explain(error))?
            }
        };
        match answer {
            Incoming::Accepted(session) => Ok((connection, session)),
            Incoming::Refused(Refusal::Login) => bail!("the broker refused the login; check `username` and `password`"),
            Incoming::Refused(Refusal::ClientId) => {
                bail!("the broker refused the session's name; set another `client_id`")
            }
            Incoming::Refused(Refusal::Version) => bail!("the broker speaks neither MQTT 5 nor 3.1.1; enable one"),
            Incoming::Refused(Refusal::Other(reason)) => bail!("the broker refused the connection ({reason})"),
            _ => Err(not_mqtt("it does not answer the login")),
        }
    }

    async fn greet(&self, connection: &mut Connection) -> anyhow::Result<Incoming> {
        let login = self.login.as_ref().map(|(name, password)| (name.as_str(), password.expose_secret()));
        connection.outgoing.connect(&self.id, login, self.is_persistent())?;
        connection.flush().await?;
        connection.receive().await
    }

    /// Adds what to set, if the broker's hanging up may have to do with TLS.
    fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match TlsFailure::behind(error.as_ref()) {
            Some(failure) => failure.into(),
            None if self.tls.is_some() && error.is::<std::io::Error>() => {
                anyhow!("{error}; {}", TlsFailure::AFTER_HANG_UP)
            }
            None => error,
        }
    }

    async fn open(&self, version: Version) -> anyhow::Result<Connection> {
        let socket = TcpStream::connect(&self.address).await.context("cannot reach the broker; check `url`")?;
        // A broker may send only a few messages ahead of their acknowledgements, so those must not linger.
        socket.set_nodelay(true)?;
        let socket: Box<dyn Socket> = match &self.tls {
            Some(tls) => Box::new(tls.connect(&self.address.0, socket).await?),
            None => Box::new(socket),
        };
        Ok(Connection::new(socket, version, self.max_payload.as_u64() as usize))
    }
}
