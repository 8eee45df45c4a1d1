//! Who may ask, and what a browser may do with the answer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, net::IpAddr, path::PathBuf, sync::Arc, time::Duration};

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header, uri::Authority};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bulkhead_net::SecretSource;
use bulkhead_runtime::{Config, ConfigError};
use bulkhead_sandbox::FileThreads;
use futures::{StreamExt, stream};
use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;

const MAX_QUERY_BYTES: usize = 16 << 10;
/// How often a stream's token is checked again.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);
/// Trusted Types with no policy makes the browser itself refuse `innerHTML` and its kin.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// The rules that `[console]` sets.
pub(super) struct Access {
    on_loopback: bool,
    token: Option<SecretSource>,
    base_dir: PathBuf,
    is_unreadable: AtomicBool,
}

/// Checks that the console's token can be read, if it has one.
pub(crate) fn check_token(config: &Config) -> Result<(), ConfigError> {
    match config.console.token.as_ref().map(|token| token.read(config.base_dir())) {
        Some(Err(error)) => Err(config.file.error_at(&["console", "token"], format_args!("{error:#}"))),
        _ => Ok(()),
    }
}

impl Access {
    pub(super) fn new(config: &Config) -> Result<Self, ConfigError> {
        check_token(config)?;
        Ok(Self {
            on_loopback: config.console.listen.ip().is_loopback(),
            token: config.console.token.clone(),
            base_dir: config.base_dir().into(),
            is_unreadable: false.into(),
        })
    }

    /// Stops DNS rebinding, in which a web page points its own name at this machine and reads what answers there.
    /// Beyond loopback the machine's names are not known, and it is the token that such a page lacks.
    fn answers_to(&self, host: Option<&HeaderValue>) -> bool {
        !self.on_loopback || host.is_some_and(names_loopback)
    }

    /// The token is read each time, so that a rotated one counts at once. While it is unreadable, none counts.
    async fn accepts(&self, offered: Option<&[u8]>) -> bool {
        let Some(source) = self.token.clone() else { return true };
        let base_dir = self.base_dir.clone();
        let read = move || source.read(&base_dir);
        let token = FileThreads::of("console token")
            .run_within(FileThreads::PATIENCE, read)
            .await
            .map_err(Into::into)
            .flatten();
        match (&token, self.is_unreadable.swap(token.is_err(), Ordering::Relaxed)) {
            (Err(error), false) => {
                tracing::error!("the console refuses everyone, as console.token cannot be read: {error:#}")
            }
            (Ok(_), true) => tracing::info!("console.token can be read again"),
            _ => {}
        }
        token.ok().zip(offered).is_some_and(|(token, offered)| token.expose_secret().as_bytes().ct_eq(offered).into())
    }

    /// Breaks a stream off once the token that opened it counts no more.
    fn while_accepted(self: Arc<Self>, offered: Option<Vec<u8>>, body: Body) -> Body {
        if self.token.is_none() || body.size_hint().exact().is_some() {
            return body;
        }
        let revoked = Box::pin(async move {
            loop {
                tokio::time::sleep(RECHECK_INTERVAL).await;
                if !self.accepts(offered.as_deref()).await {
                    return axum::Error::new(io::Error::other("the token has changed"));
                }
            }
        });
        Body::from_stream(stream::try_unfold((body.into_data_stream(), revoked), async |(mut chunks, mut revoked)| {
            tokio::select! {
                biased;
                error = &mut revoked => Err(error),
                chunk = chunks.next() => Ok(chunk.transpose()?.map(|chunk| (chunk, (chunks, revoked)))),
            }
        }))
    }
}

/// Guards every route.
pub(super) async fn admit(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    if !access.answers_to(request.headers().get(header::HOST)) {
        let reason = "the Host header does not name this machine; ask for localhost or 127.0.0.1\n";
        return (StatusCode::FORBIDDEN, reason).into_response();
    }
    if request.uri().query().is_some_and(|query| query.len() > MAX_QUERY_BYTES) {
        return (StatusCode::URI_TOO_LONG, "the query is longer than 16 KiB\n").into_response();
    }
    next.run(request).await
}

/// Guards whatever tells about the plant.
pub(super) async fn authorize(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    // Another site could not see the answer, but it could keep the sources busy.
    if request.headers().get("sec-fetch-site").is_some_and(|site| site == "cross-site" || site == "same-site") {
        return (StatusCode::FORBIDDEN, "another site may not call the console; open its own page\n").into_response();
    }
    let offered = bearer(request.headers()).map(Vec::from);
    if !access.accepts(offered.as_deref()).await {
        let reason = "send the token that console.token names, as `Authorization: Bearer TOKEN`\n";
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], reason).into_response();
    }
    next.run(request).await.map(|body| access.while_accepted(offered, body))
}

/// Adds the headers that every response carries.
pub(super) async fn harden(response: Response) -> impl IntoResponse {
    let headers = [
        ("content-security-policy", CONTENT_POLICY),
        ("cross-origin-resource-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cache-control", "no-store"),
    ];
    (headers, response)
}

/// Any port will do, as a tunnel changes it.
fn names_loopback(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then_some(token)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_loopback_only_its_own_names_are_answered() {
        let answers = |on_loopback, host| {
            let access = Access { on_loopback, token: None, base_dir: PathBuf::new(), is_unreadable: false.into() };
            access.answers_to(Some(&HeaderValue::from_static(host)))
        };
        for own in ["localhost", "LocalHost:9464", "127.0.0.1:1", "[::1]:9464"] {
            assert!(answers(true, own), "{own}");
        }
        for foreign in ["", "plant.example", "localhost.plant.example", "127.0.0.1.plant.example:9464"] {
            assert!(!answers(true, foreign) && answers(false, foreign), "{foreign}");
        }
    }
}
