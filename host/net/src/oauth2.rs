//! The OAuth2 client credentials grant, in the form that Timebase Pulse accepts.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use rustls::ClientConfig;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::time::Instant;
use url::Url;

use crate::{SecretSource, Token, excerpt, http_client, read_body, redact_url};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: usize = 256 << 10;
const RENEWAL_MARGIN: Duration = Duration::from_secs(60);
/// For a reply without `expires_in`. If it is too long, a 401 corrects it.
const ASSUMED_LIFETIME_SECS: u32 = 3600;

/// The `oauth2` table of a configuration.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuth2Config {
    /// Pulse's is `https://HOST:4542/auth/token`.
    pub token_url: Url,
    /// The client's name at the token server.
    pub client_id: String,
    /// Where the client's secret is kept.
    pub client_secret: SecretSource,
    /// Scopes to ask for, separated by spaces.
    pub scope: Option<String>,
}

pub(crate) struct OAuth2Client {
    config: OAuth2Config,
    secret: SecretString,
    http: reqwest::Client,
    lease: parking_lot::Mutex<Option<Lease>>,
    /// Held during a request, so that only one is under way. Callers that waited for one that failed share its error.
    last_failure: tokio::sync::Mutex<Option<Failure>>,
}

struct Lease {
    token: Token,
    renew_at: Instant,
    expires_at: Instant,
}

struct Failure {
    at: Instant,
    message: String,
}

#[derive(Default, Deserialize)]
struct Reply {
    access_token: Option<SecretString>,
    expires_in: Option<u32>,
    error: Option<String>,
    error_description: Option<String>,
}

impl OAuth2Client {
    pub(crate) fn new(config: &OAuth2Config, base_dir: &Path, tls: &ClientConfig) -> anyhow::Result<Self> {
        ensure!(
            matches!(config.token_url.scheme(), "http" | "https"),
            "`token_url` must start with https:// or http://"
        );
        Ok(Self {
            config: config.clone(),
            secret: config.client_secret.read(base_dir)?,
            http: http_client(tls).timeout(REQUEST_TIMEOUT).build()?,
            lease: Default::default(),
            last_failure: Default::default(),
        })
    }

    pub(crate) async fn token(&self) -> anyhow::Result<Token> {
        if let Some(token) = self.token_before(|lease| lease.renew_at) {
            return Ok(token);
        }
        // Renewing early is a precaution, so its failure costs nothing while the old token lasts.
        self.renew().await.or_else(|error| self.token_before(|lease| lease.expires_at).ok_or(error))
    }

    /// A late 401 for an old token leaves its successor alone.
    pub(crate) fn forget(&self, token: &Token) {
        self.lease.lock().take_if(|lease| lease.token == *token);
    }

    fn token_before(&self, deadline: fn(&Lease) -> Instant) -> Option<Token> {
        self.lease.lock().as_ref().filter(|lease| Instant::now() < deadline(lease)).map(|lease| lease.token.clone())
    }

    async fn renew(&self) -> anyhow::Result<Token> {
        let asked_at = Instant::now();
        let mut last_failure = self.last_failure.lock().await;
        if let Some(token) = self.token_before(|lease| lease.renew_at) {
            return Ok(token);
        }
        if let Some(failure) = last_failure.as_ref().filter(|failure| failure.at > asked_at) {
            bail!("{}", failure.message);
        }
        match self.request().await {
            Ok(lease) => Ok(self.lease.lock().insert(lease).token.clone()),
            Err(error) => {
                let message = format!("cannot get a token from {}: {error:#}", redact_url(&self.config.token_url));
                *last_failure = Some(Failure { at: Instant::now(), message: message.clone() });
                Err(anyhow!(message))
            }
        }
    }

    async fn request(&self) -> anyhow::Result<Lease> {
        // Pulse takes the credentials in the body, and refuses HTTP Basic.
        let mut form = vec![
            ("grant_type", "client_credentials"),
            ("client_id", &self.config.client_id),
            ("client_secret", self.secret.expose_secret()),
        ];
        form.extend(self.config.scope.as_deref().map(|scope| ("scope", scope)));

        let sent_at = Instant::now();
        let response = self.http.post(self.config.token_url.clone()).form(&form).send().await;
        let response = response.map_err(reqwest::Error::without_url).context("check `token_url` and `ca_file`")?;
        let status = response.status();
        // A parser's error could quote the token, and the status says more about a reply that is not JSON.
        let reply: Reply = serde_json::from_slice(&read_body(response, MAX_REPLY_BYTES).await?).unwrap_or_default();

        match reply {
            Reply { access_token: Some(token), expires_in, .. } if status.is_success() => {
                let lifetime = Duration::from_secs(expires_in.unwrap_or(ASSUMED_LIFETIME_SECS).into());
                let expires_at = sent_at + lifetime;
                let renew_at = expires_at - RENEWAL_MARGIN.min(lifetime / 2);
                Ok(Lease { token: Token::new(&token)?, renew_at, expires_at })
            }
            Reply { error: Some(error), error_description, .. } => {
                let words = error_description.map(|description| format!("{error}: {description}")).unwrap_or(error);
                let words = excerpt(&words.replace(self.secret.expose_secret(), "[secret]"));
                bail!("it refused ({words}); check `client_id`, `client_secret` and `scope`")
            }
            _ => bail!("it answered {status}, and not with an OAuth2 token; check `token_url`"),
        }
    }
}

impl std::fmt::Debug for OAuth2Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OAuth2Client")
            .field("token_url", &redact_url(&self.config.token_url))
            .field("client_id", &self.config.client_id)
            .finish_non_exhaustive()
    }
}
