//! `extism-host GUEST REPLY fresh|reused START END CALLS` prints each call's nanoseconds, and saves the last reply.
//!
//! As Extism's documentation advises, the guest is compiled once and instantiated from that. The rows go through
//! Bulkhead's own encoder, with no guard, so that only the sandboxes differ.

use std::{env, fs, time::Instant};

use bulkhead_atlas::Profile;
use bulkhead_model::{Applied, Column, Pushdown, Table, Ticks};
use extism::{Error, Manifest, Plugin, PluginBuilder, Wasm};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn cells<T, const N: usize>(bytes: &[u8], read: impl Fn([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().copied().map(read).collect()
}

fn main() -> Result<(), Error> {
    let [_, guest, saved, instance, start, end, calls] = &env::args().collect::<Vec<_>>()[..] else { return Err(Error::msg("six arguments are due")) };
    let profile = Profile::default();
    let request = profile.decode_range_request(&profile.encode_range_request("ramp", &Pushdown::default()))?;
    let compiled = PluginBuilder::new(Manifest::new([Wasm::data(fs::read(guest)?)])).with_wasi(false).with_cache_disabled().compile()?;
    let (mut plugin, mut reply) = (Plugin::new_from_compiled(&compiled)?, Default::default());
    for _ in 0..calls.parse::<u32>()? {
        let started = Instant::now();
        if instance == "fresh" {
            plugin = Plugin::new_from_compiled(&compiled)?;
        }
        let bytes: &[u8] = plugin.call("get_range", format!("[{start},{end}]"))?;
        let wide = bytes.len() / 20 * 8;
        let rows = Table::new(vec![
            Column::new("Timestamp", cells(&bytes[..wide], |cell| Ticks(i64::from_le_bytes(cell)))),
            Column::new("Value", cells(&bytes[wide..2 * wide], f64::from_le_bytes)),
            Column::new("Quality", cells(&bytes[2 * wide..], i32::from_le_bytes)),
        ])?;
        reply = profile.encode_reply(&request, &rows, &Applied::default(), usize::MAX)?;
        println!("{}", started.elapsed().as_nanos());
    }
    Ok(fs::write(saved, reply)?)
}
