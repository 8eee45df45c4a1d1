//! What a plugin asks for, and what the operator allows.

use std::{collections::BTreeMap, num::NonZeroU32};

use bulkhead_model::Period;
use bulkhead_net::{OAuth2Config, ProxyConfig, SecretSource, TlsConfig, travels_in_clear};
use bytesize::ByteSize;
use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use url::Url;

use crate::{PathPattern, Rate};

/// `needs.http.NAME` in a manifest.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Need {
    /// Why, for the operator who decides.
    pub reason: String,
    /// Whether the plugin also runs without this grant.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    /// Where it will send GET and HEAD. An empty list denies.
    #[serde(default)]
    pub paths: Vec<PathPattern>,
    /// Where it wants to send POST, for an API that takes its queries that way. An empty list denies.
    #[serde(default)]
    pub post_reads: Vec<PathPattern>,
    /// What the author knows that the server does on a request in read form, for auditors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caution: Option<String>,
}

/// `grants.http.NAME` in the configuration.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self")]
#[schemars(!remote, deny_unknown_fields)]
pub struct Grant {
    /// The origin, perhaps with a base path that goes before every path of the plugin's.
    #[serde(deserialize_with = "base_url")]
    #[schemars(with = "String")]
    pub url: Url,
    /// Narrows the need's `paths`. `None` leaves them as they are, and an empty list denies.
    pub paths: Option<Vec<PathPattern>>,
    /// Where the operator vouches that a POST only reads. An empty list denies.
    #[serde(default)]
    pub post_reads: Vec<PathPattern>,
    /// The only query parameters allowed, with their values. `None` allows any.
    pub query: Option<BTreeMap<String, ValuePattern>>,
    /// A bearer token.
    pub token: Option<SecretSource>,
    /// Bearer tokens from an OAuth2 server.
    pub oauth2: Option<OAuth2Config>,
    /// HTTP Basic authentication.
    pub basic: Option<Basic>,
    /// A secret that goes in a header.
    pub header: Option<NamedSecret>,
    /// A secret that goes in a query parameter.
    pub query_key: Option<NamedSecret>,
    /// Whom to trust, and whom to present.
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    pub tls: TlsConfig,
    /// What every request goes through, those for a token too.
    pub proxy: Option<ProxyConfig>,
    /// How often a request may go out, over all calls.
    pub rate: Option<Rate>,
    /// How long one request may take, with its waits, retries and redirects.
    #[serde(default = "default_timeout")]
    pub timeout: Period,
    /// Requests in one call, with retries and redirects.
    #[serde(default = "default_max_requests")]
    pub max_requests: NonZeroU32,
    /// Bytes of replies in one call, after decompression. `None` limits only those that are held at once.
    #[schemars(with = "Option<bulkhead_net::Size>")]
    pub max_bytes: Option<ByteSize>,
}

bulkhead_net::deserialize_with_tls!(Grant);

/// The `basic` table of a grant.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Basic {
    /// Who signs in.
    pub username: String,
    /// Where the password is kept.
    pub password: SecretSource,
}

/// The `header` or `query_key` table of a grant.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NamedSecret {
    /// The name of the header or parameter.
    pub name: String,
    /// Where its value is kept.
    pub value: SecretSource,
}

impl Grant {
    /// The secrets that it refers to.
    pub fn secrets(&self) -> Vec<&SecretSource> {
        let mut secrets = self.credentials();
        secrets.extend(self.tls.secrets());
        secrets.extend(self.oauth2.iter().flat_map(|oauth2| oauth2.tls.secrets()));
        secrets.extend(self.proxy.as_ref().and_then(ProxyConfig::secret));
        secrets
    }

    /// The secrets that go to the source or its token server.
    pub(crate) fn credentials(&self) -> Vec<&SecretSource> {
        let credentials = [
            self.token.as_ref(),
            self.oauth2.as_ref().map(|oauth2| &oauth2.client_secret),
            self.basic.as_ref().map(|basic| &basic.password),
            self.header.as_ref().map(|header| &header.value),
            self.query_key.as_ref().map(|key| &key.value),
        ];
        credentials.into_iter().flatten().collect()
    }

