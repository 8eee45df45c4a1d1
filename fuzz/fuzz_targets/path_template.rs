//! A template's parameters, put back in their places, give the path that they were taken from.

#![no_main]

use bulkhead_model::Template;

libfuzzer_sys::fuzz_target!(|lines: &str| {
    let (text, path) = lines.split_once('\n').unwrap_or((lines, lines));
    let Ok(template) = text.parse::<Template>() else { return };
    assert!(template.capture(text).is_some(), "a template matches its own text");

    let Some(captured) = template.capture(path) else { return };
    assert!(captured.iter().map(|(name, _)| name).eq(template.parameters()));
    let mut values = captured.iter().map(|(_, value)| value.as_str());
    let filled = text.split('/').map(|segment| if segment.starts_with('[') { values.next().unwrap() } else { segment });
    assert_eq!(filled.collect::<Vec<_>>().join("/"), path);
});
