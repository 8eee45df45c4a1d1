//! Topic filters, and what two of them have in common.

use std::fmt;

use serde::{Deserialize, Serialize};

const MAX_BYTES: usize = 1 << 10;

/// An MQTT topic filter. `+` stands for one level, and a last `#` for any number, even none.
///
/// ```
/// use bulkhead_mqtt::Filter;
///
/// let filter = |text: &str| Filter::try_from(text.to_owned());
/// assert_eq!(filter("plant/+/temp")?.intersection(&filter("plant/boiler/#")?), Some(filter("plant/boiler/temp")?));
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Filter(String);

impl Filter {
    /// The filter as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether a message on `topic` passes.
    pub fn matches(&self, topic: &str) -> bool {
        if self.0.starts_with('$') != topic.starts_with('$') {
            return false;
        }
        let mut levels = topic.split('/');
        for wanted in self.0.split('/') {
            match (wanted, levels.next()) {
                ("#", _) => return true,
                ("+", Some(level)) if level != "#" => {}
                (wanted, Some(level)) if wanted == level => {}
                _ => return false,
            }
        }
        levels.next().is_none()
    }

    /// Whether every topic that passes `other` passes this too.
    pub fn covers(&self, other: &Self) -> bool {
        self.matches(&other.0)
    }

    /// The filter for the topics that pass both, if any do.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        common(&self.0, &other.0).map(Self)
    }
}

fn common(a: &str, b: &str) -> Option<String> {
    // A wildcard in the first level does not reach the broker's own topics, such as `$SYS`.
    if a.starts_with('$') != b.starts_with('$') {
        return None;
    }
    let (mut a, mut b, mut levels) = (a.split('/'), b.split('/'), Vec::new());
    loop {
        match (a.next(), b.next()) {
            (Some("#"), level) => break levels.extend(level.into_iter().chain(b)),
            (level, Some("#")) => break levels.extend(level.into_iter().chain(a)),
            (Some("+"), Some(level)) | (Some(level), Some("+")) => levels.push(level),
            (Some(level), Some(other)) if level == other => levels.push(level),
            (None, None) => break,
            _ => return None,
        }
    }
    Some(levels.join("/")).filter(|common| !common.is_empty())
}

impl TryFrom<String> for Filter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() > MAX_BYTES || text.contains(char::is_control) {
            Err(format!("a topic filter may have {MAX_BYTES} bytes, and no control characters"))
        } else if !rumqttc::valid_filter(&text) {
            Err(format!("{text:?} is not a topic filter; + and # take a whole level, and # comes last: \"plant/+/#\""))
        } else if text.starts_with("$share/") {
            Err(format!("{text:?} would share the messages with other clients; name the topics themselves"))
        } else {
            Ok(Self(text))
        }
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every path of up to three of these levels.
    fn paths(levels: &[&str]) -> Vec<String> {
        let longer = |paths: &Vec<String>| {
            Some(paths.iter().flat_map(|path| levels.iter().map(move |level| format!("{path}/{level}"))).collect())
        };
        let shortest = levels.iter().map(ToString::to_string).collect();
        std::iter::successors(Some(shortest), longer).take(3).flatten().filter(|path| !path.is_empty()).collect()
    }

    #[test]
    fn an_intersection_passes_exactly_what_both_pass() {
        let filters = Vec::from_iter(paths(&["a", "", "+", "#"]).into_iter().flat_map(Filter::try_from));
        let topics = paths(&["a", "b", ""]);
        for (a, b) in filters.iter().flat_map(|a| filters.iter().map(move |b| (a, b))) {
            let both = a.intersection(b);
            for topic in &topics {
                let expected = rumqttc::matches(topic, &a.0) && rumqttc::matches(topic, &b.0);
                assert_eq!(both.as_ref().is_some_and(|both| both.matches(topic)), expected, "{a} and {b} on {topic}");
            }
        }
    }

    #[test]
    fn only_a_filter_that_names_them_reaches_the_brokers_own_topics() {
        let passes = |filter: &str, topic| Filter(filter.into()).matches(topic);
        assert!(passes("$SYS/#", "$SYS/uptime") && passes("#", "Öl/$druck"));
        assert!(!passes("#", "$SYS/uptime") && !passes("+/uptime", "$SYS/uptime"));
    }

    #[test]
    fn malformed_filters_are_refused() {
        for text in ["", "a/#/b", "a+", "a/b#", "a\0", "$share/group/a"] {
            assert!(Filter::try_from(text.to_owned()).is_err(), "{text:?}");
        }
    }
}
