//! Writing a plugin, from an empty directory to an installed file.

use super::plugin_limits::assert_skipped;
use crate::needs;
use crate::support::{Sandbox, assert_has, fixture, target_dir};

/// The three commands, and what the template promises.
fn make_hello(sandbox: &Sandbox, language: &str) {
    sandbox.ok(&["plugin", "new", "hello", "--lang", language]);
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

    make_command(
        &sandbox,
        "rust",
        "src/lib.rs",
        r#"s/    let name/    println!("{}", 6 * 7); &/"#,
    );
    sandbox.out("echo stale >greet/sdk/wit/host.wit; ctask plugin test greet");
    sandbox.out("echo broken >>greet/src/lib.rs");
    sandbox.fails(
        &["plugin", "install", "--yes", "greet/greet.wasm"],
        "the build failed",
    );
    for hook in ["observe", "source", "policy"] {
        sandbox.ok(&["plugin", "new", hook, "--hook", hook]);
        sandbox.ok(&["plugin", "test", hook]).prints(": ok");
    }
}

/// `edit` is a sed script that makes the command print 42 for its author.
fn make_command(sandbox: &Sandbox, language: &str, source: &str, edit: &str) {
    sandbox.ok(&[
        "plugin", "new", "greet", "--hook", "command", "--lang", language,
    ]);
    assert!(sandbox.read(format!("greet/{source}")).lines().count() <= 15);
    sandbox.ok(&["plugin", "install", "--yes", "greet"]);
    assert_eq!(sandbox.ok(&["greet", "you"]).stdout, "Hello, you!\n");
    sandbox.out(&format!("sed -i '{edit}' greet/{source}"));
    sandbox
        .ok(&["plugin", "test", "greet", "--", "greet", "me"])
        .prints("command (greet): ok\n  log: 42\n  print: Hello, me!\n");
}

/// Makes the plugin `all`, with every hook that API 1.1 brought, out of the templates.
fn make_all(sandbox: &Sandbox, language: &str, join: &str) {
    sandbox.out(&format!(
        "for hook in command observe source policy; do ctask plugin new $hook --hook $hook --lang {language}; done
         cp -r command all; {join}
         {{ echo 'package local:plugin; world plugin {{'; cat */wit/world.wit | grep include | sort -u; echo '}}'; }} >world
         sed 's/@1.1.0/@1.0.0/' world >all/wit/world.wit"
    ));
    sandbox.write(
        "calls.json",
        r#"[{"kind": "execute", "command": "npm publish"}]"#,
    );
    sandbox
        .ok(&["plugin", "test", "all", "--calls", "calls.json"])
        .prints("print: Hello, world!")
        .prints("save last: example: t1")
        .prints("emit new-day 2")
        .prints("deny: only a person publishes");
}

#[test]
fn the_new_hooks_in_javascript() {
    needs!("jco");
    let sandbox = Sandbox::new();
    make_command(
        &sandbox,
        "javascript",
        "plugin.js",
        "s/    plan.print/    console.log(6 * 7); &/",
    );
    let join = r#"for hook in observe source policy; do sed 1,/^}/d $hook/plugin.js >>all/plugin.js; done
        sed -i 's/manifest.command/manifest.observe("*"); manifest.state(); manifest.trigger("new-day"); &/' all/plugin.js"#;
    make_all(&sandbox, "javascript", join);
}

#[test]
fn the_new_hooks_in_python() {
    needs!("componentize-py");
    let join = r#"{ sed s/^@describe.guest// observe/app.py source/app.py policy/app.py; cat command/app.py; } >all/app.py
        sed -i 's/manifest.command/manifest.observe("*"); manifest.state(); manifest.trigger("new-day"); &/' all/app.py"#;
    make_all(&Sandbox::cold(), "python", join);
}

#[test]
fn a_test_plays_a_recorded_session_and_canned_replies() {
    let mut sandbox = Sandbox::new();
    sandbox.install("my_agent");
    sandbox.program("my-agent", "echo ANSWER 4");
    sandbox.set("CTASK_PLUGIN_RECORD", "session.jsonl");
    sandbox.ok(&[
        "new",
        "w",
        "-a",
        "my-agent",
        "--headless",
        "--prompt",
        "sum",
    ]);
    let test = |plugin, flags: &[&str]| {
        sandbox.ctask(
            &[
                &["plugin", "test", fixture(plugin).to_str().unwrap()],
                flags,
            ]
            .concat(),
        )
    };
    test("my_agent", &["--replay", "session.jsonl"])
        .exits(0)
        .prints("Reported(\"4\")")
        .prints("agent (exit): ok\n  Succeed");

    sandbox.write(
        "replies.json",
        r#"[{"method": "POST", "url": "https://example.com/a", "status": 201, "body": {"id": 1}}]"#,
    );
    let fetch = |step| {
        test(
            "extender",
            &[
                "--hook",
                "command",
                "--http",
                "replies.json",
                "--set",
                "extender.url=https://example.com",
                "--",
                "do",
                step,
            ],
        )
    };
    fetch("fetch|POST|https://example.com/a/b")
        .exits(0)
        .prints("print: (201, ");
    fetch("fetch|GET|https://example.com/a")
        .exits(1)
        .prints("no canned reply");
    test("extender", &["--set", "extendr.url=x"])
        .exits(1)
        .says("is named \"extender\"");

    sandbox.out("ctask events >events.jsonl");
    test(
        "extender",
        &["--hook", "observe", "--events", "events.jsonl"],
    )
    .exits(0)
    .prints("observe (workspace.created): ok");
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
        "from wit.exports",
        "import os, socket, sys, time\nfrom wit.exports",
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
