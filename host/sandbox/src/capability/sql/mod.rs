//! Read-only SQL, on top of [`bulkhead_sql`], which holds every rule.

mod imports;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bulkhead_net::{SecretSource, is_loopback};
pub use bulkhead_sql::Grant;
use bulkhead_sql::{Backend, Client, Error};
use serde_json::json;
use tokio::time::Instant;
use wasmtime::component::Linker;

pub use super::PlainNeed as Need;
use super::{Capability, Change, Direction, HostContext, Reach, Risk, RiskKind, Stage, list};
use crate::granted::{Granted, STATUS_TIMEOUT};
use crate::guest::Guest;

pub(super) struct Sql;

/// What a connector may query.
pub(crate) struct Database(Box<dyn Backend>);

impl Capability for Sql {
    const NAME: &str = "sql";
    const IMPORTS: &[&str] = &["bulkhead:connector/sql"];
    type Need = Need;
    type Grant = Grant;
    type Granted = Database;

    fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        imports::link(linker)
    }

    fn configure(_: &str, _: &Need, grant: &Grant, host: &HostContext) -> anyhow::Result<Database> {
        Ok(Database(Box::new(Client::new(grant, &host.base_dir)?)))
    }

    fn reason(need: &Need) -> &str {
        &need.reason
    }

    fn is_optional(need: &Need) -> bool {
        need.optional
    }

    fn secrets(grant: &Grant) -> Vec<SecretSource> {
        grant.secrets().into_iter().cloned().collect()
    }

    fn source_key(grant: &Grant, host: &HostContext) -> String {
        let target = grant.target(&host.base_dir).ok().map(|to| (to.host, to.port, to.database, to.user));
        format!("{:?}", (target, &grant.tables, &grant.functions))
    }

    fn beyond(_: &Need, _: Option<&Need>, _: Option<&Grant>) -> Vec<String> {
        Vec::new()
    }

    fn direction(key: &str, change: Change<'_>) -> Direction {
        match key {
            "tables" | "functions" => change.of_limiting_list(str::eq),
            "allow_superuser" => change.of_switch_to(true),
            _ => change.of_connection_key(key),
        }
    }

    fn example(_: &Need, connector: &str) -> String {
        let variable = format!("{}_DSN", connector.replace('-', "_").to_uppercase());
        format!(
            "# The variable holds postgresql://USER:PASSWORD@HOST/DATABASE or mysql://…, for a role that may only read.\n\
             url = {{ env = \"{variable}\" }}\n\
             # The only tables that a statement may name.\n\
             # tables = [\"readings\"]\n"
        )
    }

    fn explain(_: &Need, grant: Option<&Grant>, base_dir: &Path) -> Reach {
        let mut target = match grant.and_then(|grant| grant.target(base_dir).ok()) {
            Some(to) => format!("whatever the granted role may read: {}://{to}", to.scheme),
            None => "whatever the granted role may read".into(),
        };
        if let Some(grant) = grant {
            target += if grant.allow_superuser { "; it may be a superuser" } else { "; no superuser" };
        }
        if let Some(tables) = grant.and_then(|grant| grant.tables.as_ref()) {
            target += &format!("; tables: {}", list(tables));
        }
        if let Some(functions) = grant.and_then(|grant| grant.functions.as_ref()) {
            target += &format!("; functions: {}", list(functions));
        }
        Reach {
            target,
            phases: ["read-only query"; 3],
            enforced: "each statement is a query, in a read-only transaction that is rolled back",
            rests_on_source: Some(
                "that no function or view which the role may use acts outside the transaction".into(),
            ),
            carries_data_out: true,
        }
    }

    fn risks(grant: &Grant, base_dir: &Path) -> Vec<Risk> {
        let mut risks = Vec::new();
        if grant.allow_superuser {
            let message = "allows a superuser, who can read the server's files; use a role that may only SELECT";
            risks.push(Risk::new(RiskKind::Superuser, "allow_superuser", message));
        }
        if grant.target(base_dir).is_ok_and(|to| {
            !to.requires_tls && to.servers().any(|(host, _)| !host.starts_with('/') && !is_loopback(host))
        }) {
            let message = "may connect without TLS; add sslmode=require";
            risks.push(Risk::new(RiskKind::CleartextCredentials, "url", message));
        }
        risks
    }

    fn failing(grant: &Grant, stage: &mut Stage) -> anyhow::Result<Grant> {
        let file = failing_url_file(stage, grant.target(&stage.host.base_dir)?.scheme)?;
        let Grant { tables, functions, .. } = grant.clone();
        Ok(Grant { tables, functions, ..serde_json::from_value(json!({ "url": { "file": file } }))? })
    }
}

/// A file with the URL of a database that is down.
pub(super) fn failing_url_file(stage: &Stage, scheme: &str) -> std::io::Result<PathBuf> {
    let file = stage.scratch.join("url");
    std::fs::write(&file, format!("{scheme}://check@{}/check", stage.mute_server))?;
    Ok(file)
}

#[async_trait]
impl Granted for Database {
    async fn outage(&self) -> Option<String> {
        match self.0.ping(Instant::now() + STATUS_TIMEOUT).await {
            Err(Error::Unreachable(reason)) => Some(reason),
            _ => None,
        }
    }

    async fn unreachable(&self) -> Option<String> {
        self.outage().await
    }

    fn is_rationed(&self) -> bool {
        false
    }
}
