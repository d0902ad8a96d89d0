//! Runs one hook in a fresh instance, within its limits.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use wasmtime::component::{
    Component, ComponentExportIndex, ComponentNamedList, Linker, Lower, Resource,
};
use wasmtime::{Store, Trap, UpdateDeadline};

use super::compile::{ENGINE, interface_of};
use super::host::api::{agents, commands, events, host as context, plans, policies};
use super::host::{self, Call, Input, Plan};
use super::manifest::{API_VERSION, Hook, Manifest, Permission};
use super::settings::{Limits, Settings};
use crate::plugin::words::message;

/// How often a running hook's deadline is checked.
const TICK: Duration = Duration::from_millis(20);

/// A hook's plan, or why there is none, and what it logged either way.
pub struct Outcome {
    pub plan: Result<Plan>,
    pub logs: Vec<String>,
}

pub fn describe(code: &Component) -> Result<Manifest> {
    ensure!(
        export(code, "describe").is_some(),
        "not a ctask plugin: it does not export ctask:plugin/describe"
    );
    check_nothing_is_missing(code)?;
    let call = Call::new(
        Input::default(),
        Settings::default(),
        [].into(),
        Limits::default(),
    );
    let plan = invoke::<_, ()>(code, "describe", call, (handle::<plans::Manifest>(),), Ok).plan;
    let mut manifest = plan
        .map_err(|error| anyhow!("describe hook: {error}"))?
        .manifest;
    manifest.hooks = Hook::ALL
        .into_iter()
        .filter(|hook| export(code, hook.name()).is_some())
        .collect();
    if manifest.hooks.contains(&Hook::Policy) {
        manifest.permissions.insert(Permission::Policy);
    }
    Ok(manifest)
}

/// A plugin that was built for a later minor version runs here, unless it uses something that came
/// with that version.
fn check_nothing_is_missing(code: &Component) -> Result<()> {
    let kind = code.component_type();
    let is_known =
        |hook: &str| hook == "describe" || Hook::ALL.iter().any(|known| known.name() == hook);
    let hooks = kind
        .exports(&ENGINE)
        .filter_map(|(name, _)| interface_of(name));
    let mut missing: Vec<_> = hooks
        .filter(|(hook, _)| !is_known(hook))
        .map(|(hook, _)| format!("the {hook} hook"))
        .collect();
    if let Err(error) = linker_for(code).instantiate_pre(code) {
        // Wasmtime quotes the interface, and then the function in it.
        let message = format!("{error:#}");
        let names: Vec<_> = message.split('`').skip(1).step_by(2).collect();
        missing.push(match names[..] {
            [interface, function, ..] => {
                format!("{} of {interface}", function.trim_start_matches("[method]"))
            }
            [interface] => interface.into(),
            [] => message.clone(),
        });
    }
    let (major, minor) = API_VERSION;
    ensure!(
        missing.is_empty(),
        "needs {}, which this ctask's plugin API {major}.{minor} lacks; upgrade ctask",
        missing.join(" and ")
    );
    Ok(())
}

pub fn run(code: &Component, hook: Hook, call: Call) -> Outcome {
    let context = handle::<context::Context>();
    let name = hook.name();
    let answer = |(result,): (Result<(), String>,)| result;
    match hook {
        Hook::Seed => invoke(
            code,
            name,
            call,
            (context, handle::<plans::SeedPlan>()),
            answer,
        ),
        Hook::PreLaunch => invoke(
            code,
            name,
            call,
            (context, handle::<plans::LaunchPlan>()),
            answer,
        ),
        Hook::Check => invoke(
            code,
            name,
            call,
            (context, handle::<plans::Checks>()),
            answer,
        ),
        Hook::Finalize => invoke(
            code,
            name,
            call,
            (
                context,
                handle::<context::Session>(),
                handle::<plans::FinalizePlan>(),
            ),
            answer,
        ),
        Hook::Agent => {
            let arguments = (
                context,
                handle::<agents::Request>(),
                handle::<agents::Event>(),
                handle::<agents::Actions>(),
            );
            invoke(code, name, call, arguments, answer)
        }
        Hook::Command => {
            let arguments = (
                context,
                handle::<commands::Invocation>(),
                handle::<commands::CommandPlan>(),
            );
            invoke(code, name, call, arguments, answer)
        }
        Hook::Observe => invoke(
            code,
            name,
            call,
            (context, handle::<events::Notice>()),
            answer,
        ),
        Hook::Source => invoke(
            code,
            name,
            call,
            (context, handle::<events::Poll>()),
            answer,
        ),
        Hook::Policy => invoke(
            code,
            name,
            call,
            (context, handle::<policies::ToolCall>()),
            answer,
        ),
    }
}

