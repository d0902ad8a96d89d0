//! Implements the functions that a running hook can call. Every resource is a view of the same
//! [`Call`].

mod actions;
mod agents;
mod commands;
mod context;
mod declare;
mod events;
mod isolated;
mod logs;
mod network;
mod plans;
mod policies;
mod project;
mod session;
mod state;
mod wasi;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use actions::{Action, Activity};
pub use agents::{Event, Request};
pub use commands::{CommandPlan, Invocation, NewWorkspace, TaskChange};
pub use context::Facts;
pub use events::{Emitted, Notice, Poll};
pub use logs::Log;
pub use network::{CannedReply, Network};
pub use plans::{Check, FileChange, LaunchChanges, Level, Plan, Steering, Write};
pub use policies::{Decision, ToolCall};
pub use session::Ended;
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{ResourceLimiter, Result, ensure};

use super::manifest::Permission;
use super::settings::{Limits, Settings};
use crate::config::Dirs;
use crate::task::Task;

mod bindings {
    #[cfg(not(packaged))]
    wasmtime::component::bindgen!({ path: "../wit", world: "imports", imports: { default: trappable } });
    #[cfg(packaged)]
    wasmtime::component::bindgen!({ path: "shared/wit", world: "imports", imports: { default: trappable } });
}
pub use bindings::ctask::plugin as api;

/// The bytes charged for each entry of a plan on top of its text, so that a flood of empty entries
/// also reaches the output limit.
const ENTRY_COST: usize = 256;

/// What a hook is given.
#[derive(Clone, Default)]
pub struct Input {
    pub facts: Facts,
    pub ended: Ended,
    pub request: Request,
    pub event: Event,
    pub invocation: Invocation,
    pub notice: Notice,
    pub poll: Poll,
    pub tool_call: ToolCall,
    /// Where the work is, and its branch, if the facts do not lead to those.
    pub work_dir: Option<PathBuf>,
    pub branch: Option<String>,
    pub services: Option<Arc<dyn Services>>,
    /// The plugin's name, and where its state and the tasks' records are. `describe` has neither.
    pub home: Option<(String, Dirs)>,
    pub network: Network,
}

/// What a hook can ask of the layers above this one. Each caller provides the part that its hook
/// has a use for.
pub trait Services: Send + Sync {
    fn judge(&self, _call: &ToolCall) -> Decision {
        Decision::NoObjection
    }

    fn read_input(&self) -> anyhow::Result<String> {
        Ok(String::new())
    }

    fn base_branch(&self) -> anyhow::Result<Option<String>> {
        Ok(None)
    }

    fn commits(&self, _base: &str) -> anyhow::Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn sessions(&self) -> Vec<Ended> {
        Vec::new()
    }

    fn push(&self, _remote: &str, _text: &str) -> anyhow::Result<()> {
        anyhow::bail!("there is no branch to push")
    }
}

struct NoServices;

impl Services for NoServices {}

/// A result whose error goes to the plugin to handle, instead of ending the hook.
type Answer<T> = std::result::Result<T, String>;

fn answer<T>(result: anyhow::Result<T>) -> Answer<T> {
    result.map_err(|error| format!("{error:#}"))
}

/// The state of one hook call.
pub struct Call {
    input: Input,
    settings: Settings,
    permissions: BTreeSet<Permission>,
    limits: Limits,
    pub deadline: Instant,
    program_time_left: Duration,
    memory_used: u64,
    output_used: u64,
    pub plan: Plan,
    pub logs: Vec<String>,
    wasi: Option<wasi::Sandbox>,
    /// The tasks and the earlier sessions that the plugin has been given handles to.
    tasks: Vec<Task>,
    sessions: Vec<Ended>,
    /// The plugin's state, once it has asked for any.
    state: Option<state::Values>,
    requests_made: usize,
}

impl Call {
    pub fn new(
        input: Input,
        settings: Settings,
        permissions: BTreeSet<Permission>,
        limits: Limits,
    ) -> Self {
        Self {
            input,
            settings,
            permissions,
            limits,
            deadline: Instant::now() + limits.timeout(),
            program_time_left: agents::PROGRAM_TIME,
            memory_used: 0,
            output_used: 0,
            plan: Plan::default(),
            logs: Vec::new(),
            wasi: None,
            tasks: Vec::new(),
            sessions: Vec::new(),
            state: None,
            requests_made: 0,
        }
    }

