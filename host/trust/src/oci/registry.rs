//! The requests of the OCI distribution specification that one artifact takes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use bulkhead_net::{SecretSource, excerpt, is_loopback, read_body, tls};
use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use super::artifact::{Descriptor, MANIFEST_TYPE};
use super::{Artifact, Reference, digest_of};

/// What the specification asks registries to take.
const MAX_MANIFEST_BYTES: usize = 4 << 20;
const MAX_MESSAGE_BYTES: usize = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(600);

/// `[registries."HOST"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RegistryConfig {
    /// Whom to log in as.
    pub username: Option<String>,
    /// The password or access token of `username`.
    pub password: Option<SecretSource>,
    /// A PEM file of certificate authorities to trust besides the system's.
    pub ca_file: Option<PathBuf>,
    /// Whether to go without TLS. That is the default only on loopback, and without `ca_file`.
    pub plain_http: Option<bool>,
}

/// A client for one reference.
pub struct Registry {
    reference: Reference,
    /// The repository, ending in `/`.
    base: Url,
    http: reqwest::Client,
    login: Option<(String, SecretString)>,
    pass: Mutex<Pass>,
}

/// What the registry's last challenge was answered with.
#[derive(Clone)]
enum Pass {
    Nothing,
    Login,
    Token(SecretString),
}

impl Registry {
    /// Reads the secret and the certificates, without connecting. Paths start at `base_dir`.
    pub fn new(reference: &Reference, config: &RegistryConfig, base_dir: &Path) -> anyhow::Result<Self> {
        let mut base: Url = format!("https://{}/v2/{}/", reference.host, reference.repository).parse()?;
        let plain = config.plain_http.unwrap_or(base.host_str().is_some_and(is_loopback) && config.ca_file.is_none());
        if plain {
            base = format!("http://{}{}", reference.host, base.path()).parse()?;
        }
        let login = match (&config.username, &config.password) {
            (Some(name), Some(password)) => Some((name.clone(), password.read(base_dir)?)),
            (None, None) => None,
            _ => bail!("a registry's `username` and `password` go together; set both or neither"),
        };
        let tls = tls::client_config(config.ca_file.as_ref().map(|file| base_dir.join(file)).as_deref())?;
        // Registries hand blobs off to other hosts. The client leaves the credentials behind when it follows.
        let http = bulkhead_net::http_client(&tls).redirect(reqwest::redirect::Policy::limited(5)).https_only(!plain);
        let http = http.connect_timeout(CONNECT_TIMEOUT).timeout(ANSWER_TIMEOUT).build()?;
        Ok(Self { reference: reference.clone(), base, http, login, pass: Mutex::new(Pass::Nothing) })
    }

    pub(super) fn reference(&self) -> &Reference {
        &self.reference
    }

    pub(super) async fn manifest(&self) -> anyhow::Result<Vec<u8>> {
        let request = self.http.get(self.manifest_url()?).header(ACCEPT, MANIFEST_TYPE);
        read_body(self.send(request).await?, MAX_MANIFEST_BYTES).await
    }

    pub(super) async fn blob(&self, blob: &Descriptor, max_size: usize) -> anyhow::Result<Bytes> {
        ensure!(blob.size <= max_size, "it is larger than {} MiB; build it in release mode", max_size >> 20);
        let request = self.http.get(self.base.join(&format!("blobs/{}", blob.digest))?).timeout(TRANSFER_TIMEOUT);
        Ok(read_body(self.send(request).await?, blob.size).await?.into())
    }

    /// Publishes a component with these imports and exports, and gives the reference by digest.
    pub async fn push(&self, artifact: &Artifact, imports: &[String], exports: &[String]) -> anyhow::Result<Reference> {
        ensure!(self.reference.digest.is_none(), "a digest follows from what is pushed; give a tag");
        let (config, manifest) = artifact.describe(imports, exports)?;
        for blob in [config, artifact.component.clone()] {
            let started = self.send(self.http.post(self.base.join("blobs/uploads/")?).body(Bytes::new())).await?;
            let location = started.headers().get(LOCATION).context("the registry does not say where to upload")?;
            let mut url = self.base.join(location.to_str()?)?;
            url.query_pairs_mut().append_pair("digest", &digest_of(&blob));
            let upload = self.http.put(url).header(CONTENT_TYPE, "application/octet-stream");
            self.send(upload.timeout(TRANSFER_TIMEOUT).body(blob)).await?;
        }
        let pushed = self.reference.at_digest(digest_of(&manifest));
        self.send(self.http.put(self.manifest_url()?).header(CONTENT_TYPE, MANIFEST_TYPE).body(manifest)).await?;
        Ok(pushed)
    }

    fn manifest_url(&self) -> Result<Url, url::ParseError> {
        self.base.join(&format!("manifests/{}", self.reference.version()))
    }

