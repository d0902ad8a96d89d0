//! Finding, listing, archiving and deleting workspaces.

use crate::needs;
use crate::support::{Sandbox, Terminal, assert_lacks};

#[test]
fn a_query_tries_the_name_then_the_slug_then_part_of_it() {
    let sandbox = Sandbox::new();
    let (short, long) = (
        sandbox.workspace(&["auth"]),
        sandbox.workspace(&["auth bug"]),
    );
    let path = |query| sandbox.ok(&["path", query]).stdout;
    assert_eq!(path("auth"), format!("{}\n", short.display()));
    assert_eq!(path("BUG"), format!("{}\n", long.display()));
    assert_eq!(
        path(long.file_name().unwrap().to_str().unwrap()),
        path("bug")
    );
    sandbox
        .fails(&["path", "aut"], "_auth-bug\n")
        .says("_auth\n");
    sandbox.fails(&["path", "zzz"], "No workspace matches \"zzz\".");
}

#[test]
fn an_empty_query_matches_nothing() {
    let sandbox = Sandbox::new();
    sandbox.workspace(&["the only one"]);
    for query in ["", " ", "/"] {
        sandbox.fails(&["delete", "--force", query], "No workspace matches");
    }
}

#[test]
fn the_list_is_ordered_by_update_and_filtered() {
    let sandbox = Sandbox::new();
    for args in [&["a"][..], &["b", "-c", "work"], &["c", "--project"]] {
        sandbox.workspace(args);
    }
    sandbox.ok(&["resume", "a", "--agent", "true"]);
    let slugs = |flags: &[&str]| {
        sandbox
            .names(flags)
            .iter()
            .map(|name| &name[11..])
            .collect::<String>()
    };
    assert_eq!(
        [slugs(&[]), slugs(&["--task"]), slugs(&["--projects"])],
        ["acb", "ab", "c"]
    );
    assert_eq!(
        [
            slugs(&["-c", "work"]),
            slugs(&["-n", "2"]),
            slugs(&["-c", "none"])
        ],
        ["b", "ac", ""]
    );
    let date = &sandbox.names(&[])[0][..10];
    sandbox
        .ok(&["list"])
        .prints(&format!("active  —  project  local  projects  {date}  c\n"));
    sandbox
        .ok(&["last", "--agent", "true"])
        .says("local :: a\n");
}

#[test]
fn each_name_resolves_to_one_workspace() {
    let mut sandbox = Sandbox::new();
    sandbox.set("CTASK_PROJECT_ROOT", sandbox.home.join("code"));
    let places = [
        &["-c", "one"][..],
        &["-c", "two"],
        &["--project"],
        &["--project", "-c", "two"],
    ];
    let mut paths = places.map(|place| {
        format!(
            "{}\n",
            sandbox.workspace(&[place, &["same"]].concat()).display()
        )
    });
    paths.reverse();
    assert_eq!(
        sandbox
            .names(&[])
            .iter()
            .map(|name| sandbox.ok(&["path", name]).stdout)
            .collect::<Vec<_>>(),
        paths
    );
}

#[test]
fn a_damaged_workspace_costs_one_warning() {
    let sandbox = Sandbox::new();
    let (bad, _) = (sandbox.workspace(&["bad"]), sandbox.workspace(&["good"]));
    for damage in [
        "slug: [unclosed\n",
        "",
        "schema_version: 9\nslug: x\n",
        &"[".repeat(500_000),
    ] {
        sandbox.write(bad.join("task.yaml"), damage);
        for args in [&["list"][..], &["resume", "good", "--agent", "true"]] {
            let output = sandbox.ok(args);
            assert!(
                matches!(output.warnings()[..], [only] if only.contains("_bad/task.yaml")),
                "{output:?}"
            );
        }
        sandbox
            .ctask(&["doctor"])
            .exits(1)
            .prints("[FAIL] Damaged workspace");
        assert!(sandbox.read(bad.join("task.yaml")) == damage);
    }
}

