//! Has a Python or JavaScript plugin import just what its manifest needs, so that an audit can explain each import.
//!
//! Two files of a project list the imports. In their templates, a line that ends in `needs.NAME` is only for that.

use std::{fs, path::Path};

use anyhow::Context;

use crate::{Language, scaffold};

const MARK: &str = " needs.";
const FILES: [&str; 3] = ["wit/needs.wit", "bulkhead/_needs.py", "bulkhead/needs.js"];

pub(crate) fn is_list(path: &str) -> bool {
    FILES.contains(&path)
}

/// Writes the lists anew. A project from before there were any is left alone.
pub(crate) fn select(folder: &Path, language: Language, capabilities: &[&str]) -> anyhow::Result<()> {
    for (path, template) in scaffold::files(language, "")?.into_iter().filter(|(path, _)| is_list(path)) {
        let is_needed = |line: &&str| line.rsplit_once(MARK).is_none_or(|(_, name)| capabilities.contains(&name));
        let (path, text) =
            (folder.join(path), String::from_iter(template.lines().filter(is_needed).flat_map(|line| [line, "\n"])));
        if fs::read_to_string(&path).is_ok_and(|old| old != text) {
            fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(())
}
