//! Makes URLs and other people's words fit for a log line.

use url::{Position, Url};

const MAX_EXCERPT_CHARS: usize = 500;

/// The URL without its user name, password, query and fragment, any of which may be a credential.
pub fn redact_url(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}

/// The start of a text that a peer sent, on one line and without terminal control codes.
pub fn excerpt(text: &str) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut excerpt: String = chars.by_ref().take(MAX_EXCERPT_CHARS).collect();
    excerpt.extend(chars.next().map(|_| '…'));
    excerpt
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redacted_url_keeps_only_its_origin_and_path() {
        let url = "https://ann:hunter2@atlas.example:4552/hub?key=hunter2#hunter2".parse().unwrap();
        assert_eq!(redact_url(&url), "https://atlas.example:4552/hub");
    }

    #[test]
    fn an_excerpt_is_one_short_line() {
        assert_eq!(excerpt("a\nb\x1b[2J"), "a b [2J");
        assert_eq!(excerpt(&"é".repeat(9000)), "é".repeat(MAX_EXCERPT_CHARS) + "…");
    }
}
