//! A wrong configuration names its key and the fix.

use bulkhead_archive::ArchiveConfig;

use crate::rows::ENERGY;

fn check(text: &str) -> Result<(), String> {
    let config: ArchiveConfig = toml::from_str(text).map_err(|error| error.message().to_owned())?;
    config.validate("energy").map_err(|error| error.to_string())
}

#[test]
fn columns_keep_the_order_written() {
    let config: ArchiveConfig = toml::from_str(ENERGY).unwrap();
    assert_eq!(Vec::from_iter(config.columns.iter().map(|(name, _)| name)), ["Value", "Quality", "DocumentDate"]);
    assert_eq!(config.validate("energy"), Ok(()));
    assert!(config.validate("../energy").unwrap_err().to_string().contains("cannot be a name"));
}

#[test]
fn each_mistake_is_named() {
    for (right, wrong, expected) in [
        ("period =", "perod =", "unknown field `perod`"),
        ("period =", "ca_file = 'ca.pem'\nperiod =", "archives.energy.ca_file: it applies only to `url`"),
        ("\"15m\"", "\"7m\"", "archives.energy.rollups.daily.bucket: 1d is not a multiple of the period, 7m"),
        ("\"1d\"", "\"20m\"", "archives.energy.rollups.daily.bucket: 20m is not a multiple"),
        ("\"1d\"", "\"24h\"", "archives.energy.rollups.daily.timezone: it applies only to buckets of days"),
        ("\"1d\"", "\"1mo 2d\"", "\"1mo 2d\" is not a bucket"),
        ("\"1d\"", "\"0d\"", "\"0d\" is not a bucket"),
        ("Vienna", "Wien", "archives.energy.rollups.daily.timezone: \"Europe/Wien\" is unknown"),
        ("Value = [", "Valeu = [", "archives.energy.rollups.daily.aggregate.Valeu: there is no column"),
        ("Value = [", "DocumentDate = [", "aggregate.DocumentDate: a datetime column has no sum"),
        ("\"max\"", "\"sum\"", "aggregate.Value: sum is listed twice"),
        ("\"sum\", \"max\"", "", "archives.energy.rollups.daily.aggregate: list 1 to 256"),
        ("column = \"Quality\"", "column = \"Q\"", "archives.energy.precedence: there is no column \"Q\""),
        ("column = \"Quality\"", "column = \"DocumentDate\"", "precedence: \"DocumentDate\" is listed twice"),
        ("Quality = ", "WindowEnd = ", "archives.energy.columns.WindowEnd: the archive adds a column of this name"),
        ("Quality = ", "value = ", "archives.energy.columns: \"value\" differs from another only in case"),
        ("Quality = ", "'a\"b' = ", "cannot be a name"),
    ] {
        let error = check(&ENERGY.replace(right, wrong)).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}
