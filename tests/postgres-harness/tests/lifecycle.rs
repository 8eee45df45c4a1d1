//! The server starts, restarts and goes away.
#![cfg(unix)]

use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;

use bulkhead_postgres_harness::Postgres;

#[test]
fn a_server_keeps_its_data_across_restarts_and_leaves_nothing_behind() {
    let Some(server) = Postgres::start("the PostgreSQL harness's test").unwrap() else { return };
    server.execute("CREATE TABLE kept AS SELECT 7 AS n").unwrap();
    assert_eq!(server.execute("SELECT rolsuper FROM pg_roles WHERE rolname = 'app'").unwrap(), "f");

    server.stop().unwrap();
    assert!(server.execute("SELECT 1").is_err());
    assert!(server.require_tls().unwrap().is_file());
    assert_eq!(server.execute("SELECT n, ssl FROM kept, pg_stat_ssl WHERE pid = pg_backend_pid()").unwrap(), "7|t");

    let (port, data) = (server.port(), server.execute("SHOW data_directory").unwrap());
    drop(server);
    assert!(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err());
    assert!(!Path::new(&data).exists());
}
