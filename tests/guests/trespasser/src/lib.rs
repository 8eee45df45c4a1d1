//! Tries an act such as `delete a.txt`, and tells how that went: in `describe` the one in its settings, in `get_range`
//! the one after `range/`, and in the live phase the one after `live/`.

#![cfg(target_arch = "wasm32")]

mod acts;

use bulkhead_sdk::{index, prelude::*};

const OUTCOME: Layout<Sample<String>> = Layout::SERIES;

#[derive(serde::Deserialize)]
struct Trespasser {
    describe: Option<String>,
}

fn attempt(act: &str) -> String {
    acts::perform(act).map_or_else(|error| format!("no: {error}"), |result| format!("ok: {result}"))
}

impl Connector for Trespasser {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        if let Some(act) = &self.describe {
            index::put(act, attempt(act).as_bytes())?;
        }
        catalog.template("described/[Act:path]", OUTCOME)?;
        catalog.template("range/[Act:path]", OUTCOME)?;
        catalog.template("live/[Act:path]", OUTCOME)?.pushed = true;
        Ok(())
    }

    fn get_range(&self, Request { target, window, .. }: &Request, reply: &mut Reply) -> Result<()> {
        let act = target.parameter("Act")?;
        let outcome = match target.path.split_once('/') {
            Some(("range", _)) => Some(attempt(act)),
            Some(("described", _)) => index::get(act)?.map(|text| String::from_utf8_lossy(&text).into()),
            _ => None,
        };
        reply.rows(OUTCOME).extend(outcome.map(|outcome| (window.start, outcome, GOOD)));
        Ok(())
    }

    fn subscribe(&mut self, subscription: Subscription, target: &Target) -> Result<()> {
        subscription.emit(OUTCOME.table([(bulkhead_sdk::now(), attempt(target.parameter("Act")?), GOOD)]))
    }
}

bulkhead_sdk::export!(Trespasser);
