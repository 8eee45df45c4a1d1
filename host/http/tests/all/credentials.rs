use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::extract::{Path, Request};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Router, routing};
use bulkhead_http::Error;
use http::{HeaderMap, StatusCode};

use crate::support::{SECRET, Server, client, get, gzip};

const TOKEN: &str = "token = { file = 'secret' }";
const QUERY_KEY: &str = "query_key = { name = 'key', value = { file = 'secret' } }";
/// Each kind of credential, with how it arrives.
const KINDS: [(&str, &str); 4] = [
    (TOKEN, "Bearer c4nary+7f/Qz"),
    ("basic = { username = 'ann', password = { file = 'secret' } }", "Basic YW5uOmM0bmFyeSs3Zi9Reg=="),
    ("header = { name = 'X-Key', value = { file = 'secret' } }", SECRET),
    (QUERY_KEY, "key=c4nary%2B7f%2FQz"),
];

fn credential(request: &Request) -> String {
    let header = ["authorization", "x-key"].into_iter().find_map(|name| request.headers().get(name));
    header.map(|value| value.to_str().unwrap()).or(request.uri().query()).unwrap_or_default().into()
}

#[tokio::test]
async fn each_kind_of_credential_reaches_the_source() {
    for (grant, expected) in KINDS {
        let check = async move |request: Request| (credential(&request) == expected).to_string();
        let server = Server::start(Router::new().fallback(check)).await;
        assert_eq!(get(&server.client(grant), "/api").await.unwrap().body(), "true", "{grant}");
    }
}

#[tokio::test]
async fn an_echo_of_the_credential_is_withheld() {
    async fn echo(Path(place): Path<String>, request: Request) -> Response {
        let credential = credential(&request);
        match place.as_str() {
            "body" => credential.into_response(),
            "error" => (StatusCode::UNAUTHORIZED, credential).into_response(),
            "header" => [("x-seen", credential)].into_response(),
            "gzip" => gzip(credential.as_bytes()).into_response(),
            _ => Redirect::to(&format!("/login/{credential}")).into_response(),
        }
    }
    let server = Server::start(Router::new().route("/api/{place}", routing::get(echo))).await;
    for (grant, _) in KINDS {
        let client = server.client(grant);
        for place in ["body", "error", "header", "gzip", "redirect"] {
            let error = get(&client, &format!("/api/{place}")).await.unwrap_err();
            assert!(matches!(&error, Error::Withheld(rule) if rule.contains("holds the credential")), "{error}");
            assert!(!format!("{error:?} {client:?}").contains("c4nary"));
        }
    }
}

#[tokio::test]
async fn cookies_are_stripped_and_never_sent_back() {
    let reply = async |headers: HeaderMap| ([("set-cookie", SECRET)], headers.contains_key("cookie").to_string());
    let client = Server::start(Router::new().fallback(reply)).await.client(TOKEN);
    for _ in 0..2 {
        let reply = get(&client, "/api").await.unwrap();
        assert!(reply.body() == "false" && !reply.headers().contains_key("set-cookie"));
    }
}

#[tokio::test]
async fn credentials_follow_a_redirect_only_within_the_grant() {
    let other = Server::start(Router::new().fallback(async || "other")).await;
    let away = format!("http://{}/api", other.address);
    let routes = Router::new()
        .route(
            "/api/old",
            routing::get(async |request: Request| Redirect::to(&format!("new?{}", credential(&request)))),
        )
        .route("/api/new", routing::get("new"))
        .route("/api/first", routing::get(Redirect::to("/api/away")))
        .route("/api/away", routing::get(Redirect::to(&away)))
        .route("/api/loop", routing::get(Redirect::to("/api/loop")));
    let server = Server::start(routes).await;
    let client = server.client(QUERY_KEY);

    assert_eq!(get(&client, "/api/old?a=1").await.unwrap().body(), "new");
    assert_eq!(server.seen()[1], "/api/new?a=1&key=c4nary%2B7f%2FQz");
    assert!(matches!(get(&client, "/api/first").await, Err(Error::Withheld(rule)) if rule.contains(&away)));
    assert!(other.seen().is_empty());
    assert!(matches!(get(&client, "/api/loop").await, Err(Error::Failed(why)) if why.contains("more than 5 times")));
}

#[tokio::test]
async fn an_oauth2_token_is_shared_renewed_after_a_401_and_screened() {
    let issued = Arc::new(AtomicU32::new(0));
    let issue = async move || format!(r#"{{"access_token":"issued-{}"}}"#, issued.fetch_add(1, Ordering::SeqCst));
    let data = async |request: Request| match credential(&request).as_str() {
        "Bearer issued-1" => StatusCode::OK,
        _ => StatusCode::UNAUTHORIZED,
    };
    let routes = Router::new().route("/token", routing::post(issue)).route("/api", routing::get(data));
    let server = Server::start(routes.route("/api/echo", routing::get("issued-1"))).await;
    let token_url = format!("http://{}/token", server.address);
    let client = server.client(&format!(
        "oauth2 = {{ token_url = '{token_url}', client_id = 'c', client_secret = {{ file = 'secret' }} }}"
    ));

    assert_eq!(get(&client, "/api").await.unwrap().status(), 200);
    assert!(matches!(get(&client, "/api/echo").await, Err(Error::Withheld(_))));
    assert_eq!(server.seen(), ["/token", "/api", "/token", "/api", "/api/echo"]);
}

#[test]
fn a_grant_that_cannot_work_is_refused_at_once() {
    let error = |grant: &str| client(&format!("url = 'http://127.0.0.1'\n{grant}")).unwrap_err().to_string();
    assert!(error(&format!("{TOKEN}\n{}", KINDS[1].0)).contains("only one of"));
    assert!(error("token = { file = 'missing' }").contains("cannot read the secret file"));
    assert!(error("ca_file = 'secret'").contains("cannot use the CA file"));
    assert!(error("header = { name = 'a b', value = { file = 'secret' } }").contains("header.name"));
}
