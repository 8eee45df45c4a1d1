//! `bulkhead audit`. Every JSON report is checked against the documented schema.

mod configurations;
mod plugins;

use serde_json::Value;

use crate::support::Plant;

async fn audit(plant: &Plant, args: &[&str], status: i32) -> Value {
    let audit = plant.bulkhead(&[&["audit", "--format", "json"], args].concat()).await;
    let report = serde_json::from_str(audit.exited(status)).unwrap();
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    let schema = serde_json::from_str(include_str!("../../../docs/audit.schema.json")).unwrap();
    compiler.add_resource("urn:audit", schema).unwrap();
    let schema = compiler.compile("urn:audit", &mut schemas).unwrap();
    schemas.validate(&report, schema).unwrap_or_else(|error| panic!("{error:#}"));
    report
}

fn rules(report: &Value) -> Vec<&str> {
    report["findings"].as_array().unwrap().iter().map(|finding| finding["rule"].as_str().unwrap()).collect()
}
