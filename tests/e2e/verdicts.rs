//! Which tasks a run takes, which agent gets each, and when it calls one done.

use serde_json::json;

use crate::needs;
use crate::runner::{add_task, commits, queue, with_shell_agent};
use crate::support::{Terminal, assert_has, assert_lacks};

#[test]
fn a_question_keeps_its_task_open_and_the_others_go_on() {
    for flags in [&[][..], &["--jobs", "2"]] {
        let sandbox = with_shell_agent();
        add_task(
            &sandbox,
            "Store",
            "echo 'Redis or Mongo? I cannot go on.'",
            &[],
        );
        add_task(&sandbox, "Use it", "touch used", &["-b", "t1"]);
        add_task(
            &sandbox,
            "Half",
            "touch half; printf 'Begun.\\nNEEDS INPUT: Name the port.'",
            &[],
        );
        add_task(&sandbox, "Other", "touch other; echo 'Anything else?'", &[]);
        let run = [&["--json", "run", "--tasks", "--verify", "true"], flags].concat();
        let summary = sandbox.ctask(&run).exits(1).json();
        let mut tasks = summary["tasks"].as_array().unwrap().iter();
        let half = tasks.find(|task| task["task"] == "t3").unwrap();
        assert_eq!(
            [&half["verdict"], &half["question"]],
            ["needs_input", "Name the port."]
        );

        let list = "○ t1 - Store [needs input]\n○ t2 - Use it [blocked by: t1]\n○ t3 - Half [needs input]\n● t4 - Other\n";
        assert_eq!(sandbox.out("ctask task list"), list);
        assert_eq!(
            sandbox.json(&["task", "show", "t1"])["question"],
            "Redis or Mongo? I cannot go on."
        );
        assert_has(
            &sandbox.read("notified"),
            "t1 Store: needs input: Redis or Mongo?",
        );
        assert_has(
            &sandbox.out("git log --all --format=%s"),
            "Half (needs input, partial work)",
        );
    }
}

#[test]
fn a_scheduled_question_is_not_asked_again_by_a_retry() {
    let sandbox = with_shell_agent();
    sandbox.out("ctask schedule create --name s --trigger t --retries 2 --prompt 'echo >>~/tries; echo Which one?'");
    sandbox.ctask(&["schedule", "run", "s", "--wait"]).exits(1);
    assert_eq!(sandbox.read("tries"), "\n");
    sandbox
        .ok(&["report"])
        .prints("r1 s: needs input")
        .prints("Which one?");
}

#[test]
fn a_ticked_section_is_skipped_and_stays() {
    let sandbox = with_shell_agent();
    let done = "## Done\r\n\r\n- [x] build\r\n  * [X] test\r\n";
    sandbox.write(
        "repo/TODO.md",
        format!("{done}## Next\r\ntouch a\r\n- [x] one\r\n- [ ] two\r\n"),
    );
    assert_eq!(
        sandbox.out("ctask todo list"),
        "1.  Done  (all ticked, so skipped)\n2.  Next\n"
    );
    sandbox.ok(&["run"]).says("1 task done");
    assert_eq!(sandbox.read("repo/TODO.md"), done);
}

#[test]
fn a_task_that_edits_its_own_heading_runs_once() {
    for (script, is_cut) in [
        ("s/^## Work/## Work again/", true),
        ("s/^## Work/## Work again/; s/;$/ ;/", false),
    ] {
        let sandbox = with_shell_agent();
        queue(
            &sandbox,
            &[
                ("Work", &format!("echo >>runs; sed -i '{script}' TODO.md;")),
                ("Next", "touch b"),
            ],
        );
        sandbox.ok(&["run"]).says("2 tasks done");
        assert_eq!(sandbox.read("repo/runs"), "\n");
        assert_eq!(sandbox.read("repo/TODO.md").is_empty(), is_cut);
    }
}

#[test]
fn a_prompt_that_cannot_be_passed_fails_alone() {
    let sandbox = with_shell_agent();
    sandbox.write(
        "repo/TODO.md",
        format!(
            "## Long\n{}\n## Nul\na\0b\n## Fine\ntouch a\n",
            "word ".repeat(100_000)
        ),
    );
    sandbox
        .fails(&["run"], "its prompt is too long")
        .says("its prompt has a NUL");
    assert_eq!(commits(&sandbox), ["Fine a"]);
}

#[test]
fn beads_gates_and_the_children_of_deferred_parents_are_not_ready() {
    let sandbox = with_shell_agent();
    let issue = |id: &str, status: &str, kind: &str, link: &str, target: &str| {
        let links = Vec::from_iter(
            (!link.is_empty()).then(|| json!({"depends_on_id": target, "type": link})),
        );
        json!({"id": id, "title": id, "status": status, "issue_type": kind, "dependencies": links})
            .to_string()
            + "\n"
    };
    let issues = [
        issue("p-gate", "open", "gate", "", ""),
        issue("p-deploy", "open", "task", "blocks", "p-gate"),
        issue("p-epic", "deferred", "epic", "", ""),
        issue("p-child", "open", "task", "parent-child", "p-epic"),
        issue("p-grandchild", "open", "task", "parent-child", "p-child"),
    ];
    sandbox.write("issues.jsonl", issues.concat());
    assert_eq!(
        sandbox.out("ctask task import ~/issues.jsonl >/dev/null; ctask task list --ready"),
        ""
    );
    assert_has(
        &sandbox.out("ctask task complete t1; ctask task list --ready"),
        "p-deploy",
    );
}

