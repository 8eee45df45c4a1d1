//! How one configuration differs from the one before it.

use std::collections::BTreeSet;
use std::{fs, io, io::Write, path::Path};

use bulkhead_sandbox::Grants;
use bulkhead_sandbox::capability::{Change, Direction};
use serde_json::Value;

use super::{event::Difference, secrets::presentable, secrets::without_quoted};
use crate::config::{ConfigFile, json};

/// In the state folder. It lets a start see what was changed while no host ran.
const FILE: &str = "configuration.json";

/// The configuration in force, as it was written.
pub(super) struct InForce {
    tables: Value,
    has_started: bool,
    is_saved: bool,
}

impl InForce {
    /// Without a record, all of the next configuration counts as new.
    pub(super) fn last(state_dir: &Path) -> Self {
        let tables = fs::read(state_dir.join(FILE)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { tables: Value::Object(tables.unwrap_or_default()), has_started: false, is_saved: true }
    }

    /// Gives each difference with its connector's name.
    pub(super) fn change_to(&mut self, file: &ConfigFile) -> Vec<(String, Difference)> {
        let Ok(tables) = file.deserialize() else { return Vec::new() };
        let mut tables = json(tables);
        if std::mem::replace(&mut self.has_started, true) {
            keep_until_restart(&self.tables, &mut tables);
        }
        let mut differences = Vec::new();
        compare(&[], Change { old: Some(&self.tables), new: Some(&tables) }, &mut differences);
        self.is_saved &= self.tables == tables;
        self.tables = tables;
        differences
    }

    pub(super) fn without_secrets(&self, text: String) -> String {
        without_quoted(text, &[], &self.tables)
    }

    pub(super) fn take_unsaved(&mut self) -> Option<String> {
        (!std::mem::replace(&mut self.is_saved, true)).then(|| self.tables.to_string())
    }

    pub(super) fn save(state_dir: &Path, text: &str) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(state_dir)?;
        file.write_all(text.as_bytes())?;
        Ok(file.persist(state_dir.join(FILE)).map(drop)?)
    }
}

/// What only a restart can change is logged then.
fn keep_until_restart(running: &Value, new: &mut Value) {
    const AT_ONCE: &str = "max_retroactive_reach";
    let reach = new.get("host").and_then(|host| host.get(AT_ONCE)).cloned();
    for table in ["host", "console", "atlas", "lease"] {
        set(new, table, running.get(table).cloned());
    }
    let mut host = new.get("host").cloned().unwrap_or(Value::Object(Default::default()));
    set(&mut host, AT_ONCE, reach);
    set(new, "host", Some(host));
}

fn set(table: &mut Value, key: &str, value: Option<Value>) {
    let Value::Object(table) = table else { return };
    match value {
        Some(value) => table.insert(key.into(), value),
        None => table.remove(key),
    };
}

fn compare(path: &[&str], change: Change<'_>, differences: &mut Vec<(String, Difference)>) {
    let Change { old, new } = change;
    if old == new {
        return;
    }
    if is_compared_by_key(path, change) {
        let keys: BTreeSet<_> =
            [old, new].into_iter().flatten().filter_map(Value::as_object).flat_map(|table| table.keys()).collect();
        for key in keys {
            let [old, new] = [old, new].map(|table| table?.get(key));
            compare(&[path, &[key]].concat(), Change { old, new }, differences);
        }
        return;
    }
    let connector = if let ["connectors", name, ..] = path { name } else { "" };
    let [old, new] = [old, new].map(|value| Some(presentable(path, value?)));
    differences
        .push((connector.into(), Difference { key: path.join("."), direction: direction(path, change), old, new }));
}

/// A table that comes or goes is one difference, unless it only holds others.
fn is_compared_by_key(path: &[&str], Change { old, new }: Change<'_>) -> bool {
    match path {
        ["host" | "console" | "connectors" | "archives" | "registries" | "trust"]
        | ["trust", "keys"]
        | ["connectors", _, "grants" | "settings" | "limits"]
        | ["connectors", _, "grants", _] => true,
        ["connectors", _, "grants", _, _, _] | ["atlas" | "console" | "lease", _] => false,
        _ => old.is_some_and(Value::is_object) && new.is_some_and(Value::is_object),
    }
}

