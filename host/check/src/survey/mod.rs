//! Chooses the paths to check, and finds rows on each.

mod search;

use std::collections::{BTreeMap, btree_map::Entry};

use anyhow::Context;
use bulkhead_model::{Binding, BindingPath, Bounds, Catalog, Routes, Table, Target, Template, Ticks, Window};
use bulkhead_sandbox::{Blame, Fault, Generation};

use crate::{Options, probe::Probe};

/// A catalog of no more paths and templates than this is tested whole. Of a larger one, about as many are.
const MAX_PATHS: usize = 24;
/// In a larger one, of concrete paths with different columns, and again of templates.
const MAX_KINDS: usize = 6;
/// Concrete paths of one kind that are tried for rows.
const MAX_CANDIDATES: usize = 5;
/// What a template's parameters are tried with.
const GUESSES: [&str; 2] = ["1", "test"];

pub(crate) struct Survey {
    pub(crate) samples: Vec<Sample>,
    pub(crate) blanks: Vec<Blank>,
    /// The bindings that the survey chose not to look at.
    pub(crate) left_out: usize,
}

/// A path, with rows to test it by.
pub(crate) struct Sample {
    pub(crate) probe: Probe,
    /// From the first of the rows to the last. For a rowset, all of time.
    pub(crate) window: Window,
    /// Those inside the window, by ascending time. Never empty.
    pub(crate) rows: Table,
}

/// A path, or a kind of path, that gave no rows.
pub(crate) struct Blank {
    pub(crate) path: String,
    pub(crate) is_series: bool,
    pub(crate) pushed: bool,
    /// Whether the user asked for this very path, so that others cannot stand in for it.
    pub(crate) named: bool,
    /// What was tried, and what came of it.
    pub(crate) reason: String,
    /// A path whose call failed, unless a wrong guess at it explains that.
    pub(crate) fault: Option<(String, Fault)>,
}

/// Paths of which one is enough.
struct Kind<'a> {
    binding: &'a Binding,
    paths: Vec<String>,
    guessed: bool,
}

impl Survey {
    pub(crate) async fn take(
        catalog: &Catalog,
        generation: &Generation,
        name: &str,
        options: &Options,
    ) -> anyhow::Result<Self> {
        let routes = Routes::new(catalog.bindings.iter().cloned())?;
        let named = !options.paths.is_empty();
        let kinds: Vec<_> = match named {
            true => options.paths.iter().map(|path| Kind::named(&routes, name, path)).collect::<Result<_, _>>()?,
            false if catalog.bindings.len() <= MAX_PATHS => routes.bindings().map(Kind::of).collect(),
            false => Kind::some(&routes),
        };
        let left_out = if named { 0 } else { catalog.bindings.len() - kinds.len() };
        let mut survey = Self { samples: Vec::new(), blanks: Vec::new(), left_out };
        for kind in kinds {
            match kind.sample(&routes, generation, options.bounds).await {
                Ok(sample) => survey.samples.push(sample),
                Err(blank) => survey.blanks.push(Blank { named, ..blank }),
            }
        }
        Ok(survey)
    }
}

impl<'a> Kind<'a> {
    fn named(routes: &'a Routes, connector: &str, path: &str) -> anyhow::Result<Self> {
        let (binding, target) = route(routes, connector, path).with_context(|| {
            let some: Vec<_> = routes.bindings().take(10).map(|binding| binding.path.as_str()).collect();
            format!("--path {path:?} matches nothing in the catalog, which starts with {some:?}")
        })?;
        Ok(Self { binding, paths: vec![target.path], guessed: false })
    }

    fn of(binding: &'a Binding) -> Self {
        match &binding.path {
            BindingPath::Concrete(path) => Self { binding, paths: vec![path.clone()], guessed: false },
            BindingPath::Template(template) => {
                Self { binding, paths: GUESSES.map(|guess| fill(template, guess)).into(), guessed: true }
            }
        }
    }

    /// One for each set of columns, some templates, and then paths from all over the catalog.
    fn some(routes: &'a Routes) -> Vec<Self> {
        let (mut by_columns, mut templates, mut others) = (BTreeMap::<_, Self>::new(), Vec::new(), Vec::new());
        for kind in routes.bindings().map(Self::of) {
            let Binding { schema, pushed, .. } = kind.binding;
            if kind.guessed {
                templates.push(kind);
                continue;
            }
            match by_columns.entry((schema.time_axis.is_none(), schema.to_string(), pushed)) {
                Entry::Vacant(first) => _ = first.insert(kind),
                Entry::Occupied(like) if like.get().paths.len() < MAX_CANDIDATES => {
                    like.into_mut().paths.extend(kind.paths)
                }
                Entry::Occupied(_) => others.push(kind),
            }
        }
        let mut kinds: Vec<_> =
            by_columns.into_values().take(MAX_KINDS).chain(templates.into_iter().take(MAX_KINDS)).collect();
        let step = others.len().div_ceil(MAX_PATHS - kinds.len()).max(1);
        kinds.extend(others.into_iter().step_by(step));
        kinds
    }

    /// The first of the paths that has rows.
    async fn sample(self, routes: &Routes, generation: &Generation, bounds: Bounds) -> Result<Sample, Blank> {
        let (mut tried, mut first_fault) = (Vec::new(), None);
        for (binding, target) in self.paths.iter().filter_map(|path| routes.route(path)) {
            let path = target.path.clone();
            let found = async {
                let Some(probe) = Probe::open(generation, binding, target).await? else { return Ok(None) };
                search::sample(probe, bounds).await
            };
            match found.await {
                Ok(Some(sample)) => return Ok(sample),
                Ok(None) => tried.push(format!("{path:?} has no rows")),
                Err(fault) => {
                    tried.push(format!("{path:?} failed (cause: {})", fault.blame));
                    if !self.guessed || fault.blame == Blame::Plugin || fault.kind == bulkhead_sandbox::FaultKind::Limit
                    {
                        first_fault.get_or_insert((path, fault));
                    }
                }
            }
        }
        Err(Blank {
            path: self.paths.first().filter(|_| !self.guessed).map_or(self.binding.path.as_str(), |path| path).into(),
            is_series: self.binding.schema.time_axis.is_some(),
            pushed: self.binding.pushed,
            named: false,
            reason: format!("{}; name a path that has rows with --path", tried.join(", ")),
            fault: first_fault,
        })
    }
}

/// What a path matches, with or without the `connector`'s name in front.
pub(crate) fn route<'a>(routes: &'a Routes, connector: &str, path: &str) -> Option<(&'a Binding, Target)> {
    let unprefixed = path.strip_prefix(connector).and_then(|rest| rest.strip_prefix('/'));
    unprefixed.and_then(|path| routes.route(path)).or_else(|| routes.route(path))
}

/// The template with `value` for every parameter.
fn fill(template: &Template, value: &str) -> String {
    let segments = template.as_str().split('/').map(|segment| if segment.starts_with('[') { value } else { segment });
    segments.collect::<Vec<_>>().join("/")
}

impl Sample {
    /// The distinct times of the rows, ascending.
    pub(crate) fn times(&self) -> Vec<Ticks> {
        let mut times = self.probe.times(&self.rows).to_vec();
        times.dedup();
        times
    }

    /// The window of the last few rows, for checks that make many calls.
    pub(crate) fn tail(&self) -> Window {
        const TIMES: usize = 40;
        let start = self.times().into_iter().rev().take(TIMES).next_back();
        Window { start: start.unwrap_or(self.window.start), end: self.window.end }
    }
}
