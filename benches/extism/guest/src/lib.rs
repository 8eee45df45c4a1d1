//! The generator's ramp as an Extism plugin. It returns its columns as raw bytes, the cheapest form that Extism has.

use std::time::Duration;

use bulkhead_model::{Ticks, Window};
use extism_pdk::{FnResult, Json, plugin_fn};

#[plugin_fn]
pub fn get_range(Json((start, end)): Json<(i64, i64)>) -> FnResult<Vec<u8>> {
    let times: Vec<i64> = Window { start: Ticks(start), end: Ticks(end) }.every(Duration::from_secs(1)).map(|time| time.0).collect();
    let ramp = |&time: &i64| Ticks(time).unix_ticks().rem_euclid(3600 * Ticks::PER_SECOND) as f64 / Ticks::PER_SECOND as f64;
    let values: Vec<f64> = times.iter().map(ramp).collect();
    let qualities = vec![192_i32; times.len()];
    Ok([bytemuck::cast_slice::<_, u8>(&times), bytemuck::cast_slice(&values), bytemuck::cast_slice(&qualities)].concat())
}
