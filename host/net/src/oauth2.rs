//! The OAuth2 client credentials grant. The defaults are what Timebase Pulse accepts.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use http::{HeaderValue, Method, StatusCode, header::AUTHORIZATION};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;
use url::{Url, form_urlencoded};

use crate::proxy::basic_authorization;
use crate::{HttpClient, Route, SecretSource, TlsConfig, Token, excerpt, read_body, redact_url};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: usize = 256 << 10;
const RENEWAL_MARGIN: Duration = Duration::from_secs(60);
/// For a reply without `expires_in`. If it is too long, a 401 corrects it.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(3600);
/// The parameters that `params` may not replace.
const OWN_PARAMETERS: [&str; 4] = ["grant_type", "client_id", "client_secret", "scope"];

/// The `oauth2` table of a configuration.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self")]
#[schemars(!remote, deny_unknown_fields)]
pub struct OAuth2Config {
    /// Pulse's is `https://HOST:4542/auth/token`.
    #[schemars(with = "String")]
    pub token_url: Url,
    /// The client's name at the token server.
    pub client_id: String,
    /// Where the client's secret is kept.
    pub client_secret: SecretSource,
    /// Scopes to ask for, separated by spaces.
    pub scope: Option<String>,
    /// How the client's name and secret are sent.
    #[serde(default)]
    pub client_auth: ClientAuth,
    /// Further parameters of the request, such as `audience`.
    #[serde(default)]
    pub params: BTreeMap<String, String>,
    /// With any key set, this replaces the TLS keys of the table around it.
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    pub tls: TlsConfig,
}

crate::deserialize_with_tls!(OAuth2Config);

impl OAuth2Config {
    /// The secrets that it refers to.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretSource> {
        self.tls.secrets().chain([&self.client_secret])
    }
}

/// The two ways of RFC 6749, section 2.3.1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClientAuth {
    /// As parameters of the request. Pulse takes only this.
    #[default]
    Body,
    /// With HTTP Basic authentication.
    Basic,
}

pub(crate) struct OAuth2Client {
    config: OAuth2Config,
    secret: SecretString,
    /// For [`ClientAuth::Basic`].
    basic: HeaderValue,
    http: HttpClient,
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
    #[serde(default)]
    expires_in: Value,
    error: Option<String>,
    error_description: Option<String>,
}

impl OAuth2Client {
    pub(crate) fn new(config: &OAuth2Config, base_dir: &Path, route: &Route) -> anyhow::Result<Self> {
        ensure!(
            matches!(config.token_url.scheme(), "http" | "https"),
            "`token_url` must start with https:// or http://"
        );
        if let Some(name) = OWN_PARAMETERS.iter().find(|&&name| config.params.contains_key(name)) {
            bail!("`params` may not hold `{name}`, which the host sends itself");
        }
        let mut route = route.clone();
        if !config.tls.is_empty() {
            route.tls = Route::new(&config.token_url, &config.tls, None, base_dir)?.tls;
        }
        let secret = config.client_secret.read(base_dir)?;
        Ok(Self {
            config: config.clone(),
            basic: basic_authorization(&form_encoded(&config.client_id), &form_encoded(secret.expose_secret()))?,
            secret,
            http: HttpClient::new(&route)?,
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

    fn token_request(&self) -> reqwest::Result<reqwest::Request> {
        let mut request = self.http.request(Method::POST, self.config.token_url.clone()).timeout(REQUEST_TIMEOUT);
        let mut form = vec![("grant_type", "client_credentials")];
        match self.config.client_auth {
            ClientAuth::Body => {
                form.extend([("client_id", &*self.config.client_id), ("client_secret", self.secret.expose_secret())]);
            }
            ClientAuth::Basic => request = request.header(AUTHORIZATION, &self.basic),
        }
        form.extend(self.config.scope.as_deref().map(|scope| ("scope", scope)));
        form.extend(self.config.params.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        request.form(&form).build().map_err(reqwest::Error::without_url)
    }

    async fn request(&self) -> anyhow::Result<Lease> {
        let sent_at = Instant::now();
        let response = self.http.send(self.token_request()?).await?;
        let status = response.status();
        // A parser's error could quote the token, and the status says more about a reply that is not JSON.
        let reply: Reply = serde_json::from_slice(&read_body(response, MAX_REPLY_BYTES).await?).unwrap_or_default();

        match reply {
            Reply { access_token: Some(token), expires_in, .. } if status.is_success() => {
                let lifetime = lifetime(&expires_in).unwrap_or(ASSUMED_LIFETIME);
                let expires_at = sent_at + lifetime;
                let renew_at = expires_at - RENEWAL_MARGIN.min(lifetime / 2);
                Ok(Lease { token: Token::new(&token)?, renew_at, expires_at })
            }
            Reply { error: Some(error), error_description, .. } => {
                let words = error_description.map(|description| format!("{error}: {description}")).unwrap_or(error);
                let words = excerpt(&self.redact(words));
                bail!("it refused ({words}); check `client_id`, `client_secret`, `client_auth`, `scope` and `params`")
            }
            _ if status == StatusCode::UNAUTHORIZED => {
                bail!("it answered {status}; check `client_id`, `client_secret` and `client_auth`")
            }
            _ => bail!("it answered {status}, and not with an OAuth2 token; check `token_url`"),
        }
    }

    /// Takes the secret out of the server's words, in each form in which it is sent.
    fn redact(&self, mut words: String) -> String {
        let secret = self.secret.expose_secret();
        let basic = self.basic.to_str().unwrap_or(secret).trim_start_matches("Basic ");
        for form in [basic, &form_encoded(secret), secret] {
            words = words.replace(form, "[secret]");
        }
        words
    }
}

/// `expires_in` should be a whole number of seconds, but some servers send it as text, or with a fraction.
fn lifetime(expires_in: &Value) -> Option<Duration> {
    let seconds = match expires_in {
        Value::String(text) => text.trim().parse().ok()?,
        number => number.as_f64()?,
    };
    // The cap keeps the sum with an `Instant` in range.
    Duration::try_from_secs_f64(seconds).ok().map(|lifetime| lifetime.min(Duration::from_secs(u32::MAX.into())))
}

fn form_encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

impl std::fmt::Debug for OAuth2Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OAuth2Client")
            .field("token_url", &redact_url(&self.config.token_url))
            .field("client_id", &self.config.client_id)
            .finish_non_exhaustive()
    }
}
