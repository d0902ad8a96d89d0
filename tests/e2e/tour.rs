//! The README's tour, run as it is written.

use serde_json::json;

use crate::authoring::install_rust;
use crate::claude::with_claude;
use crate::needs;
use crate::runner::commits;
use crate::support::{Layout, Sandbox, Terminal, assert_has};

const README: &str = include_str!("../../README.md");

fn examples() -> [&'static str; 5] {
    let tour = README
        .split("\n## ")
        .find(|section| section.starts_with("A tour"))
        .unwrap();
    let blocks: Vec<_> = tour
        .split("```sh\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next())
        .collect();
    blocks.try_into().expect("the tour has five examples")
}

#[test]
fn the_tour_works() {
    needs!("git", "make");
    let [branch, graph, night, recall, plugin] = examples();

    let mut sandbox = Sandbox::in_repository();
    sandbox.configure("agent = 'agent'\nnotify_command = 'true'");
    sandbox.program("agent", r#"echo work >"$CTASK_SESSION.txt""#);
    sandbox.out(
        r"printf 'test:\n\tls *.txt\n' >Makefile; git add .; git commit --quiet --amend --no-edit",
    );

    assert_has(&sandbox.out(branch), "2 files changed");
    sandbox.out(graph);
    assert_has(&sandbox.out(night), "Landed (4)");
    assert_eq!(commits(&sandbox).len(), 4);
    sandbox.ok(&["merge", "nightly"]);
    let mut made = commits(&sandbox);
    made[2..4].sort();
    let subjects = [
        "Fix the login",
        "Design the API",
        "Write the client",
        "Write the server",
        "Update the changelog",
    ];
    assert!(
        made.len() == 5
            && made
                .iter()
                .zip(subjects)
                .all(|(made, subject)| made.starts_with(subject)),
        "{made:?}"
    );

    assert_has(&sandbox.out(recall), "Update the changelog");

    install_rust(&mut sandbox);
    sandbox.out(plugin);
    assert!(sandbox.workspace(&["world"]).join("hello.md").exists());
}

#[test]
fn the_tour_works_with_claude_code_a_submodule_and_a_commit_hook() {
    needs!("claude", "python3", "git", "make", "tmux");
    let [branch, graph, night, ..] = examples();
    let (mut sandbox, model) = with_claude();
    Layout::Plain.build(&mut sandbox, true);
    sandbox.configure("notify_command = 'true'");
    sandbox.program("hook", "git diff --cached --name-only >>~/hooked");
    sandbox.out(r"printf 'test:\n\tgrep -q designed lib/api\n' >Makefile; git add .; git commit -qm Make; cp ~/bin/hook .git/hooks/pre-commit");
    model.trust(&[&sandbox.home.join("repo")]);
    // The mock picks its script by a word in the prompt, so each task gets one.
    let files = [
        ("Design the API", "lib/api"),
        ("Write the server", "server"),
        ("Write the client", "client"),
        ("Update the changelog", "CHANGES"),
        ("login", "lib/login"),
    ];
    let mut examples = [graph, night].map(String::from);
    for (number, (title, file)) in files.into_iter().enumerate() {
        let write = json!({"tool": "Write", "input": {"file_path": file, "content": "designed\n"}});
        model.script(
            &format!("s{number}"),
            &json!([write, {"text": "Finished that."}]),
        );
        let quoted = format!("\"{title}\"");
        examples[0] = examples[0].replace(&quoted, &format!("{quoted} -d SCRIPT:s{number}"));
        examples[1] = examples[1].replace(&quoted, &format!("{quoted} SCRIPT:s{number}"));
    }

    let [new, resume, rest @ ..] = &branch.lines().collect::<Vec<_>>()[..] else {
        panic!("{branch}")
    };
    let terminal = Terminal::open(&sandbox);
    terminal
        .run(new)
        .sees("ctask: general/fix-login")
        .type_text("SCRIPT:s4")
        .sees("SCRIPT:s4")
        .press("Enter");
    terminal.sees("Finished that.");
    terminal
        .type_text("/exit")
        .sees("/exit")
        .press("Enter")
        .sees("exit=0.");
    terminal
        .run(resume)
        .sees("ctask: general/fix-login")
        .type_text("/exit")
        .sees("/exit")
        .press("Enter")
        .sees("exit=0.");
    assert_has(&sandbox.out(&rest.join("\n")), "lib");

    sandbox.out(&examples[0]);
    // The mock's address and key reach the scheduled run as a real key would.
    sandbox.out("env | grep -E '^(ANTHROPIC|CLAUDE|[a-zA-Z]*_(PROXY|proxy))' >~/keys");
    assert_has(
        &sandbox.out(&examples[1].replace("--hour 2", "--hour 2 --env-file ~/keys")),
        "Landed (4)",
    );
    sandbox.ok(&["merge", "nightly"]);
    assert_eq!(
        sandbox.out("cat lib/login lib/api server client CHANGES"),
        "designed\n".repeat(5)
    );
    assert_eq!(
        sandbox.out("git status --short -uno; sort ~/hooked"),
        "CHANGES\nclient\nlib\nlib\nserver\n"
    );
}
