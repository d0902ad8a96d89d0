//! Each hook, shown by a real compiled plugin.

use crate::support::{Sandbox, assert_has};

#[test]
fn a_dropped_in_plugin_seeds_after_the_seed_directories() {
    let sandbox = Sandbox::cold();
    sandbox.drop_in("plain", "hello");
    sandbox.write(".config/ctask/seed/mine.md", "seeded");
    sandbox.configure("[plugins.hello]\nadd = ['docs/hello.md']");
    assert_eq!(sandbox.read(sandbox.workspace(&["First"]).join("docs/hello.md")), "First");
    let project = sandbox.workspace(&["--project", "app", "--set", "hello.in_launch_dir=1"]);
    assert_eq!(sandbox.read(project.join("app/docs/hello.md")), "app");
    sandbox.ok(&["new", "--no-launch", "--set", "hello.add=mine.md"]).says("already supplied by general seed");
}

#[test]
fn finalize_hooks_run_in_name_order_and_add_notes_and_files() {
    let sandbox = Sandbox::new();
    for name in ["b", "a"] {
        sandbox.drop_in("plain", name);
    }
    sandbox.configure("[plugins.b]\nnote = 'saw'\n[plugins.a]\nnote = 'saw'\nadd_after = 'report.md'");
    let dir = sandbox.workspace(&["work"]);
    sandbox.ok(&["resume", "work", "-a", "touch x"]).says("[ctask] a: saw x\n[ctask] b: saw x\n");
    assert_has(&sandbox.read(dir.join("logs/sessions.log")), "Note: a: saw x\n");
    assert_eq!(sandbox.read(dir.join("report.md")), "after");
    assert!(sandbox.ok(&["open", "work", "--no-plugins"]).warnings().is_empty());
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
    sandbox.program("agent", r#"echo "$FROM_PLUGIN $WRAPPED $* $(cat "$CTASK_BRIEFING_FILE")""#);
    if !crate::support::has("tmux") {
        return;
    }
    crate::support::Terminal::open(&sandbox)
        .run("ctask new x -a agent")
        .sees("Allow it?")
        .enter("y")
        .sees("value yes extra mind");
}
