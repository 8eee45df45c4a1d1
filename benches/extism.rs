//! The same ramp through Extism, whose side is in `extism/`. It has its own wasmtime, and so its own process.

use std::{path::PathBuf, process::Command, time::Duration};

use bulkhead_atlas::Profile;
use bulkhead_toolchain::{TARGET, Toolchain, run as execute};

use crate::measure::{Target, compare, percentile, time};
use crate::ranges::{generators, reply, request, window};

pub async fn run() {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../benches/extism");
    let target = PathBuf::from(env!("BULKHEAD_GUEST_TARGET_DIR")).with_file_name("extism");
    let build = |mut cargo: Command, args: &[&str]| {
        execute(
            cargo.current_dir(&folder).args(["build", "--quiet", "--release", "--target-dir"]).arg(&target).args(args),
        )
        .unwrap();
    };
    build(Toolchain::find().unwrap().cargo(), &["-p", "extism-guest", "--target", TARGET]);
    build(Command::new(env!("CARGO")), &["-p", "extism-host"]);

    let (plant, profile) = (generators(), Profile::default());
    let host = plant.host().await;
    for (rows, instance, calls, least) in [(1440, "fresh", 500, 5.0), (86_400, "reused", 60, 1.0)] {
        let (request, saved) = (request("seconds/ramp/a", window(rows)), plant.path("reply"));
        let (mut theirs, mut ours) = (Vec::new(), Vec::new());
        for _ in 0..3 {
            let mut extism = Command::new(target.join("release/extism-host"));
            extism.arg(target.join(TARGET).join("release/extism_guest.wasm")).arg(&saved).arg(instance);
            let printed = extism
                .args([window(rows).start.0, window(rows).end.0, calls].map(|number| number.to_string()))
                .output()
                .unwrap();
            assert!(printed.status.success(), "{printed:?}");
            theirs.extend(
                String::from_utf8(printed.stdout)
                    .unwrap()
                    .lines()
                    .map(|nanos| Duration::from_nanos(nanos.parse().unwrap())),
            );
            assert!(
                std::fs::read(&saved).unwrap() == reply(&host, &profile, &request).await,
                "the two sides give different rows"
            );
            for _ in 0..calls {
                ours.push(time(reply(&host, &profile, &request)).await.1);
            }
        }
        let times = [theirs, ours].map(|mut times| percentile(&mut times, 0.5));
        compare(
            &format!("{rows} rows, Extism with a {instance} instance / Bulkhead with a fresh one"),
            times,
            Target::AtLeast(least),
        );
    }
}