    pub fn check_deadline(&self) -> Result<()> {
        ensure!(
            Instant::now() < self.deadline,
            "passed its deadline of {} s",
            self.limits.timeout_seconds
        );
        Ok(())
    }

    pub fn finish_plan(&mut self) {
        self.plan.place_files(&self.input.facts.launch_dir);
    }

    /// Returns what the plugin wrote to its standard output and error.
    pub fn printed(&self) -> String {
        self.wasi
            .as_ref()
            .map(wasi::Sandbox::printed)
            .unwrap_or_default()
    }

    /// Counts one entry against the output limit.
    fn charge(&mut self, bytes: usize) -> Result<()> {
        self.output_used += (bytes + ENTRY_COST) as u64;
        ensure!(
            self.output_used <= self.limits.output_mb << 20,
            "passed its output limit of {} MB",
            self.limits.output_mb
        );
        Ok(())
    }

    fn charge_list(&mut self, items: &[String]) -> Result<()> {
        items.iter().try_for_each(|item| self.charge(item.len()))
    }

    fn require(&self, permission: &Permission) -> Result<(), String> {
        if self.permissions.contains(permission) {
            Ok(())
        } else {
            Err(format!(
                "needs the `{permission}` permission, which it did not declare"
            ))
        }
    }

    /// Ends the hook unless the plugin has the permission.
    fn insist_on(&self, permission: &Permission) -> Result<()> {
        self.require(permission).map_err(wasmtime::Error::msg)
    }

    /// Calls the layers above. The time is ctask's or the user's, so it is not the plugin's.
    fn serve<T>(&mut self, call: impl FnOnce(&dyn Services) -> T) -> T {
        let began = Instant::now();
        let result = call(self.input.services.as_deref().unwrap_or(&NoServices));
        self.deadline += began.elapsed();
        result
    }

    /// Counts `bytes` against the memory limit. The limit applies to the total, because a component
    /// can have many memories and tables.
    fn grow(&mut self, bytes: usize) -> Result<bool> {
        self.memory_used = self.memory_used.saturating_add(bytes as u64);
        ensure!(
            self.memory_used <= self.limits.memory_mb << 20,
            "passed its memory limit of {} MB",
            self.limits.memory_mb
        );
        Ok(true)
    }
}

impl ResourceLimiter for Call {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> Result<bool> {
        self.grow(desired - current)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> Result<bool> {
        self.grow((desired - current).saturating_mul(size_of::<usize>()))
    }

    fn memories(&self) -> usize {
        // Each memory reserves gigabytes of address space, however little it uses.
        16
    }
}

fn check_variable(name: &str, value: &str) -> Result<()> {
    let valid = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
    ensure!(valid, "\"{name}\" cannot be set as an environment variable");
    Ok(())
}

pub fn linker(engine: &wasmtime::Engine, with_wasi: bool) -> Result<Linker<Call>> {
    let mut linker = Linker::new(engine);
    bindings::Imports::add_to_linker::<_, HasSelf<_>>(&mut linker, |call| call)?;
    if with_wasi {
        wasi::add_to_linker(&mut linker)?;
    }
    Ok(linker)
}

/// Implements `drop` for a resource, which holds nothing.
macro_rules! nothing_to_drop {
    ($resource:ty) => {
        fn drop(&mut self, _: wasmtime::component::Resource<$resource>) -> wasmtime::Result<()> {
            Ok(())
        }
    };
}
use nothing_to_drop;

/// Implements methods that return a copy of a field of the call's input.
macro_rules! getters {
    ($resource:ty, $source:ident: $($field:ident -> $type:ty),+ $(,)?) => {
        $(fn $field(&mut self, _: wasmtime::component::Resource<$resource>) -> wasmtime::Result<$type> {
            Ok(self.input.$source.$field.clone())
        })+
    };
}
use getters;
