//! Serves series from any JSON API, by configuration alone.
//!
//! A `series` fills the placeholders (`text`) of its `endpoint` for a `span`, and follows its pages. In each `page`,
//! `selector`s find the cells (`shape`) that become `samples`.

mod body;
mod endpoint;
mod list;
mod page;
mod samples;
mod selector;
mod series;
mod settings;
mod shape;
mod span;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::model::Template;
use bulkhead_sdk::{LookBack, index, prelude::*};

use crate::{series::Series, settings::SeriesSettings};

type Parameters = [(String, String)];

/// The connector, and its settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rest {
    /// By path or template.
    series: BTreeMap<String, SeriesSettings>,
    /// How far before a window the leading row is searched for.
    #[serde(default = "default_reach")]
    reach: Period,
    /// How often the lists are read again.
    #[serde(default = "default_refresh")]
    refresh: Period,
}

fn default_reach() -> Period {
    LookBack::DEFAULT_REACH.into()
}

fn default_refresh() -> Period {
    Period::seconds(300)
}

impl Connector for Rest {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        bulkhead_sdk::declare_reach(self.reach.get());
        index::remove_prefix("")?;
        let mut declared: BTreeSet<String> = self.series.keys().cloned().collect();
        for (name, settings) in &self.series {
            let template = template(name)?;
            let examples = template.iter().flat_map(Template::parameters).map(|name| (name.into(), "1".into()));
            Series::new(name, settings, &Vec::from_iter(examples))?;
            let schema = Schema::series(settings.kind.into());
            let label =
                |path: &str| bulkhead_sdk::label(path, settings.unit.as_deref(), settings.description.as_deref());
            match (template, &settings.list) {
                (Some(template), Some(list)) => {
                    catalog.refresh = Some(self.refresh.get());
                    for path in list::paths(&template, list, catalog)? {
                        if declared.insert(path.clone()) {
                            index::put(&path, name.as_bytes())?;
                            label(&path);
                            catalog.path(path, schema.clone());
                        }
                    }
                    continue;
                }
                (Some(_), None) => catalog.template(name, schema)?,
                (None, None) => catalog.path(name, schema),
                (None, Some(_)) => return Err(settings::mistake(name, "list: the path has no [Parameter] to list")),
            };
            label(name);
        }
        Ok(())
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        let Target { path, binding, parameters } = &request.target;
        let (name, parameters) = if self.series.contains_key(binding) {
            (binding.clone(), parameters.clone())
        } else {
            let name = String::from_utf8(index::get(path)?.ok_or(Error::NotServed)?).map_err(Error::plugin)?;
            let parameters = template(&name)?.and_then(|template| template.capture(path)).ok_or(Error::NotServed)?;
            (name, parameters)
        };
        let settings = self.series.get(&name).ok_or(Error::NotServed)?;
        Series::new(&name, settings, &parameters)?.answer(request, self.reach.get(), reply)
    }
}

/// `None` for a plain path.
fn template(name: &str) -> Result<Option<Template>> {
    let has_parameter = name.split('/').any(|segment| segment.starts_with('['));
    has_parameter
        .then(|| name.parse())
        .transpose()
        .map_err(|error| Error::configuration(format!("settings.series: {error}")))
}

bulkhead_sdk::export!(Rest);