fn handle<T: 'static>() -> Resource<T> {
    Resource::new_own(0)
}

/// Finds the function that a plugin exports for `name`. Wasmtime matches any compatible version of
/// the interface.
fn export(code: &Component, name: &str) -> Option<ComponentExportIndex> {
    let interface = code.get_export_index(
        None,
        format!("ctask:plugin/{name}@{}.{}.0", API_VERSION.0, API_VERSION.1),
    )?;
    code.get_export_index(Some(&interface), name)
}

fn invoke<P: ComponentNamedList + Lower, R: ComponentNamedList + wasmtime::component::Lift>(
    code: &Component,
    name: &str,
    call: Call,
    arguments: P,
    answer: impl FnOnce(R) -> Result<(), String>,
) -> Outcome {
    let mut store = Store::new(&ENGINE, call);
    store.limiter(|call| call);
    store.epoch_deadline_callback(|store| {
        store
            .data()
            .check_deadline()
            .map(|()| UpdateDeadline::Continue(1))
    });
    store.set_epoch_deadline(1);

    let ticking = Ticking::start();
    let result = (|| {
        let function =
            export(code, name).ok_or_else(|| wasmtime::format_err!("it has no such hook"))?;
        let instance = linker_for(code).instantiate(&mut store, code)?;
        instance
            .get_typed_func::<P, R>(&mut store, function)?
            .call(&mut store, arguments)
    })();
    drop(ticking);

    let mut call = store.into_data();
    call.finish_plan();
    let printed = call.printed();
    // The deadline is checked again, because a sleep that was cut short at the deadline can return
    // before the next tick.
    let failure = match call.check_deadline().and(result) {
        Ok(returned) => answer(returned).err(),
        Err(error) => Some(cause(&error, &printed)),
    };
    let mut logs = call.logs;
    logs.extend(printed.lines().map(String::from));
    Outcome {
        plan: failure.map_or(Ok(call.plan), |cause| Err(anyhow!(message(&cause)))),
        logs,
    }
}

fn cause(error: &wasmtime::Error, printed: &str) -> String {
    match error.downcast_ref::<Trap>() {
        Some(Trap::StackOverflow) => "ran out of stack".into(),
        Some(trap) => last_words(printed).map_or_else(
            || format!("crashed ({trap})"),
            |words| format!("crashed: {words}"),
        ),
        None => error.root_cause().to_string(),
    }
}

/// Picks the line that explains a crash. Runtimes with WASI print the exception or panic before
/// they trap, and then add remarks of their own.
fn last_words(printed: &str) -> Option<&str> {
    let exception = printed
        .lines()
        .find(|line| line.contains("Error: ") || line.contains("Exception: "));
    exception.or_else(|| {
        printed
            .lines()
            .rfind(|line| !line.trim().is_empty() && !line.starts_with("note: "))
    })
}

/// Returns the linker for a plugin. Defining WASI takes longer than running a small plugin, so it
/// is left out for plugins that do not import it.
fn linker_for(code: &Component) -> &'static Linker<Call> {
    static LINKERS: [OnceLock<Linker<Call>>; 2] = [const { OnceLock::new() }; 2];
    let with_wasi = code
        .component_type()
        .imports(&ENGINE)
        .any(|(name, _)| name.starts_with("wasi:"));
    LINKERS[usize::from(with_wasi)]
        .get_or_init(|| host::linker(&ENGINE, with_wasi).expect("no name is defined twice"))
}

/// Keeps a thread advancing the engine's epoch while any hook runs. At other times the thread is
/// parked, and costs nothing.
struct Ticking;

static RUNNING: AtomicUsize = AtomicUsize::new(0);

impl Ticking {
    fn start() -> Self {
        static TICKER: LazyLock<Thread> = LazyLock::new(|| thread::spawn(tick).thread().clone());
        RUNNING.fetch_add(1, Ordering::SeqCst);
        TICKER.unpark();
        Self
    }
}

impl Drop for Ticking {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, Ordering::SeqCst);
    }
}

fn tick() {
    loop {
        thread::sleep(TICK);
        ENGINE.increment_epoch();
        while RUNNING.load(Ordering::SeqCst) == 0 {
            thread::park();
        }
    }
}
