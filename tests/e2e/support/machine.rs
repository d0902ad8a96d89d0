//! A throw-away machine, on which a test's commands run as an unprivileged user with no network.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::programs::{skip, target_dir};
use super::sources::project_file;
use super::{Sandbox, wait_until};

pub const IMAGE: &str = "localhost/host";
/// This image has nothing of its own, and is given the host's programs.
const MAKE_IMAGE: &str = r#"mkdir -p ~/image/tmp ~/image/usr ~/image/etc; chmod 1777 ~/image/tmp
    for dir in bin sbin lib lib64; do ln -s usr/$dir ~/image/$dir; done
    tar -C ~/image -cf - . | podman import --quiet --change "ENV PATH=$PATH" - localhost/host"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Isolation {
    None,
    Sandbox,
    Container,
}

pub struct Machine {
    holder: Child,
    _scratch: tempfile::TempDir,
}

impl Isolation {
    pub fn flag(self) -> &'static str {
        match self {
            Self::None => "--no-isolation",
            Self::Sandbox => "--sandbox",
            Self::Container => "--container",
        }
    }
}

impl Machine {
    /// Moves the sandbox's commands to a new machine. Returns `None` if that cannot be done here.
    pub fn start(sandbox: &mut Sandbox, isolation: Isolation) -> Option<Self> {
        let is_installed = |name| which::which(name).is_ok();
        if !rustix::process::geteuid().is_root()
            || !["bwrap", "podman", "crun", "curl"]
                .map(is_installed)
                .iter()
                .all(|&is| is)
        {
            skip("this needs root, bubblewrap, podman, crun and curl");
            return None;
        }
        let scratch = tempfile::tempdir_in("/tmp").unwrap();
        let mut command = Command::new(which::which("unshare").unwrap());
        command.args([
            "--mount",
            "--net",
            "--ipc",
            "--pid",
            "--fork",
            "--mount-proc",
            "--kill-child",
            "/bin/bash",
        ]);
        command.arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../tests/e2e/support/machine.sh"
        ));
        command
            .arg(scratch.path())
            .arg(&sandbox.home)
            .args([
                project_file("tests"),
                target_dir().join("tools"),
                target_dir().join("tmp"),
            ])
            .args(kits());
        let mut holder = command.env_clear().stdin(Stdio::piped()).spawn().unwrap();
        wait_until("the machine is up", || {
            assert!(
                holder.try_wait().unwrap().is_none(),
                "the machine did not start"
            );
            scratch.path().join("ready").exists()
        });

        let (home, spaces) = (sandbox.home.display(), format!("/proc/{}/ns", holder.id()));
        // What the test itself has written is given to the user first.
        let enter = format!(
            r#"#!/bin/sh
            /usr/bin/find {home} -uid 0 -exec /bin/chown -h 4242:4242 {{}} + 2>/dev/null
            exec /usr/bin/nsenter --mount={spaces}/mnt --net={spaces}/net --ipc={spaces}/ipc --pid={spaces}/pid_for_children \
                --setuid 4242 --setgid 4242 /usr/bin/env --chdir="$PWD" "$@""#
        );
        let wrapper = scratch.path().join("enter");
        // Another thread's fork could hold the file open, and keep it from being run.
        let mut writer = Command::new("/usr/bin/tee")
            .arg(&wrapper)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        writer
            .stdin
            .take()
            .unwrap()
            .write_all(enter.as_bytes())
            .unwrap();
        writer.wait().unwrap();
        std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755)).unwrap();
        sandbox.wrapper = Some(wrapper);
        // The cache that other tests share is root's.
        let cache = sandbox.home.join(".cache");
        let shared = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
        assert!(
            Command::new("/bin/cp")
                .arg("-r")
                .arg(shared)
                .arg(&cache)
                .status()
                .unwrap()
                .success()
        );
        sandbox.set("XDG_CACHE_HOME", cache);
        sandbox.set(
            "PATH",
            format!(
                "{}/bin:{}:/usr/bin:/bin",
                sandbox.home.display(),
                super::programs::search_path()
            ),
        );
        if isolation == Isolation::Container {
            sandbox.out(MAKE_IMAGE);
            sandbox.set("CTASK_IMAGE", IMAGE);
        }
        Some(Self {
            holder,
            _scratch: scratch,
        })
    }

    /// Returns the `[sandbox]` table, with `more` in it. A container is shown the host's programs.
    pub fn table(sandbox: &Sandbox, isolation: Isolation, more: &str) -> String {
        let own = [
            "/usr".into(),
            "/etc/alternatives".into(),
            target_dir().join("tools"),
            sandbox.home.join("bin"),
        ];
        let read = Vec::from_iter(
            kits()
                .into_iter()
                .chain(own)
                .filter(|_| isolation == Isolation::Container),
        );
        format!("[sandbox]\nread = {read:?}\n{more}\n")
    }
}

/// Returns where Node.js and Python are installed.
fn kits() -> [PathBuf; 2] {
    let real = |name| std::fs::canonicalize(target_dir().join("tools/bin").join(name)).unwrap();
    ["node", "python3"].map(|name| real(name).ancestors().nth(2).unwrap().into())
}

impl Drop for Machine {
    fn drop(&mut self) {
        drop(self.holder.stdin.take());
        self.holder.wait().unwrap();
    }
}
