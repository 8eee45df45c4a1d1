use std::io::{self, BufWriter};

use bulkhead_model::{Column, Field, Kind, Table};

use super::{PARENT, SERIES, Span, Target, with_archive};
use crate::{commands::Verdict, output::rows};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,
    /// A series' name, in which * stands for any text. It may be repeated
    #[arg(long, value_name = "NAME", default_value = "*")]
    series: Vec<String>,
    #[command(flatten)]
    span: Span,
    /// How to print the rows
    #[arg(long, value_enum, default_value = "csv")]
    format: rows::Format,
}

pub(super) async fn run(Args { target, series, span, format }: Args) -> anyhow::Result<Verdict> {
    let window = span.window()?;
    with_archive(&target, async |opened| {
        let series = opened.series(&series).await?;
        let names = [SERIES, PARENT].map(|name| Field::new(name, Kind::String));
        let fields = [&names[..], &opened.archive.schemas().series.fields].concat();
        let mut writer = rows::Writer::start(BufWriter::new(io::stdout()), format, &fields, None)?;
        for (name, parent) in series {
            let write = |page: Table| {
                let names = [
                    Column::new(SERIES, vec![name.clone(); page.len()]),
                    Column::nullable(PARENT, vec![parent.clone(); page.len()]),
                ];
                anyhow::Ok(writer.write(Table::new(names.into_iter().chain(page.into_columns()).collect())?)?)
            };
            opened.archive.scan(&name, window, write).await?;
        }
        Ok(writer.finish().map(drop)?)
    })
    .await
}
