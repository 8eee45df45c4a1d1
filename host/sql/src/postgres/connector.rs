//! From a connection string to a connection that is logged in.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use bulkhead_net::{SecretSource, SettingError, Tls, TlsConfig, TlsFailure};
use futures::{TryStreamExt, stream};
use secrecy::ExposeSecret;
use tokio::net::{TcpStream, UnixStream};
use tokio::time::timeout;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::either::Either;
use tokio_util::task::AbortOnDropHandle;

use super::wire::{Capped, CappedTls};
use crate::target::Password;
use crate::{Error, Target};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For each of several hosts, so that a call has time to get past one that is down.
const CONNECT_TIMEOUT_OF_SEVERAL: Duration = Duration::from_secs(3);

type Socket = Either<TcpStream, UnixStream>;

/// Where a database is, and how to log in.
pub struct Connector {
    pub(super) target: Target,
    pub(super) password: Password,
    config: Config,
    servers: Vec<Arc<Server>>,
    /// The position of the server that answered last. Starting there spares the wait for one that is down.
    last_good: AtomicUsize,
    /// The TLS key that makes TLS required, if one is set.
    tls_key: Option<&'static str>,
}

/// One of a connection string's hosts.
struct Server {
    host: String,
    port: u16,
    tls: Tls,
}

/// Dropping it closes the socket at once.
pub struct Connection {
    /// Sends statements.
    pub client: Client,
    server: Arc<Server>,
    /// Why the socket closed. The client is told only that it did.
    loss: Arc<OnceLock<Error>>,
    _driver: AbortOnDropHandle<()>,
}

impl Connector {
    /// Reads the connection string and the certificates, without connecting. Paths start at `base_dir`.
    pub fn new(url: &SecretSource, tls: &TlsConfig, base_dir: &Path) -> Result<Self, SettingError> {
        let tls_key = tls.keys_set().next();
        let (config, target) = read_url(url, tls, base_dir).map_err(|error| SettingError::new("url", error))?;
        let server = |(host, port): (&str, u16)| {
            Ok(Server { host: host.into(), port, tls: Tls::new(host, tls, base_dir)? }.into())
        };
        let servers = target.servers().map(server).collect::<Result<_, SettingError>>()?;
        Ok(Self {
            password: Password::new(config.get_password()),
            target,
            config,
            servers,
            last_good: 0.into(),
            tls_key,
        })
    }

    /// Of several hosts, it takes only the primary, unless the connection string says otherwise.
    pub fn for_writing(mut self) -> Self {
        if self.servers.len() > 1 && self.config.get_target_session_attrs() == TargetSessionAttrs::Any {
            self.config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        self
    }

    /// Where it connects.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Logs in to the first server that will do. The connection will end if a row takes more than `max_row_mib`.
    /// Every error is [`Error::Unreachable`].
    pub async fn connect(&self, max_row_mib: u8) -> Result<Connection, Error> {
        let has_several = self.servers.len() > 1;
        let limit = self.config.get_connect_timeout().copied();
        let limit = limit.unwrap_or(if has_several { CONNECT_TIMEOUT_OF_SEVERAL } else { CONNECT_TIMEOUT });
        let in_turn = self.servers.iter().enumerate().cycle().skip(self.last_good.load(Relaxed));
        let mut causes = Vec::new();
        for (position, server) in in_turn.take(self.servers.len()) {
            let attempt = async { self.check_role_of(self.log_in(server, max_row_mib).await?).await };
            match timeout(limit, attempt).await.unwrap_or_else(|_| Err(format!("no answer within {limit:?}"))) {
                Ok(connection) => {
                    self.last_good.store(position, Relaxed);
                    return Ok(connection);
                }
                Err(cause) if has_several => causes.push(format!("{}:{}: {cause}", server.host, server.port)),
                Err(cause) => causes.push(cause),
            }
            // A caller may give up before all have been tried, and must not start with this one again.
            self.last_good.store(position + 1, Relaxed);
        }
        Err(self.target.unreachable(causes.join("; ")))
    }

    /// Holds the server to the connection string's `target_session_attrs`.
    async fn check_role_of(&self, connection: Connection) -> Result<Connection, String> {
        let (wanted, otherwise) = match self.config.get_target_session_attrs() {
            TargetSessionAttrs::ReadWrite => ("off", "it is read-only, as a replica is"),
            TargetSessionAttrs::ReadOnly => ("on", "it is not read-only"),
            _ => return Ok(connection),
        };
        let shown =
            connection.client.simple_query("SHOW transaction_read_only").await.map_err(|error| self.explain(error))?;
        let is_wanted = shown.iter().any(
            |message| matches!(message, SimpleQueryMessage::Row(row) if row.try_get(0).ok() == Some(Some(wanted))),
        );
        if is_wanted { Ok(connection) } else { Err(otherwise.into()) }
    }

    async fn log_in(&self, server: &Arc<Server>, max_row_mib: u8) -> Result<Connection, String> {
        let socket = server.dial().await.map_err(|error| format!("{error}; check that it runs, and check `url`"))?;
        let socket = Capped::new(socket, max_row_mib, self.config.get_ssl_mode() != SslMode::Disable);
        let connected = self.config.connect_raw(socket, CappedTls(server.handshake())).await;
        let (client, mut messages) = connected.map_err(|error| self.explain(error))?;
        let loss = Arc::new(OnceLock::new());
        let report = loss.clone();
        let driver = tokio::spawn(async move {
            // Awaiting the driver's own future would log notices, whose text a guest can choose.
            let mut notices = stream::poll_fn(|context| messages.poll_message(context));
            if let Err(error) = (&mut notices).try_for_each(async |_| Ok(())).await {
                _ = report.set(error.into());
            }
        });
        Ok(Connection { client, server: server.clone(), loss, _driver: AbortOnDropHandle::new(driver) })
    }

    /// Adds what to set, where a failure to log in has to do with TLS.
    fn explain(&self, error: tokio_postgres::Error) -> String {
        let without_tls = match self.tls_key {
            Some(key) => format!("to go without TLS, remove `{key}` and put sslmode=disable in the connection string"),
            None => "to go without TLS, put sslmode=disable in the connection string".into(),
        };
        if let Some(failure) = TlsFailure::behind(&error) {
            return format!("{failure}; {without_tls}");
        }
        // Neither the driver nor the server has a code for any of these.
        match Error::from(error).to_string() {
            cause if cause.contains("TLS handshake") => {
                format!("{cause}; turn `ssl` on at the server, or, {without_tls}")
            }
            cause if cause.contains("certificate") => format!("{cause}; check `cert_file` and `key_file`"),
            cause if cause.contains("no encryption") => {
                format!("{cause}; if it admits only TLS, put sslmode=require in the connection string")
            }
            cause if self.target.requires_tls && cause.contains("error communicating") => {
                format!("{cause}; {}", TlsFailure::AFTER_HANG_UP)
            }
            cause => cause,
        }
    }

    pub(super) async fn cancel(&self, connection: &Connection) {
        if let Ok(socket) = connection.server.dial().await {
            // Should this fail, the statement's own time-out stops it.
            _ = connection.client.cancel_token().cancel_query_raw(socket, connection.server.handshake()).await;
        }
    }
}

impl Server {
    async fn dial(&self) -> io::Result<Socket> {
        let Self { host, port, .. } = self;
        if host.starts_with('/') {
            return Ok(Either::Right(UnixStream::connect(format!("{host}/.s.PGSQL.{port}")).await?));
        }
        let socket = TcpStream::connect((host.as_str(), *port)).await?;
        socket.set_nodelay(true)?;
        Ok(Either::Left(socket))
    }

