//! Two hosts on one broker and one PostgreSQL archive. The messages carry no time, so one that is stored twice shows.

use std::time::Instant;

use bulkhead_postgres_harness::Postgres;

use super::Broker;
use crate::support::{Running, eventually, free_port, http_client};

struct Pair {
    broker: Broker,
    database: Postgres,
    sent: usize,
}

struct Member {
    process: Running,
    console: String,
}

impl Pair {
    async fn start() -> Option<Self> {
        let (broker, database) = (Broker::start().await?, Postgres::start("the standby tests").unwrap()?);
        // The first of the two servers is down.
        broker.plant.write("dsn", database.url().replace('@', &format!("@127.0.0.1:{},", free_port())));
        let shared = broker.plant.config().file.text().replace("kind = 'raw',", "kind = 'raw', url.file = 'dsn',");
        broker.plant.write("bulkhead.toml", &shared);
        for name in ["a", "b"] {
            broker
                .plant
                .write(&format!("{name}.toml"), format!("host.state_dir = '{name}'\nlease.url.file = 'dsn'\n{shared}"));
        }
        Some(Self { broker, database, sent: 0 })
    }

    async fn member(&self, name: &str, readiness: &str) -> Member {
        let process = self.broker.plant.spawn(&["run", "--config", &format!("{name}.toml")]);
        process.line("loaded mqtt").await;
        let member = Member { console: process.console().await, process };
        member.becomes(readiness).await;
        member
    }

    async fn publish(&mut self) {
        self.broker.publish("plant/flow", (self.sent..self.sent + 10).map(|number| number.to_string())).await;
        self.sent += 10;
    }

    async fn has_stored_each_once(&self) {
        let stored = async || {
            let export = self.broker.plant.bulkhead(&["archive", "export"]).await;
            Vec::from_iter(
                export.stdout.lines().skip(1).map(|line| line.split(',').nth(3).unwrap().parse::<usize>().unwrap()),
            )
        };
        let mut values = eventually(async || Some(stored().await).filter(|values| values.len() >= self.sent)).await;
        values.sort_unstable();
        assert_eq!(values, Vec::from_iter(0..self.sent));
    }
}

impl Member {
    async fn readiness(&self) -> String {
        http_client().get(format!("{}readyz", self.console)).send().await.unwrap().text().await.unwrap()
    }

    async fn becomes(&self, readiness: &str) {
        let started = Instant::now();
        eventually(async || self.readiness().await.starts_with(readiness).then_some(())).await;
        println!("{readiness} after {:.1?}", started.elapsed());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn one_host_serves_and_writes_through_a_freeze_a_kill_and_a_database_restart() {
    let Some(mut pair) = Pair::start().await else { return };
    let (a, b) = (pair.member("a", "ready").await, pair.member("b", "standing by").await);
    pair.broker.has_subscriber().await;
    pair.publish().await;
    pair.has_stored_each_once().await;
    assert!(
        pair.broker.count("Sending SUBACK") == 1
            && !b.process.lines().iter().any(|line| line.contains("connected to ws"))
    );
    let live = http_client().get(format!("{}api/v1/live?path=bus/plant/flow", b.console)).send().await.unwrap();
    assert!(live.status() == 503 && live.text().await.unwrap().contains("stands by"));
    pair.broker.plant.bulkhead(&["validate", "--config", "b.toml"]).await.exited(0);

    // These reach the frozen host's socket, and it finds them there when it wakes.
    eventually(async || (pair.broker.count("Received PUBACK from bulkhead") >= 10).then_some(())).await;
    a.process.signal("STOP");
    pair.publish().await;
    b.becomes("ready").await;
    pair.has_stored_each_once().await;
    a.process.signal("CONT");
    a.becomes("standing by").await;
    pair.publish().await;
    pair.has_stored_each_once().await;

    eventually(async || (pair.broker.count("Received PUBACK from bulkhead") >= 30).then_some(())).await;
    b.process.signal("KILL");
    b.process.exit().await;
    pair.publish().await;
    a.becomes("ready").await;
    pair.has_stored_each_once().await;

    let b = pair.member("b", "standing by").await;
    pair.database.stop().unwrap();
    a.becomes("standing by").await;
    pair.publish().await;
    pair.database.restart().unwrap();
    pair.has_stored_each_once().await;
    let is_settled = async || {
        let mut both = [a.readiness().await, b.readiness().await];
        both.sort();
        both == ["ready\n", "standing by\n"]
    };
    eventually(async || is_settled().await.then_some(())).await;
}
