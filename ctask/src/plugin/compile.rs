//! Turns a plugin's file into machine code.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use wasmparser::{Parser, Payload};
use wasmtime::component::Component;
use wasmtime::{Config, Engine, WasmBacktraceDetails};

use super::manifest::API_VERSION;
use crate::logging::OrLog;
use crate::process;

/// The largest plugin file allowed. It is several times the size of a Python plugin, which carries
/// its interpreter.
pub const FILE_LIMIT: u64 = 128 << 20;
/// How far a memory can grow before it has to be moved, where address space is scarce.
const GROWTH_ROOM: u64 = 16 << 20;

/// The WebAssembly engine. It starts on first use, because most commands call no hook.
pub static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable);
    // Address maps and unwind information are unused, and would be loaded with every plugin.
    config
        .generate_address_map(false)
        .native_unwind_info(cfg!(windows));
    if process::has_address_space_limit() {
        // By default each memory reserves 4 GB to avoid bounds checks, which the limit may not
        // allow.
        config
            .memory_reservation(0)
            .memory_reservation_for_growth(GROWTH_ROOM)
            .memory_guard_size(1 << 16);
    }
    Engine::new(&config).expect("the configuration is valid")
});

/// Compiles a component, or a core module that carries its component type, which is what plain
/// `cargo build` produces.
pub fn compile(wasm: &[u8]) -> Result<Component> {
    let component: Cow<[u8]> = if Parser::is_core_wasm(wasm) {
        let encoded = wit_component::ComponentEncoder::default()
            .module(wasm)
            .and_then(|encoder| encoder.encode());
        encoded.context("not a ctask plugin")?.into()
    } else {
        ensure!(Parser::is_component(wasm), "not a WebAssembly file");
        wasm.into()
    };
    check_api_version(&component)?;
    Component::from_binary(&ENGINE, &component)
        .map_err(|error| anyhow!("invalid WebAssembly: {}", error.root_cause()))
}

fn check_api_version(component: &[u8]) -> Result<()> {
    let mut names = Vec::new();
    for payload in Parser::new(0).parse_all(component) {
        match payload.context("invalid WebAssembly")? {
            Payload::ComponentImportSection(imports) => {
                names.extend(
                    imports
                        .into_iter()
                        .map_while(OrLog::or_log)
                        .map(|import| import.name.name),
                );
            }
            Payload::ComponentExportSection(exports) => {
                names.extend(
                    exports
                        .into_iter()
                        .map_while(OrLog::or_log)
                        .map(|export| export.name.name),
                );
            }
            _ => {}
        }
    }
    let (major, minor) = API_VERSION;
    for (_, version) in names.iter().filter_map(|name| interface_of(name)) {
        let wanted = version
            .split('.')
            .next()
            .and_then(|number| number.parse::<u64>().or_log());
        let advice = if wanted < Some(major) {
            "rebuild it"
        } else {
            "upgrade ctask"
        };
        ensure!(
            wanted == Some(major),
            "needs plugin API {version}, and this ctask has {major}.{minor}; {advice}"
        );
    }
    Ok(())
}

/// Returns the name and the version of one of ctask's interfaces, given its full name.
pub fn interface_of(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("ctask:plugin/")?.split_once('@')
}
