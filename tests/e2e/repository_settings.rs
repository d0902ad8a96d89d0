//! `.ctask.toml`: trusting it, and what it sets.

use crate::needs;
use crate::runner::{add_task, commits, queue, with_shell_agent};
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks};

fn with_settings(toml: &str) -> Sandbox {
    let sandbox = with_shell_agent();
    sandbox.write("repo/.ctask.toml", toml);
    sandbox
        .sh("git add .ctask.toml && git commit -q --amend --no-edit && ctask trust --yes")
        .exits(0);
    sandbox
}

#[test]
fn nothing_counts_until_it_is_trusted_and_no_change_goes_unseen() {
    needs!("tmux");
    let sandbox = with_shell_agent();
    sandbox.configure("verify = 'false'\nsetup_command = 'touch ~/users'");
    sandbox.write(
        "repo/.ctask.toml",
        "verify = 'touch ~/checked'\nsetup_command = ''\n",
    );
    queue(&sandbox, &[("One", "touch a"), ("Two", "touch b")]);
    for command in [
        &["run"][..],
        &["run", "--dry-run"],
        &["new", "w", "--repo", "."],
    ] {
        sandbox.fails(command, "ctask trust");
    }
    sandbox
        .fails(&["trust"], "pass --yes")
        .says("touch ~/checked");
    assert!(!sandbox.exists("checked") && sandbox.names(&[]).is_empty());
    sandbox.ok(&["trust", "--yes"]);
    sandbox.ok(&["run", "--max-tasks", "1"]);
    sandbox.workspace(&["w", "--repo", "."]);
    assert!(sandbox.exists("checked") && !sandbox.exists("users"));

    sandbox.sh("rm .ctask.toml").exits(0);
    sandbox.fails(&["run"], "has been removed");
    sandbox.write("repo/.ctask.toml", "verfy = 'true'");
    sandbox.fails(&["trust", "--yes"], "did you mean");
    sandbox.write(
        "repo/.ctask.toml",
        "verify = 'true'\r\nsetup_command = ''\r\n",
    );
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask run --headless")
        .sees("- verify = 'touch ~/checked'")
        .sees("+ verify = 'true'")
        .sees("[y/N]")
        .enter("y")
        .sees("exit=0.");
}

#[test]
fn an_agents_copy_is_never_read_and_a_task_that_edits_it_is_held() {
    let sandbox = with_settings("verify = 'test ! -e bad'\n");
    let worktree = sandbox.workspace(&["w", "--repo", "."]).join("repo");
    sandbox.write(worktree.join(".ctask.toml"), "verify = 'true'\n");
    sandbox.write(worktree.join("TODO.md"), "## Bad\ntouch bad\n");
    sandbox
        .ctask(&["run", "-C", worktree.to_str().unwrap()])
        .exits(1)
        .says("still fails");
    add_task(&sandbox, "Edit", "echo '# x' >>.ctask.toml", &[]);
    sandbox
        .ctask(&["run", "--tasks", "-j", "2"])
        .exits(1)
        .says("changed .ctask.toml");
    assert!(commits(&sandbox).is_empty());
}

#[test]
fn each_worktree_has_its_own_port_from_set_up_to_teardown() {
    let log = |step: &str| {
        format!("echo {step} $CTASK_PORT >>~/on_$(git branch --show-current | tr / _)")
    };
    let sandbox = with_settings(&format!(
        "setup_command = '{}'\nverify = '{}'\nteardown_command = '{}'\nbranch_prefix = 'me/'\nagent = 'own'\n[agents.own]\ncommand = 'agent'\n",
        log("up"),
        log("check"),
        log("down")
    ));
    sandbox
        .sh(&format!(
            "env -u CTASK_AGENT ctask new a --repo . --headless --prompt '{}; touch x'",
            log("agent")
        ))
        .exits(0);
    add_task(&sandbox, "B", &format!("{}; touch y", log("agent")), &[]);
    sandbox.ok(&["merge", "a", "--commit", "X"]);
    sandbox.ok(&["run", "--tasks", "-j", "2"]);
    sandbox.ok(&["delete", "a", "--force"]);
    // A merge is checked in a worktree of its own, on no branch.
    let steps = [
        ("on_me_a", "up agent down"),
        ("on_me_t1-b", "up agent check down"),
        ("on_", "up check down"),
    ];
    let ports = steps.map(|(name, steps)| {
        let logged = sandbox.read(name);
        let port: u16 = logged.split_whitespace().nth(1).unwrap().parse().unwrap();
        assert_eq!(
            logged,
            steps
                .split(' ')
                .map(|step| format!("{step} {port}\n"))
                .collect::<String>()
        );
        port
    });
    assert!(ports[0].abs_diff(ports[1]) >= 10);
}

