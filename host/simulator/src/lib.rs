//! A stand-in for Atlas that calls connectors as Atlas does.
