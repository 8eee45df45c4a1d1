//! From nothing to a connector that serves: `init`, `validate` and the configuration's schema.

use bulkhead_schema::JsonSchema;
use serde_json::Value;

use crate::support::{BUILTINS, Database, Plant, free_port};

#[tokio::test]
async fn init_adds_a_sound_connector_for_every_builtin_and_keeps_what_is_there() {
    let plant = Plant::new("# Mine.");
    for (name, _) in BUILTINS {
        assert!(plant.bulkhead(&["init", name]).await.exited(0).ends_with("    bulkhead validate\n"));
    }
    let config = plant.config();
    assert!(config.connectors.len() == BUILTINS.len() && config.file.text().contains("# Mine."));
    let schema = JsonSchema::new(bulkhead_runtime::Config::json_schema()).unwrap();
    assert_eq!(schema.problems(&config.file.deserialize::<Value>().unwrap()), []);
    assert!(plant.bulkhead(&["init", "builtin:csv"]).await.stderr.contains("choose another with --name"));

    let audit = plant.bulkhead(&["audit", "--fail-on", "never"]).await;
    assert!(
        !audit.exited(0).contains("missing-grant") && !audit.stdout.contains("invalid-setting"),
        "{}",
        audit.stdout
    );
}

#[tokio::test]
async fn what_init_writes_for_postgres_serves_once_a_table_is_named() {
    let Some(Database::Postgres(server)) = Database::postgres() else { return };
    server.execute("SET ROLE app; CREATE TABLE kiln (ts timestamptz PRIMARY KEY, heat float8)").unwrap();
    let plant = Plant::new("");
    plant.bulkhead(&["init", "postgres", "--name", "db"]).await.exited(0);
    let text = plant
        .config()
        .file
        .text()
        .replace("# [connectors.db.settings.tables.NAME]", "[connectors.db.settings.tables.kiln]");
    plant.write("bulkhead.toml", text.replacen("# time = \"\"", "time = 'ts'", 1));
    let validated = crate::support::Finished::of(plant.command(&["validate"]).env("DB_DSN", server.url())).await;
    assert!(
        validated.exited(0).contains("db: sql.db answers") && validated.stdout.contains("serves 1 path"),
        "{validated:#?}"
    );
}

#[tokio::test]
async fn validate_names_every_mistake_at_once() {
    let config = "listen = '127.0.0.1:1'
        [connectors.a]
        plugn = 'builtin:csv'
        poll_interval = 'often'
        [connectors.b]
        plugin = 'postgres'
        [connectors.c]
        plugin = 'builtin:generator'
        interval = '1s'
        settings = { read_ahead = false, intervl = '1s' }";
    let finished = Plant::new(config).bulkhead(&["validate"]).await;
    let all = format!("{}{}", finished.stderr, finished.exited(1));
    let errors = Vec::from_iter(all.lines().filter(|line| line.starts_with("error")));
    let expected = [
        ":3:1: unknown key `listen`; it belongs in `console`",
        ":5:9: unknown key `plugn`; did you mean `plugin`?",
        ":6:25: \"often\" is not a length of time",
        "`connectors.c.settings`",
        "did you mean `builtin:postgres`?",
        "belongs in `connectors.c`",
        "did you mean `interval`?",
    ];
    assert!(errors.len() == expected.len() && expected.iter().all(|words| all.contains(words)), "{all}");

    let broken = Plant::new("a = unquoted\nb = 1\nc = 'open").bulkhead(&["validate"]).await;
    assert!(broken.stderr.contains("bulkhead.toml:3:") && broken.stderr.contains("bulkhead.toml:5:"), "{broken:#?}");
}

#[tokio::test]
async fn validate_tries_each_source() {
    let plant = Plant::new("");
    plant.bulkhead(&["init", "mqtt"]).await.exited(0);
    plant.write(
        "bulkhead.toml",
        plant.config().file.text().replace("broker.example:1883", &format!("127.0.0.1:{}", free_port())),
    );
    let validated = plant.bulkhead(&["validate"]).await;
    assert!(
        validated.exited(1).lines().any(|line| line.starts_with("error") && line.contains("mqtt.broker")),
        "{validated:#?}"
    );
}

#[tokio::test]
async fn the_shipped_schema_is_current() {
    let printed = Plant::new("").bulkhead(&["schema"]).await;
    let is_current = printed.exited(0) == include_str!("../../docs/bulkhead.schema.json");
    assert!(is_current, "run `bulkhead schema > docs/bulkhead.schema.json`");
}
