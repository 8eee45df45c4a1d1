use bulkhead_sdk::prelude::*;

/// A tank that fills once an hour. The fields are its `settings` in bulkhead.toml.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tank {
    /// The time between samples. Left out, a minute.
    interval: Option<Period>,
}

const LEVEL: Layout<Sample<f64>> = Layout::SERIES;

impl Connector for Tank {
    /// Declares what is served.
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        catalog.path("level", LEVEL);
        Ok(())
    }

    /// Writes, oldest first, the rows inside the window and the last row before it.
    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        let times = request.window.every(self.interval.unwrap_or(Period::seconds(60)).get());
        let percent = |time: Ticks| time.unix_seconds().rem_euclid(3600) as f64 / 36.0;
        reply.rows(LEVEL).extend(times.map(|time| (time, percent(time), GOOD)));
        Ok(())
    }
}

bulkhead_sdk::export!(Tank);

#[cfg(test)]
mod tests {
    use bulkhead_sdk::testing::Harness;

    use super::*;

    #[test]
    fn a_window_starts_with_the_row_before_it() -> Result<()> {
        let at = |time| format!("2026-03-01T{time}Z").parse().unwrap();
        let mut harness = Harness::<Tank>::new(r#"{ "interval": "15m" }"#);
        harness.describe()?;
        let rows = harness.get_range("level", Window { start: at("08:20"), end: at("08:30") })?;
        assert_eq!(rows, LEVEL.table([(at("08:15"), 25.0, GOOD), (at("08:30"), 50.0, GOOD)]));
        Ok(())
    }
}
