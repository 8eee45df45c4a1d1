//! Recognises a secret in what a source sends back.

use std::fmt::Write;

use anyhow::anyhow;
use http::HeaderMap;
use regex::bytes::Regex;

use crate::Error;

/// One character, as URLs, forms, JSON or HTML escape it.
const ESCAPE: &str = r"(?:%(?:25)?[0-9a-f]{2}){1,4}|\+|(?:\\+u[0-9a-f]{4}){1,2}|\\+.|&#?\w{1,8};";

/// Finds any of some secrets. It has no `Debug`, as the expressions spell them out.
#[derive(Clone, Default)]
pub(crate) struct Screen(Vec<Regex>);

impl Screen {
    /// Looks for `secret` too, in either case, and with any character but a letter or digit escaped.
    pub(crate) fn add(&mut self, secret: &str) -> anyhow::Result<()> {
        let mut pattern = String::from("(?i-u)");
        // Whoever echoes a secret may trim it, or drop its Base64 padding.
        let core = Some(secret.trim().trim_end_matches('=')).filter(|core| !core.is_empty());
        for c in core.unwrap_or(secret).chars() {
            if c.is_ascii_alphanumeric() {
                pattern.push(c);
            } else {
                write!(pattern, r"(?:(?u:\x{{{:x}}})|{ESCAPE})", u32::from(c))?;
            }
        }
        // The library's error would quote the pattern.
        self.0.push(Regex::new(&pattern).map_err(|_| anyhow!("a secret is too long to be looked for in replies"))?);
        Ok(())
    }

    pub(crate) fn check(&self, bytes: impl AsRef<[u8]>) -> Result<(), Error> {
        if self.0.iter().any(|secret| secret.is_match(bytes.as_ref())) {
            let rule = "the reply holds the credential, so it is withheld; \
                        stop the source from echoing it, or choose a secret that its data does not contain";
            return Err(Error::Withheld(rule.into()));
        }
        Ok(())
    }

    pub(crate) fn check_headers(&self, headers: &HeaderMap) -> Result<(), Error> {
        headers.iter().try_for_each(|(name, value)| self.check(name).and_then(|()| self.check(value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_however_it_is_escaped() {
        let mut screen = Screen::default();
        screen.add("k3y+/ é<z==").unwrap();
        for echo in [
            "Bearer k3y+/ é<z==",
            "K3Y+/ é<Z",
            "?key=k3y%2B%2F+%C3%A9%3Cz%3D%3D",
            "k3y%252b%252f%2520%25c3%25a9%253cz",
            r#"{"a":"k3y\u002B\/ \u00e9\u003Cz=="}"#,
            "<p>k3y&#x2B;/ &eacute;&lt;z==</p>",
        ] {
            assert!(screen.check(echo).is_err(), "{echo}");
        }
        for innocent in ["", "k3y", "k3y+/ é<y==", "k3yaaaaaz"] {
            assert!(screen.check(innocent).is_ok(), "{innocent}");
        }
    }

    #[test]
    fn a_large_signed_token_can_be_looked_for() {
        let token = "eyJhbGciOiJSUzI1NiIsImtpZCI6IjE-_.".repeat(240);
        let mut screen = Screen::default();
        screen.add(&token).unwrap();
        assert!(screen.check(&token).is_err());
    }
}
