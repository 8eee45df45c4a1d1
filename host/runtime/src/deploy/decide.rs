//! Decides which code runs. It is pure: the supervisor, and every command that says what runs, gathers the facts and
//! asks here.

use bulkhead_sandbox::{Digest, Grants, Needs};

use super::{Identity, LoadError};

/// All that the decision rests on.
#[derive(Clone)]
pub(super) struct Situation<'a> {
    pub(super) running: Option<Running>,
    pub(super) last_good: LastGood,
    /// The configured plugin, or why it cannot be had.
    pub(super) candidate: Result<Code, LoadError>,
    pub(super) pin: Option<Digest>,
    /// The operator's wish for older code, or why that cannot be read.
    pub(super) rollback: Result<Option<Rollback>, LoadError>,
    pub(super) grants: &'a Grants,
    pub(super) trial: Trial,
}

/// What the decision must know of a plugin.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Code {
    pub(super) digest: Digest,
    pub(super) needs: Needs,
    /// Its name, if it is part of the program.
    pub(super) builtin: Option<String>,
}

#[derive(Clone)]
pub(super) struct Running {
    pub(super) code: Code,
    /// Whether its signer, settings and limits are still the wanted ones.
    pub(super) is_as_configured: bool,
}

/// The last version that loaded.
#[derive(Clone)]
pub(super) enum LastGood {
    Never,
    Known(Code),
    /// There was one, and its record is missing or unreadable. `kept` is all the code that is still stored.
    Lost {
        kept: Vec<Digest>,
    },
}

#[derive(Clone)]
pub(super) struct Rollback {
    /// It lasts as long as the configured plugin is this. `None` if that could not be read.
    pub(super) instead_of: Option<Digest>,
    pub(super) run: Result<Code, LoadError>,
}

/// What came of trying the chosen code.
#[derive(Clone)]
pub(super) enum Trial {
    /// None of it has run, or it has passed.
    Clear,
    /// It works, with this change that would blank charts.
    Breaks(String),
    Failed(LoadError),
}

#[derive(Debug, PartialEq)]
pub(super) enum Decision {
    /// What is wanted is running.
    Keep,
    /// The chosen code may be tried, and runs if it passes.
    Load {
        /// Whether it replaces other code, and so must be compared with that.
        is_upgrade: bool,
        /// What would have held it, had the operator not chosen this very code.
        approved: Vec<String>,
    },
    /// The chosen code waits for the operator's approval.
    Hold(LoadError, Fallback),
    /// The chosen code cannot run.
    Refuse(LoadError, Fallback),
}

/// What runs while the chosen code does not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fallback {
    /// The running version.
    Keep,
    /// The last good version.
    Restore(Digest),
    Nothing,
}

pub(super) fn decide(situation: &Situation<'_>) -> Decision {
    let fallback = situation.fallback();
    let chosen = match situation.chosen() {
        Ok(chosen) => chosen,
        Err(error) => return Decision::Refuse(error.clone(), fallback),
    };
    if situation.pin.is_some_and(|pin| pin != chosen.digest) {
        return Decision::Refuse(LoadError::not_pinned(chosen.digest), fallback);
    }
    if let Trial::Failed(error) = &situation.trial {
        return Decision::Refuse(error.clone(), fallback);
    }
    if situation.running.as_ref().is_some_and(|running| running.is_as_configured && running.code == *chosen) {
        return Decision::Keep;
    }
    let mut objections = Vec::from_iter(situation.objection_before_it_runs(chosen));
    if let Trial::Breaks(change) = &situation.trial {
        objections.push(format!("{change}, which would blank charts"));
    }
    let is_approved = situation.pin.is_some() || situation.rollback_in_force().is_some();
    match objections.first() {
        Some(objection) if !is_approved => Decision::Hold(LoadError::held(chosen.digest, objection), fallback),
        _ => Decision::Load { is_upgrade: situation.replaced_by(chosen).is_some(), approved: objections },
    }
}

