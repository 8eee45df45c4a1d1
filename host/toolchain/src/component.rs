//! From the module that rustc links to a component.

use std::{ffi::CStr, fs, path::Path};

use anyhow::Context;
use wasm_encoder::{ComponentSection, CustomSection};
use wasmi::{CompilationMode, Config, Engine, ExternType, Linker, Module, Store};
use wit_component::ComponentEncoder;

use crate::browser;

/// The custom section with the JSON Schema of a plugin's settings. The SDK exports a function of the same name.
pub const SETTINGS_SCHEMA_SECTION: &str = "bulkhead-settings-schema";

/// A component, fresh from the compiler.
pub struct Component {
    /// The name of the library that it was built from, with `_` for `-`.
    pub name: String,
    /// The whole of it.
    pub bytes: Vec<u8>,
}

impl Component {
    pub(crate) fn of(path: &Path, browser_crates: &[String]) -> anyhow::Result<Self> {
        let wasm = fs::read(path)?;
        let module = Module::new(&Engine::new(Config::default().compilation_mode(CompilationMode::Lazy)), &wasm)?;
        let mut encoder = ComponentEncoder::default();
        encoder.module(&wasm)?;
        for (name, traps) in browser::traps(&module, browser_crates) {
            encoder.adapter(name, &traps)?;
        }
        let mut bytes = encoder.encode()?;
        if let Some(schema) = settings_schema(&module).context("cannot derive the schema of its settings")? {
            append_section(&mut bytes, SETTINGS_SCHEMA_SECTION, &schema);
        }
        Ok(Self { name: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), bytes })
    }
}

/// Adds a custom section to the end of a component.
pub fn append_section(component: &mut Vec<u8>, name: &str, data: &[u8]) {
    CustomSection { name: name.into(), data: data.into() }.append_to_component(component);
}

/// Asks the module once, now, so that whoever reads the plugin need not run it. An interpreter does this, as the host's
/// build script would otherwise have to compile wasmtime a second time.
fn settings_schema(module: &Module) -> anyhow::Result<Option<Vec<u8>>> {
    if module.get_export(SETTINGS_SCHEMA_SECTION).is_none() {
        return Ok(None);
    }
    let (mut store, mut linker) = (Store::new(module.engine(), ()), Linker::new(module.engine()));
    linker.allow_shadowing(true);
    for import in module.imports() {
        if let ExternType::Func(signature) = import.ty() {
            let problem = format!("a default of the settings calls {}, but only a host has that", import.name());
            let refuse = move |_: wasmi::Caller<'_, ()>, _: &[_], _: &mut [_]| Err(wasmi::Error::new(problem.clone()));
            linker.func_new(import.module(), import.name(), signature.clone(), refuse)?;
        }
    }
    let instance = linker.instantiate_and_start(&mut store, module)?;
    let start = instance.get_typed_func::<(), u32>(&store, SETTINGS_SCHEMA_SECTION)?.call(&mut store, ())?;
    let memory = instance.get_memory(&store, "memory").context("it has no memory")?.data(&store);
    match memory.get(start as usize..) {
        Some(text) if start != 0 => Ok(Some(CStr::from_bytes_until_nul(text)?.to_bytes().into())),
        _ => Ok(None),
    }
}
