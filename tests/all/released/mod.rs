//! A plugin and stored data of the first release keep working. `README.md` says how the files were made.

use std::{fs, path::Path, process::Command, sync::LazyLock};

use axum::Router;
use bulkhead_sandbox::Digest;
use bulkhead_toolchain::{Build, Toolchain};

use crate::archive::until;
use crate::live::{samples, subscribe};
use crate::support::{Plant, Rig, Server};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/all/released");
/// That of the build which `state-1` ran.
const DEPLOYED_DIGEST: &str = "4b265dfa548f1a92a3efde29106575d27165e8249854788380703ae6cc108221";

/// `plugin/`, built on the released SDK and WIT.
static PLUGIN: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let (here, target_dir) = (Path::new(HERE), Path::new(env!("BULKHEAD_GUEST_TARGET_DIR")));
    let [sdk, project] = ["sdk", "plugin"].map(|name| target_dir.join("released").join(name));
    fs::create_dir_all(&sdk).unwrap();
    bulkhead_toolchain::run(Command::new("tar").current_dir(sdk).arg("-xzf").arg(here.join("sdk-0.1.0.tar.gz")))
        .unwrap();
    copy_folder(&here.join("plugin"), &project);
    // These are the versions that have been fetched.
    fs::copy(here.join("../../../Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let build = Build::new(project, target_dir, &["--quiet", "--offline", "--profile", "guest"]);
    Toolchain::find().unwrap().build(&build).unwrap().remove(0).bytes
});

/// The plugin as `tank`. It doubles what it reads, and its file now holds 9.
fn tank(api: &Server) -> Plant {
    let config = format!(
        "archives.values = {{ kind = 'raw', columns = {{ Value = 'double', Quality = 'int' }} }}
        [connectors.tank]
        plugin = 'released.wasm'
        settings.factor = 2
        grants.files.data.path = 'data'
        grants.archive.store.archive = 'values'
        grants.http.api.url = '{}'",
        api.url()
    );
    Plant::new(&config).with("released.wasm", &*PLUGIN).with("data/level.txt", "9")
}

fn api() -> Server {
    Server::start(Router::new().fallback("21"))
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn its_plugin_serves_history_and_live_values() {
    let api = api();
    let plant = tank(&api);
    let rig = plant.start().await;
    for (path, value) in [("file", "18"), ("index", "18"), ("http", "42"), ("archive", "18")] {
        until(&rig, &format!("tank/{path}"), "Value", &[value]).await;
    }
    let mut live = subscribe(&rig, "tank/live").await;
    assert_eq!(samples(&mut live, 2).await[1].1, 0.5);
}

#[tokio::test(flavor = "multi_thread")]
async fn its_state_folder_gives_the_audit_log_the_last_good_version_and_the_archive() {
    let api = api();
    let plant = tank(&api);
    copy_folder(&Path::new(HERE).join("state-1"), &plant.path("state"));
    let digest = Digest::of(&*PLUGIN);
    plant.write(&format!("state/connectors/tank/{digest}.wasm"), &*PLUGIN);
    let deployed = include_str!("state-1/connectors/tank/deployed.json").replace(DEPLOYED_DIGEST, &digest.to_string());
    plant.write("state/connectors/tank/deployed.json", deployed);

    let audit = plant.bulkhead(&["audit"]).await;
    for words in ["grants.http.api.paths does not list /level", "archive.store (5"] {
        assert!(audit.exited(0).contains(words), "{words} is not in {}", audit.stdout);
    }

    plant.write("released.wasm", "damaged");
    let rig = Rig::join(plant.host().await).await;
    assert_eq!(rig.report("tank").digest, Some(digest));
    until(&rig, "tank/index", "Value", &["18"]).await;
    // Had the checkpoint been lost, the live instance would have stored today's 18 by now.
    samples(&mut subscribe(&rig, "tank/live").await, 2).await;
    until(&rig, "tank/archive", "Value", &["14"]).await;
}

#[tokio::test]
async fn its_recording_replays() {
    let author = Plant::new("").with("released.wasm", &*PLUGIN).with("file.rec", include_bytes!("file.rec"));
    let replayed = author.bulkhead(&["replay", "file.rec", "released.wasm"]).await;
    assert!(replayed.exited(0).ends_with("replayed: 1 rows\nThe rows are the same.\n"), "{replayed:#?}");
}
