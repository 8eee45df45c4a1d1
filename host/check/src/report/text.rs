//! The report for a person: a line for each check, and the whole story of each failure.

use std::io::{self, Write};

use super::{PathReport, Report, Status};

/// Each status with its label and its place in the last line.
const STATUSES: [(Status, &str, &str); 4] = [
    (Status::Passed, "ok", "passed"),
    (Status::Failed, "FAILED", "failed"),
    (Status::NoData, "NO DATA", "had no data"),
    (Status::NotApplicable, "n/a", "not applicable"),
];

impl Report {
    /// Writes it for a terminal.
    pub fn write_text(&self, mut out: impl Write) -> io::Result<()> {
        writeln!(out, "{} {}", self.plugin, self.version)?;
        self.notes.iter().try_for_each(|note| writeln!(out, "  {note}"))?;
        writeln!(out)?;
        for check in &self.checks {
            let label = STATUSES.iter().find(|(status, ..)| *status == check.status).map_or("", |(_, label, _)| label);
            let mut deciding = check.deciding();
            let lines = deciding.next().map(PathReport::lines).unwrap_or_default();
            let mut lines = lines.iter();
            let more = match deciding.clone().count() {
                0 => String::new(),
                _ if check.status == Status::Failed => String::new(),
                more => format!(" (and {more} more)"),
            };
            writeln!(out, "{label:<9}{:<16}{}{more}", check.name, lines.next().map_or("", String::as_str))?;
            let others = deciding.filter(|_| check.status == Status::Failed).flat_map(PathReport::lines);
            lines.cloned().chain(others).try_for_each(|line| writeln!(out, "{:9}{line}", ""))?;
        }
        let counts =
            STATUSES.iter().map(|&(status, _, word)| (self.count(status), word)).filter(|(count, _)| *count > 0);
        writeln!(out, "\n{}", counts.map(|(count, word)| format!("{count} {word}")).collect::<Vec<_>>().join(", "))
    }
}
