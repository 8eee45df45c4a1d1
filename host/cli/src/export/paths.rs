//! Patterns of paths, in which `*` stands for any text, slashes too.

use bulkhead_model::BindingPath;
use bulkhead_runtime::Host;
use wildmatch::WildMatchPattern;

/// A test for `pattern`. Names are full of brackets and question marks, so only `*` is special.
pub(crate) fn matching(pattern: &str) -> impl Fn(&str) -> bool + use<> {
    let pattern = WildMatchPattern::<'*', '\0'>::new(pattern);
    move |name| pattern.matches(name)
}

/// The listed series that `pattern` matches or, if there are none, the rowsets. `None` means that it is to be taken as a
/// path: it has no `*`, a path is spelt so, or it matches nothing. The error says why the matches may not be all.
pub(crate) fn expand(host: &Host, pattern: &str) -> Result<Option<Vec<String>>, String> {
    if !pattern.contains('*') {
        return Ok(None);
    }
    let (matches, mut series, mut rowsets) = (matching(pattern), Vec::new(), Vec::new());
    for (connector, service) in host.services() {
        for binding in service.routes().bindings().filter(|binding| !matches!(binding.path, BindingPath::Template(_))) {
            let path = format!("{connector}/{}", binding.path.as_str());
            if path == pattern {
                return Ok(None);
            } else if matches(&path) {
                if binding.schema.time_axis.is_some() { &mut series } else { &mut rowsets }.push(path);
            }
        }
    }
    check_loaded(host, pattern)?;
    check_listed(host, pattern)?;
    Ok([series, rowsets].into_iter().find(|paths| !paths.is_empty()))
}

/// A pattern's answer would pass for whole, though it lacks the paths of a connector that is not loaded.
pub(crate) fn check_loaded(host: &Host, pattern: &str) -> Result<(), String> {
    let services = host.services();
    let mut missing =
        host.reports().into_iter().filter(|report| !services.iter().any(|(name, _)| *name == report.name));
    let Some(report) = missing.find(|report| could_match(pattern, &format!("{}/", report.name))) else { return Ok(()) };
    let reason = report.load_error.map_or("it is still loading".into(), |error| error.to_string());
    Err(format!("{} is not loaded, so mend it or ask for other paths: {reason}", report.name))
}

fn check_listed(host: &Host, pattern: &str) -> Result<(), String> {
    for (name, service) in host.services() {
        if let Some((_, reason)) =
            service.unlisted().find(|(start, _)| could_match(pattern, &format!("{name}/{start}")))
        {
            return Err(format!("{name} does not list all its paths, so name each in place of {pattern:?}: {reason}"));
        }
    }
    Ok(())
}

/// Whether `pattern` matches some path that begins with `start`.
fn could_match(pattern: &str, start: &str) -> bool {
    let fixed = pattern.split('*').next().unwrap_or_default();
    fixed.starts_with(start) || (pattern.contains('*') && start.starts_with(fixed))
}
