#[derive(clap::Args)]
pub(crate) struct FuzzArgs {}

pub(crate) fn fuzz(_: FuzzArgs) -> anyhow::Result<()> {
    Ok(())
}

pub(crate) fn check_dependencies() -> anyhow::Result<()> {
    Ok(())
}
