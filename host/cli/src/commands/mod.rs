//! One file for each command, and what several of them share.

mod archive;
mod audit;
mod build;
mod check;
mod compile_plugin;
mod completions;
mod demo;
mod init;
mod new;
mod paths;
mod push;
mod query;
mod replay;
mod rollback;
mod run;
mod schema;
mod sign;
mod simulate;
mod validate;
mod watch;
mod wire;

use std::{path::Path, path::PathBuf, sync::Arc};

use anyhow::{Context, bail};
use bulkhead_atlas::Profile;
use bulkhead_model::{Schema, Severity};
use bulkhead_runtime::config::{AtlasConfig, ConfigFile, Origin};
use bulkhead_runtime::deploy::{Fetched, fetch};
use bulkhead_runtime::{Config, ConfigError, Host, Mode, Options};

use crate::{logging, output::printable};

const DEFAULT_CONFIG: &str = "bulkhead.toml";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Chart the generator or your CSV files, through the simulator, a host and a .wasm connector
    Demo(demo::Args),
    /// Add a commented connector for a plugin to the configuration
    Init(init::Args),
    /// Serve Atlas
    Run(run::Args),
    /// Check a configuration, its plugins and their sources without serving
    Validate(validate::Args),
    /// List the binding paths, and how each source was understood
    Paths(paths::Args),
    /// Read bindings as Atlas would, for a window of any length
    Query(query::Args),
    /// Follow a binding's live values
    Watch(watch::Args),
    /// Return a connector to the code that it ran before
    Rollback(rollback::Args),
    /// Run the stand-in for Atlas by itself
    Simulate(simulate::Args),
    /// Learn the wire from Atlas's assemblies, or watch it
    Wire(wire::Args),
    /// Show, back up, export, import, delete from or repair an archive
    Archive(archive::Args),
    /// Start a connector project
    New(new::Args),
    /// Compile a connector project into a plugin, and print its path
    Build(build::Args),
    /// Test a plugin's own output against the contract
    Check(check::Args),
    /// Run a recorded call again, offline
    Replay(replay::Args),
    /// Sign a plugin
    Sign(sign::Args),
    /// Publish a plugin to an OCI registry
    Push(push::Args),
    /// Show what a plugin or a whole configuration can do, or what has happened
    Audit(audit::Args),
    /// Print the JSON Schema of the configuration, for an editor
    Schema,
    /// Print a shell's completion script
    Completions(completions::Args),
    #[command(name = bulkhead_sandbox::compiler::COMMAND, hide = true)]
    CompilePlugin(compile_plugin::Args),
}

/// The answer of a command that was able to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Yes,
    No,
}

impl From<bool> for Verdict {
    fn from(fine: bool) -> Self {
        if fine { Self::Yes } else { Self::No }
    }
}

/// `--format`, for a command that prints a table.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum TableOrJson {
    #[default]
    Table,
    Json,
}

impl Command {
    pub(crate) async fn run(self) -> anyhow::Result<Verdict> {
        match self {
            Self::Demo(args) => demo::run(args).await,
            Self::Init(args) => init::run(args).await,
            Self::Schema => schema::run(),
            Self::Run(args) => run::run(args).await,
            Self::Validate(args) => validate::run(args).await,
            Self::Paths(args) => paths::run(args).await,
            Self::Query(args) => query::run(args).await,
            Self::Watch(args) => watch::run(args).await,
            Self::Rollback(args) => rollback::run(args).await,
            Self::Simulate(args) => simulate::run(args).await,
            Self::Wire(args) => wire::run(args).await,
            Self::Archive(args) => archive::run(args).await,
            Self::New(args) => new::run(args).await,
            Self::Build(args) => build::run(args).await,
            Self::Check(args) => check::run(args).await,
            Self::Replay(args) => replay::run(args).await,
            Self::Sign(args) => sign::run(args).await,
            Self::Push(args) => push::run(args).await,
            Self::Audit(args) => audit::run(args).await,
            Self::Completions(args) => completions::run(&args),
            Self::CompilePlugin(args) => compile_plugin::run(&args),
        }
    }

    pub(crate) fn traces(&self) -> bool {
        matches!(self, Self::Query(args) if args.trace)
    }