#[test]
fn an_older_file_opens_and_keeps_its_other_keys() {
    let sandbox = Sandbox::new();
    let yaml = "\u{feff}id: 7\r\nslug: old\r\ncreated_at: 2026-04-22T10:00:00Z\r\nstatus: Active\r\nextra: kept # note\r\n\
        agent:\r\n  type: custom\r\n  command: sh\r\n  args: [-c, echo $GREETING]\r\n  env: {GREETING: hello}\r\n";
    let file = sandbox.write("ai-workspaces/general/2026-04-22_old/task.yaml", yaml);
    sandbox.ok(&["list", "--task"]).prints("2026-04-22  old");
    sandbox.fails(&["resume", "old"], "GREETING=hello sh -c 'echo $GREETING'");
    sandbox.ok(&["archive", "old"]);
    assert!(
        sandbox
            .read(file)
            .contains("status: archived\r\nextra: kept # note\r\n")
    );
}

#[test]
fn archiving_hides_and_restoring_brings_back() {
    let sandbox = Sandbox::new();
    sandbox.workspace(&["old task"]);
    sandbox
        .ok(&["archive", "old"])
        .prints("[ctask] archived: general/");
    assert_eq!(
        (sandbox.names(&[]).len(), sandbox.names(&["--all"]).len()),
        (0, 1)
    );
    sandbox.ok(&["info", "old"]).prints("Status:    archived\n");
    sandbox.ok(&["notes", "old"]).prints("# old task\n");
    sandbox.fails(&["resume", "old", "--shell"], "ctask restore old");
    sandbox.fails(&["last"], "No active workspaces found.");
    for args in [
        &["open", "old"][..],
        &["archive", "old"],
        &["delete", "-f", "old"],
    ] {
        sandbox.fails(args, "No workspace matches");
    }
    sandbox.ok(&["open", "--all", "old"]);
    sandbox
        .ok(&["restore", "old"])
        .prints("[ctask] restored: general/")
        .prints("\n[ctask] status: active\n");
    sandbox.fails(&["restore", "old"], "already active");
}

#[test]
fn missing_notes_are_an_error() {
    let sandbox = Sandbox::new();
    std::fs::remove_file(sandbox.workspace(&["bare"]).join("notes.md")).unwrap();
    sandbox.fails(
        &["notes", "bare"],
        "[ctask] no notes.md found in workspace \"bare\"\n",
    );
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write(
        sandbox.workspace(&["big"]).join("notes.md"),
        "line\n".repeat(100_000),
    );
    assert_eq!(
        sandbox
            .sh("{ ctask notes big; echo $? >&2; } | head -n 1")
            .stderr,
        "0\n"
    );
}

#[test]
fn delete_asks_and_follows_no_link() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    let dir = sandbox.workspace(&["doomed"]);
    sandbox.write("precious/file", "kept");
    std::os::unix::fs::symlink(sandbox.home.join("precious"), dir.join("link")).unwrap();
    sandbox
        .fails(&["delete", "doomed"], "--force")
        .says("most recently updated");
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask delete doomed")
        .sees("[y/N]")
        .enter("")
        .sees("exit=1.");
    assert!(dir.exists());
    terminal
        .run("ctask delete doomed")
        .sees("[y/N]")
        .enter("y")
        .sees("exit=0.");
    assert_eq!(
        (
            dir.parent().unwrap().read_dir().unwrap().count(),
            sandbox.read("precious/file")
        ),
        (0, "kept".into())
    );
}

#[test]
fn deleting_a_linked_workspace_removes_only_the_link() {
    let sandbox = Sandbox::new();
    let dir = sandbox.workspace(&["moved"]);
    sandbox
        .sh(&format!(
            "mv {0} elsewhere; ln -s ~/elsewhere {0}",
            dir.display()
        ))
        .exits(0);
    sandbox.ok(&["delete", "-f", "moved"]).says("is a link");
    assert!(sandbox.exists("elsewhere/notes.md") && !sandbox.exists(dir));
}

#[test]
fn colour_is_for_terminals_only() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    assert_lacks(&sandbox.ctask(&["doctor"]).stdout, "\x1b");
    let terminal = Terminal::open(&sandbox);
    for (command, is_coloured) in [("ctask doctor", true), ("NO_COLOR=1 ctask doctor", false)] {
        terminal.run(command).sees("exit=");
        assert_eq!(
            terminal
                .tmux(&["capture-pane", "-p", "-e"])
                .contains("\x1b[31m"),
            is_coloured
        );
    }
}
