//! Archives windowed series from JSON delivery documents, and serves their windows, rollups and anchors.

mod delivery;
mod document;
mod followers;
mod inbox;
mod mapping;
#[cfg(test)]
mod tests;

use bulkhead_sdk::{archive::Archive, prelude::*};

use crate::{followers::Followers, inbox::Inbox, mapping::Mapping};

const STORE: Archive = Archive::granted("store");
const WINDOWS: &str = "windows/";
const ROLLUPS: &str = "rollups/";
const ANCHORS: &str = "anchors";

/// The connector.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct Series {
    settings: mapping::Settings,
    /// `None` outside the live phase, and in a host that does not record.
    #[serde(skip)]
    inbox: Option<Inbox>,
    #[serde(skip)]
    followers: Followers,
}

impl Connector for Series {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        let definition = STORE.definition()?;
        Mapping::new(&self.settings, &definition.series)?;
        STORE.declare(catalog, WINDOWS, ROLLUPS)?;
        catalog.path(ANCHORS, definition.anchors);
        // `declare` has already said so if the archive cannot be read.
        let problems = inbox::problems().unwrap_or_default();
        // An inbox that is out of reach is an outage, and no reason to stop serving the archive.
        let ignored = inbox::ignored().unwrap_or_default();
        problems.into_iter().chain(ignored).for_each(|problem| catalog.note(Severity::Warning, problem));
        Ok(())
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        let is_anchors = request.target.path == ANCHORS;
        reply.write(if is_anchors { STORE.anchors()? } else { STORE.answer(request, WINDOWS, ROLLUPS)? });
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        let definition = STORE.definition()?;
        if definition.recording {
            self.inbox = Some(Inbox::open(Mapping::new(&self.settings, &definition.series)?)?);
        }
        Ok(())
    }

    fn subscribe(&mut self, subscription: Subscription, target: &Target) -> Result<()> {
        self.followers.add(subscription, target.path.strip_prefix(WINDOWS).ok_or(Error::NotServed)?)
    }

    fn unsubscribe(&mut self, subscription: Subscription) {
        self.followers.remove(subscription);
    }

    fn on_event(&mut self, feed: Feed, event: Event) -> Result<()> {
        let worked = match &mut self.inbox {
            Some(inbox) if !self.followers.owns(feed) => inbox.work(event == Event::FilesChanged),
            _ => Ok(()),
        };
        worked.and(self.followers.update())
    }
}

bulkhead_sdk::export!(Series);
