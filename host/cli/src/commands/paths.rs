use std::io::{self, BufWriter, Write};

use bulkhead_model::{Binding, BindingPath};
use bulkhead_sandbox::Label;
use serde_json::json;

use super::{ConfigArg, TableOrJson, Verdict, frames, inspect, refuse};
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
    format: TableOrJson,
}

pub(super) async fn run(Args { prefix, config, format }: Args) -> anyhow::Result<Verdict> {
    let host = inspect(config.read()?, prefix.split_once('/').map(|(name, _)| name)).await?;
    let services = host.services();
    let all = services.iter().flat_map(|(name, service)| {
        service
            .routes()
            .bindings()
            .map(move |binding| (format!("{name}/{}", binding.path.as_str()), binding, service.label(binding)))
    });
    let bindings: Vec<_> = all.filter(|(path, ..)| path.starts_with(&prefix)).collect();
    let notes = services.iter().flat_map(|(name, service)| service.notes().iter().map(move |note| (name, note)));

    let mut out = BufWriter::new(io::stdout().lock());
    match format {
        TableOrJson::Table => {
            let has_labels = bindings.iter().any(|(.., label)| *label != Label::default());
            let row = |(path, Binding { schema, .. }, label): (String, &Binding, Label)| {
                let (unit, description) = (label.unit.unwrap_or_default(), label.description.unwrap_or_default());
                [path, schema.time_axis.clone().unwrap_or("(rowset)".into()), schema.to_string(), unit, description]
            };
            let header = ["PATH", "TIME AXIS", "COLUMNS", "UNIT", "DESCRIPTION"].map(String::from);
            let rows = [header].into_iter().chain(bindings.into_iter().map(row));
            output::aligned(&mut out, rows.map(|row| row.into_iter().take(if has_labels { 5 } else { 3 }).collect()))?;
            for (position, (name, note)) in notes.enumerate() {
                writeln!(out, "{}{name}: {:?}: {}", if position == 0 { "\n" } else { "" }, note.severity, note.text)?;
            }
        }
        TableOrJson::Json => {
            let path = |(path, Binding { path: declared, schema, .. }, label): (String, &Binding, Label)| {
                let template = matches!(declared, BindingPath::Template(_));
                let (axis, columns) = (&schema.time_axis, &schema.fields);
                let mut listed = json!({ "path": path, "template": template, "time_axis": axis, "columns": columns });
                if let Some(fields) = listed.as_object_mut() {
                    fields.extend(label.unit.map(|unit| ("unit".into(), unit.into())));
                    fields.extend(label.description.map(|description| ("description".into(), description.into())));
                }
                listed
            };
            let notes =
                notes.map(|(name, note)| json!({ "connector": name, "severity": note.severity, "text": note.text }));
            let listing =
                json!({ "paths": Vec::from_iter(bindings.into_iter().map(path)), "notes": Vec::from_iter(notes) });
            writeln!(out, "{listing:#}")?;
        }
    }
    out.flush()?;

    let mut verdict = Verdict::Yes;
    for report in host.reports() {
        if let Some(error) = report.load_error {
            verdict = refuse(format_args!("{} cannot be loaded: {error}{}", report.name, frames(error.backtrace())))?;
        }
    }
    Ok(verdict)
}
