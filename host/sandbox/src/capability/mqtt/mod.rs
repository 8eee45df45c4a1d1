//! Subscribe-only MQTT, on top of [`bulkhead_mqtt`], which holds every rule.

use std::sync::Arc;

use bulkhead_mqtt::{Client, Session};
pub use bulkhead_mqtt::{Filter, Grant, Need};
use bulkhead_net::{SecretSource, excerpt};
use generated::bulkhead::connector::mqtt;
use wasmtime::component::{HasSelf, Linker};

use super::feeds::Outlet;
use crate::bindings::imports::feeds::{Event, Message};
use crate::{Denial, Observer, Phase, Surroundings, bindings::wit, guest::Guest};

#[allow(clippy::all, clippy::restriction, unreachable_pub, reason = "generated")]
mod generated {
    wasmtime::component::bindgen!({
        path: "../../wit",
        interfaces: "import bulkhead:connector/mqtt@0.1.0;",
        with: {
            "bulkhead:connector/types": crate::bindings::imports::types,
            "bulkhead:connector/feeds": crate::bindings::imports::feeds,
        },
    });
}

impl super::AnyGrant for Grant {
    fn secrets(&self) -> Vec<&SecretSource> {
        self.password.iter().collect()
    }
}

/// A broker that a connector may subscribe to.
pub struct Broker(Arc<Client>);

impl Broker {
    pub(super) fn configure(name: &str, need: &Need, grant: &Grant, host: &Surroundings) -> anyhow::Result<Self> {
        let session = if host.archives.is_serving() { Session::Persistent } else { Session::Passing };
        let default_id = format!("bulkhead-{}-{name}", host.connector);
        Ok(Self(Client::new(need, grant, &default_id, session, &host.base_dir)?.into()))
    }
}

pub(super) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    mqtt::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)
}

impl mqtt::Host for Guest {
    fn subscribe(&mut self, need: String) -> Result<u32, wit::Error> {
        let Some(Broker(client)) = self.connector.capabilities.mqtt.get(&need) else {
            return Err(self.deny("mqtt", &format!("{:?} is not among the manifest's needs", excerpt(&need))));
        };
        let (client, observer, capability) = (client.clone(), self.connector.observer.clone(), format!("mqtt.{need}"));
        self.open_feed(|outlet| relay(client, outlet, observer, capability))
    }
}

async fn relay(client: Arc<Client>, outlet: Outlet, observer: Arc<dyn Observer>, capability: String) {
    observer.used(&capability);
    let mut subscriber = client.subscriber().await;
    loop {
        match subscriber.next().await {
            bulkhead_mqtt::Event::Connected => _ = outlet.deliver(Event::Connected).await,
            bulkhead_mqtt::Event::Message { topic, payload } => {
                if outlet.deliver(Event::Message(Message { topic, payload: payload.into() })).await {
                    subscriber.acknowledge();
                }
            }
            bulkhead_mqtt::Event::Withheld(rule) => {
                observer.denied(Denial { capability: capability.clone(), phase: Phase::Live, rule });
            }
            bulkhead_mqtt::Event::Interrupted(reason) => {
                outlet.deliver(Event::Interrupted(format!("{capability}: {reason}"))).await;
            }
        }
    }
}
