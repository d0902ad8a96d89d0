//! Tests the code that the agent adapters share.

use ctask_plugin::{Action, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::{parse_settings, text};
use crate::read_only::is_read_only;
use crate::testing::Session;
use crate::{Client, Launch, Step, args};

/// A fake agent whose command spells out the launch, and whose output is `{"report": ...}` or
/// `{"error": ...}`.
#[derive(Default, Deserialize, Serialize)]
struct Echo {}

impl Client for Echo {
    const NAME: &str = "Echo";

    fn command(&mut self, _: &Step, launch: &Launch) -> Result<Vec<String>> {
        Ok(vec![format!("{:?} {:?}", launch.mode, launch.resume)])
    }

    fn output(&mut self, step: &mut Step, record: &Value) {
        step.enter("c1", None);
        match record["error"].as_str() {
            Some(error) => step.fail(error),
            None => step.succeed(text(&record["report"])),
        }
    }

    fn hook(&mut self, _: &mut Step, _: &Value) {}
    fn policy_obstacle(_: &Step) -> Option<String> {
        None
    }

    fn judge(_: &Step, _: &Value) {}

    fn brief(_: &Step, _: &str) {}
    fn exit(&mut self, _: &mut Step, _: &str) {}
}

fn run(mode: &str, output: &[Value]) -> (Session<Echo>, Vec<Action>) {
    let mut session = Session::headless(&["echo"], mode);
    session.launch();
    let actions = session.play("output", output);
    (session, actions)
}

#[test]
fn plan_auto_resumes_once_in_edit_mode() {
    let (mut session, actions) = run("plan-auto", &[json!({"report": "The plan"})]);
    assert!(actions.contains(&Action::Planned("The plan".into())));
    assert_eq!(
        session.send("exit", "0").last(),
        Some(&Action::Launch(vec![r#"Some(Edit) Some("c1")"#.into()]))
    );
    assert!(
        !session
            .play("output", &[json!({"report": "Done"})])
            .contains(&Action::Planned("Done".into()))
    );
    assert_eq!(session.send("exit", "0"), []);
}

#[test]
fn a_failed_plan_is_not_carried_out() {
    assert_eq!(
        run("plan-auto", &[json!({"error": "no"})])
            .0
            .send("exit", "1"),
        []
    );
    let killed = run("plan-auto", &[json!({"report": "The plan"})])
        .0
        .send("exit", "143");
    assert_eq!(
        killed,
        [Action::Fail("Echo ended with exit code 143".into())]
    );
}

#[test]
fn an_exit_code_of_zero_is_no_verdict() {
    assert_eq!(
        run("edit", &[]).0.send("exit", "0"),
        [Action::Fail(
            "Echo ended without a result (exit code 0)".into()
        )]
    );
}

#[test]
fn limits_are_told_from_other_errors() {
    for (error, is_limit) in [
        ("last status: 429", true),
        ("You've hit your Usage Limit", true),
        ("req_a429b", false),
        (
            "429: You exceeded your current quota, please check your plan and billing details",
            false,
        ),
        ("write failed: Disk quota exceeded", false),
        (
            "Rate limit reached. Please try again in 20s, or add a payment method",
            true,
        ),
    ] {
        let (_, actions) = run("edit", &[json!({"error": error})]);
        assert_eq!(
            actions.contains(&Action::Limited(error.into(), None)),
            is_limit,
            "{error}"
        );
    }
}

#[test]
fn an_impossible_mode_is_refused_or_sent_headless() {
    let mut session = Session::<Echo>::interactive(&["echo"]);
    session.request.mode = Some("turbo".into());
    assert!(matches!(
        session.send("preflight", "")[..],
        [Action::Unsupported(_)]
    ));
    assert!(matches!(
        session.send("launch", "")[..],
        [Action::Unsupported(_)]
    ));
    session.request.mode = Some("plan-auto".into());
    assert!(matches!(
        session.send("preflight", "")[..],
        [Action::NeedsHeadless(_)]
    ));
    assert!(matches!(
        session.send("launch", "")[..],
        [Action::Unsupported(_)]
    ));
}

#[test]
fn only_commands_that_surely_read_are_read_only() {
    for command in [
        "ls -la 2>/dev/null | head",
        "cd src && grep -rn 'a|b>$' . 2>&1",
        "git log -3; git diff",
    ] {
        assert!(is_read_only(command), "{command}");
    }
    for command in [
        "echo x >f",
        "ls 2>/dev/nullx",
        "cat a\nrm a",
        "ls \"$(rm a)\"",
        "git tag x",
        "git -c a=b log",
        "git diff --output=f",
        "find . -delete",
        "find . -ex'e'c rm {} +",
        "X=1 ls",
        "ls \\'; rm a; \\'",
        "ls 'open",
    ] {
        assert!(!is_read_only(command), "{command}");
    }
}

#[test]
fn a_flag_is_taken_in_every_spelling() {
    let mut command = ["x", "-s", "a=b", "--keep=-s", "--sandbox=c"]
        .map(String::from)
        .to_vec();
    assert_eq!(
        args::take_flag(&mut command, &["-s", "--sandbox"]),
        ["a=b", "c"]
    );
    assert_eq!(command, ["x", "--keep=-s"]);
}

#[test]
fn comments_are_skipped_except_in_strings() {
    let source =
        "\u{feff}{ // é\n \"url\": \"a://b/*\\\",]\\\\\", /* \" */ \"list\": [1, /**/ ], }";
    assert_eq!(
        parse_settings(source).unwrap(),
        json!({"url": "a://b/*\",]\\", "list": [1]})
    );
    assert!(parse_settings("{\"open").is_err());
}
