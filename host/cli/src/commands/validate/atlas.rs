//! `--connect`: each step of a connection to Atlas.

use anyhow::Context;
use bulkhead_atlas::HandshakeReply;
use bulkhead_model::Severity;
use bulkhead_runtime::config::{AtlasConfig, ConfigFile};
use bulkhead_signalr::Step;

use super::Findings;

pub(super) async fn connect(atlas: &AtlasConfig, file: &ConfigFile, findings: &mut Findings) -> anyhow::Result<()> {
    let connected = bulkhead_signalr::connect(&atlas.endpoint(file)?).await;
    for step in Step::ALL {
        let subject = step.to_string();
        match (&connected, step) {
            (Err(error), _) if error.step == step => {
                return Ok(findings.report(
                    Severity::Error,
                    &subject,
                    format_args!("{}; {}", error.cause, error.fix),
                )?);
            }
            (_, Step::Proxy) if atlas.proxy.is_none() => {}
            (_, Step::Negotiation) if atlas.skip_negotiation => {
                findings.report(Severity::Info, &subject, "not used")?
            }
            (_, Step::Tls) if matches!(atlas.url.scheme(), "http" | "ws") => {
                findings.report(Severity::Info, &subject, "not used")?
            }
            (_, Step::Token) if atlas.token.is_none() && atlas.oauth2.is_none() => {
                findings.report(Severity::Info, &subject, "not used")?
            }
            _ => findings.report(Severity::Info, &subject, "passed")?,
        }
    }
    let connection = connected?;
    let profile = atlas.profile(file)?;
    let peer = connection.peer();
    let method = &profile.methods.handshake;
    let answer = async {
        let calling = peer.invoke(method, vec![profile.encode(&bulkhead_runtime::Link::handshake())]);
        let answer = tokio::time::timeout(std::time::Duration::from_secs(15), calling)
            .await
            .context("the hub did not answer")??;
        anyhow::Ok(profile.decode::<HandshakeReply>(&answer.unwrap_or_default())?)
    };
    let (severity, text) = match answer.await {
        Ok(HandshakeReply { accepted: true, .. }) => (Severity::Info, "accepted".into()),
        Ok(HandshakeReply { reason, .. }) => (Severity::Error, format!("refused: {:?}", reason.unwrap_or_default())),
        Err(error) => (Severity::Warning, format!("{error}; calls would still be served, see docs/first-contact.md")),
    };
    findings.report(severity, &format!("Atlas's {method}"), text)?;
    peer.close().await;
    Ok(())
}
