//! Each hook, shown by a real compiled plugin.

use crate::support::{Sandbox, assert_has};

#[test]
fn a_dropped_in_plugin_seeds_after_the_seed_directories() {
    let sandbox = Sandbox::cold();
    sandbox.drop_in("plain", "hello");
    sandbox.write(".config/ctask/seed/mine.md", "seeded");
    sandbox.configure("[plugins.hello]\nadd = ['docs/hello.md']");
    assert_eq!(
        sandbox.read(sandbox.workspace(&["First"]).join("docs/hello.md")),
        "First"
    );
    let project = sandbox.workspace(&["--project", "app", "--set", "hello.in_launch_dir=1"]);
    assert_eq!(sandbox.read(project.join("app/docs/hello.md")), "app");
    sandbox
        .ok(&["new", "--no-launch", "--set", "hello.add=mine.md"])
        .says("already supplied by general seed");
}

#[test]
fn finalize_hooks_run_in_name_order_and_add_notes_and_files() {
    let sandbox = Sandbox::new();
    for name in ["b", "a"] {
        sandbox.drop_in("plain", name);
    }
    sandbox
        .configure("[plugins.b]\nnote = 'saw'\n[plugins.a]\nnote = 'saw'\nadd_after = 'report.md'");
    let dir = sandbox.workspace(&["work"]);
    sandbox
        .ok(&["resume", "work", "-a", "touch x"])
        .says("[ctask] a: saw x\n[ctask] b: saw x\n");
    assert_has(
        &sandbox.read(dir.join("logs/sessions.log")),
        "Note: a: saw x\n",
    );
    assert_eq!(sandbox.read(dir.join("report.md")), "after");
    assert!(
        sandbox
            .ok(&["open", "work", "--no-plugins"])
            .warnings()
            .is_empty()
    );
}

#[test]
fn check_hooks_add_doctor_rows() {
    let sandbox = Sandbox::new();
    sandbox.drop_in("plain", "probe");
    sandbox.configure("agent = 'true'\n[plugins.probe]\npass = 'fine'\nfail = 'broken'");
    sandbox
        .ctask(&["doctor"])
        .exits(1)
        .prints("[PASS] probe: fine\n")
        .prints("[FAIL] probe: broken\n         Fix: mend it\n");
}

#[test]
fn a_granted_pre_launch_hook_changes_the_launch() {
    let sandbox = Sandbox::new();
    sandbox.drop_in("trusted", "tweak");
    sandbox.configure("[plugins.tweak]\nenv = 'value'\narg = 'extra'\ncontext = 'mind'\nwrap = ['env', 'WRAPPED=yes']");
    sandbox.program(
        "agent",
        r#"echo "$FROM_PLUGIN $WRAPPED $* $(cat "$CTASK_BRIEFING_FILE")""#,
    );
    sandbox.ok(&["plugin", "grant", "tweak", "--yes"]);
    sandbox
        .ok(&["new", "x", "-a", "agent"])
        .prints("value yes extra mind");
}

#[test]
fn an_adapter_can_launch_twice_and_answer_late() {
    let sandbox = Sandbox::new();
    sandbox.drop_in("trusted", "agent");
    sandbox.ok(&["plugin", "grant", "agent", "--yes"]);
    sandbox.program("agent", r#"echo "$1 $($HOOK ping)""#);
    sandbox
        .ok(&[
            "new",
            "x",
            "-a",
            "agent",
            "--set",
            "agent.twice=1",
            "--set",
            "agent.delay=20",
        ])
        .prints("first late\nsecond late\n");
}

#[test]
fn categories_limit_where_a_plugin_applies() {
    let sandbox = Sandbox::new();
    sandbox.drop_in("plain", "my_docs");
    sandbox.configure("[plugins.my-docs]\nadd = 'a.md'\ncategories = ['Work']");
    assert!(sandbox.workspace(&["-c", "work"]).join("a.md").exists());
    assert!(!sandbox.workspace(&[]).join("a.md").exists());
    sandbox.fails(
        &["new", "--no-launch", "--set", "my-doc.add=x"],
        "did you mean \"my-docs\"?",
    );
}

#[test]
fn a_dry_run_shows_files_suppliers_and_the_command() {
    let sandbox = Sandbox::new();
    sandbox.drop_in("trusted", "extra");
    sandbox.ok(&["plugin", "grant", "extra", "--yes"]);
    sandbox.write(".config/ctask/seed/mine.txt", "");
    sandbox.program("claude", "touch ~/ran");
    sandbox
        .configure("[plugins.extra]\nappend = 'CLAUDE.md'\narg = '--model=opus'\nenv = 'SECRET'");
    let output = sandbox.ok(&[
        "new",
        "--dry-run",
        "--project",
        "demo",
        "--prompt",
        "hi there",
    ]);
    let output = output
        .prints("CLAUDE.md   built-in, then plugin extra\n")
        .prints("mine.txt    general seed\n")
        .prints("FROM_PLUGIN");
    let output = output
        .prints("claude '--settings=RUNTIME/private/settings.json'")
        .prints("'--model=opus' -- 'hi there'\n");
    assert!(
        !output.stdout.contains("SECRET")
            && !sandbox.exists("ai-workspaces")
            && !sandbox.exists("ran")
    );
}
