use std::io::{self, Read, Write};
use std::{
    collections::BTreeMap, fs, net::SocketAddr, os::unix::fs::PermissionsExt, path::Path, path::PathBuf, time::Duration,
};

use anyhow::{Context, ensure};
use bulkhead_model::{Comparison, Kind, Predicate, Pushdown, Severity, Ticks};
use bulkhead_runtime::{Config, Service};
use bulkhead_sandbox::Digest;
use bulkhead_simulator::{Property, days_ending};
use secrecy::ExposeSecret;

use super::Verdict;
use crate::output::{chart, printable};
use crate::serving::{Serving, Signals};

const SAMPLE: (&str, &str) = ("pump-station.csv", include_str!("../../../../examples/exports/pump-station.csv"));
const DAYS: u32 = 30;
const FLEET: usize = 50;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// CSV files with a time column. Without any, the generator and a small sample are charted
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The zone of times that have no offset, such as Europe/Berlin [default: UTC]
    #[arg(long)]
    timezone: Option<String>,
    /// How to read dates such as 03/04/2026: dmy or mdy
    #[arg(long)]
    date_order: Option<String>,
    /// The files' encoding, such as windows-1252 [default: UTF-8]
    #[arg(long)]
    encoding: Option<String>,
    /// The console's address. Beyond loopback it needs a token, which is made and printed
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// Stop after the charts, instead of serving the console
    #[arg(long)]
    once: bool,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Verdict> {
    let folder =
        tempfile::Builder::new().prefix("bulkhead-demo-").permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
    let serving = Serving::start(Config::read(&args.set_up(folder.path())?)?).await?;
    let verdict = show(&serving, args.files.is_empty()).await?;
    if args.once || verdict == Verdict::No {
        serving.stop().await?;
    } else {
        let signals = Signals::listen()?;
        writeln!(io::stdout(), "\nThe console is at http://{}/ until you press Ctrl-C.", serving.console)?;
        if let Some(token) = &serving.host.config().console.token {
            writeln!(io::stdout(), "Its token is {}", token.read(folder.path())?.expose_secret())?;
        }
        serving.until_stopped(signals).await?;
    }
    Ok(verdict)
}

impl Args {
    /// Writes the configuration, and gives its path.
    fn set_up(&self, folder: &Path) -> anyhow::Result<PathBuf> {
        let given = [("timezone", &self.timezone), ("date_order", &self.date_order), ("encoding", &self.encoding)];
        let settings: toml::Table =
            given.into_iter().filter_map(|(key, value)| Some((key.into(), value.clone()?.into()))).collect();
        let mut connectors = toml::toml! { sim = { plugin = "builtin:generator", settings = { interval = "1m" } } };
        for (number, (path, only)) in (1..).zip(self.files_by_folder(folder)?) {
            let settings = settings.clone();
            let connector = toml::toml! {
                plugin = "builtin:csv"
                grants = { files = { data = { path = path, only = only } } }
                settings = settings
            };
            connectors.insert(if number == 1 { "plant".into() } else { format!("plant-{number}") }, connector.into());
        }
        let mut console = toml::Table::from_iter([("listen".into(), self.listen.to_string().into())]);
        if !self.listen.ip().is_loopback() {
            let mut random = [0; 32];
            fs::File::open("/dev/urandom")?.read_exact(&mut random)?;
            fs::write(folder.join("token"), format!("{:.32}", Digest::of(random)))?;
            console.insert("token".into(), toml::toml! { file = "token" }.into());
        }
        let cache = shared_cache().unwrap_or("cache".into());
        let config = toml::toml! {
            host = { cache_dir = cache }
            console = console
            connectors = connectors
        };
        let path = folder.join("bulkhead.toml");
        fs::write(&path, config.to_string())?;
        Ok(path)
    }

    /// Each folder gets a connector, which is granted these files and not their neighbours.
    fn files_by_folder(&self, own_folder: &Path) -> anyhow::Result<BTreeMap<String, Vec<String>>> {
        let sample = [own_folder.join(SAMPLE.0)];
        fs::write(own_folder.join(SAMPLE.0), SAMPLE.1)?;
        let mut folders = BTreeMap::<_, Vec<_>>::new();
        for file in if self.files.is_empty() { &sample } else { self.files.as_slice() } {
            let real = fs::File::open(file)
                .and_then(|_| file.canonicalize())
                .with_context(|| format!("cannot read {}", file.display()))?;
            ensure!(
                real.is_file(),
                "{} is not a file; name the files, or grant a folder with `bulkhead init csv`",
                file.display()
            );
            let names = real.parent().and_then(Path::to_str).zip(real.file_name().and_then(|name| name.to_str()));
            let (folder, name) =
                names.with_context(|| format!("the path {} is not UTF-8; rename it", real.display()))?;
            folders.entry(folder.into()).or_default().push(name.into());
        }
        Ok(folders)
    }
}

