//! The `event-source` interface.

use bulkhead_http::{EventSource, StreamEvent};
use generated::bulkhead::connector::event_source;
use wasmtime::component::{HasSelf, Linker};

use super::Caller;
use crate::bindings::imports::feeds::{Event, Message};
use crate::bindings::wit;
use crate::{Blame, guest::Guest};

#[allow(clippy::all, clippy::restriction, unreachable_pub, reason = "generated")]
mod generated {
    wasmtime::component::bindgen!({
        path: "../../wit",
        interfaces: "import bulkhead:connector/event-source@0.1.0;",
        imports: { default: trappable },
        with: {
            "bulkhead:connector/types": crate::bindings::imports::types,
            "bulkhead:connector/feeds": crate::bindings::imports::feeds,
        },
    });
}

pub(super) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    event_source::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)
}

impl event_source::Host for Guest {
    fn open(&mut self, need: String, path_with_query: String) -> wasmtime::Result<Result<u32, wit::Error>> {
        let caller = Caller { connector: self.connector.clone(), phase: self.rights.phase() };
        let mut source =
            match caller.origin(&need).and_then(|origin| EventSource::new(&origin.client, &path_with_query)) {
                Ok(source) => source,
                Err(error) => {
                    return Ok(Err(match caller.report(&need, &error) {
                        (Blame::Configuration, message) => wit::Error::Configuration(message),
                        (_, message) => wit::Error::Plugin(message),
                    }));
                }
            };
        Ok(self.open_feed(async move |outlet| {
            loop {
                let event = match source.next().await {
                    StreamEvent::Connected => Event::Connected,
                    StreamEvent::Message { name, data } => {
                        Event::Message(Message { topic: name, payload: data.into() })
                    }
                    StreamEvent::Interrupted(error) => Event::Interrupted(caller.report(&need, &error).1),
                };
                outlet.deliver(event).await;
            }
        }))
    }
}
