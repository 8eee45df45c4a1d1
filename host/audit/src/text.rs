//! The report for people. Every text in a report is plain already, so none can break a table.

use std::io::{self, Write};

use bulkhead_schema::Key;
use tabwriter::TabWriter;

use crate::connector::{Connector, Denied};
use crate::imports::Standing;
use crate::side_effects::{SideEffects, Verdict};
use crate::{Reach, Report, Subject, diff::Diff, plugin::Facts, words::list, words::plain};

impl Report {
    /// Writes it as text, with the findings last.
    pub fn write_text(&self, out: impl Write) -> io::Result<()> {
        let out = &mut TabWriter::new(out);
        match &self.subject {
            Subject::Plugin { plugin, reach, side_effects, diff } => {
                writeln!(out, "{}", plugin.origin)?;
                identity(out, plugin)?;
                needs_and_imports(out, plugin)?;
                settings(out, plugin)?;
                rights(out, reach, side_effects)?;
                diff.iter().try_for_each(|diff| changes(out, diff))?;
            }
            Subject::Configuration { connectors } => connectors.iter().try_for_each(|it| connector(out, it))?,
        }
        writeln!(out, "{}", if self.findings.is_empty() { "No findings." } else { "Findings" })?;
        for finding in &self.findings {
            let place = finding.line.map(|line| format!(" ({}:{line})", finding.file)).unwrap_or_default();
            writeln!(out, "  {}\t{}\t{}{place}", finding.level, finding.rule, finding.subject_and_message())?;
        }
        out.flush()
    }
}

fn identity(out: &mut impl Write, plugin: &Facts) -> io::Result<()> {
    let signer = match &plugin.signer {
        Some(name) => name,
        None if plugin.signed => "unknown: none of the trusted keys made its signature",
        None => "none",
    };
    let tools = plugin
        .toolchain
        .iter()
        .map(|tool| format!("{} {}", tool.name, tool.version.split(' ').next().unwrap_or_default()));
    writeln!(out, "  plugin\t{} {}: {}", plugin.name, plugin.version, plugin.description)?;
    writeln!(out, "  sha256\t{}\n  signer\t{signer}", plugin.sha256)?;
    writeln!(out, "  interface\tbulkhead:connector@{}", plugin.interface_version)?;
    writeln!(out, "  toolchain\t{} (as it states)", list(tools.map(|tool| tool.trim().to_owned())))
}

fn needs_and_imports(out: &mut impl Write, plugin: &Facts) -> io::Result<()> {
    writeln!(
        out,
        "\n{}",
        if plugin.needs.is_empty() { "It has no needs." } else { "Needs, with the author's reasons" }
    )?;
    for need in &plugin.needs {
        writeln!(out, "  {}\t{}", need.capability, need.stated_reason())?;
    }
    writeln!(out, "\nImports, and what explains them")?;
    for import in &plugin.imports {
        write!(out, "  {}\t{}", import.interface, import.explanation())?;
        match import.standing {
            Standing::Unknown | Standing::Unexplained => writeln!(out, ": {}", list(&import.functions))?,
            _ => writeln!(out)?,
        }
    }
    Ok(())
}

fn settings(out: &mut impl Write, plugin: &Facts) -> io::Result<()> {
    let Some(schema) = &plugin.settings else { return writeln!(out, "\nIt does not say which settings it takes.") };
    let has_keys = schema.root().keys().next().is_some();
    writeln!(out, "\n{}", if has_keys { "Settings, as it states them" } else { "It takes no settings." })?;
    for Key { name, is_required, value } in schema.root().keys() {
        let expected = format!("{}{}", value.expectation(), if is_required { ", required" } else { "" });
        writeln!(out, "  {}\t{}\t{}", plain(name), plain(&expected), plain(&value.description()))?;
    }
    Ok(())
}

fn rights(out: &mut impl Write, reach: &[Reach], side_effects: &SideEffects) -> io::Result<()> {
    writeln!(out, "\n  REACH\tDESCRIBE\tGET-RANGE\tLIVE\tWHAT")?;
    for Reach { capability, target, describe, get_range, live } in reach {
        writeln!(out, "  {capability}\t{describe}\t{get_range}\t{live}\t{target}")?;
    }
    let verdict = match side_effects.verdict {
        Verdict::None => "none",
        Verdict::RestsOnUpstream => "none on the host; upstream, that rests on the source",
    };
    writeln!(out, "\n  Side effects of a range call: {verdict}")?;
    side_effects.enforced.iter().try_for_each(|rule| writeln!(out, "    the host enforces\t{rule}"))?;
    side_effects.rests_on_upstream.iter().try_for_each(|rule| writeln!(out, "    rests on the upstream\t{rule}"))?;
    writeln!(out)
}

fn changes(out: &mut impl Write, diff: &Diff) -> io::Result<()> {
    writeln!(out, "Since {} ({}, {:.12})", diff.old_origin, diff.old_version, diff.old_sha256)?;
    writeln!(out, "  newly needs\t{}\n  no longer needs\t{}", list(&diff.widened), list(&diff.narrowed))?;
    writeln!(
        out,
        "  newly imports\t{}\n  no longer imports\t{}\n",
        list(&diff.imports_added),
        list(&diff.imports_removed)
    )
}

fn connector(out: &mut impl Write, connector: &Connector) -> io::Result<()> {
    writeln!(out, "Connector {}", connector.name)?;
    if let Some(plugin) = &connector.plugin {
        writeln!(out, "  origin\t{}{}", plugin.origin, if connector.pinned { ", pinned" } else { "" })?;
        identity(out, plugin)?;
        connector.notice.iter().try_for_each(|notice| writeln!(out, "  note\t{notice}"))?;
        let asked = plugin.needs.iter().map(|need| format!("{} ({})", need.capability, need.stated_reason()));
        writeln!(out, "  asks for\t{}", list(asked))?;
    }
    writeln!(out, "  is granted\t{}", list(&connector.granted))?;
    writeln!(out, "  has used\t{}", list(connector.used.iter().map(|(what, count)| format!("{what} ({count})"))))?;
    for Denied { capability, phase, rule, count } in &connector.denied {
        writeln!(out, "  was denied\t{capability} in {phase} ({count}): {rule}")?;
    }
    match &connector.side_effects {
        Some(side_effects) => rights(out, &connector.reach, side_effects),
        None => writeln!(out),
    }
}
