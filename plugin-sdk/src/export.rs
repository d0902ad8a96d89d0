//! The macro that turns plain functions into a plugin.

/// Exports the named hook functions and, after a `;`, declares the permissions that the plugin
/// wants. Its name, version and description come from `Cargo.toml`.
///
/// | Hook | Arguments |
/// |---|---|
/// | `seed` | `&Context, &SeedPlan` |
/// | `pre_launch` | `&Context, &LaunchPlan` |
/// | `finalize` | `&Context, &Session, &FinalizePlan` |
/// | `check` | `&Context, &Checks` |
/// | `agent` | `&Context, &Request, &Event, &Actions` |
/// | `command` | `&Context, &Invocation, &CommandPlan` |
/// | `observe` | `&Context, &Notice` |
/// | `source` | `&Context, &Poll` |
/// | `policy` | `&Context, &ToolCall` |
///
/// Each permission is a method of `manifest` in `plans.wit`, such as `write` or `run("git")`.
///
/// ```
/// use ctask_plugin::{Context, LaunchPlan};
///
/// ctask_plugin::plugin!(pre_launch; launch, run("git"));
///
/// fn pre_launch(context: &Context, plan: &LaunchPlan) {
///     plan.set_env("TICKET", &context.slug());
/// }
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! plugin {
    ($($hook:ident),+ $(; $($permission:ident $(($($target:expr),+))?),+ $(,)?)?) => {
        #[doc(hidden)]
        pub struct CtaskPlugin;

        impl $crate::bindings::describe::exports::ctask::plugin::describe::Guest for CtaskPlugin {
            fn describe(manifest: $crate::bindings::ctask::plugin::plans::Manifest) {
                manifest.identify(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"));
                $($(manifest.$permission($($($target),+)?);)+)?
            }
        }
        #[cfg(target_arch = "wasm32")]
        $crate::bindings::describe::export!(CtaskPlugin with_types_in $crate::bindings::describe);

        $($crate::export_hook!($hook);)+
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_hook {
    (seed) => { $crate::export_hook!(seed(context: Context, plan: SeedPlan)); };
    (pre_launch) => { $crate::export_hook!(pre_launch(context: Context, plan: LaunchPlan)); };
    (finalize) => { $crate::export_hook!(finalize(context: Context, session: Session, plan: FinalizePlan)); };
    (check) => { $crate::export_hook!(check(context: Context, checks: Checks)); };
    (agent) => { $crate::export_hook!(agent(context: Context, request: Request, event: Event, actions: Actions)); };
    (command) => { $crate::export_hook!(command(context: Context, invocation: Invocation, plan: CommandPlan)); };
    (observe) => { $crate::export_hook!(observe(context: Context, notice: Notice)); };
    (source) => { $crate::export_hook!(source(context: Context, poll: Poll)); };
    (policy) => { $crate::export_hook!(policy(context: Context, call: ToolCall)); };
    ($other:ident) => {
        compile_error!(concat!("`", stringify!($other), "` is not one of seed, pre_launch, finalize, check, agent, command, observe, source, policy"));
    };
    ($hook:ident($($argument:ident: $type:ident),+)) => {
        // This is also built natively, so that `cargo test` checks the hook's signature.
        impl CtaskPlugin {
            pub fn $hook($($argument: &$crate::$type),+) -> ::core::result::Result<(), ::std::string::String> {
                $crate::bindings::run(|| $hook($($argument),+))
            }
        }
        #[cfg(target_arch = "wasm32")]
        impl $crate::bindings::$hook::exports::ctask::plugin::$hook::Guest for CtaskPlugin {
            fn $hook($($argument: $crate::$type),+) -> ::core::result::Result<(), ::std::string::String> {
                CtaskPlugin::$hook($(&$argument),+)
            }
        }
        #[cfg(target_arch = "wasm32")]
        $crate::bindings::$hook::export!(CtaskPlugin with_types_in $crate::bindings::$hook);
    };
}
