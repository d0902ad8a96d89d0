//! Provides a minimal WASI for language runtimes that cannot start without one. It has clocks and
//! random numbers, but no files, variables or network.

use std::time::Instant;

use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::Call;

const PRINT_LIMIT: usize = 1 << 20;
const RANDOM_LIMIT: u64 = 1 << 20;
const HANDLE_LIMIT: usize = 10_000;

pub struct Sandbox {
    context: WasiCtx,
    table: ResourceTable,
    printed: MemoryOutputPipe,
}

impl Sandbox {
    fn new() -> Self {
        let printed = MemoryOutputPipe::new(PRINT_LIMIT);
        let mut context = WasiCtx::builder();
        context
            .stdout(printed.clone())
            .stderr(printed.clone())
            .max_random_size(RANDOM_LIMIT);
        context
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        let mut table = ResourceTable::new();
        table.set_max_capacity(HANDLE_LIMIT);
        Self {
            context: context.build(),
            table,
            printed,
        }
    }

    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&self.printed.contents()).into()
    }
}

impl WasiView for Call {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let sandbox = self.wasi.get_or_insert_with(Sandbox::new);
        WasiCtxView {
            ctx: &mut sandbox.context,
            table: &mut sandbox.table,
        }
    }
}

pub fn add_to_linker(linker: &mut Linker<Call>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker, |call| call)
}

/// Epochs cannot interrupt a guest that sleeps in the host, so no timer is allowed to outlast the
/// deadline.
impl monotonic_clock::Host for Call {
    fn now(&mut self) -> Result<u64> {
        self.clocks().now()
    }

    fn resolution(&mut self) -> Result<u64> {
        self.clocks().resolution()
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        let now = self.now()?;
        self.subscribe_duration(when.saturating_sub(now))
    }

    fn subscribe_duration(&mut self, nanoseconds: u64) -> Result<Resource<DynPollable>> {
        let left = self
            .deadline
            .saturating_duration_since(Instant::now())
            .as_nanos();
        self.clocks()
            .subscribe_duration(nanoseconds.min(u64::try_from(left)?))
    }
}
