//! Serves a folder of CSV, Excel and Parquet exports.
//!
//! `describe` turns each file into text (`unpack`), works out its shape (`sniff`), parses what is new in it (`import`) into the index (`store`), and
//! names the result (`publish`). `get_range` reads only the index (`serve`).

mod cell;
mod folder;
mod import;
mod limits;
mod problem;
mod publish;
mod record;
mod rules;
mod serve;
mod settings;
mod sniff;
mod store;
mod text;
mod time;
mod unpack;

use bulkhead_sdk::prelude::*;

pub use problem::Problem;
pub use settings::Options;
pub use sniff::{Shape, Sniffed, sniff};

/// The connector, and its settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct Csv(Options);

impl Connector for Csv {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        folder::describe(&self.0, catalog)
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        serve::answer(request, reply)
    }
}

bulkhead_sdk::export!(Csv);
