use std::path::PathBuf;

use bulkhead_kit::Language;

use super::Verdict;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A new or empty folder, which also gives the connector its name
    dir: PathBuf,
    /// What to write the connector in
    #[arg(long, value_enum, default_value_t)]
    lang: Lang,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Lang {
    #[default]
    Rust,
    Python,
    Js,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Verdict> {
    let (language, source, sample) = match args.lang {
        Lang::Rust => (Language::Rust, "src/lib.rs", ""),
        Lang::Python => (Language::Python, "connector.py", "    python3 sample_api.py &\n"),
        Lang::Js => (Language::JavaScript, "connector.js", "    node sample-api.js &\n"),
    };
    let name = bulkhead_kit::scaffold(&args.dir, language)?;
    eprintln!("The connector {name} is in {}. Next, in {}:\n", args.dir.join(source).display(), args.dir.display());
    eprintln!("{sample}    bulkhead build\n    bulkhead check --config bulkhead.toml {name}");
    Ok(Verdict::Yes)
}