    /// Whether a credential would cross the network unencrypted.
    pub fn sends_secrets_in_clear(&self) -> bool {
        let mut urls = self.oauth2.iter().map(|oauth2| &oauth2.token_url).chain([&self.url]);
        !self.credentials().is_empty() && urls.any(|url| travels_in_clear(url, self.proxy.as_ref()))
    }

    /// The same limits, for a stand-in at `url`. No credential goes anywhere but where the operator sent it.
    pub fn for_stand_in(&self, url: Url) -> Self {
        let tls = TlsConfig::default();
        Self {
            url,
            tls,
            proxy: None,
            token: None,
            oauth2: None,
            basic: None,
            header: None,
            query_key: None,
            ..self.clone()
        }
    }

    /// The path of `url`, without a `/` at its end.
    pub(crate) fn base_path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }
}

/// Its errors do not repeat the URL, which may hold the very secret that they object to.
fn base_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Url, D::Error> {
    let url = Url::parse(&String::deserialize(deserializer)?).ok();
    let problem = match url.filter(|url| matches!(url.scheme(), "http" | "https")) {
        None => "`url` must be a full URL, such as \"https://historian.example:4512\"",
        Some(url) if !url.username().is_empty() || url.password().is_some() => {
            "`url` must not hold a user name or password; move them to `basic`"
        }
        Some(url) if url.query().is_some() || url.fragment().is_some() => {
            "`url` must end with its path; a key that goes in the query belongs in `query_key`"
        }
        Some(url) => return Ok(url),
    };
    Err(D::Error::custom(problem))
}

fn default_timeout() -> Period {
    Period::seconds(60)
}

fn default_max_requests() -> NonZeroU32 {
    const { NonZeroU32::new(1000).unwrap() }
}

/// A regular expression that the whole of a query parameter's decoded value must match.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct ValuePattern {
    text: String,
    whole: Regex,
}

impl ValuePattern {
    /// The expression as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn matches(&self, value: &str) -> bool {
        self.whole.is_match(value)
    }
}

impl TryFrom<String> for ValuePattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        // On its own first, since `a)|(b` would be sound inside the group, and escape the anchors.
        Regex::new(&text)?;
        Ok(Self { whole: Regex::new(&format!(r"\A(?:{text})\z"))?, text })
    }
}

impl PartialEq for ValuePattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grant(text: &str) -> Result<Grant, String> {
        toml::from_str(text).map_err(|error: toml::de::Error| error.message().to_owned())
    }

    #[test]
    fn a_url_that_may_hold_a_secret_is_refused_without_being_repeated() {
        for url in ["https://ann:hunter2@a.example", "https://a.example/?key=hunter2", "ftp://hunter2", "hunter2"] {
            let error = grant(&format!("url = '{url}'")).unwrap_err();
            assert!(error.contains("`url` must") && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn secrets_are_in_clear_only_over_plain_http_off_loopback() {
        let token = "token = { env = 'T' }";
        let oauth2 = "oauth2 = { token_url = 'http://b.example', client_id = 'c', client_secret = { env = 'S' } }";
        for (url, credential, in_clear) in [
            ("http://a.example", token, true),
            ("https://a.example", oauth2, true),
            ("http://a.example", "", false),
            ("https://a.example", token, false),
            ("http://localhost:4511", token, false),
            ("http://[::1]", token, false),
            ("http://localhost", "token = { env = 'T' }\nproxy = 'http://proxy.example:3128'", true),
            ("http://a.example", "proxy = { env = 'P' }", false),
        ] {
            let grant = grant(&format!("url = '{url}'\n{credential}")).unwrap();
            assert_eq!(grant.sends_secrets_in_clear(), in_clear, "{url} {credential}");
        }
    }
}
