//! The programs that tests can see. The user's own PATH is never used, so their own agents cannot
//! run.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const SYSTEM_PROGRAMS: &str = "\
    basename bash cat chmod comm cp crontab cut date dbus-daemon dbus-monitor dirname du echo env faketime false fish git git-crypt git-lfs grep gzip \
    head hostname id kill ln locale ls make man mkdir mkfifo mount mv nice nohup openssl ps pwsh readlink rm rmdir sed setsid sh \
    sleep sort ssh ssh-keygen strace stty systemd-analyze tail tar tee test tmux touch tr true uname unshare wc which \
    yes zsh";

pub fn target_dir() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

/// Directories of links to ctask, to the tools that `tests/run` installed, and to a few system
/// programs.
pub fn search_path() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let links = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bin");
        std::fs::create_dir_all(&links).unwrap();
        let found = SYSTEM_PROGRAMS
            .split_whitespace()
            .filter_map(|name| Some((name, which::which(name).ok()?)));
        // A release build plays thousands of scenarios much sooner.
        let ctask =
            std::env::var_os("CTASK_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_ctask").into());
        for (name, program) in found.chain([("ctask", ctask.into())]) {
            if links.join(name).read_link().ok().as_ref() != Some(&program) {
                let _ = std::fs::remove_file(links.join(name));
                std::os::unix::fs::symlink(program, links.join(name)).unwrap();
            }
        }
        format!(
            "{}:{}",
            links.display(),
            target_dir().join("tools/bin").display()
        )
    });
    &PATH
}

pub fn agent_client(name: &str) -> PathBuf {
    target_dir().join("tools/agents/bin").join(name)
}

/// Whether a program is there. If not, the test is named as skipped, or fails in CI.
pub fn has(program: &str) -> bool {
    if agent_client(program).exists() || which::which_in(program, Some(search_path()), "/").is_ok()
    {
        return true;
    }
    skip(&format!("{program} is not installed"));
    false
}

pub fn skip(why: &str) {
    assert!(std::env::var_os("CI").is_none(), "{why}");
    // Not `eprintln`, which the test runner would hide.
    writeln!(
        std::io::stderr().lock(),
        "SKIPPED {}: {why}",
        std::thread::current().name().unwrap_or_default()
    )
    .unwrap();
}

/// A compiled plugin from `tests/plugins`.
pub fn fixture(name: &str) -> PathBuf {
    let path = target_dir().join(format!("wasm/wasm32-unknown-unknown/release/{name}.wasm"));
    assert!(
        path.exists(),
        "{} is not built; run the tests with tests/run",
        path.display()
    );
    path
}
