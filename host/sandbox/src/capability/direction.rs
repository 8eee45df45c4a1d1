//! Whether a change of a grant lets a plugin do more, or less.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What a change does to what is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// It allows something new, even if it also forbids something.
    Wider,
    /// It only forbids.
    Narrower,
    /// It does neither.
    Neutral,
}

/// A key's value before and after. `None` means that it is not set.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// Before.
    pub old: Option<&'a Value>,
    /// After.
    pub new: Option<&'a Value>,
}

impl Change<'_> {
    /// For a key that allows what it names: a source, a signer, a whole grant.
    pub fn of_permission(self) -> Direction {
        if self.new.is_some() { Direction::Wider } else { Direction::Narrower }
    }

    /// For a key that allows only what it names, and all without it: a pin, a certificate.
    pub fn of_restriction(self) -> Direction {
        if self.old.is_some() { Direction::Wider } else { Direction::Narrower }
    }

    /// For a key that allows more if it is set to `value`.
    pub fn of_switch_to(self, value: impl Into<Value>) -> Direction {
        let value = value.into();
        Direction::between(self.old == Some(&value), self.new == Some(&value))
    }

    /// For a list without which nothing is allowed. `covers` says whether one entry allows all that another does.
    pub(super) fn of_list(self, covers: fn(&str, &str) -> bool) -> Direction {
        let [old, new] = [self.old, self.new]
            .map(|list| Vec::from_iter(list.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)));
        let exceeds =
            |ours: &[&str], theirs: &[&str]| ours.iter().any(|entry| !theirs.iter().any(|wide| covers(wide, entry)));
        if exceeds(&new, &old) { Direction::Wider } else { Direction::between(exceeds(&old, &new), false) }
    }

    /// For a list without which everything is.
    pub(super) fn of_limiting_list(self, covers: fn(&str, &str) -> bool) -> Direction {
        if self.old.is_some() && self.new.is_some() { self.of_list(covers) } else { self.of_restriction() }
    }

    /// For a table without which everything is allowed, and whose entries each allow something.
    pub(super) fn of_limiting_table(self) -> Direction {
        let (Some(old), Some(Value::Object(new))) = (self.old, self.new) else { return self.of_restriction() };
        if new.iter().all(|(name, entry)| old.get(name) == Some(entry)) {
            Direction::Narrower
        } else {
            Direction::Wider
        }
    }

    /// For the keys that stand beside every URL. Credentials and limits are neutral.
    pub fn of_connection_key(self, key: &str) -> Direction {
        match key {
            "url" | "ca_file" | "server_name" | "proxy" => self.of_permission(),
            "server_sha256" => self.of_restriction(),
            _ => Direction::Neutral,
        }
    }
}

impl Direction {
    /// From whether something was allowed to whether it is.
    pub fn between(was_allowed: bool, is_allowed: bool) -> Self {
        match (was_allowed, is_allowed) {
            (false, true) => Self::Wider,
            (true, false) => Self::Narrower,
            _ => Self::Neutral,
        }
    }
}

/// Compares two entries as patterns of the type `P`.
pub(super) fn as_patterns<P: TryFrom<String>>(wide: &str, narrow: &str, covers: fn(&P, &P) -> bool) -> bool {
    let parse = |text: &str| P::try_from(text.into()).ok();
    parse(wide).zip(parse(narrow)).is_some_and(|(wide, narrow)| covers(&wide, &narrow))
}
