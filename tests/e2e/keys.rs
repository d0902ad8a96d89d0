//! Keys, which must reach neither a commit nor anything that ctask stores.

use crate::needs;
use crate::runner::{queue, with_shell_agent};
use crate::schedules::create;
use crate::support::{Sandbox, assert_has};

/// The second key begins with the first.
const ENV_FILE: &str = "SHORT_KEY=zebra-canary\nLONG_KEY=zebra-canary-longer\nGH_PAT=`okapi-canary`\n\
                        DATABASE_URL=postgres://app:tapir-canary@db/app\nNODE_ENV=production\n";
const ALL_VALUES: &str = "$SHORT_KEY $LONG_KEY $GH_PAT $DATABASE_URL $NODE_ENV";
/// This prints a made-up key of a known format. It is in two pieces, so that no prompt holds it.
const TOKEN: &str = "printf 'gh%s_%s\\n' p aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hJ2lM4";

fn with_keys(command: &str) -> Sandbox {
    let sandbox = with_shell_agent();
    sandbox.write("keys", ENV_FILE);
    create(&sandbox, "s", command, &["--env-file", "~/keys"]);
    sandbox
}

#[track_caller]
fn assert_nothing_leaked(sandbox: &Sandbox) {
    let search = "grep -rlas -e -canary -e '[*]-longer' ~/.local ~/notified DONE.md TODO.md .tasks";
    assert_eq!(sandbox.sh(search).stdout, "");
    assert_eq!(sandbox.out("git log --all --oneline -S-canary"), "");
}

#[test]
fn what_an_agent_says_or_stores_is_masked() {
    let sandbox = with_keys("ctask run --tasks t1");
    let script = format!(
        r#"all="{ALL_VALUES}"; ctask memory append "$all"; ctask task add "$all"; ctask todo add "$all"; touch work; echo "$all""#
    );
    sandbox.ok(&["task", "add", "Talk", "-d", &script]);
    sandbox.ok(&["schedule", "run", "s", "--wait"]);
    sandbox.ok(&["task", "show", "t1"]).prints("*** production");
    sandbox
        .ok(&["memory", "read", "--schedule", "s"])
        .prints("*** production");
    assert_nothing_leaked(&sandbox);
}

#[test]
fn what_a_hook_or_a_check_prints_is_masked() {
    let sandbox =
        with_keys("ctask run --verify 'ls ~/checked || { touch ~/checked; env; false; }'");
    sandbox.program("hook", "echo $LONG_KEY; false");
    sandbox.out("cp ~/bin/hook .git/hooks/pre-commit");
    queue(&sandbox, &[("Work", "touch work")]);
    sandbox
        .ctask(&["schedule", "run", "s", "--wait"])
        .exits(1)
        .prints("refused the commit: ****");
    assert_nothing_leaked(&sandbox);
}

#[test]
fn a_commit_that_adds_a_secret_is_held_even_in_a_run_by_hand() {
    let sandbox = with_keys("ctask run");
    queue(
        &sandbox,
        &[
            ("Mode", "echo $NODE_ENV >mode"),
            ("Leak", "echo $DATABASE_URL >debug"),
        ],
    );
    let held = "the value of DATABASE_URL is in debug";
    sandbox
        .ctask(&["schedule", "run", "s", "--wait"])
        .exits(1)
        .prints(held);
    sandbox.fails(&["run"], held);
    sandbox.out("echo clean >debug; ctask run; git cat-file -e HEAD:mode");
    assert_nothing_leaked(&sandbox);
}

