//! From a template to a project.

use std::{fs, path, path::Path};

use anyhow::{Context, ensure};

use crate::{Language, embedded, sdk};

/// Leaves room below the 63 characters that a manifest allows.
const MAX_NAME: usize = 48;

/// Writes a working project into `folder`, which must be new or empty, and gives the name of its connector.
pub fn scaffold(folder: &Path, language: Language) -> anyhow::Result<String> {
    let cannot_write = || format!("cannot write a project into {}", folder.display());
    fs::create_dir_all(folder).with_context(cannot_write)?;
    let empty = fs::read_dir(folder).with_context(cannot_write)?.flatten().all(|entry| entry.file_name() == ".git");
    ensure!(empty, "{} is not empty; name a new folder", folder.display());

    let name = connector_name(&path::absolute(folder)?.file_name().unwrap_or_default().to_string_lossy());
    for (path, text) in files(language, &name)? {
        write(folder, &path, &text)?;
    }
    Ok(name)
}

pub(crate) fn write(folder: &Path, path: &str, text: &str) -> anyhow::Result<()> {
    let path = folder.join(path);
    let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// A template's `.in` files take the connector's name. The suffix also hides them from cargo and git.
pub(crate) fn files(language: Language, name: &str) -> anyhow::Result<Vec<(String, String)>> {
    let template = |folder| {
        embedded(folder).map(|(path, text)| match path.strip_suffix(".in") {
            Some(path) => (path.to_owned(), text.replace("{{name}}", name)),
            None => (path.to_owned(), text.to_owned()),
        })
    };
    Ok(match language {
        Language::Rust => template("templates/rust").chain(sdk::files()?).collect(),
        // Each tool takes the shared subset of WASI only at a version that suits its own runtime.
        Language::Python => {
            template("templates/python").map(|(path, text)| (path, text.replace("@0.2.10", "@0.2.9"))).collect()
        }
        Language::JavaScript => template("templates/js").collect(),
    })
}

/// The nearest name to a folder's that a manifest, a configuration and cargo all accept.
fn connector_name(folder: &str) -> String {
    let mut words: Vec<_> =
        folder.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if !words.first().is_some_and(|word| word.starts_with(|c: char| c.is_ascii_alphabetic())) {
        words.insert(0, "source");
    }
    let mut name = words.join("-").to_ascii_lowercase();
    name.truncate(MAX_NAME);
    name.trim_end_matches('-').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_gives_a_plain_name() {
        for (folder, name) in
            [("My Tank Farm", "my-tank-farm"), ("3d_\"{x}\"", "source-3d-x"), ("水", "source"), ("-pump.v2", "pump-v2")]
        {
            assert_eq!(connector_name(folder), name);
        }
        assert_eq!(connector_name(&"abc ".repeat(40)), ["abc"; 12].join("-"));
    }

    #[test]
    fn each_project_holds_the_wit_as_plain_files() {
        for (language, wit) in [
            (Language::Rust, "sdk/wit"),
            (Language::Python, "wit/deps/connector"),
            (Language::JavaScript, "wit/deps/connector"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            scaffold(folder.path(), language).unwrap();
            assert_eq!(Language::of(folder.path()).unwrap(), language);
            let written = fs::read_to_string(folder.path().join(wit).join("range.wit")).unwrap();
            assert_eq!(written, include_str!("../../../wit/range.wit"));
        }
    }

    #[test]
    fn nothing_is_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("README.md"), "mine").unwrap();
        assert!(scaffold(folder.path(), Language::Rust).unwrap_err().to_string().contains("is not empty"));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
