//! Atlas's records and the wire profile.
