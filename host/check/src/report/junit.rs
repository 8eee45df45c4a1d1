//! The report for a CI server: one test case for each check.

use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{CheckReport, PathReport, Report, Status};

impl Report {
    /// Writes it as JUnit XML. A check without data is an error, since a skipped one would let the build pass.
    pub fn write_junit(&self, out: impl Write) -> io::Result<()> {
        let counts = [
            ("tests", self.checks.len()),
            ("failures", self.count(Status::Failed)),
            ("errors", self.count(Status::NoData)),
            ("skipped", self.count(Status::NotApplicable)),
        ]
        .map(|(name, count)| (name, count.to_string()));
        let mut xml = Writer::new_with_indent(out, ' ', 2);
        xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        xml.create_element("testsuite")
            .with_attribute(("name", self.plugin.as_str()))
            .with_attributes(counts.iter().map(|(name, count)| (*name, count.as_str())))
            .write_inner_content(|xml| {
                self.checks.iter().try_for_each(|check| self.write_case(xml, check))?;
                xml.create_element("system-out").write_text_content(BytesText::new(&self.notes.join("\n"))).map(drop)
            })?;
        writeln!(xml.into_inner())
    }

    fn write_case(&self, xml: &mut Writer<impl Write>, check: &CheckReport) -> io::Result<()> {
        let case = xml.create_element("testcase").with_attributes([("classname", &*self.plugin), ("name", check.name)]);
        let element = match check.status {
            Status::Passed => return case.write_empty().map(drop),
            Status::Failed => "failure",
            Status::NoData => "error",
            Status::NotApplicable => "skipped",
        };
        let message = check.deciding().next().map(PathReport::summary).unwrap_or_default();
        let body = check.deciding().flat_map(PathReport::lines).collect::<Vec<_>>().join("\n");
        case.write_inner_content(|xml| {
            let outcome = xml.create_element(element).with_attribute(("message", message.as_str()));
            outcome.write_text_content(BytesText::new(&body)).map(drop)
        })
        .map(drop)
    }
}
