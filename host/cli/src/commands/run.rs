use super::{ConfigArg, Verdict};
use crate::serving::{Serving, Signals};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigArg,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Verdict> {
    let signals = Signals::listen()?;
    let serving = Serving::start(args.config.read()?).await?;
    if let Some(simulator) = &serving.simulator {
        tracing::warn!(
            "NOT CONNECTED TO ATLAS: {} has no [atlas] table, so this host serves the built-in simulator at {}",
            args.config.path.display(),
            simulator.url()
        );
    }
    tracing::info!("the console is at http://{}/", serving.console);
    serving.until_stopped(signals).await.map(|()| Verdict::Yes)
}