/// The user's folder of compiled code, which makes a second demo start sooner.
fn shared_cache() -> Option<String> {
    let cache = bulkhead_toolchain::cache_dir().ok()?.join("compiled");
    fs::create_dir_all(&cache).ok()?;
    cache.into_os_string().into_string().ok()
}

async fn show(serving: &Serving, with_generator: bool) -> anyhow::Result<Verdict> {
    let simulator = serving.simulator.as_ref().context("the simulator is not running")?;
    let mut out = io::stdout();
    let url = simulator.url();
    writeln!(out, "The simulator stands in for Atlas at {url}. A host connects, and loads its .wasm connectors.")?;
    serving.host.settled().await;
    crate::logging::clear_progress();
    if let Some(error) = serving.host.reports().into_iter().find_map(|report| report.load_error) {
        return super::refuse(error);
    }
    let atlas = simulator.host().await;

    if with_generator {
        let now = bulkhead_sandbox::now();
        let pumps: Vec<_> = (1..=FLEET).map(|pump| Property::bound(format!("sim/sine/pump{pump}"))).collect();
        let trend = atlas.query().trend(&pumps, days_ending(now, DAYS)).await?;
        writeln!(out, "\nsim/sine/[Name], {DAYS} days of {FLEET} pumps: {}", chart::summary(&trend))?;
        let recent = Predicate::compare("Timestamp", Comparison::Gte, now - Duration::from_secs(3 * 3600));
        let recent = Pushdown { predicate: Some(recent), ..Pushdown::default() };
        if let Some(chart) = trend.series.first().and_then(|rows| chart::draw(&rows.apply(&recent))) {
            writeln!(out, "{chart}")?;
        }
    }

    let (plants, mut charts) =
        (Vec::from_iter(serving.host.services().into_iter().filter(|(name, _)| &**name != "sim")), 0);
    for (name, plant) in &plants {
        charts += chart_files(&atlas, name, plant).await?;
    }
    if plants.iter().flat_map(|(_, plant)| plant.notes()).any(|note| note.severity == Severity::Error) {
        return super::refuse(
            "a file was refused, as the log above says; `demo` takes --timezone, --date-order and --encoding",
        );
    }
    if charts == 0 {
        return super::refuse(
            "there is nothing to chart; give a .csv, .tsv, .txt or .dat file with a time column and a column of numbers",
        );
    }
    Ok(Verdict::Yes)
}

/// Charts the first column of numbers of each file, and gives how many there are.
async fn chart_files(atlas: &bulkhead_simulator::Host, name: &str, plant: &Service) -> anyhow::Result<usize> {
    let mut out = io::stdout();
    let numeric = plant.routes().bindings().filter(|binding| {
        binding.schema.time_axis.is_some()
            && matches!(binding.schema.kind_of("Value"), Some(Kind::Double | Kind::Int | Kind::Long))
    });
    let mut paths: Vec<_> = numeric.map(|binding| binding.path.as_str()).collect();
    paths.dedup_by_key(|path| path.split('/').next());
    for path in paths.iter().map(|path| format!("{name}/{path}")) {
        // The leading row of the very last instant is the newest row.
        let last = Predicate::compare("Timestamp", Comparison::Eq, Ticks::MAX);
        let newest = atlas.get_range(&path, &Pushdown { predicate: Some(last), ..Pushdown::default() }).await?.rows;
        let Some(&newest) = newest.times("Timestamp").and_then(<[_]>::last) else { continue };
        let trend = atlas.query().trend(&[Property::bound(&path)], days_ending(Ticks(newest.0 + 1), DAYS)).await?;
        writeln!(out, "\n{}, its last {DAYS} days: {}", printable(&path), chart::summary(&trend))?;
        trend.series.iter().filter_map(chart::draw).try_for_each(|chart| writeln!(out, "{chart}"))?;
    }
    for note in plant.notes().iter().filter(|note| note.severity == Severity::Info) {
        writeln!(out, "\n{}", note.text)?;
    }

    Ok(paths.len())
}
