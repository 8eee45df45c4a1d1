//! Secrets, TLS trust and access tokens for outgoing connections.
