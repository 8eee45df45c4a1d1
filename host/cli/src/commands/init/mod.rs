mod settings;

use std::io::{self, Write};
use std::{fs, path::Path};

use anyhow::{Context, anyhow};
use bulkhead_net::excerpt;
use bulkhead_runtime::Config;
use bulkhead_runtime::config::{ConfigFile, Name, Origin};
use bulkhead_sandbox::{Plugin, capability::Example};
use bulkhead_schema::JsonSchema;

use super::{ConfigArg, DEFAULT_CONFIG, Verdict, config_from, fetch_argument, refuse};

const ARCHIVE: &str = r#"kind = "raw"
columns = { Value = "double", Quality = "int" }
# retention = "365d"
"#;

#[derive(clap::Args)]
#[command(after_help = "None of the plugin's code is run. The configuration is made if there is none.")]
pub(crate) struct Args {
    /// builtin:NAME, a .wasm file or oci://…
    plugin: Origin,
    /// The connector's name, which its paths start with [default: the plugin's]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    config: ConfigArg,
}

pub(super) async fn run(Args { plugin: origin, name, config: ConfigArg { path } }: Args) -> anyhow::Result<Verdict> {
    let existing = path.exists().then(|| Config::read(&path)).transpose()?;
    let origin = match origin {
        Origin::File(file) if !file.is_file() && crate::BUILTINS.iter().any(|(name, _)| file == Path::new(name)) => {
            Origin::Builtin(file.display().to_string())
        }
        other => other,
    };
    let plugin = fetch_argument(&origin, &existing.clone().map_or_else(|| config_from(""), Ok)?).await?.plugin;
    let name = Name::try_from(name.unwrap_or_else(|| plugin.manifest().name.clone()))
        .map_err(|error| anyhow!("{error}; choose one with --name"))?;
    if existing.as_ref().is_some_and(|config| config.connectors.contains_key(&name)) {
        return refuse(format_args!("{} already has a connector {name}; choose another with --name", path.display()));
    }

    let mut text = existing.as_ref().map_or(String::new(), |config| format!("{}\n\n", config.file.text().trim_end()));
    text += &connector(&name, &seen_from(&path, origin)?, &plugin);
    if !plugin.manifest().needs.archive.is_empty()
        && !existing.is_some_and(|config| config.archives.contains_key(&name))
    {
        text += &format!(
            "\n# Where the values are kept. docs/archive.md has all the keys.\n[archives.{}]\n{ARCHIVE}",
            key(&name)
        );
    }
    let config = Config::parse(ConfigFile::new(&path, text.as_bytes())?)
        .context("the connector cannot be added to this file")?;
    fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;

    let mut out = io::stdout();
    writeln!(
        out,
        "Added [connectors.{name}] to {}, from line {}.",
        path.display(),
        config.file.line_of(&["connectors", &name])
    )?;
    for grant in config.connectors.get(&name).into_iter().flat_map(|connector| connector.grants.files.values()) {
        fs::create_dir_all(config.base_dir().join(&grant.path))?;
        writeln!(out, "It reads the folder {}.", grant.path.display())?;
    }
    let option = if path == Path::new(DEFAULT_CONFIG) { String::new() } else { format!(" --config {path:?}") };
    writeln!(out, "Edit it, and then run:\n\n    bulkhead validate{option}")?;
    Ok(Verdict::Yes)
}

/// A file's path starts here on the command line, and at the configuration's folder in it.
fn seen_from(config: &Path, origin: Origin) -> io::Result<Origin> {
    let Origin::File(file) = origin else { return Ok(origin) };
    let (file, config) = (std::path::absolute(file)?, std::path::absolute(config)?);
    Ok(Origin::File(config.parent().and_then(|folder| file.strip_prefix(folder).ok()).unwrap_or(&file).into()))
}

fn connector(name: &str, origin: &Origin, plugin: &Plugin) -> String {
    let (manifest, table) = (plugin.manifest(), format!("connectors.{}", key(name)));
    let mut text = comment(&excerpt(&manifest.description));
    text += &format!("[{table}]\nplugin = {}\n", toml::Value::from(origin.to_string()));
    if !matches!(origin, Origin::Builtin(_)) {
        text += &format!("# Lets only this very code run.\n# sha256 = \"{}\"\n", plugin.digest());
    }
    for Example { need, reason, is_optional, keys } in manifest.needs.examples(name) {
        let grant = format!("[{table}.grants.{need}]\n{keys}");
        text += &if is_optional {
            format!("\n# Optional: {reason}\n{}", comment(&grant))
        } else {
            format!("\n{}{grant}", comment(&reason))
        };
    }
    match plugin.settings_schema().and_then(|schema| JsonSchema::parse(schema).ok()) {
        Some(schema) => text + &settings::table(&format!("{table}.settings"), schema.root()),
        None => {
            text + &format!(
                "\n# The plugin has no schema of its settings. Its manual names them.\n# [{table}.settings]\n"
            )
        }
    }
}

/// Lines that are comments already stay as they are.
fn comment(text: &str) -> String {
    let line =
        |line: &str| if line.is_empty() || line.starts_with('#') { format!("{line}\n") } else { format!("# {line}\n") };
    text.lines().map(line).collect()
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare { name.into() } else { serde_json::Value::from(name).to_string() }
}
