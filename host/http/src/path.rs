//! Paths as a server will read them, and the patterns that allow them.

use std::{fmt, str::FromStr};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

/// A set of paths. `*` stands for one segment, and a final `**` for any number of them, none included.
///
/// ```
/// use bulkhead_http::PathPattern;
///
/// let (wide, narrow): (PathPattern, PathPattern) = ("/api/**".parse()?, "/api/datasets/*/tags".parse()?);
/// assert!(wide.covers(&narrow) && !narrow.covers(&wide));
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct PathPattern {
    text: String,
    /// Decoded, with `None` for `*`.
    segments: Vec<Option<String>>,
    open_ended: bool,
}

/// A request's path, as decoded segments.
#[derive(Debug)]
pub(crate) struct Path(Vec<String>);

impl PathPattern {
    /// Whether it allows every path that `other` allows.
    pub fn covers(&self, other: &Self) -> bool {
        (self.open_ended || !other.open_ended) && self.admits(other.segments.iter().map(Option::as_deref))
    }

    /// Whether it is `/**`.
    pub fn is_everything(&self) -> bool {
        self.open_ended && self.segments.is_empty()
    }

    /// The paths that both allow, if there are any.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let (short, long) = if self.segments.len() <= other.segments.len() { (self, other) } else { (other, self) };
        if short.segments.len() < long.segments.len() && !short.open_ended {
            return None;
        }
        // The written form of each segment is kept, so that the result can be parsed.
        let mut written: Vec<_> = long.text.split('/').skip(1).take(long.segments.len()).collect();
        let shorter = short.segments.iter().zip(short.text.split('/').skip(1));
        for ((ours, text), (theirs, kept)) in shorter.zip(long.segments.iter().zip(&mut written)) {
            match (ours, theirs) {
                (Some(_), None) => *kept = text,
                (Some(ours), Some(theirs)) if ours != theirs => return None,
                _ => {}
            }
        }
        written.extend((short.open_ended && long.open_ended).then_some("**"));
        format!("/{}", written.join("/")).parse().ok()
    }

    /// Servers differ on whether an encoded slash divides a segment, so the path must match on both readings.
    pub(crate) fn matches(&self, path: &Path) -> bool {
        self.admits(path.0.iter().map(|segment| Some(segment.as_str()))) && self.admits(path.pieces().map(Some))
    }

    fn admits<'a>(&self, mut segments: impl Iterator<Item = Option<&'a str>>) -> bool {
        let fits = |wanted: &Option<String>| match (wanted.as_deref(), segments.next()) {
            (_, None) => false,
            (None, Some(found)) => found != Some(""),
            (literal, Some(found)) => literal == found,
        };
        self.segments.iter().all(fits) && (self.open_ended || segments.next().is_none())
    }
}

impl Path {
    /// Reads a path whose plain dot segments are resolved already. The error says what is wrong with it.
    pub(crate) fn parse(path: &str) -> Result<Self, &'static str> {
        let path = Self(path.split('/').skip(1).map(decode).collect::<Result<_, _>>()?);
        // Servlet containers drop everything from a `;` on before they resolve dots.
        if path.pieces().any(|piece| matches!(piece.split(';').next(), Some("." | ".."))) {
            return Err("hide a dot segment");
        }
        Ok(path)
    }

    fn pieces(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|segment| segment.split(['/', '\\']))
    }
}

fn decode(segment: &str) -> Result<String, &'static str> {
    let decoded = percent_decode_str(segment).decode_utf8().map_err(|_| "encode anything but UTF-8")?;
    let lower_case = decoded.to_ascii_lowercase();
    if decoded.contains(char::is_control) {
        Err("hold a control character")
    } else if ["%2e", "%2f", "%5c", "%25"].iter().any(|escape| lower_case.contains(escape)) {
        // A proxy and the server behind it may each decode once.
        Err("encode a dot, a slash or a percent sign twice")
    } else {
        Ok(decoded.into_owned())
    }
}

impl FromStr for PathPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let must = |rule: &str| format!("the path pattern {text:?} must {rule}");
        if !text.starts_with('/') || text.contains(['?', '#']) {
            return Err(must("start with / and have no query, as in \"/api/datasets/*/tags\""));
        }
        let fixed = text.strip_suffix("/**");
        let segment = |segment: &str| match segment {
            "*" => Ok(None),
            "." | ".." => Err(must("not hold a dot segment")),
            _ if segment.contains('*') => Err(must("use * only for a whole segment, and ** only for the last")),
            _ => decode(segment).map(Some).map_err(|problem| must(&format!("not {problem}"))),
        };
        let segments = fixed.unwrap_or(text).split('/').skip(1).map(segment).collect::<Result<_, _>>()?;
        Ok(Self { text: text.into(), segments, open_ended: fixed.is_some() })
    }
}

impl TryFrom<String> for PathPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<PathPattern> for String {
    fn from(pattern: PathPattern) -> Self {
        pattern.text
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> PathPattern {
        text.parse().unwrap()
    }

    #[test]
    fn a_pattern_matches_whole_segments() {
        for (text, allowed, denied) in [
            ("/api", "/%61pi", "/api/"),
            ("/api/**", "/api", "/apis"),
            ("/api/*", "/api/a%20b", "/api/"),
            ("/api/*/tags", "/api/a/tags", "/api/a/b/tags"),
            ("/api/*/tags", "/api/100%25/tags", "/api/a%2Fb/tags"),
            ("/api/a/**", "/api/a/b%2Fc", "/api/a%2Fb/c"),
            ("/Line 1", "/Line%201", "/line%201"),
        ] {
            let matches = |path| pattern(text).matches(&Path::parse(path).unwrap());
            assert!(matches(allowed) && !matches(denied), "{text}");
        }
    }

    #[test]
    fn a_pattern_covers_only_what_is_no_wider() {
        for (wide, narrow) in [("/**", "/"), ("/a/**", "/a"), ("/a/**", "/a/*/**"), ("/a/*", "/a/b"), ("/*/**", "/*")] {
            let (wide, narrow) = (pattern(wide), pattern(narrow));
            assert!(wide.covers(&narrow) && wide.covers(&wide) && !narrow.covers(&wide), "{wide} {narrow}");
        }
        assert!(!pattern("/a/*").covers(&pattern("/b/c")));
    }

    #[test]
    fn malformed_patterns_are_refused() {
        for text in ["", "api", "/a?b=1", "/a*", "/**/a", "/a/../b", "/a\n"] {
            assert!(text.parse::<PathPattern>().is_err(), "{text}");
        }
    }
}