    /// Sends a request, and once more if the registry challenges it.
    async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let again = request.try_clone().context("the request cannot be repeated")?;
        let mut response = self.send_with_pass(request).await?;
        if response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == self.base.origin() {
            let pass = self.answer_challenge(&response).await?;
            *self.pass.lock() = pass;
            response = self.send_with_pass(again).await?;
        }
        self.accept(response)
    }

    async fn send_with_pass(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let (http, request) = request.build_split();
        let request = request?;
        let is_registry = request.url().origin() == self.base.origin();
        let request = RequestBuilder::from_parts(http, request);
        let pass = self.pass.lock().clone();
        transmit(match pass {
            Pass::Login if is_registry => self.with_login(request),
            Pass::Token(token) if is_registry => request.bearer_auth(token.expose_secret()),
            _ => request,
        })
        .await
    }

    fn with_login(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.login {
            Some((name, password)) => request.basic_auth(name, Some(password.expose_secret())),
            None => request,
        }
    }

    async fn answer_challenge(&self, refusal: &Response) -> anyhow::Result<Pass> {
        #[derive(Deserialize)]
        struct Issued {
            token: Option<SecretString>,
            access_token: Option<SecretString>,
        }
        let header = refusal.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
        let challenges = http_auth::parse_challenges(header.unwrap_or_default()).unwrap_or_default();
        let Some(bearer) = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) else {
            return Ok(Pass::Login);
        };
        let parameter =
            |name| bearer.params.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_unescaped());
        let mut realm: Url = parameter("realm").context("the registry names no token service")?.parse()?;
        realm
            .query_pairs_mut()
            .extend_pairs(["service", "scope"].into_iter().filter_map(|name| Some((name, parameter(name)?))));
        let answer = self.accept(transmit(self.with_login(self.http.get(realm))).await?)?;
        let issued = serde_json::from_slice::<Issued>(&read_body(answer, MAX_MESSAGE_BYTES).await?).ok();
        let token = issued.and_then(|issued| issued.token.or(issued.access_token));
        token.map(Pass::Token).context("the registry's token service sent no token")
    }

    /// The body of a refusal is left unread, since it could repeat a credential.
    fn accept(&self, response: Response) -> anyhow::Result<Response> {
        let host = &self.reference.host;
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                bail!("the registry refuses access; check `username` and `password` under [registries.{host:?}]")
            }
            StatusCode::NOT_FOUND => bail!("the registry does not have it; check the repository and the tag"),
            status => bail!("the registry answered {status}; check the reference, or try again later"),
        }
    }
}

async fn transmit(request: RequestBuilder) -> anyhow::Result<Response> {
    request.send().await.map_err(|error| {
        let cause = excerpt(&anyhow::Error::from(error.without_url()).root_cause().to_string());
        anyhow::anyhow!("cannot reach the registry ({cause}); check its address, and `ca_file` under [registries]")
    })
}

#[cfg(test)]
mod tests {
    use axum::extract::RawQuery;
    use axum::http::{HeaderMap, header::AUTHORIZATION};
    use axum::{Router, response::IntoResponse, routing::get};

    use super::*;
    use crate::Cache;

    /// A registry with a token service, as the hosted ones have, that serves `blob` as the layer of "code".
    async fn pull(blob: &'static str, password: &str) -> anyhow::Result<Artifact> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let (_, manifest) = Artifact { component: "code".into(), signature: None }.describe(&[], &[]).unwrap();
        let has = |headers: &HeaderMap, wanted: &str| headers.get(AUTHORIZATION).is_some_and(|found| found == wanted);
        let guarded = |body: Bytes| {
            let challenge = format!(r#"Bearer realm="http://{address}/token",service="r",scope="repository:a:pull""#);
            get(async move |headers: HeaderMap| match has(&headers, "Bearer t0ken") {
                true => body.into_response(),
                false => (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, challenge)]).into_response(),
            })
        };
        let token = async move |headers: HeaderMap, RawQuery(query): RawQuery| {
            assert_eq!(query.unwrap(), "service=r&scope=repository%3Aa%3Apull");
            has(&headers, "Basic YW5uOnJpZ2h0").then_some(r#"{"token":"t0ken"}"#).ok_or(StatusCode::UNAUTHORIZED)
        };
        let routes = Router::new().route("/token", get(token)).route("/v2/a/manifests/1", guarded(manifest));
        tokio::spawn(axum::serve(listener, routes.route("/v2/a/blobs/{digest}", guarded(blob.into()))).into_future());

        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("password"), password).unwrap();
        let config = serde_json::from_str(r#"{ "username": "ann", "password": { "file": "password" } }"#).unwrap();
        let registry = Registry::new(&format!("oci://{address}/a:1").parse().unwrap(), &config, folder.path()).unwrap();
        Cache::new(folder.path().join("cache")).pull(&registry, 1 << 20).await
    }

    #[tokio::test]
    async fn a_login_is_traded_for_a_token() {
        assert_eq!(pull("code", "right").await.unwrap().component, "code");
        assert!(pull("code", "wrong").await.unwrap_err().to_string().contains("check `username` and `password`"));
    }

    #[tokio::test]
    async fn a_layer_must_be_what_the_manifest_says() {
        assert!(pull("evil", "right").await.unwrap_err().to_string().contains("do not have the digest"));
        assert!(pull("code and more", "right").await.unwrap_err().to_string().contains("longer than the limit"));
    }
}
