//! Writing a plugin, from an empty directory to an installed file.

use super::plugin_limits::assert_skipped;
use crate::needs;
use crate::support::{Sandbox, assert_has, fixture, target_dir};

/// The three commands, and what the template promises.
fn make_hello(sandbox: &Sandbox, language: &str) {
    sandbox.ok(&["plugin", "new", "hello", "--lang", language]);
    sandbox.fails(&["plugin", "install", "hello"], "ctask plugin build hello");
    sandbox
        .ok(&["plugin", "build", "hello"])
        .prints("built ~/hello/hello.wasm");
    sandbox.ok(&["plugin", "install", "hello"]);
    assert_eq!(
        sandbox.read(sandbox.workspace(&["world"]).join("hello.md")),
        "Hello, world!\n"
    );
    sandbox
        .ctask(&["doctor"])
        .prints("[PASS] hello: ready to say hello");
    sandbox
        .ok(&["plugin", "test", "hello"])
        .prints("seed: ok\n  add hello.md (20 bytes): Hello, Plugin test!\\n\ncheck: ok\n");
}

pub fn install_rust(sandbox: &mut Sandbox) {
    let toolchain = std::env::var("CTASK_TEST_WASM_PATH").expect("run the tests with tests/run");
    sandbox.set(
        "PATH",
        format!(
            "{}:{toolchain}",
            env!("CARGO_BIN_EXE_ctask").trim_end_matches("ctask")
        ),
    );
    for (name, default) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        sandbox.set(
            name,
            std::env::var_os(name).unwrap_or(dirs::home_dir().unwrap().join(default).into()),
        );
    }
    // tests/run has already fetched and built the SDK's dependencies.
    sandbox.set("CARGO_NET_OFFLINE", "true");
    sandbox.set("CARGO_TARGET_DIR", target_dir().join("authoring"));
}

#[test]
fn in_rust() {
    let mut sandbox = Sandbox::new();
    install_rust(&mut sandbox);
    make_hello(&sandbox, "rust");
    assert!(sandbox.read("hello/src/lib.rs").lines().count() <= 15);
    sandbox
        .sh("cd hello; cargo test --release")
        .exits(0)
        .prints("1 passed");
}

#[test]
fn in_javascript() {
    needs!("jco");
    let sandbox = Sandbox::new();
    make_hello(&sandbox, "javascript");
    sandbox.out(r#"ctask plugin new dice --lang javascript
        sed -i 's/"ready to say hello"/`rolled ${Math.random()}`/' dice/plugin.js; ctask plugin build dice"#);
    let roll = || sandbox.out("ctask plugin test dice | grep 'rolled 0'");
    assert_ne!(roll(), roll());
}

/// Also the tests of WASI, which only a plugin like this one imports. They share one, since it is
/// slow to compile.
#[test]
fn in_python() {
    needs!("componentize-py");
    let sandbox = Sandbox::cold();
    sandbox.ok(&["plugin", "new", "p", "--lang", "python"]);
    let template = sandbox.read("p/app.py").replace(
        "from wit_world import",
        "import os, socket, sys, time\nfrom wit_world import",
    );
    sandbox.write(
        "p/app.py",
        template.replace(
            "        plan.add_file",
            "        exec(context.setting('code') or '')\n        plan.add_file",
        ),
    );
    sandbox.ok(&["plugin", "build", "p"]);
    sandbox.ok(&["plugin", "install", "p"]);
    assert_eq!(
        sandbox.read(sandbox.workspace(&["world"]).join("hello.md")),
        "Hello, world!\n"
    );

    let cases = [
        ("time.sleep(3600)", "passed its deadline of 1 s"),
        ("raise ValueError('why')", "ValueError: why"),
        ("open('/etc/passwd')", "FileNotFoundError"),
        ("os.environ['HOME']", "KeyError"),
        (
            "socket.socket().connect(('127.0.0.1', 9))",
            "PermissionError",
        ),
    ];
    for (code, cause) in cases {
        sandbox.configure(&format!(
            "[plugins.p]\ntimeout_seconds = 1\ncode = \"{code}\""
        ));
        assert_skipped(&sandbox, cause);
    }
    sandbox.configure("[plugins.p]\ncode = \"print('printed' + sys.stdin.read(), flush=True)\"");
    let quiet = sandbox.sh("echo input | ctask new --no-launch").exits(0);
    assert!(
        !quiet.stdout.contains("printed") && quiet.stderr.is_empty(),
        "{quiet:?}"
    );
    sandbox
        .sh("echo input | ctask plugin test p")
        .exits(0)
        .prints("  log: printed\n");
}

#[test]
fn a_missing_wasm_target_is_reported_with_its_fix() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["plugin", "new", "hello"]);
    sandbox.fails(&["plugin", "new", "hello"], "already exists");
    sandbox.fails(&["plugin", "build", "hello"], "rustc is not installed");
    // What rustc does for a target that it knows and does not have.
    sandbox.program(
        "rustc",
        "echo /toolchain/lib/rustlib/wasm32-unknown-unknown/lib",
    );
    sandbox.fails(
        &["plugin", "build", "hello"],
        "rustup target add wasm32-unknown-unknown",
    );
}

#[test]
fn a_test_shows_panics_and_logs_and_grants_nothing() {
    let mut sandbox = Sandbox::new();
    let file = fixture("trusted");
    let test = |sandbox: &Sandbox, flags: &[&str]| {
        sandbox.ctask(&[&["plugin", "test", file.to_str().unwrap()], flags].concat())
    };
    let report = test(
        &sandbox,
        &["--set", "trusted.seed=panic", "--set", "trusted.check=log"],
    )
    .exits(1)
    .stdout;
    assert_has(&report, "seed: failed: panicked at ");
    assert_has(&report, "  log: a line for the author\n");
    assert_has(&report, "Launch([\"trusted\", \"first\"])");

    let flags = ["--set", "trusted.run=sh,-c,touch ~/ran"];
    test(&sandbox, &flags).exits(1).says("--yes");
    assert!(!sandbox.exists("ran"));
    test(&sandbox, &[&flags[..], &["--yes"]].concat()).exits(0);
    assert!(
        sandbox.exists("ran")
            && !sandbox.exists(".config/ctask/grants.json")
            && !sandbox.exists("ai-workspaces")
    );

    sandbox.drop_in("plain", "p");
    sandbox.set("CTASK_PLUGIN_LOG", "1");
    sandbox
        .ok(&["new", "--no-launch", "--set", "p.seed=log"])
        .says("plugin p: a line for the author");
}
