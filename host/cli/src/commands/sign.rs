use super::Verdict;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(super) async fn run(_: Args) -> anyhow::Result<Verdict> {
    anyhow::bail!("this build lacks the command")
}
