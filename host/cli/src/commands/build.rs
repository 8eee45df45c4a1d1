use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::{fs, path, path::Path, path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use bulkhead_kit::{Language, Options};
use bulkhead_runtime::config::ConfigFile;
use bulkhead_sandbox::{Manifest, Plugin, watch::Watch};
use bulkhead_schema::JsonSchema;
use bulkhead_toolchain::append_section;

use super::Verdict;

/// The same whatever the manifest says, as configurations name it and a running host watches it.
const OUTPUT: &str = "plugin.wasm";
/// Where a Python or JavaScript project states its settings.
const SETTINGS_SCHEMA: &str = "settings.schema.json";
/// What building or running a project writes into it.
const NOT_SOURCE: [&str; 7] = [OUTPUT, "target", "state", "node_modules", "__pycache__", "Cargo.lock", "bulkhead.toml"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The project's folder, which gets the plugin as plugin.wasm
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Build sooner, into slower code whose backtraces have files and lines
    #[arg(long)]
    debug: bool,
    /// Build again after each change, until Ctrl-C
    #[arg(long)]
    watch: bool,
    /// First bring the project's copy of the SDK or helper up to this release
    #[arg(long)]
    refresh: bool,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Verdict> {
    let folder = path::absolute(&args.dir)?;
    if args.refresh {
        let changed = bulkhead_kit::refresh(&folder, Language::of(&folder)?)?;
        eprintln!("refreshed {changed} files; any that they replace are in {}", bulkhead_kit::REPLACED);
    }
    if !args.watch {
        build_and_write(&folder, args.debug)?;
        return Ok(Verdict::Yes);
    }
    loop {
        let watched = sources(&folder)?;
        let mut watch = Watch::new(watched.clone()).await;
        if let Err(error) = build_and_write(&folder, args.debug) {
            eprintln!("error: {error:#}");
        }
        eprintln!("waiting for a change");
        while sources(&folder)? == watched
            && tokio::time::timeout(Duration::from_secs(2), watch.changed()).await.is_err()
        {}
    }
}

fn sources(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot watch {}", folder.display()))?.flatten();
    let is_source = |name: &str| !name.starts_with('.') && !NOT_SOURCE.contains(&name);
    let mut sources: Vec<_> =
        entries.filter(|entry| is_source(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
    sources.sort();
    Ok(sources)
}

fn build_and_write(folder: &Path, debug: bool) -> anyhow::Result<()> {
    let (plugin, output) = (build(folder, debug)?, folder.join(OUTPUT));
    replace(&output, plugin.bytes()).with_context(|| format!("cannot write {}", output.display()))?;
    let Manifest { name, version, .. } = plugin.manifest();
    eprintln!("built {name} {version}: {} KiB, sha256 {}", plugin.bytes().len() >> 10, plugin.digest());
    Ok(writeln!(io::stdout(), "{}", output.display())?)
}

fn build(folder: &Path, debug: bool) -> anyhow::Result<Plugin> {
    let path = folder.join("manifest.toml");
    let text =
        fs::read(&path).with_context(|| format!("cannot read {}; `bulkhead new` starts a project", path.display()))?;
    let manifest = Manifest::parse(&text).with_context(|| format!("{} is not a valid manifest", path.display()))?;
    let schema = written_schema(&folder.join(SETTINGS_SCHEMA))?;
    let language = Language::of(folder)?;
    if bulkhead_kit::is_outdated(folder, language)? {
        eprintln!("note: the project's copy of the SDK or helper is not this release's; --refresh replaces it");
    }

    let capabilities: Vec<_> = manifest.needs.all().map(|(capability, ..)| capability).collect();
    let mut component = bulkhead_kit::compile(folder, language, Options { capabilities: &capabilities, debug })?;
    let hint = match language {
        Language::Rust => "the library is not a plugin; it needs one `bulkhead_sdk::export!(YourConnector);`",
        Language::Python | Language::JavaScript => {
            append_section(&mut component, Manifest::SECTION, &text);
            "the component is not a plugin; see wit/world.wit"
        }
    };
    if let Some(schema) = schema {
        append_section(&mut component, Plugin::SETTINGS_SCHEMA_SECTION, schema.json().to_string().as_bytes());
    }
    let plugin = Plugin::new(component.into()).context(hint)?;
    ensure!(*plugin.manifest() == manifest, "the plugin holds another manifest than {}; build again", path.display());
    Ok(plugin)
}

fn written_schema(path: &Path) -> anyhow::Result<Option<JsonSchema>> {
    let read = || JsonSchema::parse(ConfigFile::read(path)?.text().as_bytes());
    path.exists().then(read).transpose().with_context(|| format!("{} is not a valid schema", path.display()))
}

/// In one step, so that a running host never reads half a plugin.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Like any new file's, and unlike a temporary one's, since the host may run as another user.
    let permissions = fs::Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
