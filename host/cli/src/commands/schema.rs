use std::io::{self, Write};

use bulkhead_runtime::Config;

use super::Verdict;

pub(super) fn run() -> anyhow::Result<Verdict> {
    writeln!(io::stdout(), "{:#}", Config::json_schema())?;
    Ok(Verdict::Yes)
}
