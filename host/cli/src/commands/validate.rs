use std::io::{self, Write};

use anyhow::Context;
use bulkhead_atlas::HandshakeReply;
use bulkhead_model::Severity;
use bulkhead_runtime::config::{AtlasConfig, ConfigFile};
use bulkhead_runtime::{Config, Host};
use bulkhead_signalr::Step;

use super::{ConfigArg, Verdict, frames, load, refuse};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Also connect to Atlas, and say which step fails
    #[arg(long)]
    connect: bool,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Verdict> {
    let config = match Config::parse(ConfigFile::read(&args.config.path)?) {
        Ok(config) => config,
        Err(error) => return refuse(error),
    };
    let mut findings = Findings { has_error: false };
    if let Some(atlas) = &config.atlas {
        findings.fail_on("atlas", atlas.endpoint(&config.file).err().or(atlas.profile(&config.file).err()))?;
    }
    findings.fail_on("console", crate::console::check_token(&config).err())?;
    if args.connect && !findings.has_error {
        let atlas = config.atlas.as_ref().context("--connect needs an [atlas] table, with the hub's url")?;
        connect(atlas, &config.file, &mut findings).await?;
    }
    connectors(&*load(config, None).await?, &mut findings)?;
    Ok(Verdict::from(!findings.has_error))
}

/// Prints each result as it comes, and remembers whether any was an error.
struct Findings {
    has_error: bool,
}

impl Findings {
    fn report(&mut self, severity: Severity, subject: &str, text: impl std::fmt::Display) -> io::Result<()> {
        self.has_error |= severity == Severity::Error;
        let label = match severity {
            Severity::Info => "ok",
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        writeln!(io::stdout(), "{label:<8}{subject}: {text}")
    }

    fn fail_on(&mut self, subject: &str, error: Option<impl std::fmt::Display>) -> io::Result<()> {
        error.map_or(Ok(()), |error| self.report(Severity::Error, subject, error))
    }
}

fn connectors(host: &Host, findings: &mut Findings) -> io::Result<()> {
    let config = host.config();
    let services = host.services();
    if config.connectors.is_empty() {
        findings.report(Severity::Warning, "connectors", "there are none; add a [connectors.NAME] table")?;
    }
    for report in host.reports() {
        let name = &report.name;
        findings.fail_on(name, report.load_error.map(|error| format!("{error}{}", frames(error.backtrace()))))?;
        if let Some(notice) = &report.notice {
            findings.report(Severity::Warning, name, notice)?;
        }
        let service = services.iter().find(|(serving, _)| serving == name);
        let (Some((_, service)), Some(manifest), Some(connector)) =
            (service, report.manifest, config.connectors.get(name))
        else {
            continue;
        };
        let bindings = service.routes().bindings().count();
        let severity = if bindings == 0 { Severity::Warning } else { Severity::Info };
        let serves = format!("{} {} serves {bindings} paths and templates", manifest.name, manifest.version);
        findings.report(severity, name, serves)?;
        for (capability, grant) in connector.grants.unneeded(&manifest.needs) {
            let unneeded =
                format_args!("the plugin does not ask for {capability}.{grant}, and does not get it; remove the grant");
            let located = config.file.error_at(&["connectors", name, "grants", capability, grant], unneeded);
            findings.report(Severity::Warning, name, located)?;
        }
        for note in service.notes().iter().filter(|note| note.severity > Severity::Info) {
            findings.report(note.severity, name, &note.text)?;
        }
    }
    Ok(())
}

async fn connect(atlas: &AtlasConfig, file: &ConfigFile, findings: &mut Findings) -> anyhow::Result<()> {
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