#[test]
fn a_crash_leaves_no_secret_behind_even_if_the_key_has_been_changed() {
    let sandbox = with_keys("ctask resume w --headless --agent claude --prompt go");
    sandbox.workspace(&["w"]);
    sandbox.program(
        "claude",
        r#"echo '{"type":"assistant","message":{"content":[{"type":"text","text":"I used '$LONG_KEY'"}]}}' | tee ~/transcript
        for event in SessionStart UserPromptSubmit Stop; do
            echo '{"hook_event_name":"'$event'","session_id":"a","prompt":"go","transcript_path":"'$HOME'/transcript",
                "last_assistant_message":"I used '$LONG_KEY'"}' |
                env -i HOME=$HOME "$(which ctask)" __hook ~/.local/share/ctask/run/sessions/*/$CTASK_SESSION
        done
        kill -9 $PPID"#,
    );
    sandbox
        .ctask(&["schedule", "run", "s", "--wait"])
        .exits(137);
    assert_nothing_leaked(&sandbox);
    sandbox.write("keys", "LONG_KEY=another-one");
    sandbox.program("reader", "cat $CTASK_BRIEFING_FILE");
    sandbox
        .ok(&["resume", "w", "--agent", "reader"])
        .prints("I used ****");
    assert_nothing_leaked(&sandbox);
}

#[test]
fn a_key_in_any_commit_of_the_agents_holds_the_task() {
    let hidden = format!(
        "{TOKEN} >code; git add code; git commit -qm One; echo tidy >code; git commit -qam Two"
    );
    let in_message = format!(r#"git commit -qm "Tried $({TOKEN})" --allow-empty"#);
    for (script, place) in [
        (format!("cd lib; {hidden}"), "lib/code:1 (in commit "),
        (hidden, "code:1 (in commit "),
        (in_message, "a commit's message"),
    ] {
        let sandbox = with_shell_agent();
        sandbox.out("git init -q ~/lib; git -C ~/lib commit -qm Start --allow-empty");
        sandbox.out(
            "git -c protocol.file.allow=always submodule -q add ~/lib lib; git commit -qm Lib",
        );
        sandbox.ok(&["task", "add", "Work", "-d", &script]);
        sandbox.fails(&["run", "--tasks", "--jobs", "2"], place);
        sandbox.fails(&["merge", "t1"], "is held");
        assert_eq!(sandbox.out("git log -1 --format=%s"), "Lib\n");
    }
}

#[test]
fn a_key_in_the_report_holds_the_task_and_the_next_run_leaves_the_report_out() {
    for run in [&["run", "--tasks"][..], &["run", "--tasks", "--jobs", "2"]] {
        let sandbox = with_shell_agent();
        sandbox.ok(&["task", "add", "Work", "-d", &format!("touch work; {TOKEN}")]);
        sandbox.out("git add .; git commit -qm Tasks");
        sandbox.fails(run, "credential at .tasks/tasks.json");
        sandbox.ok(run).says("the agent's report was left out");
        assert_eq!(
            sandbox.out("git cat-file -e HEAD:work; git log --all --oneline -Sghp_"),
            ""
        );
    }
}

#[test]
fn a_big_file_is_scanned_to_its_end_or_holds_the_commit() {
    let sandbox = with_shell_agent();
    sandbox.write("big", "a line of a log\n".repeat(2_200_000));
    sandbox.configure("[plugins.secret-scan]\ntimeout_seconds = 100");
    queue(
        &sandbox,
        &[("Log", &format!("cp ~/big log; {TOKEN} >>log"))],
    );
    sandbox.fails(&["run"], "credential at log:2200001");
    sandbox.configure("[plugins.secret-scan]\ntimeout_seconds = 2");
    sandbox.fails(&["run"], "the commit is held");
    sandbox.out("head -c 40000000 /dev/zero >log; ctask run");
}

#[test]
fn a_headless_agents_output_is_not_stored_and_its_leftover_child_delays_nothing() {
    needs!("du");
    let sandbox = with_shell_agent();
    sandbox.workspace(&["w"]);
    let script = "waiter child & head -c 50000000 /dev/zero; du -sm ~/.local/share/ctask/run ~/tmp | cut -f 1 >~/sizes; echo The end";
    sandbox
        .ok(&["resume", "w", "--headless", "--prompt", script])
        .prints("The end");
    sandbox.write("child.stop", "");
    assert!(
        sandbox
            .read("sizes")
            .lines()
            .all(|megabytes| megabytes.parse::<u32>().unwrap() < 5)
    );
    assert_has(&sandbox.out("ctask session list"), "exit 0");
}

#[test]
fn a_hold_outlasts_a_change_of_the_key() {
    let sandbox = with_keys("ctask run");
    queue(&sandbox, &[("Leak", "touch $GH_PAT")]);
    sandbox
        .ctask(&["schedule", "run", "s", "--wait"])
        .prints("GH_PAT is in the name of ****");
    sandbox.write("keys", "GH_PAT=another-one");
    sandbox.fails(&["run"], "the env file has changed");
    sandbox.out("mv okapi-canary plain; ctask run --accept-held");
}

#[test]
fn a_key_that_a_git_hook_adds_holds_the_commit() {
    let sandbox = with_shell_agent();
    sandbox.program("hook", &format!("{TOKEN} >generated; git add generated"));
    sandbox.out("cp ~/bin/hook .git/hooks/pre-commit");
    queue(&sandbox, &[("Work", "touch work")]);
    sandbox.fails(&["run"], "credential at generated:1");
    assert_eq!(
        sandbox.out("git log --oneline -Sghp_; git diff --cached"),
        ""
    );
    sandbox.out("rm generated .git/hooks/pre-commit; ctask run; git cat-file -e HEAD:work");
}

#[test]
fn commits_that_the_agent_only_pulled_hold_nothing() {
    let sandbox = with_shell_agent();
    sandbox.out(&format!(
        "git clone -q . ~/team; git remote add origin ~/team; cd ~/team; {TOKEN} >fixture; git add .; git commit -qm Fixture"
    ));
    queue(&sandbox, &[("Pull", "git pull -q origin main; touch work")]);
    sandbox.ok(&["run"]);
}