#[test]
fn silence_ends_a_try_and_any_output_does_not_count_as_silence() {
    let sandbox = with_shell_agent();
    let chatter = "for i in 1 2 3 4 5 6 7 8 9 10 11 12; do echo . >&2; sleep 0.5; done; touch a";
    queue(
        &sandbox,
        &[("Chatty", chatter), ("Mute", "touch b; waiter mute")],
    );
    sandbox.fails(
        &["run", "--stall", "4s"],
        "it stalled, with no sign of life for 4s",
    );
    assert_eq!(
        commits(&sandbox),
        ["Chatty a", "Mute (failed, partial work) b"]
    );
}

#[test]
fn half_an_hour_of_silence_is_notified() {
    needs!("faketime");
    let sandbox = with_shell_agent();
    let wait = "until grep -qs silent ~/notified; do sleep 1; done";
    queue(&sandbox, &[("Slow", wait)]);
    sandbox.out("faketime -f '+0 x1000' ctask run --no-plugins");
    assert_has(&sandbox.read("notified"), "agent has been silent for 3");
}

#[test]
fn agents_have_names_and_a_task_can_never_hold_a_command() {
    let sandbox = with_shell_agent();
    sandbox.program("signer", r#"echo "$1" >>signed"#);
    sandbox.configure(
        "[agents.Small]\ncommand = 'signer haiku'\n[agents.big]\ncommand = 'signer opus'",
    );
    add_task(
        &sandbox,
        "Named",
        "true",
        &["--agent", "small", "--tag", "night"],
    );
    add_task(
        &sandbox,
        "Unknown",
        "true",
        &["--agent", "signer", "--tag", "night", "--priority", "high"],
    );
    add_task(&sandbox, "Plain", "true", &["--tag", "night", "-b", "t1"]);
    add_task(&sandbox, "Untagged", "true", &[]);
    sandbox.fails(
        &["task", "edit", "t1", "--agent", "sh -c x"],
        "not a command",
    );

    let run = [
        "run",
        "--tag",
        "Night",
        "--agent",
        "big",
        "--verify",
        "echo >>~/checks; test -e signed",
    ];
    let rehearsal = sandbox
        .ctask(&[&run[..], &["--dry-run"]].concat())
        .exits(1)
        .says("fails now");
    let order: Vec<_> = rehearsal
        .stdout
        .lines()
        .map(|line| {
            line.split_whitespace()
                .take(4)
                .collect::<Vec<_>>()
                .join(" ")
        })
        .collect();
    assert_eq!(
        order,
        [
            "# Task Agent",
            "1 t2 Unknown no",
            "2 t1 Named small",
            "3 t3 Plain signer"
        ]
    );
    assert_eq!(sandbox.read("checks"), "\n");
    assert_eq!(
        sandbox.out("ctask events; ctask task list --status progress"),
        ""
    );

    sandbox
        .fails(&run, "no agent is called \"signer\"")
        .says("2 tasks done");
    assert_eq!(sandbox.read("repo/signed"), "haiku\nopus\n");
    sandbox.ok(&["new", "w", "--agent", "big", "--headless", "--prompt", "x"]);
    assert_eq!(sandbox.out("cat $(ctask path w)/signed"), "opus\n");
}

#[test]
fn findings_go_back_to_the_author_for_two_rounds() {
    for (approves_at, flags) in [(2, &[][..]), (3, &["--jobs", "1"]), (4, &[])] {
        let sandbox = with_shell_agent();
        sandbox.write("repo/mine", "my own edit");
        let script = format!(
            r#"echo "$1" >~/asked; [ $(wc -l <a) = {approves_at} ] && echo APPROVE || printf 'APPROVE\nif longer'"#
        );
        sandbox.program("critic", &script);
        add_task(&sandbox, "Work", "echo line >>a; echo Mine.", &[]);
        let run = sandbox.ctask(&[&["run", "--tasks", "--review", "critic"], flags].concat());
        assert_has(&sandbox.read("asked"), "+line");
        assert_lacks(&sandbox.read("asked"), "my own edit");
        assert_has(&sandbox.read("prompt"), "    if longer");
        if approves_at == 4 {
            run.exits(1).says("has not approved after 2 rounds");
        } else {
            run.exits(0);
            assert_eq!(commits(&sandbox), ["Work a"]);
            assert_eq!(sandbox.json(&["task", "show", "t1"])["overview"], "Mine.");
        }
    }
}

#[test]
fn a_reviewer_that_errs_or_edits_has_not_approved() {
    for (script, reason) in [
        ("echo APPROVE; exit 3", "exited with code 3"),
        ("echo 2 >a; echo APPROVE", "the reviewer changed a"),
        (
            "git commit -q --allow-empty -m x; echo APPROVE",
            "the reviewer changed the branch",
        ),
        ("true", "said nothing"),
    ] {
        let sandbox = with_shell_agent();
        sandbox.program("critic", script);
        add_task(&sandbox, "Work", "echo 1 >a", &[]);
        sandbox.fails(
            &["run", "--tasks", "--jobs", "1", "--review", "critic"],
            reason,
        );
        assert_eq!(commits(&sandbox), [""; 0]);
    }
}

#[test]
fn a_program_in_a_terminal_is_not_silent_while_it_prints() {
    needs!("tmux");
    let sandbox = with_shell_agent();
    queue(
        &sandbox,
        &[
            (
                "Chatty",
                "for i in 1 2 3 4 5 6 7 8 9 10 11 12; do echo .; sleep 0.5; done",
            ),
            ("Mute", "waiter mute"),
        ],
    );
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask run --no-tmux --stall 4s")
        .sees("1 task done; \"Mute\" failed: it stalled");
}
