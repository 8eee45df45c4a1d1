//! Serves a folder of CSV exports.
