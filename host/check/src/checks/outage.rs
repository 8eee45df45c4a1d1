//! Runs the connector with each of its sources in turn replaced by one that fails.

use std::{net::Ipv4Addr, net::SocketAddr, time::Duration};

use anyhow::Context;
use bulkhead_model::{Catalog, Severity};
use bulkhead_sandbox::{Blame, Fault, Generation, Output, capability::Stage};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::{Scope, Suite, requests};
use crate::probe::Probe;
use crate::rows::count;
use crate::survey::Sample;
use crate::verdict::{Finding, Flaw, Miss, Verdict};

const GOOD: f64 = 192.0;
/// A feed on a failing source says so at once, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(10);
const SERVER_ERROR: &[u8] = b"HTTP/1.1 500 Internal Server Error\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";

pub(super) const SWALLOWED: Flaw = Flaw {
    symptom: "An outage looks like a quiet signal: charts draw a held value or nothing, and no operator is told.",
    fix: "Check the status of each reply, and return a source error. Never turn a failure into no rows or not-served.",
};
pub(super) const MISBLAMED: Flaw = Flaw {
    symptom: "Charts have a gap, and the operator is sent to the plugin or its settings while the source is down.",
    fix: "Return a source error where the source fails, instead of unwrapping or raising another kind.",
};
const FROZEN: Flaw = Flaw {
    symptom: "An outage looks like a steady signal: displays keep the last value, with good quality.",
    fix: "When a feed is interrupted, fault the subscriptions that depend on it. The host resumes them by itself.",
};

pub(super) async fn check(suite: &Suite<'_>) -> anyhow::Result<Vec<Finding>> {
    let needs = suite.bench.subject.plugin.manifest().needs.all();
    let needs = needs.filter(|(capability, name, _)| suite.bench.subject.connector.grants.has(capability, name));
    let needs: Vec<_> = needs.map(|(capability, name, _)| format!("{capability}.{name}")).collect();
    if needs.is_empty() {
        return Ok(vec![Finding::overall(Err(Miss::NotApplicable("it reads no folder or server")))]);
    }
    let (mut findings, mut has_servers) = (Vec::new(), false);
    for need in needs {
        let outage = Outage::start(suite, need).await.context("cannot set up a failing source")?;
        has_servers |= !outage.is_only_empty;
        findings.extend(suite.each(Scope::Any, async |sample| outage.range(sample).await).await);
        let described = outage.failing.connector().describe().await.map(|(catalog, _)| catalog);
        for miss in
            [outage.describe(described, suite.catalog).err(), outage.live(suite).await.err()].into_iter().flatten()
        {
            findings.push(Finding::overall(Err(miss)));
        }
    }
    // These would only repeat what an outage has shown.
    let has_failed = findings.iter().any(|finding| matches!(finding.verdict, Err(Miss::Failed { .. })));
    if has_servers && !has_failed {
        findings.extend(suite.each(Scope::Any, requests::in_ranges).await);
        findings.extend(requests::in_describe(suite).await?.map(|miss| Finding::overall(Err(miss))));
    }
    Ok(findings)
}

/// The connector as its `describe` left it, except that one source fails for as long as this lives.
struct Outage {
    need: String,
    failing: Generation,
    /// An empty folder rightly gives fewer paths. A server that fails must not.
    is_only_empty: bool,
    _servers: [AbortOnDropHandle<()>; 2],
    _scratch: tempfile::TempDir,
}

impl Outage {
    async fn start(suite: &Suite<'_>, need: String) -> anyhow::Result<Self> {
        let (failing_web_server, web_task) = listen(SERVER_ERROR).await?;
        let (mute_server, mute_task) = listen(b"").await?;
        let (scratch, host) = (tempfile::tempdir()?, suite.bench.host.clone());
        let mut stage =
            Stage { failing_web_server, mute_server, scratch: scratch.path().into(), host, is_only_empty: false };
        let grants = suite.bench.subject.connector.grants.with_failing(&need, &mut stage)?;
        let connector = suite.bench.connector_with(&grants, &stage.host, scratch.path()).await?;
        Ok(Self {
            need,
            failing: suite.generation.with_connector(connector),
            is_only_empty: stage.is_only_empty,
            _servers: [web_task, mute_task],
            _scratch: scratch,
        })
    }

