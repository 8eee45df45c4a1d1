pub(crate) fn provide(_tests: &mut std::process::Command) -> anyhow::Result<()> {
    Ok(())
}

pub(crate) fn lint() -> anyhow::Result<()> {
    Ok(())
}
