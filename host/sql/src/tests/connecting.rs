use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use super::*;

#[tokio::test]
async fn a_superuser_or_a_member_of_one_needs_the_grant_to_say_so() {
    let Some(server) = server("") else { return };
    server.execute("GRANT postgres TO app").unwrap();
    for url in [server.superuser_url(), server.url()] {
        let refusal = read(&open(&url, ""), "SELECT 1").await;
        assert!(matches!(&refusal, Err(Error::Unsuited(why)) if why.contains("allow_superuser")), "{refusal:?}");
        assert_eq!(cell(&open(&url, "allow_superuser = true"), "SELECT 1").await, 1.into());
    }
}

#[tokio::test]
async fn tls_is_verified_and_a_ca_file_makes_it_required() {
    let Some(server) = server("") else { return };
    let trusting = format!("ca_file = {:?}", server.require_tls().unwrap());
    let database = open(&format!("{}?sslmode=verify-full&channel_binding=require", server.url()), &trusting);
    assert_eq!(cell(&database, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()").await, true.into());
    assert_source_fault(read(&database, "SELECT repeat('x', 17 << 20)").await, "16 MiB");
    assert_unreachable(read(&open(&server.url(), ""), "SELECT 1").await, "ca_file");

    let sleeper = database.query("SELECT pg_sleep(60)::text".into(), Vec::new(), deadline());
    tokio::select! {
        () = async { _ = collect(sleeper.await.unwrap()).await } => panic!("it did not sleep"),
        () = await_running(&server, 1) => {}
    }
    await_running(&server, 0).await;

    let Some(plain) = super::server("") else { return };
    assert_unreachable(read(&open(&plain.url(), &trusting), "SELECT 1").await, "does not support TLS");
}

#[tokio::test]
async fn a_restart_costs_no_call_once_the_server_is_back() {
    let Some(server) = server("") else { return };
    let database = open(&server.url(), "");
    read(&database, "SELECT 1").await.unwrap();
    server.restart().unwrap();
    read(&database, "SELECT 1").await.unwrap();
    server.stop().unwrap();
    assert_unreachable(read(&database, "SELECT 1").await, "cannot connect to app@127.0.0.1");
    server.restart().unwrap();
    read(&database, "SELECT 1").await.unwrap();
}

#[tokio::test]
async fn a_ping_follows_an_outage_and_does_not_take_a_busy_pool_for_one() {
    let Some(server) = server("") else { return };
    let database = open(&server.url(), "");
    assert_eq!(database.ping(deadline()).await, Ok(()));
    server.stop().unwrap();
    assert_unreachable(database.ping(deadline()).await, "cannot connect to app@127.0.0.1");
    server.restart().unwrap();
    assert_eq!(database.ping(deadline()).await, Ok(()));

    let _unread = database.query("SELECT generate_series(1, 1e15)".into(), Vec::new(), deadline()).await.unwrap();
    assert_source_fault(database.ping(Instant::now() + Duration::from_secs(1)).await, "in time");
}

#[tokio::test]
async fn a_server_that_is_silent_until_the_deadline_is_unreachable() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let database = open(&format!("postgresql://app@{}", listener.local_addr().unwrap()), "");
    let soon = || Instant::now() + Duration::from_secs(2);
    assert_unreachable(database.ping(soon()).await, "no answer within");
    assert_unreachable(database.describe("SELECT 1".into(), soon()).await, "no answer within");
    assert_source_fault(database.ping(Instant::now()).await, "in time");
}

#[tokio::test]
async fn a_peer_that_is_not_postgresql_is_unreachable() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let database = open(&format!("postgresql://app@{}?connect_timeout=1", listener.local_addr().unwrap()), "");
    for (greeting, cause) in [("HTTP/1.1 400 Bad Request\r\n\r\n", "not PostgreSQL"), ("", "no answer within")] {
        let greet = async {
            let (mut socket, _) = listener.accept().await.unwrap();
            socket.write_all(greeting.as_bytes()).await.unwrap();
            socket
        };
        assert_unreachable(tokio::join!(read(&database, "SELECT 1"), greet).0, cause);
    }
}

#[tokio::test]
async fn the_password_is_withheld_when_the_server_echoes_it() {
    let password = Server::PASSWORD;
    let Some(server) = server(&format!("CREATE TABLE leak AS SELECT '{password}' AS v, 1 AS \"{password}\"")) else {
        return;
    };
    let database = open(&server.url(), "");
    for sql in ["SELECT 'is ' || v FROM leak", "SELECT * FROM leak LIMIT 0", "SELECT v::int FROM leak"] {
        let message = read(&database, sql).await.unwrap_err().to_string();
        assert!(message.contains("password") && !message.contains(password), "{message}");
    }
}

#[test]
fn a_bad_connection_string_is_refused_without_being_repeated() {
    for url in [
        "host=db user=app password=one canary=two",
        "postgresql://app:one@canary@db/app",
        "postgresql://app:canary@db/app?sslmode=allow",
        "postgresql://app:one@db,canary@db/app",
        "host=db password=canary",
    ] {
        let message = format!("{:#}", try_open(url, "").err().unwrap());
        assert!(!message.contains("canary"), "{message}");
    }
}
