use std::io::{self, Write};

use bulkhead_archive::Deletion;

use super::{Span, Target, with_archive};
use crate::commands::Verdict;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,
    /// A series' name, in which * stands for any text. It may be repeated
    #[arg(long, value_name = "NAME", required = true)]
    series: Vec<String>,
    #[command(flatten)]
    span: Span,
    /// Delete them, for good
    #[arg(long)]
    yes: bool,
}

pub(super) async fn run(Args { target, series, span, yes }: Args) -> anyhow::Result<Verdict> {
    let (window, mut out) = (span.window()?, io::stdout());
    with_archive(&target, async |opened| {
        // If any of it would be refused, none of it is begun.
        let mut planned = Vec::new();
        for (name, _) in opened.series(&series).await? {
            planned.push((opened.archive.preview_deletion(&name, window).await?, name));
        }
        planned.retain(|(deletion, _)| *deletion != Deletion::default());
        for (deletion, name) in &planned {
            if yes {
                let deleted = format!("deleted {}", in_words(name, opened.archive.delete(name, window).await?));
                opened.log(format!("{deleted}, in {window}"))?;
                writeln!(out, "{deleted}")?;
            } else {
                writeln!(out, "would delete {}", in_words(name, *deletion))?;
            }
        }
        if planned.is_empty() {
            writeln!(out, "There is nothing to delete.")?;
        } else if !yes {
            writeln!(out, "Nothing is deleted yet. Make a copy with `bulkhead archive backup`, and then add --yes.")?;
        }
        Ok(())
    })
    .await
}

fn in_words(series: &str, Deletion { rows, buckets, is_whole }: Deletion) -> String {
    format!(
        "{rows} rows and {buckets} rollup buckets of {series:?}{}",
        if is_whole { ", which is all of it" } else { "" }
    )
}
