use std::io::{self, BufWriter, Write};

use anyhow::{Context, anyhow, bail};
use bulkhead_audit::{Level, Report, history};
use bulkhead_runtime::{Config, config::Origin};
use bulkhead_sandbox::Digest;

use super::{DEFAULT_CONFIG, OptionalConfigArg, Verdict, fetch_argument};

#[derive(clap::Args)]
#[command(after_help = "None of a plugin's code is run. Needs that widen from --diff's are an error.")]
pub(crate) struct Args {
    /// A .wasm file, builtin:NAME or oci://…. Without one, the whole configuration is audited
    plugin: Option<Origin>,
    #[command(flatten)]
    config: OptionalConfigArg,
    /// The version that PLUGIN is to replace
    #[arg(long, value_name = "OLD", requires = "plugin")]
    diff: Option<Origin>,
    /// A public key to check signatures with, beside the configuration's: the last line of its .pub file
    #[arg(long, value_name = "KEY")]
    key: Vec<String>,
    /// Show the audit log, and verify its chain of hashes
    #[arg(long, conflicts_with_all = ["plugin", "key", "fail_on"])]
    history: bool,
    /// What an earlier --history ended with. The answer is no unless the log has only grown since
    #[arg(long, value_name = "SHA256", requires = "history", value_parser = |text: &str| Digest::try_from(text.to_owned()))]
    anchor: Option<Digest>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The mildest finding that makes the answer no
    #[arg(long, value_enum, value_name = "LEVEL", default_value_t)]
    fail_on: FailOn,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// For people
    #[default]
    Text,
    /// As docs/audit.schema.json describes it
    Json,
    /// The findings as SARIF 2.1.0
    Sarif,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum FailOn {
    Note,
    Warning,
    #[default]
    Error,
    Never,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Verdict> {
    let mut config = match args.plugin {
        Some(_) => args.config.read_or_empty()?,
        None => Config::read(&args.config.path.unwrap_or(DEFAULT_CONFIG.into()))?,
    };
    if args.history {
        return show_history(&config, args.anchor, args.format);
    }
    for text in args.key {
        let key = text.clone().try_into().map_err(|problem| anyhow!("--key: {problem}"))?;
        config.trust.keys.insert(text, key);
    }
    let report = match &args.plugin {
        None => Report::of_configuration(&config, crate::BUILTINS).await?,
        Some(origin) => {
            let old = match &args.diff {
                Some(old) => Some((old, fetch_argument(old, &config).await?)),
                None => None,
            };
            Report::of_plugin(origin, &fetch_argument(origin, &config).await?, old)?
        }
    };

    let mut out = BufWriter::new(io::stdout().lock());
    match args.format {
        Format::Text => report.write_text(&mut out)?,
        Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?,
        Format::Sarif => writeln!(out, "{:#}", report.sarif(&std::env::current_dir()?))?,
    }
    out.flush()?;
    let threshold = match args.fail_on {
        FailOn::Note => Level::Note,
        FailOn::Warning => Level::Warning,
        FailOn::Error => Level::Error,
        FailOn::Never => return Ok(Verdict::Yes),
    };
    Ok(report.gravest().is_none_or(|gravest| gravest < threshold).into())
}

fn show_history(config: &Config, anchor: Option<Digest>, format: Format) -> anyhow::Result<Verdict> {
    let (state_dir, mut out) = (config.state_dir(), BufWriter::new(io::stdout().lock()));
    let verification = match format {
        Format::Text => history::write_text(&state_dir, anchor, &mut out),
        Format::Json => history::write_json(&state_dir, anchor, &mut out),
        Format::Sarif => bail!("the history has no findings to put in SARIF; use --format json"),
    };
    let verification = verification.with_context(|| format!("cannot show the audit log in {}", state_dir.display()))?;
    out.flush()?;
    Ok(verification.is_intact().into())
}
