//! Read-only HTTP to granted origins, with credentials that the host holds.
