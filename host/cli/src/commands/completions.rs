use std::io::{self, Write};

use clap::CommandFactory;

use super::Verdict;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub(super) fn run(args: &Args) -> anyhow::Result<Verdict> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "bulkhead", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Verdict::Yes)
}