impl Situation<'_> {
    pub(super) fn rollback_in_force(&self) -> Option<&Rollback> {
        let configured = self.candidate.as_ref().ok().map(|code| code.digest);
        self.rollback.as_ref().ok()?.as_ref().filter(|rollback| rollback.instead_of == configured)
    }

    fn chosen(&self) -> Result<&Code, &LoadError> {
        self.rollback.as_ref()?;
        self.rollback_in_force().map_or(&self.candidate, |rollback| &rollback.run).as_ref()
    }

    /// A pin names the only code that may be loaded, and restoring is loading.
    pub(super) fn fallback(&self) -> Fallback {
        match (&self.running, &self.last_good) {
            (Some(_), _) => Fallback::Keep,
            (None, LastGood::Known(code)) if self.pin.is_none_or(|pin| pin == code.digest) => {
                Fallback::Restore(code.digest)
            }
            (None, _) => Fallback::Nothing,
        }
    }

    /// The code that `chosen` would replace. A built-in changes with the program, whose upgrade the operator chose.
    pub(super) fn replaced_by(&self, chosen: &Code) -> Option<&Code> {
        let old = self.last_code()?;
        let is_same = old.digest == chosen.digest || (old.builtin.is_some() && old.builtin == chosen.builtin);
        (!is_same).then_some(old)
    }

    /// How `chosen` differs from the code before it, if it is other code.
    pub(super) fn succession(&self, chosen: &Code) -> Option<crate::audit_log::Succession> {
        let old = self.last_code().filter(|old| old.digest != chosen.digest)?;
        let (wider, narrower) = (chosen.needs.beyond(&old.needs, None), old.needs.beyond(&chosen.needs, None));
        Some(crate::audit_log::Succession::new(old.digest, wider, narrower))
    }

    fn last_code(&self) -> Option<&Code> {
        match (&self.running, &self.last_good) {
            (Some(running), _) => Some(&running.code),
            (None, LastGood::Known(code)) => Some(code),
            (None, _) => None,
        }
    }

    /// Even `describe` could use a wider reach, so this is settled first.
    fn objection_before_it_runs(&self, chosen: &Code) -> Option<String> {
        if chosen.builtin.is_some() {
            return None;
        }
        if let (None, LastGood::Lost { kept }) = (&self.running, &self.last_good) {
            let is_all_that_ever_ran = *kept == [chosen.digest];
            return (!is_all_that_ever_ran).then(|| {
                "cannot be compared with the last version, as deployed.json in the state folder is missing or damaged"
                    .into()
            });
        }
        let wider = chosen.needs.beyond(&self.replaced_by(chosen)?.needs, Some(self.grants));
        (!wider.is_empty()).then(|| format!("can reach more than the last version: {}", wider.join("; ")))
    }
}

