//! What one manifest lets a plugin reach that another does not.

use crate::capability::{http::PathPattern, mqtt::Filter};
use crate::{Grants, Needs};

impl Needs {
    /// Each thing that these needs reach and `old` do not, in words. With `grants`, only what those allow counts.
    ///
    /// A pattern counts as new unless a single old one covers it.
    pub fn beyond(&self, old: &Self, grants: Option<&Grants>) -> Vec<String> {
        let is_granted = |capability, name| grants.is_none_or(|grants| grants.has(capability, name));
        let is_old = |capability, name| old.all().any(|need| (need.0, need.1) == (capability, name));
        let added =
            self.all().filter(|&(capability, name, _)| is_granted(capability, name) && !is_old(capability, name));
        let mut wider: Vec<_> = added.map(|(capability, name, _)| format!("{capability}.{name}")).collect();

        for (name, need) in self.http.iter().filter(|(name, _)| is_granted("http", name)) {
            let (old, grant) = (old.http.get(name), grants.and_then(|grants| grants.http.get(name)));
            let gets = (&need.paths, old.map(|old| &old.paths), grant.and_then(|grant| grant.paths.as_ref()));
            let posts = (&need.post_reads, old.map(|old| &old.post_reads), grant.map(|grant| &grant.post_reads));
            for (method, (new, old, granted)) in [("GET", gets), ("POST", posts)] {
                let paths = uncovered(new, old, granted, PathPattern::intersection, PathPattern::covers);
                wider.extend(paths.map(|path| format!("http.{name}: {method} {path}")));
            }
        }
        for (name, need) in self.mqtt.iter().filter(|(name, _)| is_granted("mqtt", name)) {
            let old = old.mqtt.get(name).map(|old| &old.topics);
            let granted = grants.and_then(|grants| grants.mqtt.get(name)).map(|grant| &grant.topics);
            let topics = uncovered(&need.topics, old, granted, Filter::intersection, Filter::covers);
            wider.extend(topics.map(|topic| format!("mqtt.{name}: topics {topic}")));
        }
        wider
    }
}

/// The `new` patterns, as far as they are `granted`, that no `old` one covers.
fn uncovered<P: Clone>(
    new: &[P],
    old: Option<&Vec<P>>,
    granted: Option<&Vec<P>>,
    intersection: fn(&P, &P) -> Option<P>,
    covers: fn(&P, &P) -> bool,
) -> impl Iterator<Item = P> {
    let within_grant = move |pattern: &P| match granted {
        Some(granted) => granted.iter().filter_map(|allowed| intersection(pattern, allowed)).collect(),
        None => vec![pattern.clone()],
    };
    new.iter().flat_map(within_grant).filter(move |pattern| !old.into_iter().flatten().any(|old| covers(old, pattern)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn beyond(new: &str, old: &str, grants: Option<&str>) -> Vec<String> {
        let grants: Option<Grants> = grants.map(|text| toml::from_str(text).unwrap());
        toml::from_str::<Needs>(new).unwrap().beyond(&toml::from_str(old).unwrap(), grants.as_ref())
    }

    #[test]
    fn a_new_need_widens_once_it_is_granted() {
        let files = "files.data.reason = ''";
        assert_eq!(beyond(files, "", None), ["files.data"]);
        assert_eq!(beyond(files, "", Some("files.data.path = 'x'")), ["files.data"]);
        assert!(beyond(files, "", Some("")).is_empty() && beyond("", files, None).is_empty());
        assert!(beyond("files.data.reason = 'reworded'", files, None).is_empty());
    }

    #[test]
    fn a_wider_pattern_widens_only_where_the_grant_reaches() {
        let old = "http.api = { reason = '', paths = ['/v1/*/data'] }";
        let new = "http.api = { reason = '', paths = ['/v1/**'], post_reads = ['/find'] }";
        assert_eq!(beyond(new, old, None), ["http.api: GET /v1/**", "http.api: POST /find"]);
        assert!(beyond(old, new, None).is_empty());
        for (keys, wider) in [
            ("paths = ['/v1/a/data', '/v2/**']", &[][..]),
            ("paths = ['/*/admin/**']", &["http.api: GET /v1/admin/**"]),
            ("paths = [], post_reads = ['/**']", &["http.api: POST /find"]),
        ] {
            assert_eq!(beyond(new, old, Some(&format!("http.api = {{ url = 'http://a.example', {keys} }}"))), wider);
        }

        let topics = |filter| format!("mqtt.b = {{ reason = '', topics = ['{filter}'] }}");
        let grant = "mqtt.b = { url = 'mqtt://a.example', topics = ['plant/a', 'yard/+'] }";
        assert_eq!(beyond(&topics("#"), &topics("plant/#"), Some(grant)), ["mqtt.b: topics yard/+"]);
    }
}
