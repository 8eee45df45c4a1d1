//! The console of a running `bulkhead`, over HTTP and in a browser.

mod access;
mod alerts;
mod api;
pub mod browser;
mod charts;
mod following;
mod page;
mod v1;

use bulkhead_simulator::Simulator;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;

use crate::support::{Plant, Running, eventually, guest, soon};

const GENERATOR: &str = "[connectors.sim]\nplugin = 'builtin:generator'\nsettings = { interval = '1s' }\n";
const CSV: &str = "[connectors.plant]\nplugin = 'builtin:csv'\ngrants.files.data = { path = 'exports' }\n";
const ROGUE: &str = "[connectors.rogue]\nplugin = 'rogue.wasm'\n";

/// `bulkhead run`, and a client for its console.
struct Console {
    plant: Plant,
    /// Ends in `/`.
    url: String,
    client: reqwest::Client,
    process: Running,
}

impl Console {
    async fn of(plant: Plant) -> Self {
        let process = plant.spawn(&["run"]);
        let client = crate::support::http_client();
        Self { url: process.console().await, plant, client, process }
    }

    /// A host with these connectors and the rogue's code at hand, and Atlas's end of its connection.
    async fn with_atlas(connectors: &str) -> (Self, Simulator, bulkhead_simulator::Host) {
        let simulator = Simulator::start(Default::default()).await.unwrap();
        let config = format!("atlas.url = '{}'\n{connectors}", simulator.url());
        let console = Self::of(Plant::new(&config).with("rogue.wasm", guest("rogue"))).await;
        let atlas = soon(simulator.host()).await;
        console.settled().await;
        (console, simulator, atlas)
    }

    /// Kills the host and starts another on the same port. `meanwhile` runs while there is none.
    async fn restart(self, meanwhile: impl Future) -> Self {
        self.process.signal("KILL");
        self.process.exit().await;
        meanwhile.await;
        let address = self.url.trim_start_matches("http://").trim_end_matches('/');
        self.plant.write("bulkhead.toml", self.plant.config().file.text().replace("127.0.0.1:0", address));
        Self::of(self.plant).await
    }

    fn request(&self, route: &str) -> RequestBuilder {
        self.client.get(format!("{}{route}", self.url))
    }

    async fn get(&self, route: &str) -> Response {
        send(self.request(route)).await
    }

    async fn json(&self, route: &str) -> Value {
        let response = self.get(route).await;
        assert_eq!(response.status(), 200, "{route}: {}", response.text().await.unwrap());
        response.json().await.unwrap()
    }

    /// Waits until no connector is loading.
    async fn settled(&self) {
        let settled = |all: Value| all.as_array().unwrap().iter().all(|one| one["state"] != "loading");
        eventually(async || settled(self.json("api/connectors").await).then_some(())).await;
    }
}

async fn send(request: RequestBuilder) -> Response {
    soon(request.send()).await.unwrap()
}

/// A file with a row for each minute of 2020-01-01 and the two days after. The values count up from 0.
fn three_days(column: &str) -> String {
    let row = |row: u32| format!("2020-01-{:02}T{:02}:{:02}:00Z,{row}\n", 1 + row / 1440, row / 60 % 24, row % 60);
    format!("Time,{column}\n{}", (0..3 * 1440).map(row).collect::<String>())
}