    fn handshake(&self) -> <MakeRustlsConnect as MakeTlsConnect<Socket>>::TlsConnect {
        let mut maker = MakeRustlsConnect::new(self.tls.client_config());
        let Ok(handshake) = MakeTlsConnect::<Socket>::make_tls_connect(&mut maker, self.tls.name_for(&self.host));
        handshake
    }
}

impl Connection {
    /// Why the connection was lost, if it was.
    pub(super) fn loss(&self) -> Option<Error> {
        Some(self.loss.get()?.clone().map_message(|cause| format!("the connection was lost: {cause}")))
    }
}

pub(crate) fn read_url(source: &SecretSource, tls: &TlsConfig, base_dir: &Path) -> anyhow::Result<(Config, Target)> {
    let url = source.read(base_dir)?;
    let url = url.expose_secret();
    for (parameter, key) in [("sslrootcert", "ca_file"), ("sslcert", "cert_file"), ("sslkey", "key_file")] {
        ensure!(
            !url.contains(&format!("{parameter}=")),
            "{source} sets {parameter}; move that to `{key}`, beside `url`"
        );
    }
    // Certificates are always verified in full. The driver knows that mode only as `require`.
    let url = url.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
    // The parser's own message may quote a piece of the password.
    let mut config: Config = url.parse().map_err(|_| {
        anyhow!(
            "no usable connection string: {source} does not hold a PostgreSQL URL; write \
             postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded, and an sslmode, \
             if any, of disable, prefer, require or verify-full. An SQL grant also takes mysql://"
        )
    })?;
    let fix = "for a certificate in another name, set `server_name`";
    ensure!(config.get_hostaddrs().is_empty(), "{source} may name hosts, but no hostaddr; {fix}");
    let mut servers = servers_of(&config).into_iter();
    let (host, port) = servers.next().with_context(|| format!("{source} names no host; add one"))?;
    let fallbacks: Vec<_> = servers.collect();
    if let Some(key) = tls.keys_set().next() {
        ensure!(config.get_ssl_mode() != SslMode::Disable, "`{key}` is set, but {source} disables TLS; remove one");
        config.ssl_mode(SslMode::Require);
    }
    if config.get_application_name().is_none() {
        config.application_name("bulkhead");
    }
    let user = config.get_user().with_context(|| format!("{source} names no user; add one"))?.to_owned();
    let database = config.get_dbname().unwrap_or(&user).to_owned();
    // An `@` in the password ends it early, and leaves the rest in one of these, which messages show.
    let has_stray = fallbacks.iter().map(|(host, _)| host).chain([&host, &database]).any(|part| part.contains('@'));
    ensure!(!has_stray, "{source} has a stray @; in a password, write it as %40");
    let requires_tls = config.get_ssl_mode() == SslMode::Require;
    Ok((config, Target { scheme: "postgresql", user, host, port, fallbacks, database, requires_tls }))
}

/// As in libpq, a single port is that of every host.
fn servers_of(config: &Config) -> Vec<(String, u16)> {
    let name = |host: &Host| match host {
        Host::Tcp(name) => name.clone(),
        Host::Unix(folder) => folder.display().to_string(),
    };
    let port = |position| config.get_ports().get(position).or(config.get_ports().first()).copied().unwrap_or(5432);
    config.get_hosts().iter().enumerate().map(|(position, host)| (name(host), port(position))).collect()
}
