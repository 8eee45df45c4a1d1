//! A connection string in two parts: what may be shown, and what may not.

use std::fmt;

use bulkhead_net::excerpt;
use secrecy::{ExposeSecret, SecretString};

use crate::Error;

/// A shorter password would turn up in honest data by chance.
const SHORTEST_SOUGHT_PASSWORD: usize = 8;

/// The parts of a connection string that are no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// `postgresql` or `mysql`.
    pub scheme: &'static str,
    /// The role.
    pub user: String,
    /// A host name or address, or the folder of a Unix socket, which starts with `/`.
    pub host: String,
    /// The port.
    pub port: u16,
    /// Further hosts and their ports, which are tried in turn.
    pub fallbacks: Vec<(String, u16)>,
    /// The database.
    pub database: String,
    /// Whether a connection without TLS is refused.
    pub requires_tls: bool,
}

impl Target {
    /// Each host and its port.
    pub fn servers(&self) -> impl Iterator<Item = (&str, u16)> {
        let fallbacks = self.fallbacks.iter().map(|(host, port)| (host.as_str(), *port));
        [(self.host.as_str(), self.port)].into_iter().chain(fallbacks)
    }

    pub(crate) fn unreachable(&self, cause: impl fmt::Display) -> Error {
        Error::Unreachable(format!("cannot connect to {self}: {cause}"))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers = Vec::from_iter(self.servers().map(|(host, port)| format!("{host}:{port}")));
        write!(f, "{}@{}/{}", self.user, servers.join(","), self.database)
    }
}

/// Keeps a password, if there is one, out of what the server sends back.
pub(crate) struct Password(SecretString);

impl Password {
    pub(crate) fn new(password: Option<&[u8]>) -> Self {
        Self(String::from_utf8_lossy(password.unwrap_or_default()).as_ref().into())
    }

    /// Refuses text that holds the password.
    pub(crate) fn screen<'a>(&self, texts: impl IntoIterator<Item = &'a String>) -> Result<(), Error> {
        let password = self.0.expose_secret();
        if password.len() >= SHORTEST_SOUGHT_PASSWORD && texts.into_iter().any(|text| text.contains(password)) {
            return Err(Error::Denied("the result holds the connection's password, so it is withheld".into()));
        }
        Ok(())
    }

    /// Makes an error, which may quote the server, fit for a guest and a log.
    pub(crate) fn redact(&self, error: Error) -> Error {
        error.map_message(|message| match self.0.expose_secret() {
            "" => excerpt(message),
            password => excerpt(&message.replace(password, "[password]")),
        })
    }
}
