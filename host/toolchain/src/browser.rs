//! Many crates take `wasm32-unknown-unknown` for a browser, and import from it what most programs never call.
//! Each such import becomes a trap, so that the rest of the crate can be used.

use std::collections::BTreeMap;

use wasm_encoder::{
    CodeSection, ExportKind, ExportSection, Function, FunctionSection, NameMap, NameSection, TypeSection, ValType,
};
use wasmi::{ExternType, FuncType, Module};

/// What the names of wasm-bindgen's modules start with.
const MODULES: &str = "__wbindgen";

/// For each browser module that `module` imports from, its name and a module whose functions trap.
pub(crate) fn traps<'a>(module: &'a Module, crates: &[String]) -> Vec<(&'a str, Vec<u8>)> {
    let mut imports = BTreeMap::<_, BTreeMap<_, _>>::new();
    for import in module.imports().filter(|import| import.module().starts_with(MODULES)) {
        if let ExternType::Func(signature) = import.ty() {
            imports.entry(import.module()).or_default().insert(import.name(), signature.clone());
        }
    }
    // These can hold no data, so the host reads the explanation from the name of the function that trapped.
    let name = format!("browser API for {}", if crates.is_empty() { "a crate".into() } else { crates.join(" or ") });
    imports.into_iter().map(|(module, functions)| (module, trapping(&functions, &name))).collect()
}

fn trapping(signatures: &BTreeMap<&str, FuncType>, name: &str) -> Vec<u8> {
    let (mut types, mut functions, mut exports) = (TypeSection::new(), FunctionSection::new(), ExportSection::new());
    let (mut code, mut function_names) = (CodeSection::new(), NameMap::new());
    let mut trap = Function::new([]);
    trap.instructions().unreachable().end();
    for (index, (export, signature)) in (0..).zip(signatures) {
        types.ty().function(signature.params().iter().map(value_type), signature.results().iter().map(value_type));
        functions.function(index);
        exports.export(export, ExportKind::Func, index);
        code.function(&trap);
        function_names.append(index, name);
    }
    let (mut module, mut names) = (wasm_encoder::Module::new(), NameSection::new());
    names.functions(&function_names);
    module.section(&types).section(&functions).section(&exports).section(&code).section(&names);
    module.finish()
}

fn value_type(of: &wasmi::ValType) -> ValType {
    match of {
        wasmi::ValType::I32 => ValType::I32,
        wasmi::ValType::I64 => ValType::I64,
        wasmi::ValType::F32 => ValType::F32,
        wasmi::ValType::F64 => ValType::F64,
        wasmi::ValType::V128 => ValType::V128,
        wasmi::ValType::FuncRef => ValType::FUNCREF,
        wasmi::ValType::ExternRef => ValType::EXTERNREF,
    }
}
