//! The harness's stand-ins for HTTP sources.

use std::{collections::BTreeMap, rc::Rc};

use super::{Request, Response};
use crate::sys::{CURRENT, Phase, only_in};
use crate::{Connector, Error, Result, live::Feed, testing::Harness};

type Source = Rc<dyn Fn(&Request) -> Result<Response>>;

/// What the harness holds in the host's place.
#[derive(Default)]
pub(crate) struct StandIn {
    sources: BTreeMap<String, Source>,
    streams: Vec<(Feed, Request)>,
}

impl<C: Connector> Harness<C> {
    /// Answers the requests on the need `http.NAME` with `source`. The manifest's paths are not enforced here.
    pub fn with_http(mut self, name: &str, source: impl Fn(&Request) -> Result<Response> + 'static) -> Self {
        self.host.http.sources.insert(name.into(), Rc::new(source));
        self
    }

    /// The feeds of server-sent events that are open, oldest first, each with its request.
    pub fn event_streams(&self) -> Vec<(Feed, Request)> {
        self.host.http.streams.iter().filter(|(feed, _)| self.host.feeds.contains(feed)).cloned().collect()
    }
}

fn source(need: &str) -> Result<Source> {
    let missing = || Error::configuration(format!("http.{need} is not granted; add it with `Harness::with_http`"));
    CURRENT.with_borrow(|host| host.http.sources.get(need).cloned()).ok_or_else(missing)
}

pub(super) fn send(request: &Request) -> Result<Response> {
    source(&request.need)?(request)
}

pub(super) fn open_event_source(request: &Request) -> Result<Feed> {
    source(&request.need)?;
    only_in(Phase::Live, "open a feed", |host| {
        let feed = host.open_feed();
        host.http.streams.push((feed, request.clone()));
        feed
    })
}
