//! The Rust template, and the tutorial that starts from it.

use std::{collections::BTreeMap, fs};

use bulkhead_toolchain::Toolchain;
use tokio::sync::Mutex;

use super::{Project, assert_fails, finish};
use crate::support::Running;

/// Cargo cannot tell one project's `sdk/` from another's in the target folder that they share.
static TARGET_FOLDER: Mutex<()> = Mutex::const_new(());

async fn unit_tests_pass(project: &Project) {
    let tested = finish(project.inside(Toolchain::find().unwrap().cargo()).arg("test")).await;
    assert!(tested.exited(0).contains("ok. 1 passed"), "{tested:#?}");
}

#[tokio::test]
async fn a_new_project_works_as_it_comes_and_a_running_host_follows_its_builds() {
    let _alone = TARGET_FOLDER.lock().await;
    let project = Project::new("My Tank Farm", "rust").await;
    project.plant.write("Cargo.toml", "[workspace]\nmembers = []");
    unit_tests_pass(&project).await;

    let built = finish(project.command(&["build", "My Tank Farm"]).current_dir(project.plant.path(""))).await;
    let plugin = project.folder.canonicalize().unwrap().join("plugin.wasm");
    assert_eq!(built.exited(0), format!("{}\n", plugin.display()));
    assert!(!built.stderr.contains("warning"), "{built:#?}");
    project.state_known_values();
    assert!(project.bulkhead(&["check", "plugin.wasm"]).await.exited(0).contains("ok       known-values"));
    assert!(project.bulkhead(&["audit", "plugin.wasm"]).await.exited(0).contains("The time between samples."));
    let window = ["--from", "2026-03-01T08:30:30Z", "--to", "2026-03-01T08:30:40Z"];
    let rows = project.bulkhead(&[&["query", "my-tank-farm/level", "--format", "csv"][..], &window].concat()).await;
    assert_eq!(rows.exited(0), "Timestamp,Value,Quality\n2026-03-01T08:30:00Z,50,192\n");

    project.write("bulkhead.toml", &format!("console.listen = '127.0.0.1:0'\n{}", project.read("bulkhead.toml")));
    let host = Running::of(&mut project.command(&["run"]));
    host.line("0.1.0").await;
    let builder = Running::of(&mut project.command(&["build", "--watch"]));
    builder.line("waiting for a change").await;
    project.edit("manifest.toml", "0.1.0", "7.7.7");
    host.line("7.7.7").await;
    drop(builder);

    let last_good = fs::read(&plugin).unwrap();
    project.edit("src/lib.rs", "bulkhead_sdk::export!(Tank);", "");
    assert_fails(&project.bulkhead(&["build"]).await, 2, "it needs one `bulkhead_sdk::export!(YourConnector);`");
    assert!(fs::read(&plugin).unwrap() == last_good);
}

#[tokio::test]
async fn a_build_is_the_same_in_another_folder_and_names_none_of_this_machines() {
    let _alone = TARGET_FOLDER.lock().await;
    let mut plugins = Vec::new();
    for folder in ["here/tank", "somewhere else/tank"] {
        let project = Project::new(folder, "rust").await;
        project.bulkhead(&["build"]).await.exited(0);
        plugins.push(fs::read(project.folder.join("plugin.wasm")).unwrap());
    }
    assert!(plugins[0] == plugins[1]);
    let text = String::from_utf8_lossy(&plugins[0]);
    let home = std::env::home_dir().unwrap();
    assert!(
        text.contains("/crates/serde")
            && !text.contains(&format!("{}/", home.display()))
            && !text.contains("registry/src")
    );
}

/// The tutorial's code blocks that name a file after their language, joined by that name.
fn tutorial() -> BTreeMap<&'static str, String> {
    let mut files = BTreeMap::<_, String>::new();
    for block in include_str!("../../../docs/writing-a-connector.md").split("```").skip(1).step_by(2) {
        let (heading, text) = block.split_once('\n').unwrap();
        match heading.split_once(' ') {
            Some((_, name)) => files.entry(name).or_default().push_str(text),
            None => assert_ne!(heading, "rust", "this block would go uncompiled: {text}"),
        }
    }
    files
}

#[tokio::test]
async fn the_tutorial_goes_as_it_says() {
    let _alone = TARGET_FOLDER.lock().await;
    let (project, blocks) = (Project::new("gauges", "rust").await, tutorial());
    blocks.iter().filter(|(name, _)| name.contains('.')).for_each(|(name, text)| project.write(name, text));
    let check = ["check", "--config", "bulkhead.toml", "gauges"];

    project.bulkhead(&["build"]).await.exited(0);
    let found = project.bulkhead(&check).await;
    assert!(found.exited(1).contains("leading"), "{found:#?}");

    project.edit("src/lib.rs", &blocks["before"], &blocks["after"]);
    unit_tests_pass(&project).await;
    project.bulkhead(&["build"]).await.exited(0);
    project.bulkhead(&check).await.exited(0);
    let (command, expected) = blocks["query"].split_once('\n').unwrap();
    let args: Vec<_> = command.strip_prefix("$ bulkhead ").unwrap().split(' ').collect();
    assert_eq!(project.bulkhead(&args).await.exited(0), expected);
}
