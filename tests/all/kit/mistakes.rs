//! What `build` says before it compiles anything.

use super::{Project, assert_fails, finish};
use crate::support::Plant;

#[tokio::test]
async fn a_folder_without_a_project_is_refused() {
    assert_fails(&Plant::new("").bulkhead(&["build"]).await, 2, "`bulkhead new` starts a project");
}

#[tokio::test]
async fn a_wrong_manifest_is_shown_at_its_line() {
    let project = Project::new("pump", "python").await;
    project.edit("manifest.toml", "reason =", "reasons =");
    assert_fails(
        &project.bulkhead(&["build"]).await,
        2,
        "manifest.toml is not a valid manifest: TOML parse error at line 7",
    );
}

#[tokio::test]
async fn a_wrong_schema_or_crate_type_is_named() {
    let project = Project::new("pump", "js").await;
    project.edit("settings.schema.json", "\"object\"", "\"table\"");
    assert_fails(&project.bulkhead(&["build"]).await, 2, "settings.schema.json is not a valid schema");

    let project = Project::new("pump", "rust").await;
    project.edit("Cargo.toml", "cdylib", "rlib");
    let built = project.bulkhead(&["build"]).await;
    assert_fails(&built, 2, "put crate-type = [\"cdylib\"] under [lib]");
    assert!(!built.stderr.contains("Compiling"), "{built:#?}");
}

#[tokio::test]
async fn a_missing_toolchain_gets_the_command_that_installs_it() {
    for (language, command) in [
        ("rust", "\n    rustup target add wasm32-unknown-unknown"),
        ("python", "\n    python3 -m pip install "),
        ("js", "\n    npm install "),
    ] {
        let project = Project::new("pump", language).await;
        let mut build = project.command(&["build"]);
        build.env_clear().env("HOME", &project.folder).env("PATH", &project.folder);
        assert_fails(&finish(&mut build).await, 2, command);
    }
}
