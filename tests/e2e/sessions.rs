//! What a session records, and how sessions keep out of each other's way.

use rustix::process::Signal;
use serde_json::json;

use crate::needs;
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks, is_running, signal, wait_until};

#[test]
fn a_session_is_summarised_and_logged() {
    let sandbox = Sandbox::new();
    let dir = sandbox.workspace(&["work"]);
    sandbox.write(dir.join(".gitignore"), "build/\n");
    sandbox.program(
        "agent",
        "test -f .ctask/session.json -a -f .ctask/manifest-start.json || exit 1
        echo new >new.txt; echo more >>notes.md; rm CLAUDE.md; mkdir build; touch build/ignored; exit 7",
    );
    sandbox
        .ctask(&["resume", "work", "--agent", "agent --key=SECRET"])
        .exits(7)
        .says("Added: new.txt");

    let summary = sandbox.summary(&dir);
    let fields = [
        "files_added",
        "files_modified",
        "files_deleted",
        "notes_updated",
        "exit_code",
        "agent",
    ];
    assert_eq!(
        json!(fields.map(|key| &summary[key])),
        json!([["new.txt"], ["notes.md"], ["CLAUDE.md"], true, 7, "agent"])
    );
    assert_eq!(
        summary["end_manifest"]["files"].as_array().unwrap().len(),
        3
    );
    assert_has(
        &sandbox.read(dir.join("logs/sessions.log")),
        "Added: new.txt\nModified: notes.md\nDeleted: CLAUDE.md\n",
    );
    assert!(
        !dir.join(".ctask/session.json").exists()
            && !dir.join(".ctask/manifest-start.json").exists()
    );
    sandbox.sh("grep -r SECRET ai-workspaces .local").exits(1);
    let next = sandbox
        .ok(&["open", "work"])
        .says("[ctask] ~/ai-workspaces/general/")
        .says("Last session: ")
        .says(", agent)\n");
    assert!(next.warnings().is_empty());
}

#[test]
fn the_agent_gets_variables_arguments_and_the_prompt() {
    let sandbox = Sandbox::new();
    sandbox.program(
        "agent",
        r#"printf '<%s>' "$@" $CTASK_TASK $CTASK_MODE $CTASK_CATEGORY $CTASK_TYPE $CTASK_LAUNCH_DIR
        test "$CTASK_WORKSPACE/$CTASK_LAUNCH_DIR" = "$PWD" -a "$CTASK_ROOT" = ~/ai-workspaces"#,
    );
    let output = sandbox.ok(&[
        "new",
        "--project",
        "p",
        "-a",
        "./bin/agent 'a b'",
        "--prompt",
        "-$(x)",
        "--",
        "--flag",
        "",
    ]);
    output.prints("<a b><--flag><><-$(x)><p><local><projects><project><p>");
    sandbox
        .ok(&["resume", "p", "--", "again"])
        .prints("<a b><again><p>");
}

#[test]
fn changes_between_sessions_are_pointed_out() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    let dir = sandbox.workspace(&["work", "-a", "true"]);
    sandbox.ok(&["resume", "work"]);
    sandbox.write(dir.join("one.txt"), "");
    sandbox
        .ok(&["resume", "work"])
        .says("changed since the last session\n  Added: one.txt");
    sandbox.write(dir.join("two.txt"), "");
    Terminal::open(&sandbox)
        .run("ctask resume work")
        .sees("Added: two.txt")
        .sees("[Y/n]")
        .enter("n")
        .sees("exit=1.");
    assert!(
        sandbox
            .ok(&["resume", "work", "--force"])
            .warnings()
            .is_empty()
    );
}

#[test]
fn an_active_session_guards_its_workspace() {
    let sandbox = Sandbox::new();
    let dir = sandbox.workspace(&["busy"]);
    let (session, _) = sandbox.start_waiter("first", &["resume", "busy"]);
    sandbox.ok(&["info", "busy"]).prints(&format!(
        "Session:      active\n  Mode:       direct\n  Owner:      pid {}\n",
        session.child.id()
    ));
    sandbox.ok(&["list"]).prints("active  direct  task");
    // As `git clean -x` would.
    std::fs::remove_dir_all(dir.join(".ctask")).unwrap();
    sandbox.fails(&["resume", "busy", "-a", "true"], "--force");
    sandbox.fails(&["archive", "busy"], "active session");
    sandbox.fails(&["delete", "--force", "busy"], "active session");
    sandbox.write("first.stop", "");
    session.finish().exits(0);
    sandbox
        .ctask(&["resume", "busy", "--agent", "ctask delete --force busy"])
        .exits(1)
        .says("inside its own session");
}

