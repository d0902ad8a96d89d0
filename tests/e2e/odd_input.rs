//! Paths as people have them, and files far past any real size.

use std::time::{Duration, Instant};

use crate::needs;
use crate::support::{Sandbox, assert_has};

#[test]
fn everything_works_under_a_linked_root_with_spaces_and_accents() {
    needs!("git", "tmux");
    let mut sandbox = Sandbox::in_repository();
    sandbox.out(r#"cd ~; mkdir "réal 'place' #1"; ln -s "réal 'place' #1" "my línk"; mv repo "my línk/a répo""#);
    sandbox.cwd = "my línk/a répo".into();
    for (name, dir) in [
        ("CTASK_ROOT", "work spaces"),
        ("XDG_DATA_HOME", "däta"),
        ("XDG_CONFIG_HOME", "con fig"),
    ] {
        sandbox.set(name, sandbox.home.join("my línk").join(dir));
    }
    sandbox.set("CTASK_AGENT", "agent");
    sandbox.set("CTASK_NOTIFY_COMMAND", "true");
    // macOS refuses a name that is not UTF-8.
    let name = if cfg!(target_os = "linux") {
        r"caf\351"
    } else {
        "café"
    };
    sandbox.program(
        "agent",
        &format!(r#"echo "$CTASK_SESSION" >"$(printf '{name}')-$CTASK_SESSION""#),
    );

    sandbox.ok(&["new", "first", "--repo", "."]);
    assert_eq!(sandbox.json(&["session", "list"])[0]["files_changed"], 1);
    sandbox.ok(&["diff", "first", "--stat"]).prints("caf");
    sandbox.ok(&["merge", "first", "--commit", "First"]);
    sandbox.ok(&["delete", "first", "--force"]);
    sandbox
        .out("ctask todo add Second; ctask run; ctask task add Third; ctask run --tasks --jobs 2");
    sandbox.out("ctask schedule create --name Fourth --trigger x --tmux --prompt go; ctask schedule run fourth --wait; ctask merge r1");
    assert_eq!(
        sandbox.out("git log --format=%s; git ls-files | grep -c caf"),
        "Fourth\nThird\nSecond\nFirst\nStart\n4\n"
    );
    sandbox.out(
        r#"ctask new last --no-launch; cd "$CTASK_ROOT"/general/*last; ctask memory append note"#,
    );
    assert_has(
        &sandbox
            .ok(&[
                "resume",
                "last",
                "--agent",
                r#"sh -c 'cat "$CTASK_BRIEFING_FILE"'"#,
            ])
            .stdout,
        "> note",
    );
}

/// Also fails if the refusal takes more than 300 MB, or long enough to be quadratic.
fn refusal(sandbox: &Sandbox, command: &str) -> String {
    let began = Instant::now();
    let output = sandbox.sh(&format!("ulimit -d 300000; ctask {command}"));
    assert!(
        matches!(output.code, Some(0 | 1)) && began.elapsed() < Duration::from_secs(30),
        "{command}: {output:?}"
    );
    output.stderr
}

#[test]
fn oversized_and_overnested_files_are_refused_in_little_memory() {
    let sandbox = Sandbox::new();
    let yaml = sandbox.workspace(&["one"]).join("task.yaml");
    let grow = |path: std::path::PathBuf| {
        std::fs::File::create(path)
            .unwrap()
            .set_len(20 << 30)
            .unwrap()
    };
    let doubling: String = (1..40)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect();
    let bombs = [
        (format!("x: {}", "[".repeat(900_000)), "nested"),
        (format!("a0: &a0 x\n{doubling}agent: *a39\n"), "limit"),
    ];
    for (text, message) in bombs {
        sandbox.write(&yaml, text);
        assert_has(&refusal(&sandbox, "list"), message);
    }
    grow(yaml);
    assert_has(&refusal(&sandbox, "list"), "larger than the limit of 1 MB");

    grow(sandbox.home.join("huge"));
    assert_has(
        &refusal(
            &sandbox,
            "schedule create --name a --command true --trigger x --env-file huge",
        ),
        "limit of 1 MB",
    );
    assert_has(
        &refusal(
            &sandbox,
            "schedule trigger a --trigger x --event-id 1 --payload - <huge",
        ),
        "limit of 25 MB",
    );
    assert_has(&refusal(&sandbox, "plugin install huge"), "limit");

    sandbox.configure(&format!("x = {}", "[".repeat(900_000)));
    let message = refusal(&sandbox, "list");
    assert!(
        message.contains("cannot parse") && message.len() < 2000,
        "{}",
        message.len()
    );
    grow(sandbox.home.join(".config/ctask/config.toml"));
    assert_has(&refusal(&sandbox, "list"), "larger than the limit of 1 MB");
}
