//! Units and descriptions that arrive with live values. They reach `describe` through the archive's checkpoints.

use std::collections::BTreeMap;

use crate::{Result, archive::Archive};

const PREFIX: &str = "label/";
/// Past this, further series get none.
const MAX_SERIES: usize = 100_000;

/// What this instance has stored, by series.
#[derive(Default)]
pub(super) struct Labels(BTreeMap<String, String>);

impl Labels {
    /// The key and value of the checkpoint to set, unless it is set already.
    pub(super) fn change(
        &mut self,
        series: &str,
        unit: Option<&str>,
        description: Option<&str>,
    ) -> Option<(String, String)> {
        let [unit, description] = [unit, description].map(Option::unwrap_or_default);
        let stored = format!("{:.40}\n{description:.200}", unit.replace('\n', " "));
        let is_news = self.0.get(series).map_or(self.0.len() < MAX_SERIES, |known| *known != stored);
        is_news.then(|| {
            self.0.insert(series.into(), stored.clone());
            (format!("{PREFIX}{series}"), stored)
        })
    }
}

pub(super) fn declare(archive: Archive<'_>) -> Result<()> {
    for (key, stored) in archive.checkpoints(PREFIX)? {
        let stored = String::from_utf8_lossy(&stored);
        if let Some((series, (unit, description))) = key.strip_prefix(PREFIX).zip(stored.split_once('\n')) {
            let [unit, description] = [unit, description].map(|text| Some(text).filter(|text| !text.is_empty()));
            crate::label(series, unit, description);
        }
    }
    Ok(())
}
