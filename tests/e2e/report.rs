//! `ctask report`.

use pulldown_cmark::{Event, Parser, Tag};

use crate::needs;
use crate::runner::{add_task, queue, with_shell_agent};

use crate::support::{Sandbox, assert_has, assert_lacks};

/// A night in two repositories and some schedules.
fn after_a_night() -> Sandbox {
    let mut sandbox = with_shell_agent();
    sandbox.program("check", "[ ! -e broken ] || { echo 'FAIL adds: got 3'; yes 'ok 1' | head -n 9000; echo '1 failed'; exit 1; }");
    add_task(&sandbox, "Good", "touch a", &[]);
    add_task(
        &sandbox,
        "Store",
        r#"if grep -q ANSWER ~/prompt_2; then touch b; else printf '# <b>Redis\033[2J or Mongo?'; fi"#,
        &[],
    );
    add_task(&sandbox, "Use it", "true", &["-b", "t2"]);
    add_task(&sandbox, "Broken", "touch broken", &[]);
    sandbox
        .sh("ctask run --tasks --jobs 1 --keep-going --verify check")
        .exits(1);
    sandbox.out("ctask schedule create --name nightly --trigger t --prompt 'touch tidy'");
    sandbox.out("ctask schedule run nightly --wait; ctask schedule create --name backup --trigger t --command 'exit 3'");
    sandbox.out("for i in 1 2; do not ctask schedule run backup --wait; done");
    sandbox.out("git init -q ~/'my site'");
    sandbox.cwd = "my site".into();
    queue(&sandbox, &[("It's odd", "test -e ~/mended")]);
    sandbox.ctask(&["run"]).exits(1);
    sandbox.cwd = "".into();
    sandbox
}

#[test]
fn what_needs_the_user_comes_first_with_a_command_that_works() {
    let sandbox = after_a_night();
    let report = sandbox.out("ctask report");
    let order = [
        "Needs you (5)",
        "t2 Store: needs input",
        "Redis\\u{1b}[2J or Mongo?",
        "t2 'YOUR ANSWER'",
        "t4 Broken: failed",
        "│ FAIL adds: got 3",
        "│ 1 failed",
        "It's odd: failed",
        "r3 backup: failed",
        "r1 nightly: ready to merge",
        "Landed (1)",
        "t1 Good",
        "Blocked (1)",
        "t3 Use it",
        "waits for t2",
        "4 attempts, 3 scheduled runs",
    ];
    order.iter().fold(report.as_str(), |rest, words| {
        rest.split_once(words)
            .unwrap_or_else(|| panic!("{words} in:\n{report}"))
            .1
    });

    sandbox.out(
        "touch ~/mended; ln -s ~/prompt ~/prompt_2; cd repo; ctask task defer t4 --trigger later",
    );
    for need in sandbox.json(&["report"])["needs_you"].as_array().unwrap() {
        need["commands"]
            .as_array()
            .unwrap()
            .iter()
            .for_each(|command| drop(sandbox.out(command.as_str().unwrap())));
    }
    let report = sandbox.out("ctask report");
    assert_has(&report, "Needs you (1)\n  r3 backup");
    assert_has(&report, "Landed (4)");
    assert_lacks(&report, "Blocked");
}

#[test]
fn markdown_keeps_an_agents_words_as_text_and_since_leaves_old_news_out() {
    needs!("faketime");
    let sandbox = after_a_night();
    let markdown = sandbox.out("ctask report --markdown");
    let events = || Parser::new(&markdown);
    assert_eq!(
        events()
            .filter(|event| matches!(event, Event::Start(Tag::Heading { .. })))
            .count(),
        10
    );
    assert!(!events().any(|event| matches!(event, Event::Html(_) | Event::InlineHtml(_))));

    // What still needs the user is never old news.
    assert_has(
        &sandbox.out("NO_FAKE_STAT=1 faketime -f +2d ctask report"),
        "3 waiting for you, 0 landed",
    );
    assert_has(
        &sandbox.out("faketime -f +2d ctask report --since 3d"),
        "Needs you (5)",
    );
}
