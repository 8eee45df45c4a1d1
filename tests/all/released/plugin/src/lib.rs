//! A connector as it was written for release 0.1.0. It must keep working unchanged.

use std::{io::Read, time::Duration};

use bulkhead_sdk::{archive::Archive, files::Folder, http, index, log, prelude::*};

const LEVELS: Layout<Sample<f64>> = Layout::SERIES;
const STORE: Archive = Archive::granted("store");
/// 2026-03-01T00:00:00Z.
const AT: Ticks = Ticks::from_unix_seconds(1_772_323_200);

#[derive(serde::Deserialize)]
struct Released {
    factor: i32,
    #[serde(skip)]
    subscription: Option<Subscription>,
}

impl Released {
    fn row(&self, text: &[u8]) -> Result<Table> {
        let number: i32 = String::from_utf8_lossy(text).trim().parse().map_err(Error::source)?;
        Ok(LEVELS.table([(AT, f64::from(number * self.factor), GOOD)]))
    }
}

fn read_file() -> Result<Vec<u8>> {
    let mut text = Vec::new();
    Folder::granted("data")?.open("level.txt")?.read_to_end(&mut text)?;
    Ok(text)
}

impl Connector for Released {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        log::info!("describing");
        index::put("level", &read_file()?)?;
        catalog.template("[Source]", LEVELS)?;
        catalog.path("live", LEVELS).pushed = true;
        Ok(())
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        reply.write(match request.target.path.as_str() {
            "file" => self.row(&read_file()?)?,
            "index" => self.row(&index::get("level")?.unwrap_or_default())?,
            "http" => self.row(http::get("api", "/level").send()?.body())?,
            "archive" | "live" => STORE.rows("level", request.window)?,
            _ => return Err(Error::NotServed),
        });
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        if STORE.definition()?.recording && STORE.checkpoints("stored")?.is_empty() {
            let mut batch = STORE.batch();
            batch.add("level", None, self.row(&read_file()?)?)?;
            batch.checkpoint("stored", Some(&[]))?;
            batch.commit()?;
        }
        Feed::timer(Duration::from_millis(100)).map(drop)
    }

    fn subscribe(&mut self, subscription: Subscription, _: &Target) -> Result<()> {
        self.subscription = Some(subscription);
        Ok(())
    }

    fn unsubscribe(&mut self, _: Subscription) {
        self.subscription = None;
    }

    fn on_event(&mut self, _: Feed, _: Event) -> Result<()> {
        match self.subscription {
            Some(subscription) => subscription.emit(LEVELS.table([(bulkhead_sdk::now(), 0.5, GOOD)])),
            None => Ok(()),
        }
    }
}

bulkhead_sdk::export!(Released);