impl From<&Identity> for Code {
    fn from(Identity { digest, manifest, builtin, .. }: &Identity) -> Self {
        Self { digest: *digest, needs: manifest.needs.clone(), builtin: builtin.then(|| manifest.name.clone()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `v1` and `v2` need nothing, `wide` needs a folder, and `csv1` and `csv2` are two releases of a built-in.
    fn code(name: &str) -> Result<Code, LoadError> {
        let needs = match name {
            "unreadable" => return Err(LoadError::at("plugin", "unreadable")),
            "wide" | "csv2" => "files.data.reason = ''",
            _ => "",
        };
        let builtin = name.starts_with("csv").then(|| "csv".into());
        Ok(Code { digest: Digest::of(name), needs: toml::from_str(needs).unwrap(), builtin })
    }

    /// Each column is `-` where there is none. A running `v1*` has other settings, `lost:…` lists the kept code, and a
    /// rollback `a>b` runs `b` instead of `a`.
    fn decision([running, last_good, candidate, pin, rollback, trial]: [&str; 6]) -> String {
        let given = |text: &'_ str| (text != "-").then(|| text.to_owned());
        let grants = toml::from_str("files.data.path = 'data'").unwrap();
        let situation = Situation {
            running: given(running).map(|name| Running {
                code: code(name.trim_end_matches('*')).unwrap(),
                is_as_configured: !name.ends_with('*'),
            }),
            last_good: match (last_good, last_good.strip_prefix("lost:")) {
                ("-", _) => LastGood::Never,
                (_, Some(kept)) => LastGood::Lost { kept: kept.split_terminator(',').map(Digest::of).collect() },
                (name, None) => LastGood::Known(code(name).unwrap()),
            },
            candidate: code(candidate),
            pin: given(pin).map(Digest::of),
            rollback: match rollback.split_once('>') {
                Some((instead_of, run)) => {
                    Ok(Some(Rollback { instead_of: code(instead_of).ok().map(|code| code.digest), run: code(run) }))
                }
                None => given(rollback).map(|name| Err(code(&name).unwrap_err())).transpose(),
            },
            trial: match trial {
                "breaks" => Trial::Breaks("drops a path".into()),
                "fails" => Trial::Failed(LoadError::at("plugin", "fails")),
                _ => Trial::Clear,
            },
            grants: &grants,
        };
        let then = |fallback| match fallback {
            Fallback::Keep => "keep",
            Fallback::Restore(_) => "restore",
            Fallback::Nothing => "stop",
        };
        match decide(&situation) {
            Decision::Keep => "keep".into(),
            Decision::Load { is_upgrade, approved } => {
                format!("{}{}", if is_upgrade { "upgrade" } else { "load" }, "+approved".repeat(approved.len()))
            }
            Decision::Hold(_, fallback) => format!("hold,{}", then(fallback)),
            Decision::Refuse(_, fallback) => format!("refuse,{}", then(fallback)),
        }
    }

    #[test]
    fn every_case() {
        let cases = "
            running  last-good     candidate   pin   rollback       trial   decision
            -        -             wide        -     -              -       load
            -        -             unreadable  -     -              -       refuse,stop
            -        -             v1          -     -              fails   refuse,stop
            v1       v1            v1          -     -              -       keep
            v1*      v1            v1          -     -              -       load
            v1*      v1            v1          -     -              fails   refuse,keep
            -        v1            v1          -     -              -       load
            -        v1            unreadable  -     -              -       refuse,restore
            v1       v1            v2          -     -              -       upgrade
            v1       v1            v2          -     -              fails   refuse,keep
            v1       v1            v2          -     -              breaks  hold,keep
            v1       v1            v2          v2    -              breaks  upgrade+approved
            wide     wide          v1          -     -              -       upgrade
            v1       v1            wide        -     -              -       hold,keep
            -        v1            wide        -     -              -       hold,restore
            v1       v1            wide        wide  -              breaks  upgrade+approved+approved
            v1       -             wide        -     -              -       hold,keep
            v1       wide          wide        -     -              -       hold,keep
            v1       lost:v1       wide        -     -              -       hold,keep
            v1       lost:v1       v2          -     -              -       upgrade
            -        lost:v1       wide        -     -              -       hold,stop
            -        lost:         v2          -     -              -       hold,stop
            -        lost:v1,wide  wide        -     -              -       hold,stop
            -        lost:v1       v1          -     -              -       load
            -        lost:v1       wide        wide  -              -       load+approved
            -        lost:csv1     csv2        -     -              -       load
            -        csv1          csv2        -     -              -       load
            v1       v1            csv2        -     -              -       upgrade
            -        v1            v1          v2    -              -       refuse,stop
            -        v1            v2          v2    -              fails   refuse,stop
            -        v1            v2          v1    -              -       refuse,restore
            v1       v1            v2          v1    -              -       refuse,keep
            v2       v2            v2          -     v2>wide        -       upgrade+approved
            v1       v1            v2          -     v2>v1          -       keep
            v1       v1            wide        -     v2>v1          -       hold,keep
            -        v2            unreadable  -     unreadable>v1  -       upgrade
            -        v1            unreadable  -     v2>v1          -       refuse,restore
            v2       v2            v2          v2    v2>v1          -       refuse,keep
            v2       v2            v2          -     v2>unreadable  -       refuse,keep
            -        v1            v2          -     unreadable     -       refuse,restore";
        for case in cases.lines().skip(2) {
            let words: Vec<_> = case.split_whitespace().collect();
            assert_eq!(decision(words[..6].try_into().unwrap()), words[6], "{case}");
        }
    }
}