#[test]
fn of_simultaneous_sessions_one_starts() {
    let sandbox = Sandbox::new();
    sandbox.install_waiter();
    sandbox.workspace(&["race", "-a", "waiter agent"]);
    let mut racers: Vec<_> = (0..6).map(|_| sandbox.start(&["resume", "race"])).collect();
    wait_until("five give up", || {
        racers
            .iter_mut()
            .filter_map(|racer| racer.child.try_wait().unwrap())
            .count()
            == 5
    });
    sandbox.write("agent.stop", "");
    assert_eq!(
        racers
            .into_iter()
            .map(|racer| racer.finish().code.unwrap())
            .sum::<i32>(),
        5
    );
}

#[test]
fn a_forced_session_leaves_the_first_intact() {
    let sandbox = Sandbox::new();
    let dir = sandbox.workspace(&["shared"]);
    let lease_holder = || {
        serde_json::from_str::<serde_json::Value>(&sandbox.read(dir.join(".ctask/session.json")))
            .unwrap()["pid"]
            .clone()
    };
    let (first, _) = sandbox.start_waiter("first", &["resume", "shared"]);
    sandbox.write(dir.join("early.txt"), "");
    sandbox.ok(&["open", "shared", "--force"]);
    assert_eq!(lease_holder(), first.child.id());

    let (third, _) = sandbox.start_waiter("third", &["resume", "shared", "--force"]);
    sandbox.write("first.stop", "");
    first.finish().exits(0).says("Added: early.txt");
    assert_eq!(lease_holder(), third.child.id());
    sandbox.write("third.stop", "");
    third.finish().exits(0);
    assert_eq!(
        sandbox
            .read(dir.join("logs/sessions.log"))
            .matches("== Session")
            .count(),
        3
    );
}

#[test]
fn a_killed_session_is_stale_at_once_and_finalized_by_the_next_command() {
    let sandbox = Sandbox::new();
    let dir = sandbox.workspace(&["crash"]);
    let (session, agent) = sandbox.start_waiter("agent", &["resume", "crash"]);
    sandbox.write(dir.join("work.txt"), "");
    drop(session);
    sandbox
        .ok(&["info", "crash"])
        .prints("Session:      active")
        .prints(&format!("pid {agent}\n"));
    sandbox.fails(&["delete", "--force", "crash"], "active session");

    signal(agent, Signal::KILL);
    wait_until("the agent is gone", || !is_running(agent));
    sandbox.ok(&["list"]).prints("active  stale  task");
    assert!(
        sandbox
            .ok(&["open", "crash"])
            .says("did not end cleanly")
            .warnings()
            .is_empty()
    );
    let log = sandbox.read(dir.join("logs/sessions.log"));
    assert!(
        log.find("crashed").unwrap() < log.find("Added: work.txt").unwrap()
            && log.matches("== Session").count() == 2,
        "{log}"
    );
}

#[test]
fn another_machines_lease_counts_while_it_is_fresh() {
    let sandbox = Sandbox::new();
    let dir = sandbox.workspace(&["synced"]);
    let lease = |age| {
        let beat = chrono::Utc::now() - chrono::TimeDelta::seconds(age);
        let lease = json!({"pid": 1, "hostname": "laptop", "mode": "direct", "started_at": beat, "last_heartbeat_at": beat});
        sandbox.write(dir.join(".ctask/session.json"), lease.to_string());
    };
    sandbox.write(
        dir.join(".ctask/manifest-start.json"),
        r#"{"captured_at": "2027-01-01T00:00:00Z", "files": []}"#,
    );
    sandbox.fails(&["delete", "--force", "synced"], "manifest-start.json");
    lease(5);
    sandbox.fails(&["open", "synced"], "pid 1 on laptop");
    lease(90);
    sandbox.ok(&["open", "synced"]).says("did not end cleanly");
    sandbox.write(dir.join(".ctask/session.json"), "{malformed");
    sandbox
        .ok(&["info", "synced"])
        .prints("Session:      stale");
    sandbox.ok(&["delete", "--force", "synced"]);
}

