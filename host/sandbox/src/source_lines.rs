//! The files and lines of a plugin that was built with `--debug`.
//!
//! Wasmtime could look them up, but it would walk all of a stranger's DWARF inside the call that trapped. The line
//! tables alone are read in one pass, ahead of any call, and within a limit.

use std::{collections::HashMap, sync::Arc};

use bulkhead_net::excerpt;
use gimli::{AttributeValue, DebugLine, DebugLineOffset, EndianSlice, LineProgramHeader, LittleEndian};
use wasmparser::{Parser, Payload};

const SECTION: &str = ".debug_line";
/// Several times what the largest built-in plugin has. Code past these has no lines.
const MAX_SECTION_BYTES: usize = 16 << 20;
const MAX_ROWS: usize = 2_000_000;
const MAX_FILES: usize = 50_000;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// By ascending offset in the component, where each run of code comes from.
#[derive(Default)]
pub(crate) struct SourceLines(Vec<(u64, Option<Place>)>);

struct Place {
    file: Arc<str>,
    line: u64,
}

impl SourceLines {
    pub(crate) fn are_in(component: &[u8]) -> bool {
        table_of(component).is_some()
    }

    pub(crate) fn read(component: &[u8]) -> Self {
        let mut lines = Self::default();
        if let Some((code_start, table)) = table_of(component) {
            // What comes before any damage is still of use.
            _ = lines.add(code_start, table);
        }
        // Where one sequence ends and the next starts, the start must come last.
        lines.0.sort_by_key(|(offset, place)| (*offset, place.is_some()));
        lines
    }

    /// Such as `src/lib.rs:17`.
    pub(crate) fn place_of(&self, offset: usize) -> Option<String> {
        let after = self.0.partition_point(|&(start, _)| start <= offset as u64);
        let Place { file, line } = self.0.get(after.checked_sub(1)?)?.1.as_ref()?;
        Some(format!("{file}:{line}"))
    }

    fn add(&mut self, code_start: u64, table: &[u8]) -> gimli::Result<()> {
        let (mut offset, mut file_count) = (0, 0);
        while offset < table.len() {
            let program = DebugLine::new(table, LittleEndian).program(DebugLineOffset(offset), 4, None, None)?;
            offset += usize::from(program.header().format().initial_length_size()) + program.header().unit_length();
            let (mut rows, mut files) = (program.rows(), HashMap::new());
            while let Some((header, row)) = rows.next_row()? {
                if self.0.len() >= MAX_ROWS || file_count >= MAX_FILES {
                    return Ok(());
                }
                let file = files.entry(row.file_index()).or_insert_with(|| {
                    file_count += 1;
                    file_name(header, row.file_index())
                });
                let place = file.clone().zip(row.line()).filter(|_| !row.end_sequence());
                let place = place.map(|(file, line)| Place { file, line: line.get() });
                self.0.push((code_start.saturating_add(row.address()), place));
            }
        }
        Ok(())
    }
}

/// The first line table, and where the code starts that its addresses count from.
fn table_of(component: &[u8]) -> Option<(u64, &[u8])> {
    let mut code_start = 0;
    for payload in Parser::new(0).parse_all(component).map_while(Result::ok) {
        match payload {
            Payload::CodeSectionStart { range, .. } => code_start = range.start as u64,
            Payload::CustomSection(section) if section.name() == SECTION => {
                return Some((code_start, section.data())).filter(|(_, table)| table.len() <= MAX_SECTION_BYTES);
            }
            _ => {}
        }
    }
    None
}

fn file_name(header: &LineProgramHeader<Bytes<'_>>, index: u64) -> Option<Arc<str>> {
    let text = |value: AttributeValue<Bytes<'_>>| match value {
        AttributeValue::String(text) => Some(excerpt(&String::from_utf8_lossy(text.get(..300).unwrap_or(&text)))),
        _ => None,
    };
    let file = header.file(index)?;
    let name = text(file.path_name())?;
    Some(file.directory(header).and_then(text).map_or(name.clone(), |folder| format!("{folder}/{name}")).into())
}