    /// Commands that report problems themselves would only repeat them in the log.
    pub(crate) fn log_level(&self) -> &'static str {
        match self {
            Self::Run(_) | Self::Simulate(_) => "bulkhead=info,guest=info",
            Self::Demo(_) | Self::Watch(_) => "bulkhead=warn",
            _ => "bulkhead_runtime=error,bulkhead_sandbox=warn,guest=info",
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct ConfigArg {
    /// The configuration
    #[arg(id = "config", long = "config", short, value_name = "FILE", default_value = DEFAULT_CONFIG)]
    pub(crate) path: PathBuf,
}

impl ConfigArg {
    fn read(&self) -> Result<Config, ConfigError> {
        Config::read(&self.path)
    }
}

/// For a command that needs no configuration, but takes its keys and registries from one if there is one.
#[derive(clap::Args)]
struct OptionalConfigArg {
    /// The configuration [default: bulkhead.toml, if there is one]
    #[arg(id = "config", long = "config", short, value_name = "FILE")]
    path: Option<PathBuf>,
}

impl OptionalConfigArg {
    fn read(&self) -> Result<Option<Config>, ConfigError> {
        let usual = Some(Path::new(DEFAULT_CONFIG)).filter(|path| path.exists());
        self.path.as_deref().or(usual).map(Config::read).transpose()
    }

    fn read_or_empty(&self) -> Result<Config, ConfigError> {
        self.read()?.map_or_else(|| config_from(""), Ok)
    }
}

#[derive(clap::Args)]
struct ProfileArg {
    /// A wire profile, such as `bulkhead wire import` prints
    #[arg(id = "profile", long = "profile", alias = "wire-profile", value_name = "FILE")]
    path: Option<PathBuf>,
}

impl ProfileArg {
    fn read(&self) -> Result<Option<Profile>, ConfigError> {
        self.path.as_deref().map(AtlasConfig::read_profile).transpose()
    }
}

/// A configuration that no file holds.
fn config_from(text: &str) -> Result<Config, ConfigError> {
    Config::parse(ConfigFile::new(DEFAULT_CONFIG.as_ref(), text.as_bytes())?)
}

/// Reads a plugin that the command line names. A path starts at the current folder, and nothing is kept of a pull.
async fn fetch_argument(origin: &Origin, config: &Config) -> anyhow::Result<Fetched> {
    let scratch = tempfile::tempdir()?;
    let mut config = config.clone();
    config.host.state_dir = scratch.path().into();
    let origin = match origin {
        Origin::File(path) => Origin::File(std::path::absolute(path)?),
        other => other.clone(),
    };
    fetch(&origin, &config, crate::BUILTINS).await
}

pub(crate) fn host_options(mode: Mode) -> Options {
    Options { builtins: crate::BUILTINS, mode, progress: Some(logging::progress()) }
}

/// Loads the configured connectors, or `only` one, and waits until each has loaded or failed to.
async fn load(config: Config, only: Option<&str>) -> anyhow::Result<Arc<Host>> {
    let host = Host::start(config, host_options(Mode::Inspect { only: only.map(Into::into) }))?;
    host.settled().await;
    logging::clear_progress();
    Ok(host)
}

/// Loads connectors, and says where their code is not the configured plugin or not what a serving host runs.
async fn inspect(config: Config, only: Option<&str>) -> anyhow::Result<Arc<Host>> {
    let host = load(config, only).await?;
    for report in host.reports() {
        if let Some(notice) = &report.notice {
            eprintln!("note: {}: {}", report.name, printable(notice));
        }
    }
    Ok(host)
}

/// Says why the answer is no.
fn refuse(reason: impl std::fmt::Display) -> anyhow::Result<Verdict> {
    eprintln!("error: {reason:#}");
    Ok(Verdict::No)
}

/// A failed call in words, with the guest's stack.
fn explain(fault: &bulkhead_sandbox::Fault) -> String {
    format!("failed (cause: {}): {}{}", fault.blame, printable(&fault.message), frames(&fault.backtrace))
}

fn frames(backtrace: &[String]) -> String {
    backtrace.iter().map(|frame| format!("\n    in {}", printable(frame))).collect()
}

/// Loads the connector that a binding path starts with.
async fn inspect_path(config: &ConfigArg, path: &str) -> anyhow::Result<Arc<Host>> {
    inspect(config.read()?, path.split('/').next()).await
}

/// The columns of a binding path, or why it has none.
async fn schema_of(host: &Host, path: &str) -> anyhow::Result<Arc<Schema>> {
    let (name, rest) = path.split_once('/').unwrap_or((path, ""));
    if let Some(error) =
        host.reports().into_iter().find(|report| &*report.name == name).and_then(|report| report.load_error)
    {
        bail!("{name} cannot be loaded: {error}{}", frames(error.backtrace()));
    }
    let config = host.config();
    let known = || config.connectors.keys().map(|name| &**name).collect::<Vec<_>>();
    let (_, service) = host
        .services()
        .into_iter()
        .find(|(known, _)| &**known == name)
        .with_context(|| format!("{path:?} does not start with a connector's name: {:?}", known()))?;
    if let Some((binding, target)) = service.routes().route(rest)
        && let Some(schema) = service.schema(binding, &target, bulkhead_sandbox::now()).await?
    {
        return Ok(schema);
    }
    let mut message = format!("{path:?} is not served; `bulkhead paths` lists what is");
    let scored = service
        .routes()
        .bindings()
        .map(|binding| binding.path.as_str())
        .map(|known| (strsim::jaro(rest, known), known));
    if let Some((_, nearest)) = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)) {
        message += &format!(". The nearest is {:?}", format!("{name}/{nearest}"));
    }
    for note in service.notes().iter().filter(|note| note.severity == Severity::Error).take(10) {
        message += &format!("\n{name}: {}", note.text);
    }
    bail!(message)
}
