use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

use super::programs::{fixture, search_path, skip};
use super::{Background, Output, eventually, wait_until};

const PLUGIN_INDEX: &str = ".local/share/ctask/plugin-index.json";

pub struct Sandbox {
    pub home: PathBuf,
    /// Where commands run, relative to the home.
    pub cwd: PathBuf,
    env: BTreeMap<String, OsString>,
    /// Every command is run through this one, if there is one.
    pub wrapper: Option<PathBuf>,
    _dir: tempfile::TempDir,
}

impl Sandbox {
    /// One that shares compiled plugins with the other tests.
    pub fn new() -> Self {
        fn share_cache(sandbox: &mut Sandbox) {
            sandbox.set(
                "XDG_CACHE_HOME",
                Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"),
            );
        }
        static WARM_INDEX: LazyLock<String> = LazyLock::new(|| {
            let mut sandbox = Sandbox::cold();
            share_cache(&mut sandbox);
            sandbox.drop_in("plain", "plain");
            sandbox.drop_in("trusted", "trusted");
            sandbox.ctask(&["doctor"]);
            for plugin in ["extender", "intruder", "scripted_policy"] {
                sandbox.drop_in(plugin, plugin);
            }
            sandbox.ctask(&["plugin", "list"]);
            sandbox.read(PLUGIN_INDEX)
        });
        let mut sandbox = Self::cold();
        share_cache(&mut sandbox);
        sandbox.write(PLUGIN_INDEX, &*WARM_INDEX);
        sandbox
    }

    /// One in which ctask has never run.
    pub fn cold() -> Self {
        // Directly under /tmp, to leave room in the names of sockets.
        let dir = tempfile::Builder::new()
            .prefix("ct")
            .tempdir_in("/tmp")
            .unwrap();
        let home = dir.path().canonicalize().unwrap();
        let mut sandbox = Self {
            home: home.clone(),
            cwd: PathBuf::new(),
            env: BTreeMap::new(),
            wrapper: None,
            _dir: dir,
        };
        sandbox.write(
            ".gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        );
        std::fs::create_dir(home.join("tmp")).unwrap();
        sandbox.set("PATH", format!("{}/bin:{}", home.display(), search_path()));
        sandbox.set("HOME", &home);
        for name in ["TMPDIR", "TMUX_TMPDIR", "XDG_RUNTIME_DIR"] {
            sandbox.set(name, home.join("tmp"));
        }
        let fixed = [
            ("SHELL", "/bin/sh"),
            ("TERM", "xterm-256color"),
            ("LANG", "C.UTF-8"),
            ("TZ", "UTC"),
            ("USER", "tester"),
        ];
        fixed
            .into_iter()
            .chain([("GIT_CONFIG_NOSYSTEM", "1")])
            .for_each(|(name, value)| sandbox.set(name, value));
        sandbox
    }

    /// One whose commands run in `~/repo`, a git repository with one commit.
    pub fn in_repository() -> Self {
        let mut sandbox = Self::new();
        sandbox.enter_new_repository();
        sandbox
    }

    pub fn enter_new_repository(&mut self) {
        self.sh("git init --quiet repo; cd repo; echo start >README; git add .; git commit --quiet -m Start").exits(0);
        self.cwd = "repo".into();
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.into(), value.into());
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(
            self.wrapper
                .as_ref()
                .map_or(program.as_ref(), |path| path.as_os_str()),
        );
        command
            .args(self.wrapper.as_ref().map(|_| &program))
            .args(args)
            .env_clear()
            .envs(&self.env)
            .current_dir(self.home.join(&self.cwd))
            .stdin(Stdio::null());
        command
    }

    pub fn start(&self, args: &[&str]) -> Background {
        Background::start(&mut self.command("ctask", args))
    }

    #[track_caller]
    pub fn ctask(&self, args: &[&str]) -> Output {
        self.start(args).finish()
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Output {
        self.ctask(args).exits(0)
    }

    #[track_caller]
    pub fn fails(&self, args: &[&str], message: &str) -> Output {
        self.ctask(args).exits(1).says(message)
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.ok(&[&["--json"], args].concat()).json()
    }

    /// Runs a script that stops at its first failure. `not COMMAND` fails if the command succeeds.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Output {
        let has_negation = script
            .split([';', '\n'])
            .any(|command| command.trim_start().starts_with("! "));
        assert!(
            !has_negation,
            "the shell goes on after `! COMMAND` whatever happens; use `not`"
        );
        let script = &format!("not() {{ if \"$@\"; then return 1; fi; }}\n{script}");
        Background::start(&mut self.command("sh", &["-ec", script])).finish()
    }

