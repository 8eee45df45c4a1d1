//! Browse paths, and which of them a grant admits.
//!
//! A path is the browse names below Objects, joined by `/`. The empty path is Objects itself.

use std::fmt::{self, Write};

use serde::Deserialize;

/// Longer browse names are cut. The specification allows no longer ones.
const MAX_NAME_CHARS: usize = 512;

/// A node and all that is below it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Subtree(String);

/// Where a path stands to a grant's subtrees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    Outside,
    /// Above a subtree. Its name may be known, and nothing else of it.
    OnTheWay,
    Inside,
}

impl TryFrom<String> for Subtree {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let trimmed = path.trim_matches('/');
        if trimmed.split('/').any(str::is_empty) {
            return Err(format!("{path:?} is no subtree; write the browse names below Objects, as in \"Plant/Line1\""));
        }
        Ok(Self(trimmed.into()))
    }
}

impl fmt::Display for Subtree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Standing {
    /// Without `subtrees`, all is granted.
    pub(crate) fn of(path: &str, subtrees: Option<&[Subtree]>) -> Self {
        let standing = |Subtree(root): &Subtree| {
            if is_within(path, root) {
                Self::Inside
            } else if is_within(root, path) {
                Self::OnTheWay
            } else {
                Self::Outside
            }
        };
        match subtrees {
            None => Self::Inside,
            Some([]) if path.is_empty() => Self::OnTheWay,
            Some(subtrees) => subtrees.iter().map(standing).max().unwrap_or(Self::Outside),
        }
    }
}

fn is_within(path: &str, root: &str) -> bool {
    root.is_empty() || path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub(crate) fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(move |_| !path.is_empty())
}

pub(crate) fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.into() } else { format!("{parent}/{name}") }
}

/// A browse name as one segment of a path: `Flow m3/h` becomes `Flow m3%2Fh`.
pub(crate) fn segment(name: &str) -> String {
    let mut segment = String::with_capacity(name.len().min(MAX_NAME_CHARS));
    for c in name.chars().take(MAX_NAME_CHARS) {
        if c == '/' || c.is_control() {
            _ = write!(segment, "%{:02X}", u32::from(c));
        } else {
            segment.push(c);
        }
    }
    segment
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subtree_admits_what_is_below_it_and_shows_the_way_there() {
        let subtrees = ["/Plant/Line1/", "Yard"].map(|path| Subtree::try_from(path.to_owned()).unwrap());
        for (path, standing) in [
            ("Plant/Line1", Standing::Inside),
            ("Plant/Line1/Temperature", Standing::Inside),
            ("Yard/Gate", Standing::Inside),
            ("", Standing::OnTheWay),
            ("Plant", Standing::OnTheWay),
            ("Plant/Line10", Standing::Outside),
            ("Plant/Line", Standing::Outside),
            ("plant/Line1", Standing::Outside),
        ] {
            assert_eq!(Standing::of(path, Some(&subtrees)), standing, "{path}");
        }
        assert_eq!(Standing::of("Plant", Some(&[])), Standing::Outside);
        assert_eq!(Standing::of("Plant", None), Standing::Inside);
    }

    #[test]
    fn an_empty_subtree_does_not_pass_for_all_of_them() {
        for path in ["", "/", "Plant//Line1"] {
            assert!(Subtree::try_from(path.to_owned()).is_err(), "{path}");
        }
    }

    #[test]
    fn a_name_stays_one_segment() {
        assert_eq!(segment("Flow m3/h\n"), "Flow m3%2Fh%0A");
    }
}
