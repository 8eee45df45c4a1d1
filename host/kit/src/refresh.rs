//! Keeps a project's copy of the SDK, or of the helper, up to this release.

use std::{fs, path::Path, path::PathBuf};

use anyhow::Context;

use crate::{Language, needs, scaffold};

/// Where a refresh keeps the files that it replaces, which the author may have edited.
pub const REPLACED: &str = ".replaced";

/// The files of the copy that are missing or differ from this release's, each with what it should hold.
fn outdated(folder: &Path, language: Language) -> anyhow::Result<Vec<(String, String)>> {
    let copied: &[&str] = if language == Language::Rust { &["sdk"] } else { &["bulkhead", "wit"] };
    let mut files = scaffold::files(language, "")?;
    // A project may take the SDK from elsewhere.
    files.retain(|(path, _)| copied.iter().any(|name| Path::new(path).starts_with(name) && folder.join(name).is_dir()));
    files.retain(|(path, text)| match fs::read_to_string(folder.join(path)) {
        Ok(theirs) => !needs::is_list(path) && !theirs.lines().eq(text.lines()),
        Err(_) => true,
    });
    Ok(files)
}

/// Whether the copy is another than this release's.
pub fn is_outdated(folder: &Path, language: Language) -> anyhow::Result<bool> {
    Ok(!outdated(folder, language)?.is_empty())
}

/// Brings the copy up to this release, and gives the number of files that changed.
pub fn refresh(folder: &Path, language: Language) -> anyhow::Result<usize> {
    let outdated = outdated(folder, language)?;
    let ours: Vec<_> = scaffold::files(language, "")?.into_iter().map(|(path, _)| PathBuf::from(path)).collect();
    for (path, text) in &outdated {
        set_aside(folder, path.as_ref())?;
        // Rust refuses `a.rs` beside `a/mod.rs`, and a module may have gone from one form to the other.
        let twin = match path.strip_suffix("/mod.rs") {
            Some(module) => PathBuf::from(format!("{module}.rs")),
            None => Path::new(path).with_extension("").join("mod.rs"),
        };
        if !ours.contains(&twin) {
            set_aside(folder, &twin)?;
        }
        scaffold::write(folder, path, text)?;
    }
    Ok(outdated.len())
}

fn set_aside(folder: &Path, path: &Path) -> anyhow::Result<()> {
    let (from, to) = (folder.join(path), folder.join(REPLACED).join(path));
    if from.is_file() {
        let moved = fs::create_dir_all(to.parent().unwrap_or(folder)).and_then(|()| fs::rename(&from, &to));
        moved.with_context(|| format!("cannot move {} to {}", from.display(), to.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_copy_is_replaced_and_nothing_is_lost() {
        let project = tempfile::tempdir().unwrap();
        let (folder, read) = (project.path(), |path: &str| fs::read_to_string(project.path().join(path)).unwrap());
        crate::scaffold(folder, Language::Rust).unwrap();
        assert!(!is_outdated(folder, Language::Rust).unwrap());

        fs::remove_dir_all(folder.join("sdk/src/sql")).unwrap();
        for path in ["sdk/src/lib.rs", "sdk/src/sql.rs", "src/lib.rs"] {
            fs::write(folder.join(path), "mine").unwrap();
        }
        assert_eq!(refresh(folder, Language::Rust).unwrap(), 4);
        assert!(!is_outdated(folder, Language::Rust).unwrap() && !folder.join("sdk/src/sql.rs").exists());
        assert_eq!([".replaced/sdk/src/lib.rs", ".replaced/sdk/src/sql.rs", "src/lib.rs"].map(read), ["mine"; 3]);
    }
}
