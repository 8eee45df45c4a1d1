use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// A binding path with parameters: `Truck/[Id]`, or `Mill/[Tag:path]`, whose last parameter may hold `/`.
///
/// ```
/// let template: bulkhead_model::Template = "Mill/[Tag:path]".parse()?;
/// assert_eq!(template.capture("Mill/Line 1/Speed"), Some(vec![("Tag".into(), "Line 1/Speed".into())]));
/// assert_eq!(template.capture("Mill/"), None);
/// # Ok::<(), bulkhead_model::TemplateError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Template {
    text: String,
    segments: Vec<Segment>,
}

/// From the most specific to the least.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Segment {
    Literal(String),
    Parameter(String),
    Rest(String),
}

/// Why a template cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the path template {template:?} {problem}")]
pub struct TemplateError {
    template: String,
    problem: &'static str,
}

impl Template {
    /// The template as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The parameters' names, from left to right.
    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Literal(_) => None,
            Segment::Parameter(name) | Segment::Rest(name) => Some(name.as_str()),
        })
    }

    /// The parameters' names and values, if `path` matches. No value is empty.
    pub fn capture(&self, path: &str) -> Option<Vec<(String, String)>> {
        let mut parts = path.splitn(self.segments.len(), '/');
        let mut captured = Vec::new();
        for segment in &self.segments {
            let part = parts.next().filter(|part| !part.is_empty())?;
            match segment {
                Segment::Literal(literal) if literal == part => {}
                Segment::Literal(_) => return None,
                Segment::Parameter(_) if part.contains('/') => return None,
                Segment::Parameter(name) | Segment::Rest(name) => captured.push((name.clone(), part.into())),
            }
        }
        Some(captured)
    }

    /// A sort key that puts `Truck/[Id]` before `[Kind]/[Id]`, and that before `[Any:path]`.
    pub fn generality(&self) -> impl Ord + use<> {
        let rank = |segment: &Segment| match segment {
            Segment::Literal(_) => 0_u8,
            Segment::Parameter(_) => 1,
            Segment::Rest(_) => 2,
        };
        self.segments.iter().map(rank).collect::<Vec<_>>()
    }

    fn problem(&self) -> Option<&'static str> {
        let mut names: Vec<_> = self.parameters().collect();
        names.sort_unstable();
        if names.is_empty() {
            Some("has no parameter; make a whole segment one, as in \"Truck/[Id]\", or declare a concrete path")
        } else if names.array_windows().any(|[a, b]| a == b) {
            Some("uses a parameter name twice; rename one")
        } else if self.segments.iter().rev().skip(1).any(|segment| matches!(segment, Segment::Rest(_))) {
            Some("goes on after a :path parameter; move that parameter to the end")
        } else {
            None
        }
    }
}

impl Segment {
    fn parse(text: &str) -> Result<Self, &'static str> {
        const MALFORMED: &str = "has a malformed parameter; write [Name] or [Name:path], in letters, digits and _";
        let Some(opened) = text.strip_prefix('[') else {
            return if text.is_empty() {
                Err("has an empty segment; remove the extra /")
            } else {
                Ok(Self::Literal(text.into()))
            };
        };
        let inside = opened.strip_suffix(']').ok_or(MALFORMED)?;
        let name = inside.strip_suffix(":path").unwrap_or(inside);
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return Err(MALFORMED);
        }
        Ok(if name == inside { Self::Parameter(name.into()) } else { Self::Rest(name.into()) })
    }
}

impl FromStr for Template {
    type Err = TemplateError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let error = |problem| TemplateError { template: text.into(), problem };
        let segments = text.split('/').map(Segment::parse).collect::<Result<_, _>>().map_err(error)?;
        let template = Self { text: text.into(), segments };
        template.problem().map_or(Ok(template), |problem| Err(error(problem)))
    }
}

impl TryFrom<String> for Template {
    type Error = TemplateError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Template> for String {
    fn from(template: Template) -> Self {
        template.text
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_parameter_takes_exactly_one_segment() {
        let template: Template = "Truck/[Id]".parse().unwrap();
        assert_eq!(template.capture("Truck/17"), Some(vec![("Id".into(), "17".into())]));
        for path in ["Truck", "Truck/", "Truck/17/Speed", "truck/17"] {
            assert_eq!(template.capture(path), None, "{path}");
        }
    }

    #[test]
    fn malformed_templates_are_refused() {
        for text in ["", "Truck", "Truck/[Id", "Truck//[Id]", "[Id]/[Id]", "[Tag:path]/x", "[]", "[Id:int]"] {
            assert!(text.parse::<Template>().is_err(), "{text}");
        }
    }
}