#[test]
fn a_merge_is_checked_as_it_would_land() {
    let sandbox =
        with_settings("setup_command = 'touch ~/ready'\nverify = 'test ! -e a -o ! -e b'\n");
    for name in ["a", "b"] {
        sandbox.ok(&[
            "new",
            name,
            "--repo",
            ".",
            "--headless",
            "--prompt",
            &format!("touch {name}"),
        ]);
    }
    sandbox.ok(&["merge", "a", "--commit", "A"]);
    sandbox.fails(
        &["merge", "b", "--commit", "B"],
        "fails on the merged result",
    );
    assert_eq!(commits(&sandbox), ["A a"]);
    assert_eq!(sandbox.out("git worktree list | wc -l").trim(), "3");
    sandbox.ok(&["merge", "b", "--no-verify"]);
    assert!(sandbox.exists("repo/b"));
}

#[test]
fn init_proposes_what_the_project_uses() {
    for (files, expected) in [
        ("touch Cargo.toml Cargo.lock", "verify = \"cargo test\""),
        (
            r#"echo '{"scripts":{"test":"x"}}' >package.json; touch package-lock.json"#,
            "setup_command = \"npm ci\"",
        ),
        (
            r#"echo '{"scripts":{"test":"x"}}' >package.json; touch pnpm-lock.yaml"#,
            "verify = \"pnpm test\"",
        ),
        (
            "echo pytest >pyproject.toml; touch uv.lock",
            "verify = \"uv run pytest\"",
        ),
        ("touch go.mod", "verify = \"go test ./...\""),
        (
            "touch go.mod; echo 'test: all' >Makefile",
            "verify = \"make test\"",
        ),
        ("true", "# verify"),
    ] {
        let sandbox = Sandbox::in_repository();
        sandbox.sh(files).exits(0);
        sandbox.ok(&["init"]);
        assert_has(&sandbox.read("repo/.ctask.toml"), expected);
        assert!(sandbox.exists("repo/.tasks/tasks.json"));
        sandbox.ok(&["trust"]);
    }
    let sandbox = Sandbox::in_repository();
    sandbox.write("repo/.ctask.toml", "verify = 'from a clone'");
    sandbox.fails(&["init"], "not trusted");
    assert_eq!(sandbox.read("repo/.ctask.toml"), "verify = 'from a clone'");
}

#[test]
fn a_repositorys_memory_reaches_its_workspaces_and_jobs() {
    let sandbox = with_shell_agent();
    sandbox.ok(&["memory", "append", "Mind the gap"]);
    let keep = "cp $CTASK_BRIEFING_FILE ~/briefing";
    sandbox.ok(&[
        "new",
        "w",
        "--repo",
        ".",
        "--headless",
        "--prompt",
        &format!("{keep}; ctask task add Gadget"),
    ]);
    assert_has(&sandbox.read("briefing"), "Mind the gap");
    sandbox.ok(&["resume", "w", "--headless", "--no-tasks", "--prompt", keep]);
    assert_lacks(&sandbox.read("briefing"), "Tasks added");
    add_task(&sandbox, "Job", "cp $CTASK_BRIEFING_FILE ~/jobs", &[]);
    sandbox.ok(&["run", "--tasks", "t2", "-j", "2"]);
    assert_has(&sandbox.read("jobs"), "Mind the gap");
}

#[test]
fn no_check_is_skipped_or_fooled_and_a_failed_set_up_is_torn_down() {
    let sandbox = Sandbox::in_repository();
    sandbox.write("repo/.ctask.toml", "verify = 'test -e ignored'\nsetup_command = 'test ! -e ~/fail'\nteardown_command = 'touch ~/torn'");
    sandbox.out("echo ignored >.gitignore; git add .; git commit --quiet -m Settings; ctask trust --yes; touch ~/fail");
    sandbox.fails(
        &["new", "failed", "--repo", ".", "--no-launch"],
        "setup_command failed",
    );
    assert!(sandbox.exists("torn"));

    sandbox.out(
        "rm ~/fail; ctask new w --repo . --no-launch; cd $(ctask path w)/repo; touch ignored new",
    );
    sandbox.fails(
        &["merge", "w", "--commit", "New"],
        "fails on the merged result",
    );

    sandbox.out("git clone --quiet . ~/other; cd ~/other; ctask trust --yes; ctask new both --repo . --repo ~/repo --no-launch");
    sandbox
        .sh("cd $(ctask path both)/repo; ctask todo add One; ctask run -a true")
        .exits(1)
        .says("checks would be skipped");
}
