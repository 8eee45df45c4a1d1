/// Why a request has no reply. The text gives the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request broke a rule that no grant lifts, or went beyond the plugin's own manifest.
    #[error("{0}")]
    Forbidden(String),
    /// The request went beyond the grant.
    #[error("{0}")]
    NotGranted(String),
    /// The source's reply broke a rule.
    #[error("{0}")]
    Withheld(String),
    /// The source gave no complete reply.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether a rule was broken, as opposed to the source having failed.
    pub fn is_denial(&self) -> bool {
        !matches!(self, Self::Failed(_))
    }

    /// Only the innermost cause is kept: the outer ones say little, and may quote a URL with a secret in its query.
    pub(crate) fn transport(what: impl std::fmt::Display, error: reqwest::Error) -> Self {
        Self::Failed(format!("{what}: {}", anyhow::Error::from(error.without_url()).root_cause()))
    }
}
