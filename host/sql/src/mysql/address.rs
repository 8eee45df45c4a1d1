//! A `mysql://` URL.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use bulkhead_net::{bare_host, excerpt};
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::{Grant, Target};

const FORM: &str = "write mysql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded";

pub(crate) struct Address {
    pub(crate) target: Target,
    pub(super) password: SecretString,
    pub(super) tls_mode: TlsMode,
}

/// Whenever TLS is used, the certificate is verified.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TlsMode {
    Disabled,
    Preferred,
    Required,
}

pub(crate) fn is_named_by(url: &SecretString) -> bool {
    let scheme = url.expose_secret().split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    matches!(scheme.as_deref(), Some("mysql" | "mariadb"))
}

impl Address {
    pub(crate) fn read(grant: &Grant, base_dir: &Path) -> anyhow::Result<Self> {
        let source = &grant.url;
        let url = Url::parse(source.read(base_dir)?.expose_secret()).ok();
        // A `/`, `?` or `#` in the password ends it early, and leaves the rest where messages would show it.
        let url = url.filter(|url| !url[url::Position::BeforePath..].contains('@'));
        let url = url.with_context(|| format!("no usable connection string in {source}; {FORM}"))?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, database) = (decoded(url.username()), decoded(url.path().trim_start_matches('/')));
        ensure!(!user.is_empty() && !database.is_empty(), "{source} names no user or no database; {FORM}");

        let tls_mode = match (tls_mode(&url).with_context(|| source.to_string())?, grant.tls.keys_set().next()) {
            (Some(TlsMode::Disabled), Some(key)) => bail!("`{key}` is set, but {source} disables TLS; remove one"),
            (_, Some(_)) => TlsMode::Required,
            (Some(mode), None) => mode,
            // The certificate that MySQL makes for itself names no host, so it could never be verified.
            (None, None) => TlsMode::Disabled,
        };
        let host = bare_host(&url).into();
        let requires_tls = tls_mode == TlsMode::Required;
        let target = Target {
            scheme: "mysql",
            user,
            host,
            port: url.port().unwrap_or(3306),
            fallbacks: Vec::new(),
            database,
            requires_tls,
        };
        Ok(Self { target, password: decoded(url.password().unwrap_or_default()).into(), tls_mode })
    }
}

fn tls_mode(url: &Url) -> anyhow::Result<Option<TlsMode>> {
    let plain = |word: &str| word.to_ascii_lowercase().replace(['-', '_'], "");
    let mut mode = None;
    for (key, value) in url.query_pairs() {
        ensure!(plain(&key) == "sslmode", "its only option is ssl-mode; remove {:?}", excerpt(&key));
        mode = Some(match plain(&value).as_str() {
            "disabled" | "disable" => TlsMode::Disabled,
            "preferred" | "prefer" => TlsMode::Preferred,
            "required" | "require" | "verifyca" | "verifyidentity" | "verifyfull" => TlsMode::Required,
            _ => bail!("ssl-mode must be DISABLED, PREFERRED or REQUIRED"),
        });
    }
    Ok(mode)
}
