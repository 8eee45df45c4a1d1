//! Serves a folder of CSV exports.
//!
//! `describe` works out each file's shape (`sniff`), parses what is new in it (`import`) into the index (`store`), and
//! names the result (`publish`). `get_range` reads only the index (`serve`).

mod cell;
mod import;
mod limits;
mod problem;
mod publish;
mod record;
mod serve;
mod settings;
mod sniff;
mod store;
mod text;
mod time;

use bulkhead_sdk::{files::Folder, prelude::*};

pub use problem::Problem;
pub use settings::Options;
pub use sniff::{Shape, Sniffed, sniff};

use crate::{publish::Publisher, settings::Rules, store::FileId};

/// The connector, and its settings.
#[derive(serde::Deserialize)]
#[serde(transparent)]
pub struct Csv(Options);

impl Connector for Csv {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        let rules = Rules::new(&self.0)?;
        let folder = Folder::granted("data")?;
        let files = folder.files()?;
        for pattern in rules.unused(&files) {
            catalog.note(Severity::Warning, format!("settings.files.{pattern:?} matches no file"));
        }
        let chosen = || files.iter().filter_map(|file| Some((file, rules.options_for(&file.path)?)));
        store::keep_only(chosen().map(|(file, _)| FileId::of(&file.path)).collect())?;

        let mut publisher = Publisher::default();
        for (file, options) in chosen() {
            let outcome = import::update(&folder, file, &options)?;
            catalog.refresh = catalog.refresh.into_iter().chain(outcome.look_again).min();
            for (severity, text) in outcome.notes {
                catalog.note(severity, format!("{}: {text}", file.path));
            }
            if let Some(sheet) = outcome.sheet {
                publisher.add(&file.path, options.join.as_deref(), &sheet);
            }
        }
        publisher.publish(catalog)
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        serve::answer(request, reply)
    }
}

bulkhead_sdk::export!(Csv);
