use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::{fs, path, path::Path, path::PathBuf};

use anyhow::{Context, ensure};
use bulkhead_kit::Language;
use bulkhead_sandbox::{Manifest, Plugin};

use super::Verdict;

/// The same whatever the manifest says, as configurations name it and a running host watches it.
const OUTPUT: &str = "plugin.wasm";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The project's folder, which gets the plugin as plugin.wasm
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Verdict> {
    let folder = path::absolute(args.dir)?;
    let plugin = build(&folder)?;
    let output = folder.join(OUTPUT);
    replace(&output, plugin.bytes()).with_context(|| format!("cannot write {}", output.display()))?;
    let Manifest { name, version, .. } = plugin.manifest();
    eprintln!("built {name} {version}: {} KiB, sha256 {}", plugin.bytes().len() >> 10, plugin.digest());
    writeln!(io::stdout(), "{}", output.display())?;
    Ok(Verdict::Yes)
}

fn build(folder: &Path) -> anyhow::Result<Plugin> {
    let path = folder.join("manifest.toml");
    let text =
        fs::read(&path).with_context(|| format!("cannot read {}; `bulkhead new` starts a project", path.display()))?;
    let manifest = Manifest::parse(&text).with_context(|| format!("{} is not a valid manifest", path.display()))?;

    let language = Language::of(folder)?;
    let mut component = bulkhead_kit::compile(folder, language)?;
    let hint = match language {
        Language::Rust => "the library is not a plugin; it needs one `bulkhead_sdk::export!(YourConnector);`",
        Language::Python | Language::JavaScript => {
            bulkhead_kit::append_section(&mut component, Manifest::SECTION, &text);
            "the component is not a plugin; see wit/world.wit"
        }
    };
    let plugin = Plugin::new(component.into()).context(hint)?;
    ensure!(*plugin.manifest() == manifest, "the plugin holds another manifest than {}; build again", path.display());
    Ok(plugin)
}

/// In one step, so that a running host never reads half a plugin.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Like any new file's, and unlike a temporary one's, since the host may run as another user.
    let permissions = fs::Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
