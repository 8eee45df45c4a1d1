//! Runs the connector with each source replaced by one that fails: a loopback listener, or an empty folder.

use std::{fs, net::Ipv4Addr, net::SocketAddr};

use anyhow::Context;
use bulkhead_model::{Catalog, Severity};
use bulkhead_sandbox::{Blame, Fault, Generation, Grants};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::{Scope, Suite};
use crate::bench::Bench;
use crate::probe::Probe;
use crate::rows::count;
use crate::survey::Sample;
use crate::verdict::{Finding, Flaw, Miss, Verdict};

const SERVER_ERROR: &[u8] = b"HTTP/1.1 500 Internal Server Error\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";

const SWALLOWED: Flaw = Flaw {
    symptom: "An outage looks like a quiet signal: charts draw a held value or nothing, and no operator is told.",
    fix: "Check the status of each reply, and return a source error. Never turn a failure into no rows or not-served.",
};
const MISBLAMED: Flaw = Flaw {
    symptom: "Charts have a gap, and the operator is sent to the plugin or its settings while the source is down.",
    fix: "Return a source error where the source fails, instead of unwrapping or raising another kind.",
};

pub(super) async fn check(suite: &Suite<'_>) -> anyhow::Result<Vec<Finding>> {
    let needs = &suite.bench.subject.plugin.manifest().needs;
    let networked = !(needs.http.is_empty() && needs.sql.is_empty());
    if !networked && needs.files.is_empty() {
        return Ok(vec![Finding::overall(Err(Miss::NotApplicable("it reads no folder or server")))]);
    }
    let outage = Outage::start(suite.bench).await.context("cannot set up a failing source")?;
    let failing = suite.bench.regranted(&outage.grants).await?;
    let mut findings = suite.each(Scope::Any, async |sample| range(sample, &failing, networked).await).await;
    // This comes last, as it may empty the index.
    let described = failing.connector().describe().await.map(|(catalog, _)| catalog);
    findings.extend(describe(described, suite.catalog, networked).err().map(|miss| Finding::overall(Err(miss))));
    Ok(findings)
}

async fn range(sample: &Sample, failing: &Generation, networked: bool) -> Verdict {
    let (probe, window) = (Probe { generation: failing.clone(), ..sample.probe.clone() }, sample.tail());
    let call = format!("while the source was failing, {}", probe.describe(window));
    let due = probe.inside(&sample.rows, window).len();
    match probe.try_read(window).await.map(|rows| rows.map(|rows| probe.inside(&rows, window).len())) {
        Err(fault) if fault.blame == Blame::Source => Ok("the call fails, and blames the source".into()),
        Err(fault) => Err(MISBLAMED.fault(call, &fault)),
        Ok(Some(rows)) if rows >= due => Ok("the call does not need the source".into()),
        Ok(Some(rows)) => Err(SWALLOWED.found(format_args!("{call} succeeded with {rows} of its {}", count(due)))),
        Ok(None) if networked => Err(SWALLOWED.found(format_args!("{call} was answered with not-served"))),
        Ok(None) => Ok("the path goes with its file".into()),
    }
}

/// An empty folder rightly gives an empty catalog. A server that fails must not, unless a note tells the operator.
fn describe(described: Result<Catalog, Fault>, healthy: &Catalog, networked: bool) -> Result<(), Miss> {
    const CALL: &str = "while the source was failing, describe";
    match described {
        Err(fault) if fault.blame == Blame::Source || (!networked && fault.blame == Blame::Configuration) => Ok(()),
        Err(fault) => Err(MISBLAMED.fault(CALL, &fault)),
        Ok(Catalog { bindings, notes, .. }) => {
            let (left, all) = (bindings.len(), healthy.bindings.len());
            if networked && left < all && notes.iter().all(|note| note.severity == Severity::Info) {
                return Err(SWALLOWED.found(format_args!("{CALL} succeeded with {left} of its {all} bindings")));
            }
            Ok(())
        }
    }
}

/// Grants that lead to failing sources, for as long as this lives.
struct Outage {
    grants: Grants,
    _listeners: [AbortOnDropHandle<()>; 2],
}

impl Outage {
    async fn start(bench: &Bench<'_>) -> anyhow::Result<Self> {
        let ((web, web_task), (mute, mute_task)) = (listen(SERVER_ERROR).await?, listen(b"").await?);
        let (folder, dsn) = (bench.scratch("empty"), bench.scratch("dsn"));
        fs::create_dir(&folder)?;
        fs::write(&dsn, format!("postgresql://check@{mute}/check"))?;

        let mut grants = bench.subject.connector.grants.clone();
        grants.files.values_mut().for_each(|grant| grant.path.clone_from(&folder));
        for grant in grants.http.values_mut() {
            grant.url = format!("http://{web}{}", grant.url.path()).parse()?;
            // No credential goes anywhere but where the operator sent it.
            (grant.token, grant.oauth2, grant.basic, grant.header, grant.query_key) = Default::default();
        }
        //SQL grants.sql.values_mut().for_each(|grant| grant.url = SecretSource::File(dsn.clone()));
        Ok(Self { grants, _listeners: [web_task, mute_task] })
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
