//! What outgoing connections share: secrets, TLS, proxies, access tokens and the back-off.
//!
//! A type named `…Config` is what the operator wrote. Making the thing itself from it reads files, and so blocks;
//! nothing reads a file after that.
//!
//! No error or `Debug` output of this crate holds a secret, a token or the query of a URL.

mod backoff;
mod client;
pub mod farewell;
mod json_schema;
mod oauth2;
mod proxy;
mod route;
mod secret;
mod text;
mod throttle;
pub mod tls;
mod token;

pub use backoff::Backoff;
pub use client::{HttpClient, HttpError, read_body};
pub use json_schema::Size;
pub use oauth2::{ClientAuth, OAuth2Config};
pub use proxy::{Proxy, ProxyConfig};
pub use route::{Route, SettingError, bare_host, is_loopback, travels_in_clear, uses_tls};
pub use secret::SecretSource;
pub use text::{excerpt, redact_url};
pub use throttle::Throttle;
pub use tls::{Tls, TlsConfig, TlsFailure};
pub use token::{Token, TokenSource};