    /// The output of a script that must succeed.
    #[track_caller]
    pub fn out(&self, script: &str) -> String {
        self.sh(script).exits(0).stdout
    }

    /// Whether a script can have mounts of its own. If not, the test is named as skipped, or fails
    /// in CI.
    pub fn has_namespaces(&self) -> bool {
        let is_allowed = self.sh("unshare --map-root-user --mount true").code == Some(0);
        if !is_allowed {
            skip("user namespaces are not allowed");
        }
        is_allowed
    }

    /// A relative path starts at the home.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs_err::read_to_string(self.home.join(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.home.join(path).symlink_metadata().is_ok()
    }

    /// Waits until a file holds a whole line, and returns that.
    #[track_caller]
    pub fn await_line(&self, path: impl AsRef<Path>) -> String {
        let path = self.home.join(path);
        wait_until(&format!("{} is written", path.display()), || {
            std::fs::read(&path).is_ok_and(|text| text.ends_with(b"\n"))
        });
        self.read(path).trim_end().into()
    }

    #[track_caller]
    pub fn await_notice(&self, notice: &str) {
        let notices = || std::fs::read_to_string(self.home.join("notified")).unwrap_or_default();
        assert!(
            eventually(|| notices().contains(notice)),
            "no notice of {notice:?} among:\n{}",
            notices()
        );
    }

    /// Sets a value in a JSON file of settings.
    pub fn set_in_json(&self, path: &str, key: &str, value: Value) {
        let mut settings = if self.exists(path) {
            serde_json::from_str(&self.read(path)).unwrap()
        } else {
            Value::Null
        };
        settings[key] = value;
        self.write(path, settings.to_string());
    }

    pub fn configure(&self, toml: &str) {
        self.write(".config/ctask/config.toml", toml);
    }

    /// Puts a shell script on the PATH.
    pub fn program(&self, name: &str, script: &str) {
        // Written by another process: a descriptor of ours, inherited by a parallel test's fork,
        // would make it "busy".
        let source = self.write(
            format!("bin/{name}.source"),
            format!("#!/bin/sh\n{script}\n"),
        );
        std::fs::set_permissions(&source, PermissionsExt::from_mode(0o755)).unwrap();
        self.sh(&format!("cp ~/bin/{name}.source ~/bin/{name}"))
            .exits(0);
    }

    /// Installs `waiter`, an agent that writes its process id to `~/NAME.pid` and runs until
    /// `~/NAME.stop` exists or the sandbox is gone. NAME is its first argument.
    pub fn install_waiter(&self) {
        self.program(
            "waiter",
            r#"echo $$ >~/"$1.pid"; while [ -e ~/bin ] && [ ! -e ~/"$1.stop" ]; do sleep 0.02; done"#,
        );
    }

    /// Starts a session of the waiter, and returns it with the agent's process id.
    #[track_caller]
    pub fn start_waiter(&self, name: &str, args: &[&str]) -> (Background, u32) {
        self.install_waiter();
        let session = self.start(&[args, &["--agent", "waiter", "--", name]].concat());
        (
            session,
            self.await_line(format!("{name}.pid")).parse().unwrap(),
        )
    }

    pub fn drop_in(&self, plugin: &str, name: &str) {
        self.write(
            format!(".config/ctask/plugins/{name}.wasm"),
            std::fs::read(fixture(plugin)).unwrap(),
        );
    }

    /// Installs and grants a plugin from `tests/plugins`.
    pub fn install(&self, plugin: &str) -> Output {
        self.ok(&[
            "plugin",
            "install",
            "--yes",
            fixture(plugin).to_str().unwrap(),
        ])
    }

    /// Creates a workspace without a session, and returns its path.
    #[track_caller]
    pub fn workspace(&self, args: &[&str]) -> PathBuf {
        self.json(&[&["new", "--no-launch"], args].concat())["path"]
            .as_str()
            .unwrap()
            .into()
    }

    #[track_caller]
    pub fn names(&self, flags: &[&str]) -> Vec<String> {
        self.ok(&[&["list", "--names"], flags].concat())
            .stdout
            .lines()
            .map(String::from)
            .collect()
    }

    #[track_caller]
    pub fn summary(&self, workspace: &Path) -> Value {
        serde_json::from_str(&self.read(workspace.join(".ctask/last-session-summary.json")))
            .unwrap()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Every tmux server with a socket here was started by this test.
        let sockets = self
            .home
            .join(format!("tmp/tmux-{}", rustix::process::getuid().as_raw()));
        for socket in sockets.read_dir().into_iter().flatten().flatten() {
            let _ = self
                .command("tmux", &["-S"])
                .arg(socket.path())
                .arg("kill-server")
                .current_dir("/")
                .output();
        }
    }
}
