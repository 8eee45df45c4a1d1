//! The schemas of the keys that have their own readers.

use std::{borrow::Cow, path::PathBuf};

use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::{ProxyConfig, SecretSource, TlsConfig};

macro_rules! written_as {
    ($($type:ident: $form:ty),*) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                <$form>::json_schema(generator)
            }
        }
    )*};
}

written_as!(SecretSource: forms::Secret, ProxyConfig: forms::Proxy, TlsConfig: forms::Tls);

/// A number of bytes, or a text such as "64 MiB".
#[derive(JsonSchema)]
#[serde(untagged)]
pub enum Size {
    /// Bytes.
    Number(u64),
    /// A number and a unit.
    Text(String),
}

#[expect(dead_code, reason = "only their schemas are used")]
mod forms {
    use super::*;

    #[derive(JsonSchema)]
    #[serde(rename_all = "lowercase")]
    pub(super) enum Secret {
        /// The environment variable that holds the secret.
        Env(String),
        /// The file that holds the secret.
        File(PathBuf),
    }

    #[derive(JsonSchema)]
    #[serde(untagged, deny_unknown_fields)]
    pub(super) enum Proxy {
        Url(String),
        Login { url: String, username: Option<String>, password: Option<Secret> },
        Secret(Secret),
    }

    #[derive(JsonSchema)]
    #[serde(untagged)]
    enum PemFile {
        Path(PathBuf),
        Secret(Secret),
    }

    #[derive(JsonSchema)]
    pub(super) struct Tls {
        /// A PEM file of authorities, or of servers' own certificates, to trust besides the system's.
        ca_file: Option<PathBuf>,
        /// This host's certificate and its chain.
        cert_file: Option<PemFile>,
        /// The key of `cert_file`.
        key_file: Option<PemFile>,
        /// The name in the server's certificate, where that is not the URL's host.
        server_name: Option<String>,
        /// The SHA-256 of the one certificate to accept, whatever its issuer, names and dates.
        server_sha256: Option<String>,
    }
}
