//! `bulkhead new` and `bulkhead build`, as an author uses them.
//!
//! `wit-0.1.0` is the WIT as first released, which `host/kit/tests/wit.rs` holds today's to.

mod capabilities;
mod crates;
mod mistakes;
mod rust;
mod scripts;

use std::{fs, path::PathBuf};

use tokio::process::Command;

use crate::support::{Finished, Plant};

/// What `bulkhead new` wrote, in a throw-away folder.
struct Project {
    plant: Plant,
    folder: PathBuf,
}

impl Project {
    async fn new(folder: &str, language: &str) -> Self {
        let plant = Plant::new("");
        plant.bulkhead(&["new", folder, "--lang", language]).await.exited(0);
        Self { folder: plant.path(folder), plant }
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.folder.join(path)).unwrap()
    }

    fn write(&self, path: &str, text: &str) {
        self.plant.write(self.folder.join(path).to_str().unwrap(), text);
    }

    #[track_caller]
    fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} lacks {old:?}");
        self.write(path, &text.replace(old, new));
    }

    /// Turns the template's example into a statement.
    fn state_known_values(&self) {
        let text = self.read("known-values.toml");
        self.write("known-values.toml", &text[text.find("# [[known]]").unwrap()..].replace("# ", ""));
    }

    /// Makes a command run in the project. The workspace's own build has fetched, and mostly compiled, what it needs.
    fn inside(&self, command: impl Into<Command>) -> Command {
        let mut command = command.into();
        command.current_dir(&self.folder).kill_on_drop(true);
        command.env("CARGO_TARGET_DIR", env!("BULKHEAD_GUEST_TARGET_DIR")).env("CARGO_NET_OFFLINE", "true");
        command
    }

    fn command(&self, args: &[&str]) -> Command {
        self.inside(self.plant.command(args))
    }

    async fn bulkhead(&self, args: &[&str]) -> Finished {
        finish(&mut self.command(args)).await
    }
}

/// With no deadline, as a compiler on a busy machine can outlast any.
async fn finish(command: &mut Command) -> Finished {
    let output = command.output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

#[track_caller]
fn assert_fails(finished: &Finished, status: i32, message: &str) {
    finished.exited(status);
    assert!(finished.stderr.contains(message), "expected {message:?} in {finished:#?}");
}
