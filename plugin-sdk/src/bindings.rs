//! Generates the WIT bindings. Each hook is a world of its own, so that a plugin exports only the
//! hooks that it names.

wit_bindgen::generate!({ path: "../wit", world: "imports", additional_derives: [PartialEq] });

macro_rules! hook_bindings {
    ($module:ident, $world:literal, $macro_name:literal, $($with:tt)*) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: "../wit",
                world: $world,
                pub_export_macro: true,
                export_macro_name: $macro_name,
                with: { $($with)* },
            });
        }
    };
    ($module:ident, $world:literal, $macro_name:literal) => {
        hook_bindings!($module, $world, $macro_name,
            "ctask:plugin/host@1.1.0": crate::bindings::ctask::plugin::host,
            "ctask:plugin/plans@1.1.0": crate::bindings::ctask::plugin::plans,
        );
    };
}

hook_bindings!(seed, "seeds", "export");
hook_bindings!(pre_launch, "prepares-launch", "export");
hook_bindings!(finalize, "finalizes", "export");
hook_bindings!(check, "checks", "export");
hook_bindings!(describe, "describes", "export",
    "ctask:plugin/plans@1.1.0": crate::bindings::ctask::plugin::plans,
);
hook_bindings!(agent, "adapts-agent", "export",
    "ctask:plugin/host@1.1.0": crate::bindings::ctask::plugin::host,
    "ctask:plugin/agents@1.1.0": crate::bindings::ctask::plugin::agents,
);
hook_bindings!(command, "adds-commands", "export",
    "ctask:plugin/host@1.1.0": crate::bindings::ctask::plugin::host,
    "ctask:plugin/commands@1.1.0": crate::bindings::ctask::plugin::commands,
);
hook_bindings!(observe, "observes", "export",
    "ctask:plugin/host@1.1.0": crate::bindings::ctask::plugin::host,
    "ctask:plugin/events@1.1.0": crate::bindings::ctask::plugin::events,
);
hook_bindings!(source, "sources-events", "export",
    "ctask:plugin/host@1.1.0": crate::bindings::ctask::plugin::host,
    "ctask:plugin/events@1.1.0": crate::bindings::ctask::plugin::events,
);
hook_bindings!(policy, "sets-policy", "export",
    "ctask:plugin/host@1.1.0": crate::bindings::ctask::plugin::host,
    "ctask:plugin/policies@1.1.0": crate::bindings::ctask::plugin::policies,
);

/// Runs a hook, and sends ctask what it prints and the message of any panic. A plugin has no
/// standard error, so they would otherwise be lost.
pub fn run<O: crate::Outcome>(hook: impl FnOnce() -> O) -> Result<(), String> {
    #[cfg(target_arch = "wasm32")]
    std::panic::set_hook(Box::new(|panic| {
        crate::printing::log_caught();
        ctask::plugin::host::abort(&panic.to_string())
    }));
    crate::printing::catch();
    let result = hook().into_result();
    crate::printing::log_caught();
    result
}
