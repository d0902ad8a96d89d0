//! `ctask todo` and `ctask run`, with a shell for an agent: each prompt is its script.

use serde_json::json;

use crate::needs;
use crate::support::{Sandbox, Terminal, assert_has, is_running};

/// The agent runs the first line of its prompt, and keeps the whole in `~/prompt`.
pub fn with_shell_agent() -> Sandbox {
    let mut sandbox = Sandbox::in_repository();
    sandbox.install_waiter();
    sandbox.program(
        "agent",
        r#"printf '%s\n' "$1" >~/prompt; eval "$(printf '%s\n' "$1" | grep -v '^Do task\|^$' | head -n 1)""#,
    );
    sandbox.set("CTASK_AGENT", "agent");
    sandbox.set("CTASK_NOTIFY_COMMAND", r#"echo "$2" >>~/notified"#);
    sandbox
}

pub fn queue(sandbox: &Sandbox, tasks: &[(&str, &str)]) {
    for (title, script) in tasks {
        sandbox.ok(&["todo", "add", title, script]);
    }
}

/// Adds a task to the graph, with any further flags of `task add`.
pub fn add_task(sandbox: &Sandbox, title: &str, script: &str, flags: &[&str]) {
    sandbox.ok(&[&["task", "add", title, "-d", script], flags].concat());
}

/// Each commit after the first, as its subject and its files.
pub fn commits(sandbox: &Sandbox) -> Vec<String> {
    let log = sandbox.out("git log --reverse --format=@%s --name-only");
    log.split('@')
        .skip(2)
        .map(|commit| commit.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

fn titles(sandbox: &Sandbox) -> Vec<String> {
    sandbox
        .json(&["todo", "list"])
        .as_array()
        .unwrap()
        .iter()
        .map(|todo| todo["title"].as_str().unwrap().into())
        .collect()
}

#[test]
fn added_text_comes_back_as_one_task() {
    let sandbox = Sandbox::in_repository();
    let tricky = "## Not a task\n\n```sh\nopen fence";
    sandbox.ok(&["todo", "add", "--plan", "Design", tricky]);
    sandbox.out("mkdir sub; cd sub; ctask todo add 'Fix the null pointer in the login handler. It crashes.' --plan-auto; ctask todo -C . add a b");
    let second = json!({"title": "Fix the null pointer in the login handler", "prompt": "Fix the null pointer in the login handler. It crashes.", "mode": "plan-auto", "ticked": false});
    assert_eq!(
        sandbox.json(&["todo", "list"]),
        json!([{"title": "Design", "prompt": tricky, "mode": "plan", "ticked": false}, second])
    );
    assert_eq!(sandbox.out("ctask todo list -C sub"), "1.  a\n");
    sandbox.write("repo/TODO.md", "## A\n```\n");
    sandbox.fails(&["todo", "add", "b"], "ends inside a code fence");
}

#[test]
fn each_task_gets_a_session_a_commit_and_an_entry() {
    let sandbox = with_shell_agent();
    let (head, tail) = ("\u{feff}# Plans\r\n\r\nkeep  \r\n", "<!-- ## off -->\r\n");
    let tasks = "## Same\r\necho 1 >>a; echo '## </details>'\r\n\r\n## Same\r\necho 2 >>a; git rm -q README\r\n## Idle\r\ntrue\r\n\
        ## Own\r\ntouch b; git add b; git commit -qm Mine; printf '# Later' >>TODO.md\r\n";
    sandbox.write("repo/TODO.md", [head, tasks, tail].concat());
    sandbox
        .ok(&["run"])
        .prints("Idle  no changes  —")
        .says("4 tasks done");

    assert_eq!(commits(&sandbox), ["Same a", "Same README a", "Mine b"]);
    assert_eq!(
        sandbox.read("repo/TODO.md"),
        [head, tail, "# Later"].concat()
    );
    let done = sandbox.read("repo/DONE.md");
    assert_eq!(
        done.lines()
            .filter(|line| line.starts_with("## "))
            .collect::<Vec<_>>(),
        ["## Same", "## Same", "## Idle", "## Own"]
    );
    assert_has(
        &done,
        &format!(
            "- **Commit:** {}",
            sandbox.out("git rev-parse --short HEAD")
        ),
    );
    assert_eq!(
        (
            done.matches("**Status:** completed").count(),
            sandbox.await_line("notified")
        ),
        (3, "4 tasks done".into())
    );
    assert_eq!(
        sandbox.out("git status --short; ctask session list | wc -l | tr -d ' '"),
        "?? DONE.md\n?? TODO.md\n4\n"
    );
}

#[test]
fn a_failed_task_is_committed_recorded_and_kept() {
    let sandbox = with_shell_agent();
    queue(
        &sandbox,
        &[
            (
                "Bad",
                r#"cat "${CTASK_BRIEFING_FILE:-/dev/null}" >>partial; echo so far; exit 3"#,
            ),
            ("Good", "cp $CTASK_BRIEFING_FILE good"),
        ],
    );
    sandbox.fails(&["run"], "exited with code 3");
    assert_eq!(
        (commits(&sandbox), titles(&sandbox).len()),
        (vec!["Bad (failed, partial work) partial".into()], 2)
    );
    assert_has(
        &sandbox.read("repo/DONE.md"),
        "**Status:** failed\n- **Error:** it exited with code 3",
    );
    sandbox.fails(&["run", "--keep-going"], "1 task done");
    assert_eq!(titles(&sandbox), ["Bad"]);
    assert_has(&sandbox.read("repo/partial"), "> so far");
    assert!(
        !sandbox.read("repo/good").contains("so far"),
        "only a retry gets a handoff"
    );
}

#[test]
fn verification_feeds_back_for_three_tries() {
    let sandbox = with_shell_agent();
    queue(&sandbox, &[("Grow", "echo x >>lines")]);
    sandbox.ok(&[
        "run",
        "--verify",
        "echo only $(wc -l <lines); test $(wc -l <lines) = 3",
    ]);
    assert_has(&sandbox.read("prompt"), "    only 2\n    (exit code 1)");
    queue(&sandbox, &[("Never", "echo x >>lines")]);
    sandbox.configure("verify = 'false'");
    sandbox.fails(&["run"], "still fails after 3 tries");
    assert_eq!(
        (commits(&sandbox).len(), sandbox.read("repo/lines").len()),
        (2, 12)
    );
}

#[test]
fn the_users_edits_stay_out_and_can_be_recovered() {
    let sandbox = with_shell_agent();
    sandbox.out(
        "for f in staged half both; do echo old >$f; done; git add .; git commit -qm Files
        echo mine >staged; echo one >half; git add staged half; echo two >half; echo mine >both; echo mine >loose",
    );
    queue(
        &sandbox,
        &[(
            "Work",
            r"echo agent >>both; touch loose 'new file'; touch $(printf 'odd\377')",
        )],
    );
    sandbox.ok(&["run"]).says("both, half, loose, staged");
    assert_eq!(commits(&sandbox)[1], r#"Work both new file "odd\377""#);
    assert_eq!(
        sandbox.out("git status --short"),
        "MM half\nM  staged\n?? DONE.md\n?? TODO.md\n?? loose\n"
    );
    assert_has(
        &sandbox.read("repo/DONE.md"),
        "also changed both, which had uncommitted edits",
    );
    let saved = sandbox
        .out("cd ~/.local/share/ctask/kept/edits-*/; cat both loose half .ctask-staged/half");
    assert_eq!(saved, "mine\nmine\ntwo\none\n");
}

#[test]
fn a_secret_holds_the_commit_across_restarts() {
    let sandbox = with_shell_agent();
    let key = "echo ghp_$(echo R8f2LqZ7xNw4Tb9KcV3mYs6HdJ1pGa5UeW0i)";
    queue(
        &sandbox,
        &[
            (
                "Leak",
                &format!("echo run >>~/runs; {key} >token; touch code"),
            ),
            (
                "Next",
                &format!("{key} >other; git add other; git commit -qm Own"),
            ),
        ],
    );
    for _ in 0..2 {
        sandbox
            .fails(&["run", "--keep-going"], "credential at token:1")
            .prints("held");
    }
    assert!(commits(&sandbox).is_empty());
    sandbox.out("rm token; touch users-own");
    sandbox.fails(&["run", "--accept-held"], "credential at other:1");
    sandbox.ok(&["run", "--accept-held"]);
    assert_eq!(
        (commits(&sandbox), sandbox.read("runs")),
        (vec!["Leak code".into(), "Own other".into()], "run\n".into())
    );
}

#[test]
fn a_failing_plugin_or_hook_leaves_the_work_intact() {
    let sandbox = with_shell_agent();
    sandbox.drop_in("plain", "p");
    queue(&sandbox, &[("Work", "echo x >file")]);
    sandbox.fails(
        &["run", "--set", "p.finalize=panic"],
        "held: plugin p, finalize hook",
    );
    sandbox.program("reject", "echo lint says no; exit 1");
    sandbox.out("mkdir -p .git/hooks; ln -s ~/bin/reject .git/hooks/pre-commit");
    sandbox.fails(&["run"], "lint says no");
    assert_eq!(
        sandbox.out("git status --short; rm .git/hooks/pre-commit"),
        "?? TODO.md\n?? file\n"
    );
    sandbox.ok(&["run"]);
    assert_eq!(
        (commits(&sandbox), sandbox.read("repo/file")),
        (vec!["Work file".into()], "x\n".into())
    );
}

#[test]
fn what_would_stall_is_reported_first() {
    let sandbox = with_shell_agent();
    queue(&sandbox, &[("Work", "touch file")]);
    sandbox.ctask(&["run", "-d", "-a", "nope"]).exits(127);
    sandbox
        .sh("cp TODO.md ~; ctask todo add --plan Later; ctask run || cp ~/TODO.md .")
        .says("cannot put it in plan mode");
    assert!(!sandbox.exists("repo/file"));
    sandbox.write(".gitconfig", "[user]\nuseConfigOnly = true\n");
    sandbox.fails(&["run", "-d"], "user.email");
    sandbox.ok(&["run", "--no-commit"]).prints("completed");
    assert!(commits(&sandbox).is_empty() && sandbox.exists("repo/file"));
}

#[test]
fn runaways_are_stopped() {
    let sandbox = with_shell_agent();
    queue(
        &sandbox,
        &[("Slow", "(setsid waiter daemon &); waiter agent")],
    );
    sandbox.fails(&["run", "--timeout", "1s"], "timed out");
    assert!(!is_running(
        sandbox.await_line("daemon.pid").parse().unwrap()
    ));

    sandbox.write("repo/TODO.md", "## Again\nctask todo add Again \"$1\"\n");
    sandbox.fails(&["run"], "keeps putting itself back");
    sandbox
        .ok(&["run", "--max-tasks", "2"])
        .says("2 tasks done");
    sandbox.write(
        "repo/TODO.md",
        "## Wander\ngit switch -qc other; touch file\n## Next\ntouch next\n",
    );
    sandbox.fails(&["run", "--keep-going"], "switched from main to other");
    assert!(commits(&sandbox).is_empty() && !sandbox.exists("repo/next"));
}

#[test]
fn a_detached_run_watches_and_is_stopped_and_taken_up() {
    needs!("tmux");
    let sandbox = with_shell_agent();
    sandbox.ok(&["run", "-d", "--watch"]);
    sandbox.fails(&["run"], "already going");
    queue(
        &sandbox,
        &[("Long", "echo x >>first; echo on screen; waiter agent")],
    );
    let agent = sandbox.await_line("agent.pid").parse().unwrap();
    let terminal = Terminal::open(&sandbox);
    terminal.run("ctask run --attach").sees("on screen");
    sandbox.ok(&["run", "--stop"]);
    terminal.sees("unfinished");
    assert!(!is_running(agent) && commits(&sandbox).is_empty());

    sandbox.out("touch users-own ~/agent.stop");
    terminal
        .run("ctask run")
        .sees("1 task done")
        .sees("exit=0.");
    assert_eq!(commits(&sandbox), ["Long first"]);
}

#[test]
fn it_works_from_the_shell_of_a_workspace() {
    let sandbox = with_shell_agent();
    let dir = sandbox.workspace(&["--project", "w"]);
    sandbox.program(
        "shell",
        "ctask todo add Work 'touch code; echo more >>../notes.md'; ctask run",
    );
    sandbox
        .sh("SHELL=shell ctask open w")
        .exits(0)
        .says("1 task done");
    assert_eq!(
        sandbox.out(&format!(
            "cd {}; test -f DONE.md; git ls-files",
            dir.display()
        )),
        "notes.md\nw/code\n"
    );
    let _busy = sandbox.start_waiter("agent", &["resume", "w"]);
    sandbox.fails(&["run", "-C", dir.to_str().unwrap()], "active session");
}

#[test]
fn edits_are_saved_with_no_commit_and_between_runs() {
    let sandbox = with_shell_agent();
    let saved = || sandbox.out("cat ~/.local/share/ctask/kept/edits-*/README | sort -u");
    sandbox.write("repo/README", "first\n");
    queue(&sandbox, &[("Undo", "git checkout README")]);
    sandbox
        .ok(&["run", "--no-commit"])
        .says("your uncommitted edits are saved in");
    assert_eq!(saved(), "first\n");

    sandbox.write("repo/loose", "");
    queue(
        &sandbox,
        &[(
            "Long",
            "test -e begun && echo agent >README || { touch begun; waiter agent; }",
        )],
    );
    let run = sandbox.start(&["run"]);
    sandbox.await_line("agent.pid");
    sandbox.ok(&["run", "--stop"]);
    run.finish();
    sandbox.write("repo/README", "second\n");
    sandbox.ok(&["run"]).says("also changed README");
    assert_eq!(saved(), "first\nsecond\n");
}
