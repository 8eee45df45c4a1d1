//! The mqtt and sparkplug connectors, against mosquitto.

mod delivery;
mod old_broker;
mod sparkplug;
mod standby;
mod truth;

use bulkhead_model::Ticks;
use bulkhead_runtime::Report;
use rumqttc::{AsyncClient, Event, MqttOptions, Packet, Publish, QoS};
use serde_json::json;
use tokio::process::Command;

use crate::archive::{cells, history, status, until};
use crate::support::{Finished, Plant, Rig, Running, eventually, free_port, real, soon};

const MOSQUITTO: &str = "BULKHEAD_TEST_MOSQUITTO";
const PASSWORD: &str = "broker-password-77c1";

pub struct Broker {
    /// The mqtt connector as `bus`, granted `plant/#`, with TLS and a password.
    pub plant: Plant,
    process: Running,
    /// Where the tests publish, without TLS.
    plain_port: u16,
}

impl Broker {
    pub async fn start() -> Option<Self> {
        Self::start_with("").await
    }

    /// With more `lines` for its TLS listener. Its limits are the defaults.
    async fn start_with(lines: &str) -> Option<Self> {
        real(MOSQUITTO, "the MQTT tests")?;
        let (plain_port, tls_port) = (free_port(), free_port());
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let grant = format!("url = 'mqtts://127.0.0.1:{tls_port}'\ntopics = ['plant/#']\nca_file = 'ca.pem'");
        let plant = Plant::new(&config("builtin:mqtt", &grant));
        let plant = plant.with("ca.pem", identity.cert.pem()).with("key.pem", identity.signing_key.serialize_pem());
        plant.write("password", PASSWORD);
        // Without `user`, root's mosquitto would become someone who cannot read this folder.
        let listeners =
            format!("listener {plain_port} 127.0.0.1\nlistener {tls_port} 127.0.0.1\ncertfile ca.pem\nkeyfile key.pem");
        plant.write("mosquitto.conf", format!("user root\nlog_type all\npassword_file users\n{listeners}\n{lines}\n"));
        Finished::of(
            Command::new("mosquitto_passwd").args(["-b", "-c"]).arg(plant.path("users")).args(["ann", PASSWORD]),
        )
        .await
        .exited(0);
        Some(Self { process: Self::run(&plant).await, plant, plain_port })
    }

    async fn run(plant: &Plant) -> Running {
        let mut command = Command::new(std::env::var_os(MOSQUITTO).unwrap());
        let process =
            Running::of(command.args(["-c", "mosquitto.conf"]).current_dir(plant.path("")).kill_on_drop(true));
        process.line(" running").await;
        process
    }

    /// Makes `bus` another `plugin`, or gives its grant another port and further `keys`.
    fn configure(&self, plugin: &str, port: u16, keys: &str) {
        self.plant.configure(&config(plugin, &format!("url = 'mqtt://127.0.0.1:{port}'\n{keys}")));
    }

    pub async fn has_subscriber(&self) {
        self.has_had_subscribers(1).await;
    }

    async fn has_had_subscribers(&self, count: usize) {
        eventually(async || (self.count("Sending SUBACK to bulkhead-bus-broker") >= count).then_some(())).await;
    }

    /// The lines of its log that mention `needle`.
    fn count(&self, needle: &str) -> usize {
        self.process.lines().iter().filter(|line| line.contains(needle)).count()
    }

    /// Has a host subscribe and then die, so that the broker keeps a session that nobody reads.
    async fn leave_session(&self) {
        let host = self.plant.spawn(&["run"]);
        self.has_subscriber().await;
        host.signal("KILL");
        host.exit().await;
    }

    /// Returns once the broker has them all.
    pub async fn publish(&self, topic: &str, payloads: impl IntoIterator<Item = impl Into<Vec<u8>>>) {
        self.send(payloads.into_iter().map(|payload| Publish::new(topic, QoS::AtLeastOnce, payload))).await;
    }

    /// As fast as the broker takes them.
    async fn send(&self, messages: impl IntoIterator<Item = Publish>) {
        let messages = Vec::from_iter(messages);
        let mut options = MqttOptions::new("publisher", "127.0.0.1", self.plain_port);
        options.set_credentials("ann", PASSWORD).set_max_packet_size(1 << 24, 1 << 24);
        let (client, mut events) = AsyncClient::new(options, messages.len());
        for Publish { topic, retain, payload, .. } in &messages {
            client.try_publish(topic, QoS::AtLeastOnce, *retain, payload.clone()).unwrap();
        }
        for _ in &messages {
            while !matches!(soon(events.poll()).await.unwrap(), Event::Incoming(Packet::PubAck(_))) {}
        }
    }

    async fn has_stored(&self, rows: usize) {
        eventually(async || (status(&self.plant).await["rows"] == rows).then_some(())).await;
    }
}

fn config(plugin: &str, grant: &str) -> String {
    format!(
        "archives.values = {{ kind = 'raw', columns = {{ Value = 'double', Quality = 'int' }} }}
        [connectors.bus]
        plugin = '{plugin}'
        grants.archive.store.archive = 'values'
        [connectors.bus.grants.mqtt.broker]
        username = 'ann'
        password.file = 'password'
        {grant}"
    )
}

pub fn reading(second: i64) -> String {
    json!({ "timestamp": Ticks::from_unix_seconds(1_772_323_200 + second).to_string(), "value": second }).to_string()
}

/// Waits until a path's whole history has these values, each with its quality, as in `"4.5 192"`.
async fn until_rows(rig: &Rig, path: &str, expected: &[&str]) {
    let mut last = Vec::new();
    eventually(async || {
        let rows = history(rig, path).await;
        let pairs = cells(&rows, "Value").into_iter().zip(cells(&rows, "Quality"));
        let found = Vec::from_iter(pairs.map(|(value, quality)| format!("{value} {quality}")));
        if std::mem::replace(&mut last, found) != last {
            println!("{path} has {last:?}");
        }
        (last == expected).then_some(())
    })
    .await;
}

fn has_reported(report: &Report, needle: &str) -> bool {
    report.recent_failures.iter().any(|failure| failure.what.fault.to_string().contains(needle))
}

/// Waits until `bus` has reported a problem that mentions `needle`.
async fn reported(rig: &Rig, needle: &str) -> Report {
    rig.report_where("bus", |report| has_reported(report, needle)).await
}
