//! Datasets and tags as the catalog.

use std::collections::BTreeSet;

use bulkhead_sdk::{index, prelude::*};

use crate::Historian;
use crate::api::{self, Tag};
use crate::point::ValueKind;

type Text = Option<String>;

const TAGS: Layout<(String, Text, Text, Text, Text)> =
    Layout::rowset(["Name", "Description", "Type", "Unit", "Format"]);
/// A longer path is no key for the index, and is left to the template.
const MAX_LISTED_PATH_BYTES: usize = 1024;

pub(crate) fn describe(settings: &Historian, catalog: &mut Catalog) -> Result<()> {
    catalog.refresh = Some(settings.refresh.get());
    index::remove_prefix("")?;
    let datasets = BTreeSet::from_iter(settings.datasets.clone().map_or_else(api::datasets, Ok)?);
    for (done, dataset) in datasets.iter().enumerate() {
        bulkhead_sdk::progress("datasets", done as u64, datasets.len() as u64);
        if dataset.contains(['/', '\\']) || dataset.starts_with('[') {
            let problem = "a path cannot start with [ or tell a slash in the name from its own; rename it";
            catalog.note(Severity::Error, format!("the dataset {dataset:?} is not served: {problem}"));
            continue;
        }
        match api::tags(dataset, settings) {
            Ok(tags) => declare(dataset, &tags, settings.max_listed_tags, catalog)?,
            Err(Error::NotServed) => {
                catalog.note(
                    Severity::Error,
                    format!("the Historian has no dataset {dataset:?}; check settings.datasets"),
                );
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn declare(dataset: &str, tags: &[Tag], max_listed: usize, catalog: &mut Catalog) -> Result<()> {
    catalog.path(dataset, TAGS);
    let any_tag = catalog.template(&format!("{dataset}/[Tag:path]"), ValueKind::Double.schema())?;
    (any_tag.columns_vary, any_tag.pushed) = (true, true);
    for tag in tags.iter().take(max_listed) {
        let path = format!("{dataset}/{}", tag.name);
        if path.len() <= MAX_LISTED_PATH_BYTES {
            index::put(&path, &serde_json::to_vec(&tag.kind()).map_err(Error::plugin)?)?;
            bulkhead_sdk::label(&path, tag.unit().as_deref(), tag.description.as_deref());
            catalog.path(path, tag.kind().schema()).pushed = true;
        }
    }
    if tags.len() > max_listed {
        let text = format!(
            "{dataset:?} has {} tags, of which {max_listed} are listed; its template serves them all. \
             To list others, set settings.contains or settings.max_listed_tags",
            tags.len()
        );
        bulkhead_sdk::note_unlisted(catalog, &format!("{dataset}/"), Severity::Info, text);
    }
    Ok(())
}

/// The kind that the host expects of a path. A listed tag keeps that of the catalog, even if it has been retyped since.
pub(crate) fn kind(target: &Target, tag: &Tag) -> Result<ValueKind> {
    let listed = if target.parameters.is_empty() { index::get(&target.path)? } else { None };
    listed.map_or(Ok(tag.kind()), |kind| serde_json::from_slice(&kind).map_err(Error::plugin))
}

/// Answers the rowset of a dataset's tags.
pub(crate) fn write_tags(settings: &Historian, dataset: &str, reply: &mut Reply) -> Result<()> {
    let row = |tag: Tag| {
        let unit = tag.unit();
        (tag.name, tag.description, tag.type_name, unit, tag.format)
    };
    reply.rows(TAGS).extend(api::tags(dataset, settings)?.into_iter().map(row));
    Ok(())
}