    fn during(&self, call: &str) -> String {
        format!("while {} was failing, {call}", self.need)
    }

    async fn range(&self, sample: &Sample) -> Verdict {
        let (probe, window) = (Probe { generation: self.failing.clone(), ..sample.probe.clone() }, sample.tail());
        let (need, call) = (&self.need, self.during(&probe.describe(window)));
        let due = probe.inside(&sample.rows, window).len();
        match probe.try_read(window).await.map(|rows| rows.map(|rows| probe.inside(&rows, window).len())) {
            Err(fault) if fault.blame == Blame::Source => {
                Ok(format!("without {need} the call fails, and blames the source"))
            }
            Err(fault) => Err(MISBLAMED.fault(call, &fault)),
            Ok(Some(rows)) if rows >= due => Ok(format!("the call does not need {need}")),
            Ok(Some(rows)) => Err(SWALLOWED.found(format_args!("{call} succeeded with {rows} of its {}", count(due)))),
            Ok(None) if self.is_only_empty => Ok("the path goes with its file".into()),
            Ok(None) => Err(SWALLOWED.found(format_args!("{call} was answered with not-served"))),
        }
    }

    /// Paths may go missing only if a note tells the operator.
    fn describe(&self, described: Result<Catalog, Fault>, healthy: &Catalog) -> Result<(), Miss> {
        let call = self.during("describe");
        match described {
            Err(fault) if fault.blame == Blame::Source => Ok(()),
            Err(fault) if fault.blame == Blame::Configuration && self.is_only_empty => Ok(()),
            Err(fault) => Err(MISBLAMED.fault(call, &fault)),
            Ok(Catalog { bindings, notes, .. }) => {
                let (left, all) = (bindings.len(), healthy.bindings.len());
                if !self.is_only_empty && left < all && notes.iter().all(|note| note.severity == Severity::Info) {
                    return Err(SWALLOWED.found(format_args!("{call} succeeded with {left} of its {all} bindings")));
                }
                Ok(())
            }
        }
    }

    /// Once a feed says that its connection is lost, some subscription must hear of it. Any failure counts, as the
    /// host then tells subscribers itself.
    async fn live(&self, suite: &Suite<'_>) -> Result<(), Miss> {
        let pushed: Vec<_> = suite.survey.samples.iter().filter(|sample| sample.probe.pushed).collect();
        if pushed.is_empty() {
            return Ok(());
        }
        let Ok(mut live) = self.failing.start_live().await else { return Ok(()) };
        for (subscription, sample) in (1..).zip(pushed) {
            if live.subscribe(subscription, &sample.probe.target).await != Ok(Ok(true)) {
                return Ok(());
            }
        }
        let deadline = Instant::now() + suite.options.wait.max(PATIENCE);
        while live.connects_to(&self.need) && Instant::now() < deadline {
            let Ok(event) = timeout_at(deadline, live.next_event()).await else { break };
            let is_interruption = event.is_interruption();
            let has_trapped = live.deliver(event).await.is_err();
            if has_trapped || live.take_output().iter().any(|(_, output)| tells_of_outage(output)) {
                break;
            }
            if is_interruption {
                return Err(FROZEN.found(self.during("a feed was interrupted, and no subscription was faulted")));
            }
        }
        Ok(())
    }
}

/// A plugin may also say it with a row of bad quality.
fn tells_of_outage(output: &Output) -> bool {
    match output {
        Output::Faulted(_) => true,
        Output::Rows(rows) => {
            let last = rows.last_row();
            let quality = last.column("Quality").filter(|_| !last.is_empty()).and_then(|column| column.get(0).as_f64());
            quality.is_some_and(|quality| quality < GOOD)
        }
    }
}

/// Answers every connection's first bytes with `reply`, and hangs up.
async fn listen(reply: &'static [u8]) -> std::io::Result<(SocketAddr, AbortOnDropHandle<()>)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let task = tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            tokio::spawn(async move {
                stream.read_u8().await?;
                stream.write_all(reply).await?;
                stream.shutdown().await?;
                // Closing with bytes unread would reset the connection, and might lose the reply.
                tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
            });
        }
    });
    Ok((address, AbortOnDropHandle::new(task)))
}