fn direction(path: &[&str], change: Change<'_>) -> Direction {
    match path {
        ["connectors", _, "grants", capability, _, key] => Grants::direction(capability, key, change),
        ["connectors", _]
        | ["connectors", _, "grants", _, _]
        | ["trust", "keys", _]
        | ["registries", _]
        | ["atlas"] => change.of_permission(),
        ["connectors", _, "sha256"] | ["lease"] => change.of_restriction(),
        ["trust", "require_signature"] => {
            let [was_open, is_open] = [change.old, change.new].map(|required| required != Some(&Value::Bool(true)));
            Direction::between(was_open, is_open)
        }
        ["host", "quick_compile"] | ["registries", _, "plain_http"] => change.of_switch_to(true),
        ["console", "token"] if change.old.is_none() || change.new.is_none() => change.of_restriction(),
        ["console", "listen"] => {
            let is_open = |address: Option<&Value>| {
                let address = address.and_then(|address| address.as_str()?.parse::<std::net::SocketAddr>().ok());
                address.is_some_and(|address| !address.ip().is_loopback())
            };
            Direction::between(is_open(change.old), is_open(change.new))
        }
        ["atlas", key] | ["registries", _, key] => change.of_connection_key(key),
        _ => Direction::Neutral,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(old: &str, new: &str) -> Vec<Difference> {
        let file = |text: &str| ConfigFile::new("bulkhead.toml".as_ref(), text.as_bytes()).unwrap();
        let mut in_force = InForce::last(Path::new("/nonexistent"));
        in_force.change_to(&file(old));
        in_force.change_to(&file(new)).into_iter().map(|(_, difference)| difference).collect()
    }

    #[test]
    fn each_change_is_wider_one_way_and_narrower_the_other() {
        let grant = |capability: &str, keys: &str| format!("[connectors.a.grants.{capability}.b]\nurl = 'u'\n{keys}");
        for (narrow, wide, key) in [
            (grant("sql", "tables = ['t']"), grant("sql", ""), "connectors.a.grants.sql.b.tables"),
            (grant("sql", "tables = ['t']"), grant("sql", "tables = ['t', 'u']"), "connectors.a.grants.sql.b.tables"),
            (grant("mqtt", "topics = ['a/b']"), grant("mqtt", "topics = ['a/#']"), "connectors.a.grants.mqtt.b.topics"),
            (grant("http", "paths = ['/a/b']"), grant("http", "paths = ['/a/**']"), "connectors.a.grants.http.b.paths"),
            (
                grant("http", "query.a = '1'"),
                grant("http", "query = { a = '1', b = '2' }"),
                "connectors.a.grants.http.b.query",
            ),
            ("[connectors.a]".into(), grant("sql", ""), "connectors.a.grants.sql.b"),
            ("".into(), grant("sql", ""), "connectors.a"),
            ("trust.require_signature = true".into(), "".into(), "trust.require_signature"),
            ("".into(), "trust.keys.vendor = 'k'".into(), "trust.keys.vendor"),
            ("connectors.a.sha256 = 'x'".into(), "[connectors.a]".into(), "connectors.a.sha256"),
        ] {
            for (old, new, direction) in [(&narrow, &wide, Direction::Wider), (&wide, &narrow, Direction::Narrower)] {
                let found = Vec::from_iter(logged(old, new).into_iter().map(|it| (it.key, it.direction)));
                assert_eq!(found, [(key.into(), direction)], "{old} to {new}");
            }
        }
    }

    #[test]
    fn a_folder_spelt_otherwise_is_neutral_and_dropping_the_lease_is_wider() {
        let files = |path: &str| format!("connectors.a.grants.files.b.path = '{path}'");
        assert_eq!(logged(&files("exports"), &files("./exports"))[0].direction, Direction::Neutral);
        let lease = serde_json::json!({ "url": { "file": "dsn" } });
        assert_eq!(direction(&["lease"], Change { old: Some(&lease), new: None }), Direction::Wider);
    }

    #[test]
    fn what_awaits_a_restart_is_not_logged_yet() {
        assert!(logged("", "console.token.file = 'token'\nhost.max_instances = 2").is_empty());
    }

    #[test]
    fn a_statement_is_shown_and_a_secret_never() {
        let settings = "[connectors.bypass.settings]\nquery = 'SELECT a FROM t WHERE b = ? AND c = 1'\nApi-Key = 'hunter2'\n\
            url = 'https://ann:hunter2@a.example/x'\npath = '/x?k=hunter2'\nlist = [{ password = 'hunter2' }]\n\
            source = { query.k = 'hunter2', headers.X = 'hunter2' }\nflat.query = 'k=hunter2&x=1'\n\
            tables.t.key = 'tag_name'\nqueries.Pass.sql = 'SELECT 2'\nrows = \"$.data[?(@.kind=='flow')]\"";
        for old in ["", "[connectors.bypass]"] {
            let text = serde_json::to_string(&logged(old, settings)).unwrap();
            assert!(text.contains("'flow'") && text.contains("tag_name") && text.contains("SELECT 2"), "{text}");
            assert!(
                text.contains("b = ? AND c = 1") && text.contains("https://a.example/x") && !text.contains("hunter2"),
                "{text}"
            );
        }
    }
}