#[test]
fn the_lease_has_a_heartbeat() {
    let sandbox = Sandbox::new();
    let lease = sandbox.workspace(&["long"]).join(".ctask/session.json");
    let _session = sandbox.start_waiter("agent", &["resume", "long"]);
    let first = sandbox.read(&lease);
    wait_until("the lease is renewed", || sandbox.read(&lease) != first);
}

#[test]
fn the_workspace_cannot_choose_what_runs_or_where() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    let file = sandbox
        .workspace(&["cloned", "-a", "true"])
        .join("task.yaml");
    let original = sandbox.read(&file);
    sandbox.write(&file, original.replace("agent: 'true'", "agent: touch ran"));
    sandbox.fails(
        &["resume", "cloned", "--force"],
        "did not choose here: touch ran",
    );
    Terminal::open(&sandbox)
        .run("ctask resume cloned")
        .sees("Run it?")
        .enter("y")
        .sees("Added: ran");
    sandbox.ok(&["resume", "cloned"]);

    std::os::unix::fs::symlink("/", file.with_file_name("out")).unwrap();
    for launch_dir in ["..", "/tmp", "out"] {
        sandbox.write(&file, format!("{original}launch_dir: {launch_dir}\n"));
        sandbox.fails(&["open", "cloned"], "leads outside the workspace");
    }
}

#[test]
fn a_link_cannot_redirect_the_log() {
    let sandbox = Sandbox::new();
    sandbox.workspace(&["linked"]);
    sandbox.write("profile", "mine");
    let output = sandbox
        .ok(&[
            "resume",
            "linked",
            "-a",
            "sh -c 'ln -s ~/profile logs/sessions.log'",
        ])
        .says("not a regular file");
    assert_lacks(&output.stderr, "not recorded");
    assert_eq!(sandbox.read("profile"), "mine");
}

#[test]
fn a_failed_headless_run_exits_1_and_keeps_the_agents_code() {
    let sandbox = Sandbox::new();
    let dir = sandbox.workspace(&["work"]);
    sandbox.fails(
        &[
            "resume",
            "work",
            "--headless",
            "--prompt=x",
            "-a",
            "sh -c 'exit 144'",
        ],
        "exited with code 144",
    );
    assert_eq!(sandbox.summary(&dir)["exit_code"], 144);
}

#[test]
fn the_summary_ignores_exactly_what_git_does() {
    crate::needs!("git");
    let sandbox = Sandbox::new();
    sandbox.write(".config/git/ignore", "*.global\n");
    let dir = sandbox.workspace(&["--project", "work"]);
    sandbox.program(
        "agent",
        r"printf '*.log\n!keep.log\n!keep.global\n/top\nbuild/\n' >.gitignore; echo '*.own' >>../.git/info/exclude
        git init -q inner; echo '*.inner' >inner/.git/info/exclude
        for dir in . build inner inner/deep $(echo a b c d e f g h i j k l m n o p q | sed 's/[a-z]/many\/&/g'); do
            mkdir -p $dir; (cd $dir; touch x.rs x.log keep.log top x.own x.global keep.global x.inner; ln -s .. up)
        done
        printf '!x.log\n*.rs\n' >many/c/.gitignore",
    );
    sandbox.ok(&["resume", "work", "-a", "agent"]);
    let untracked = sandbox.out(&format!(
        "cd {}; {{ git ls-files --others --exclude-standard work | grep -v '/$'
        git -C work/inner ls-files --others --exclude-standard | sed 's|^|work/inner/|'; }} | sort",
        dir.display()
    ));
    assert_has(&untracked, "work/many/c/x.log\n");
    assert_eq!(
        sandbox.summary(&dir)["files_added"],
        serde_json::json!(untracked.lines().collect::<Vec<_>>())
    );
}

#[test]
fn a_session_that_removes_the_metadata_says_so() {
    let sandbox = Sandbox::new();
    let dir = sandbox.workspace(&["work"]);
    sandbox
        .ok(&["resume", "work", "-a", "rm task.yaml"])
        .says("task.yaml is gone");
    sandbox.write(
        dir.join("task.yaml"),
        "slug: work\ncreated_at: 2027-01-02\n",
    );
    sandbox.ok(&["path", "work"]);
}
