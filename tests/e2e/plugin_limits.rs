//! No plugin can take ctask down.

use crate::support::{Sandbox, assert_lacks, fixture, is_running, wait_until};

/// The workspace is still created, with one line that names the plugin, the hook and the cause.
#[track_caller]
pub fn assert_skipped(sandbox: &Sandbox, cause: &str) {
    let output = sandbox.ok(&["new", "--no-launch"]).prints("created");
    let is_the_line = |line: &str| line.contains("plugin p, seed hook: ") && line.contains(cause);
    assert!(
        matches!(output.warnings()[..], [line] if is_the_line(line)),
        "{cause}: {output:?}"
    );
    assert!(
        output
            .stderr
            .lines()
            .all(|line| line.starts_with("[ctask] "))
            && !output.stderr.contains('\x1b'),
        "{output:?}"
    );
}

#[track_caller]
fn assert_doctor_fails(sandbox: &Sandbox, cause: &str) {
    let report = sandbox.ctask(&["doctor"]).exits(1).stdout;
    assert!(
        report
            .lines()
            .any(|row| row.contains("[FAIL] plugin p") && row.contains(cause)),
        "{report}"
    );
}

#[test]
fn a_misbehaving_hook_is_cut_off() {
    let sandbox = Sandbox::new();
    sandbox.drop_in("plain", "p");
    let cases = [
        (
            "loop",
            "timeout_seconds = 0.2",
            "passed its deadline of 0.2 s",
        ),
        ("grow", "", "passed its memory limit of 128 MB"),
        ("grow", "memory_mb = 8", "passed its memory limit of 8 MB"),
        ("recurse", "", "ran out of stack"),
        ("panic", "", ": as asked"),
        (r"\u001b[2J\nforged line", "", r"\u{1b}[2J\nforged line"),
    ];
    for (fault, limit, cause) in cases {
        sandbox.configure(&format!(
            "[plugins.p]\nadd = 'a.md'\nseed = \"{fault}\"\ncheck = \"{fault}\"\n{limit}"
        ));
        assert_skipped(&sandbox, cause);
        assert_doctor_fails(&sandbox, cause);
    }
    sandbox.configure("[plugins.p]\nseed = 'flood'");
    assert_skipped(&sandbox, "passed its output limit of 16 MB");
    assert_eq!(sandbox.sh("ls ai-workspaces/*/*/[a0].md").stdout, "");
}

#[test]
fn the_default_deadline_is_five_seconds() {
    let sandbox = Sandbox::new();
    sandbox.drop_in("plain", "p");
    sandbox.configure("[plugins.p]\nseed = 'loop'");
    assert_skipped(&sandbox, "passed its deadline of 5 s");
}

#[test]
fn a_granted_program_ends_at_the_deadline_too() {
    let sandbox = Sandbox::new();
    sandbox.drop_in("trusted", "p");
    sandbox.ok(&["plugin", "grant", "p", "--yes"]);
    sandbox.configure(
        "[plugins.p]\ntimeout_seconds = 1\nrun = ['sh', '-c', 'sleep 100 & echo $! >~/pid; wait']",
    );
    assert_skipped(&sandbox, "passed its deadline");
    wait_until("its child is gone", || {
        !is_running(sandbox.await_line("pid").parse().unwrap())
    });
}

#[test]
fn a_file_that_cannot_load_is_skipped() {
    let sandbox = Sandbox::new();
    let plain = std::fs::read(fixture("plain")).unwrap();
    let future = |version| {
        wat::parse_str(format!(
            r#"(component (import "ctask:plugin/host@{version}" (instance)))"#
        ))
        .unwrap()
    };
    let cases = [
        (b"#!/bin/sh".to_vec(), "not a WebAssembly file"),
        (plain[..plain.len() / 2].to_vec(), "not a ctask plugin"),
        (
            wat::parse_str("(component)").unwrap(),
            "does not export ctask:plugin/describe",
        ),
        (future("2.0.0"), "needs plugin API 2.0.0"),
    ];
    for (bytes, cause) in cases {
        sandbox.write(".config/ctask/plugins/p.wasm", bytes);
        assert_skipped(&sandbox, cause);
        assert_doctor_fails(&sandbox, cause);
        assert_eq!(
            sandbox.ok(&["new", "-a", "touch x"]).warnings().len(),
            1,
            "once, not at every hook"
        );
    }
}

#[test]
fn of_two_plugins_writing_one_file_the_first_wins() {
    let sandbox = Sandbox::new();
    sandbox.drop_in("plain", "first");
    sandbox.drop_in("trusted", "p");
    sandbox.ok(&["plugin", "grant", "p", "--yes"]);
    sandbox.configure(
        "[plugins.first]\nadd = 'a.md'\ntext = 'first'\n[plugins.p]\nadd = ['b.md', 'a.md']",
    );
    assert_skipped(&sandbox, "\"a.md\" was already supplied by plugin first");
    assert_eq!(sandbox.sh("cat ai-workspaces/*/*/[ab].md").stdout, "first");
}

#[test]
fn a_plan_that_fails_half_way_is_undone() {
    let sandbox = Sandbox::new();
    sandbox.drop_in("plain", "p");
    sandbox.configure("[plugins.p]\nadd = ['docs/a.md', 'docs/a.md/b.md']");
    assert_skipped(&sandbox, "cannot write");
    assert_lacks(&sandbox.sh("ls ai-workspaces/*/*").stdout, "docs");
}

#[test]
fn notes_and_rows_cannot_drive_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.drop_in("plain", "p");
    sandbox.configure("[plugins.p]\nnote = \"\\u001b]0;x\\u0007\"\npass = \"a\\n  [PASS] forged\"");
    sandbox
        .ok(&["new", "-a", "touch x"])
        .says(r"p: \u{1b}]0;x\u{7} x");
    sandbox
        .ctask(&["doctor"])
        .prints(r"[PASS] p: a\n  [PASS] forged");
}

#[test]
#[cfg(target_os = "linux")]
fn plugins_run_where_address_space_is_limited() {
    let sandbox = Sandbox::cold();
    sandbox.drop_in("plain", "p");
    // Each of the compiler's threads takes some too.
    let new = |setting: &str| {
        sandbox.sh(&format!(
            "ulimit -v 3000000; RAYON_NUM_THREADS=2 ctask new -a 'touch made' --set {setting}"
        ))
    };
    assert!(
        new("p.note=saw")
            .exits(0)
            .says("p: saw made")
            .warnings()
            .is_empty()
    );
    new("p.seed=grow").exits(0).says("passed its memory limit");
}
