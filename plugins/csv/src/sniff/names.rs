//! What the names of columns give away.

use std::collections::BTreeSet;

use super::Heading;

const TIME_WORDS: &str = "time timestamp datetime date epoch unix unixtime ts zeit zeitstempel datum uhrzeit";
const END_WORDS: &str = "end to until bis ende stop";
const UNITS: &str = "- s ms min h d hz rpm v kv mv a ma w kw mw wh kwh mwh var kvar va kva c f k degc degf deg pa hpa \
    kpa mpa bar mbar psi m mm cm km ft in l m3 gal gpm lpm g kg t lb mph ppm ppb volts unit units utc ts rn avg smp";

/// Each from the most telling to the least, and without spaces or punctuation.
pub(super) const TAG: &str = "tag tagname tagpath pointname point signal signalname variable varname variablename \
    parameter metric channel sensor sensorname item itemid messstelle datenpunkt series name tagid sensorid pointid";
pub(super) const VALUE: &str = "value val varvalue tagvalue reading wert messwert";
pub(super) const QUALITY: &str = "quality opcquality qualitycode qual q qualität";

/// The lower-case words of `TimeStamp_UTC`, or of `Date/Time`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (previous, c) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        if previous.is_lowercase() && c.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn has_word(name: &str, list: &str) -> bool {
    words(name).iter().any(|word| list.split(' ').any(|listed| listed == word))
}

pub(super) fn is_time(name: &str) -> bool {
    has_word(name, TIME_WORDS) || name.eq_ignore_ascii_case("t")
}

/// Whether a time column is the end of an interval rather than its start.
pub(super) fn is_end(name: &str) -> bool {
    has_word(name, END_WORDS)
}

pub(super) fn is_unit(text: &str) -> bool {
    let is_short = text.chars().count() <= 8;
    text.starts_with(['[', '(', '°'])
        || (is_short && text.contains(['°', '%', '/', '^', '²', '³', 'µ']))
        || UNITS.split_whitespace().any(|unit| unit.eq_ignore_ascii_case(text))
}

/// The column with the earliest of the names in `list`.
pub(super) fn find(columns: &[Heading], list: &str) -> Option<usize> {
    let squashed: Vec<_> = columns.iter().map(|column| words(&column.written).concat()).collect();
    list.split_whitespace().find_map(|listed| squashed.iter().position(|name| name == listed))
}

/// Gives every column a name of its own, on one line.
pub(super) fn headings<'a>(written: impl Iterator<Item = &'a str>) -> Vec<Heading> {
    let mut taken = BTreeSet::new();
    let heading = |(number, written): (usize, &str)| {
        let parts: Vec<_> = written.split(char::is_control).map(str::trim).filter(|part| !part.is_empty()).collect();
        let mut name = if parts.is_empty() { format!("Column{number}") } else { parts.join(" ") };
        while !taken.insert(name.clone()) {
            name = format!("{name} ({number})");
        }
        Heading { written: written.into(), name, holds_times: false }
    };
    (1..).zip(written).map(heading).collect()
}
