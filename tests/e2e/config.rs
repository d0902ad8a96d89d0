//! Settings and doctor.

use crate::support::Sandbox;

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let mut sandbox = Sandbox::new();
    sandbox.configure("\u{feff}root = '~/my wörk'\r\nagent = 'echo file'\r\n");
    sandbox.ok(&["new", "x"]).prints("file\n");
    assert!(
        sandbox
            .workspace(&["y"])
            .starts_with(sandbox.home.join("my wörk"))
    );
    sandbox.set("CTASK_AGENT", "true");
    sandbox
        .ok(&["new", "x", "-a", "sh -c 'echo flag'"])
        .prints("flag\n");
    let doctor = sandbox
        .ok(&["doctor"])
        .prints("Setting agent: true (from CTASK_AGENT)")
        .prints("[PASS] Workspaces found: 1 task (0");
    doctor
        .prints("my wörk (from /")
        .prints("ctask/seed (default)")
        .prints(" passed, 0 failed\n");
}

#[test]
fn doctor_gives_a_fix_for_each_failure() {
    let mut sandbox = Sandbox::new();
    sandbox.set("CTASK_SEED_DIR", "/nonexistent");
    sandbox.configure("agnet = 'x'");
    let report = sandbox
        .ctask(&["doctor"])
        .exits(1)
        .prints("Default agent not found: claude")
        .prints("did you mean \"agent\"?");
    assert_eq!(
        (
            report.stdout.matches("[FAIL]").count(),
            report.stdout.matches("Fix: ").count()
        ),
        (3, 3)
    );
    assert!(!sandbox.exists("ai-workspaces"));
}

#[test]
fn a_bad_file_is_reported_with_its_place() {
    let sandbox = Sandbox::new();
    for (toml, message) in [
        ("\nroot = ~/x", "line 2"),
        ("root = 3", "must be text"),
        ("version = 2", "format version 2"),
    ] {
        sandbox.configure(toml);
        sandbox.fails(&["list"], message).says("config.toml");
        sandbox.ctask(&["doctor"]).exits(1).prints(message);
    }
}

#[test]
fn the_manual_has_every_setting() {
    let manual = include_str!("../../docs/configuration.md");
    let report = Sandbox::new()
        .ctask(&["doctor"])
        .prints("Setting root:")
        .stdout;
    for (setting, _) in report
        .lines()
        .filter_map(|row| row.split_once("] Setting ")?.1.split_once(':'))
    {
        assert!(
            manual.contains(&format!("\n| `{setting}` |")),
            "docs/configuration.md does not explain {setting}"
        );
    }
}
