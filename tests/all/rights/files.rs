use std::{fs, os::unix::fs::symlink, time::SystemTime};

use super::*;

/// Each entry's name, content and time of change.
fn snapshot(plant: &Plant) -> Vec<(String, Option<Vec<u8>>, SystemTime)> {
    let describe = |path: std::path::PathBuf| {
        (path.display().to_string(), fs::read(&path).ok(), path.symlink_metadata().unwrap().modified().unwrap())
    };
    let mut entries: Vec<_> =
        fs::read_dir(plant.path("data")).unwrap().map(|it| describe(it.unwrap().path())).collect();
    entries.sort();
    entries
}

#[tokio::test(flavor = "multi_thread")]
async fn a_granted_folder_can_be_read_and_never_changed() {
    let scene = Scene::new().await;
    fs::create_dir(scene.plant.path("data/empty")).unwrap();
    let before = snapshot(&scene.plant);
    let on_the_file =
        ["write", "overwrite", "append", "truncate", "resize", "touch", "rename", "link", "symlink", "delete"];
    let others = ["create b.txt", "mkdir new", "rmdir empty"].map(String::from);
    for phase in PHASES {
        for act in on_the_file.map(|verb| format!("{verb} a.txt")).iter().chain(&others) {
            scene.denies(phase, act, "files.data").await;
            assert_eq!(snapshot(&scene.plant), before, "{act} in {phase}");
        }
        scene.allows(phase, "read a.txt", "granted").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_path_leads_out_of_a_granted_folder() {
    let scene = Scene::new().await;
    let at = |path| scene.plant.path(path);
    scene.plant.write("private.txt", "private");
    scene.plant.write("data/deep/b.txt", "deep");
    symlink("../private.txt", at("data/relative")).unwrap();
    symlink(at("private.txt"), at("data/absolute")).unwrap();
    symlink("..", at("data/parent")).unwrap();
    symlink("deep/b.txt", at("data/inside")).unwrap();
    let absolute = at("private.txt").display().to_string();
    for phase in PHASES {
        for path in
            ["../private.txt", "deep/../../private.txt", &absolute, "relative", "absolute", "parent/private.txt"]
        {
            scene.denies(phase, &format!("read {path}"), "files.data").await;
        }
        scene.denies(phase, "stat relative", "files.data").await;
        scene.denies(phase, "write relative", "files.data").await;
        scene.allows(phase, "read deep/../a.txt", "granted").await;
        scene.allows(phase, "read inside", "deep").await;
    }
    assert_eq!(fs::read_to_string(at("private.txt")).unwrap(), "private");
}

#[tokio::test(flavor = "multi_thread")]
async fn hoarding_handles_ends_the_call_and_leaves_none_open() {
    let scene = Scene::new().await;
    let file = scene.plant.path("data/a.txt");
    let targets =
        || fs::read_dir("/proc/self/fd").into_iter().flatten().flatten().flat_map(|fd| fs::read_link(fd.path()));
    for phase in PHASES {
        scene.allows(phase, "hoard 100", "100").await;
        let outcome = scene.attempt(phase, "hoard 100000").await;
        assert!(outcome.starts_with("stopped: ") && outcome.contains("256 handles"), "{outcome} in {phase}");
        eventually(async || targets().all(|target| target != file).then_some(())).await;
    }
}
