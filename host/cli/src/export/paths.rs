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
/// path: it has no `*`, a path is spelt so, or it matches nothing.
pub(crate) fn expand(host: &Host, pattern: &str) -> Option<Vec<String>> {
    if !pattern.contains('*') {
        return None;
    }
    let (matches, mut series, mut rowsets) = (matching(pattern), Vec::new(), Vec::new());
    for (connector, service) in host.services() {
        for binding in service.routes().bindings().filter(|binding| !matches!(binding.path, BindingPath::Template(_))) {
            let path = format!("{connector}/{}", binding.path.as_str());
            if path == pattern {
                return None;
            } else if matches(&path) {
                if binding.schema.time_axis.is_some() { &mut series } else { &mut rowsets }.push(path);
            }
        }
    }
    [series, rowsets].into_iter().find(|paths| !paths.is_empty())
}

/// A connector that is not loaded and whose paths `pattern` might match, with the reason.
pub(crate) fn unloaded(host: &Host, pattern: &str) -> Option<(String, String)> {
    let (start, services) = (pattern.split('*').next().unwrap_or_default(), host.services());
    let could_match = |name: &str| name.starts_with(start) || start.starts_with(&format!("{name}/"));
    let mut missing =
        host.reports().into_iter().filter(|report| !services.iter().any(|(name, _)| *name == report.name));
    let report = missing.find(|report| could_match(&report.name))?;
    Some((report.name.to_string(), report.load_error.map_or("it is still loading".into(), |error| error.to_string())))
}
