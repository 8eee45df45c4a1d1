use std::io::{self, Write};

use bulkhead_runtime::deploy::roll_back;

use super::{ConfigArg, Verdict, refuse};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The connector's name
    connector: String,
    #[command(flatten)]
    config: ConfigArg,
}

pub(super) async fn run(Args { connector, config }: Args) -> anyhow::Result<Verdict> {
    match roll_back(&config.read()?, &connector, crate::BUILTINS).await {
        Ok(digest) => {
            writeln!(io::stdout(), "{connector} returns to {digest}, and stays there until its plugin changes.")?;
            writeln!(io::stdout(), "A running host tries it at once; its log and console show the result.")?;
            Ok(Verdict::Yes)
        }
        Err(reason) => refuse(reason),
    }
}
