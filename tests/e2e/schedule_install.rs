//! `schedule install`. The real tools check what it generates; the commands that would change this machine are stand-ins.

use crate::needs;
use crate::support::{Sandbox, assert_has};

/// With ctask in a directory whose name every format has to escape.
fn awkward() -> (Sandbox, String) {
    let mut sandbox = Sandbox::new();
    let dir = sandbox.home.join(r#"a b%c$d'e"f&<g\\h"#);
    std::fs::create_dir(&dir).unwrap();
    assert!(
        sandbox
            .command("cp", &[env!("CARGO_BIN_EXE_ctask")])
            .arg(&dir)
            .status()
            .unwrap()
            .success()
    );
    sandbox.set("AWKWARD", dir.join("ctask"));
    sandbox.program("claude", "");
    (sandbox, dir.join("ctask").display().to_string())
}

#[test]
fn the_crontab_keeps_the_users_entries_and_its_line_ticks() {
    needs!("crontab");
    let (mut sandbox, _) = awkward();
    sandbox.set("XDG_DATA_HOME", sandbox.home.join("100% data"));
    let real = sandbox.out("which crontab");
    let stand_in = r#"if [ "$1" = -l ]; then cat ~/table; else cat >~/new && REAL -n ~/new && mv ~/new ~/table; fi"#;
    sandbox.program("crontab", &stand_in.replace("REAL", real.trim()));
    let mine = "# mine\nMAILTO=me\n5 4 * * * ctask schedule tick\n";
    sandbox.write("table", mine);
    sandbox
        .ok(&["schedule", "install", "--print"])
        .prints("schedule tick");
    sandbox
        .sh(r#""$AWKWARD" schedule install; "$AWKWARD" schedule install"#)
        .exits(0)
        .prints("cron now keeps time");
    let table = sandbox.read("table");
    let line = table.strip_prefix(mine).unwrap();
    assert_eq!(line.lines().count(), 1);
    assert_has(line, &format!(":{}/bin:", sandbox.home.display()));
    // As cron does before it hands the line to the shell.
    sandbox.write(
        "job",
        line.strip_prefix("* * * * * ")
            .unwrap()
            .replace(r"\\", r"\")
            .replace(r"\%", "%"),
    );
    sandbox.out("env -i PATH=/usr/bin:/bin /bin/sh job");
    assert!(sandbox.exists("100% data/ctask/run/last-tick"));
    sandbox.ctask(&["doctor"]).prints("cron is keeping time");
    sandbox.ok(&["schedule", "uninstall"]);
    assert_eq!(sandbox.read("table"), mine);

    sandbox.program(
        "crontab",
        r#"[ "$1" = -l ] && echo 'Permission denied' >&2 && exit 1; cat >~/table"#,
    );
    sandbox.fails(&["schedule", "install"], "cannot read your crontab");
    assert_eq!(sandbox.read("table"), mine);
}

#[test]
fn the_systemd_unit_is_valid_and_outlasts_a_logout() {
    needs!("systemd-analyze");
    let (mut sandbox, _) = awkward();
    sandbox.set("XDG_DATA_HOME", sandbox.home.join("100% \"data\""));
    for tool in ["systemctl", "loginctl"] {
        sandbox.program(tool, r#"echo "$*" >>~/calls"#);
    }
    sandbox.program("crontab", "");
    sandbox
        .sh(r#""$AWKWARD" schedule install"#)
        .exits(0)
        .prints("systemd now keeps time");
    let unit = ".config/systemd/user/ctask-schedule.service";
    assert_has(&sandbox.read(unit), "KillMode=process");
    assert_has(&sandbox.read("calls"), "enable-linger");
    assert_eq!(
        sandbox.out(&format!(
            "systemd-analyze --user verify ~/{unit} 2>&1 | grep ctask || true"
        )),
        ""
    );
    let loaded = sandbox.out(&format!(
        "SYSTEMD_LOG_LEVEL=debug systemd-analyze --user verify ~/{unit} 2>/dev/null"
    ));
    assert_has(&loaded, "/100% \"data\"\n");
    sandbox.ok(&["schedule", "uninstall"]);
    assert!(!sandbox.exists(unit) && sandbox.read("calls").contains("disable --now"));

    sandbox.program("loginctl", "exit 1");
    sandbox
        .ok(&["schedule", "install"])
        .prints("cron now keeps time");
}

#[test]
fn the_launchd_list_parses_and_spares_the_runs() {
    needs!("python3");
    let (mut sandbox, program) = awkward();
    sandbox.set("XDG_DATA_HOME", sandbox.home.join("data"));
    sandbox.program("launchctl", r#"[ "$1" != list ]"#);
    sandbox.fails(
        &["schedule", "install", "--with", "launchd"],
        "launchd has not loaded",
    );
    sandbox.program("launchctl", "");
    sandbox.out(r#""$AWKWARD" schedule install --with launchd"#);
    let read =
        "import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], 'rb'))))";
    let plist = sandbox
        .sh(&format!(
            "python3 -c \"{read}\" ~/Library/LaunchAgents/*.plist"
        ))
        .exits(0)
        .json();
    assert_eq!(
        plist["ProgramArguments"],
        serde_json::json!([program, "schedule", "daemon"])
    );
    assert_eq!(plist["AbandonProcessGroup"], true);
}
