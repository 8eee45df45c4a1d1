use std::io::{self, BufWriter, Write};

use bulkhead_model::{Binding, BindingPath};
use serde_json::json;

use super::{ConfigArg, Verdict, inspect};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// List only the paths that start with this
    #[arg(default_value = "", hide_default_value = true)]
    prefix: String,
    #[command(flatten)]
    config: ConfigArg,
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
}

pub(super) async fn run(Args { prefix, config, format }: Args) -> anyhow::Result<Verdict> {
    let host = inspect(config.read()?, prefix.split_once('/').map(|(name, _)| name)).await?;
    let services = host.services();
    let all = services.iter().flat_map(|(name, service)| {
        service.routes().bindings().map(move |binding| (format!("{name}/{}", binding.path.as_str()), binding))
    });
    let bindings = all.filter(|(path, _)| path.starts_with(&prefix));
    let notes = services.iter().flat_map(|(name, service)| service.notes().iter().map(move |note| (name, note)));

    let mut out = BufWriter::new(io::stdout().lock());
    match format {
        Format::Table => {
            let row = |(path, binding): (String, &Binding)| {
                vec![path, binding.schema.time_axis.clone().unwrap_or("(rowset)".into()), binding.schema.to_string()]
            };
            output::aligned(
                &mut out,
                [["PATH", "TIME AXIS", "COLUMNS"].map(String::from).into()].into_iter().chain(bindings.map(row)),
            )?;
            for (position, (name, note)) in notes.enumerate() {
                writeln!(out, "{}{name}: {:?}: {}", if position == 0 { "\n" } else { "" }, note.severity, note.text)?;
            }
        }
        Format::Json => {
            let path = |(path, Binding { path: declared, schema, .. }): (String, &Binding)| {
                let template = matches!(declared, BindingPath::Template(_));
                json!({ "path": path, "template": template, "time_axis": schema.time_axis, "columns": schema.fields })
            };
            let notes =
                notes.map(|(name, note)| json!({ "connector": name, "severity": note.severity, "text": note.text }));
            writeln!(
                out,
                "{:#}",
                json!({ "paths": bindings.map(path).collect::<Vec<_>>(), "notes": notes.collect::<Vec<_>>() })
            )?;
        }
    }
    out.flush()?;

    let failed: Vec<_> =
        host.reports().into_iter().filter_map(|report| Some((report.name, report.load_error?))).collect();
    failed.iter().for_each(|(name, error)| eprintln!("error: {name} cannot be loaded: {error}"));
    Ok(failed.is_empty().into())
}
