use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use bulkhead_check::{Check, KnownValues, Options, Subject};
use bulkhead_model::{Bounds, Period, Ticks};
use bulkhead_runtime::Config;
use bulkhead_runtime::config::{ConnectorConfig, Origin};
use bulkhead_sandbox::{Blame, Fault, GrantError};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{OptionalConfigArg, Verdict, config_from};
use crate::{filter, output::printable};

#[derive(clap::Args)]
#[command(after_help = "The answer is no if a check fails, or had no data to test.")]
pub(crate) struct Args {
    /// A .wasm file, builtin:NAME, or the name of a connector in the configuration
    #[arg(value_name = "PLUGIN|CONNECTOR")]
    subject: String,
    #[command(flatten)]
    config: OptionalConfigArg,
    /// A path to test, such as Truck/17. May be repeated [default: all of a small catalog, and some of a large one]
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<String>,
    /// Run only these checks
    #[arg(long, value_name = "CHECK", value_delimiter = ',', value_parser = check_by_name())]
    only: Vec<Check>,
    /// Test with no rows before this: 2026-03-01, 2026-03-01T08:00+01:00 or -2h
    #[arg(long, value_name = "TIME", value_parser = filter::time, allow_hyphen_values = true)]
    from: Option<Ticks>,
    /// Test with no rows after this. With --from, every row between the two is read
    #[arg(long, value_name = "TIME", value_parser = filter::time, allow_hyphen_values = true)]
    to: Option<Ticks>,
    /// What the source is known to hold [default: known-values.toml beside the plugin, if there is one]
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Decides the random requests
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How long each of two subscriptions waits for a live value
    #[arg(long, value_name = "PERIOD", default_value = "2s")]
    wait: Period,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// A line for each check
    #[default]
    Text,
    /// One object, with the result on each path
    Json,
    /// XML for a CI server
    Junit,
}

fn check_by_name() -> impl TypedValueParser<Value = Check> {
    let find = |name: String| Check::ALL.into_iter().find(|check| check.name() == name).ok_or("there is no such check");
    PossibleValuesParser::new(Check::ALL.map(Check::name)).try_map(find)
}

pub(super) async fn run(args: Args) -> anyhow::Result<Verdict> {
    ensure!(args.from.zip(args.to).is_none_or(|(from, to)| from <= to), "--from lies after --to");
    let (config, configured) = args.configuration()?;
    let (name, connector) = find_connector(&config, &args.subject).context("the plugin cannot be found")?;
    if configured && name != args.subject {
        let file = printable(&config.file.path().to_string_lossy());
        eprintln!("note: using the settings and grants of connectors.{name} in {file}");
    }
    let known = args.known_values(&config, &connector.plugin)?;
    let fetched = bulkhead_runtime::deploy::fetch(&connector.plugin, &config, crate::BUILTINS).await?;
    // The plugin is about to get this configuration's grants, so it must pass as it would in a host.
    fetched.admit(&config.trust).with_context(|| format!("cannot load {}", connector.plugin))?;
    let plugin = fetched.plugin;
    let matches_pin = connector.sha256.is_none_or(|pin| pin == plugin.digest());
    ensure!(matches_pin, "{name} is pinned to other code; change or remove its sha256");
    let subject = Subject { plugin: &plugin, connector, name, config: &config };
    let report = bulkhead_check::run(subject, &args.options(known)).await.map_err(|error| {
        let lacks_settings =
            error.is::<GrantError>() || error.downcast_ref().is_some_and(|it: &Fault| it.blame == Blame::Configuration);
        if lacks_settings && !configured {
            return error.context(
                "the plugin needs settings or grants; give it a [connectors.NAME] table in a configuration, \
                 and run `bulkhead check --config FILE NAME`",
            );
        }
        error.context(format!("cannot load {}", printable(&args.subject)))
    })?;

    let mut out = BufWriter::new(io::stdout().lock());
    match args.format {
        Format::Text => report.write_text(&mut out)?,
        Format::Json => report.write_json(&mut out)?,
        Format::Junit => report.write_junit(&mut out)?,
    }
    out.flush()?;
    Ok(report.passed().into())
}

impl Args {
    /// A configuration that has the subject as a connector, and whether it is the user's own.
    fn configuration(&self) -> anyhow::Result<(Config, bool)> {
        let host = match self.config.read()? {
            Some(config) if find_connector(&config, &self.subject).is_some() => return Ok((config, true)),
            Some(config) => {
                let names: Vec<_> = config.connectors.keys().map(|name| &**name).collect();
                ensure!(
                    self.config.path.is_none(),
                    "{:?} is neither one of the configuration's connectors, {names:?}, nor the plugin of one",
                    self.subject
                );
                config.host
            }
            None => Default::default(),
        };
        let text = format!("connectors.plugin.plugin = {}", toml::Value::from(self.subject.as_str()));
        Ok((Config { host, ..config_from(&text)? }, false))
    }

    fn known_values(&self, config: &Config, plugin: &Origin) -> anyhow::Result<KnownValues> {
        let usual = match plugin {
            Origin::File(plugin) => Some(config.base_dir().join(plugin).with_file_name(KnownValues::FILE)),
            Origin::Builtin(_) | Origin::Oci(_) => None,
        };
        let file = self.known.clone().or(usual.filter(|file| file.exists()));
        file.map_or_else(|| Ok(KnownValues::default()), |file| KnownValues::read(&file))
    }

    fn options(&self, known: KnownValues) -> Options {
        let mut command = vec!["bulkhead".into(), "check".into()];
        if let Some(path) = &self.config.path {
            command.extend(["--config".into(), path.to_string_lossy().into_owned()]);
        }
        if let Some(path) = &self.known {
            command.extend(["--known".into(), path.to_string_lossy().into_owned()]);
        }
        command.push(self.subject.clone());
        Options {
            only: self.only.clone(),
            paths: self.paths.clone(),
            bounds: Bounds { min: self.from, max: self.to },
            known,
            seed: self.seed,
            wait: self.wait.get(),
            command,
        }
    }
}

/// The connector called `subject`, or else the first whose plugin it is.
fn find_connector<'a>(config: &'a Config, subject: &str) -> Option<(&'a str, &'a ConnectorConfig)> {
    let wanted = subject.parse::<Origin>().ok()?;
    let is_wanted = |plugin: &Origin| match (plugin, &wanted) {
        (Origin::File(theirs), Origin::File(ours)) => {
            let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
            real(&config.base_dir().join(theirs)) == real(ours)
        }
        _ => *plugin == wanted,
    };
    let by_plugin = || config.connectors.iter().find(|(_, connector)| is_wanted(&connector.plugin));
    config.connectors.get_key_value(subject).or_else(by_plugin).map(|(name, connector)| (&**name, connector))
}
