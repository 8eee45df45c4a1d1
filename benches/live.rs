//! Many subscriptions, each with ten values a second.

use std::time::Duration;

use bulkhead_model::{Pushdown, Ticks};
use bulkhead_simulator::{Event, Subscription};
use futures::{StreamExt, stream};
use tokio::task::JoinSet;

use crate::measure::{Target, percentile, report};
use crate::process::Process;

const INTERVAL: Duration = Duration::from_millis(100);
const MEASURED: Duration = Duration::from_secs(10);

pub async fn run() {
    for subscriptions in [1_000, 10_000] {
        let mut host =
            Process::new("connectors.sim = { plugin = 'builtin:generator', settings.interval = '100ms' }").await;
        let atlas = host.start().await;
        let subscribe = async |tag| atlas.subscribe(&format!("sim/ramp/{tag}"), &Pushdown::default()).await.unwrap();
        host.forget_peak();
        let (start, mut listeners) = (tokio::sync::watch::Sender::new(Ticks::MAX), JoinSet::new());
        let mut acks = stream::iter(0..subscriptions).map(subscribe).buffer_unordered(500);
        while let Some(subscription) = acks.next().await {
            listeners.spawn(listen(subscription, start.subscribe()));
        }
        start.send_replace(bulkhead_sandbox::now() + Duration::from_secs(2));
        let (mut delays, _kept): (Vec<_>, Vec<_>) = listeners.join_all().await.into_iter().unzip();
        let mut delays: Vec<_> = delays.drain(..).flatten().collect();
        let [median, high] = [0.5, 0.99].map(|share| percentile(&mut delays, share));
        let rate = delays.len() as u64 / MEASURED.as_secs();
        println!(
            "  {subscriptions} subscriptions: {rate} values a second, none missing; delay {median:.1?} at the median, {high:.1?} at the 99th percentile"
        );
        report("the host's peak resident megabytes", host.peak(), Target::AtMost(200.0));
    }
}

/// The delay of each value from `start` on, from its own timestamp to its arrival here. Panics on a gap.
async fn listen(
    mut subscription: Subscription,
    start: tokio::sync::watch::Receiver<Ticks>,
) -> (Vec<Duration>, Subscription) {
    let (mut delays, mut last) = (Vec::new(), None);
    loop {
        let Some(Event::Rows(rows)) = subscription.next().await else { panic!("a subscription faulted") };
        let (arrived, start) = (bulkhead_sandbox::now(), *start.borrow());
        for &time in rows.times("Timestamp").unwrap() {
            assert!(last.replace(time).is_none_or(|last| last + INTERVAL == time), "a value was dropped");
            if time >= start + MEASURED {
                return (delays, subscription);
            }
            delays.extend((time >= start).then(|| Duration::from_nanos((arrived.0 - time.0) as u64 * 100)));
        }
    }
}
