//! Any file has a shape, or a problem that can be put in words.

#![no_main]

use bulkhead_plugin_csv::{Options, sniff};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if let Err(problem) = sniff(file, &Options::default()) {
        assert!(!problem.to_string().is_empty());
    }
});
