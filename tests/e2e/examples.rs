//! The guide for plugin authors: its examples are the ones that are compiled, and do what it says.

use crate::needs;
use crate::support::{Sandbox, api_functions, assert_has, project_file};

const GUIDE: &str = include_str!("../../docs/writing-plugins.md");

fn with_example(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.drop_in(&name.replace('-', "_"), name);
    sandbox.ok(&["plugin", "grant", name, "--yes"]);
    sandbox
}

#[test]
fn all_code_in_the_guide_is_from_a_file_that_is_compiled() {
    let sources = walkdir::WalkDir::new(project_file("plugins/examples")).into_iter();
    let sources = sources.chain(walkdir::WalkDir::new(project_file("plugins/templates")));
    let sources: Vec<_> = sources
        .filter_map(|entry| std::fs::read_to_string(entry.unwrap().path()).ok())
        .map(|source| source.replace("COMMAND_NAME", "greet"))
        .collect();
    for language in ["rust", "python", "js"] {
        let fence = format!("```{language}\n");
        assert_has(GUIDE, &fence);
        for code in GUIDE
            .split(&fence)
            .skip(1)
            .filter_map(|rest| rest.split("```").next())
        {
            assert!(
                sources.iter().any(|source| source.contains(code)),
                "no example has this code:\n{code}"
            );
        }
    }
}

#[test]
fn the_reference_has_every_function() {
    for (resource, function) in api_functions() {
        let heading = format!("## `{}`", resource.as_deref().unwrap_or("host"));
        let section = include_str!("../../docs/plugin-api.md")
            .split_once(&heading)
            .and_then(|(_, rest)| rest.split("\n#").next());
        assert_has(
            section.unwrap_or_else(|| panic!("no {heading}")),
            &format!("`{function}("),
        );
    }
}

#[test]
fn ticket() {
    let sandbox = with_example("ticket");
    sandbox
        .ctask(&["doctor"])
        .prints("[FAIL] ticket: no address for tickets");
    let dir = sandbox.workspace(&["Fix #42", "--set", "ticket.url=https://example.com"]);
    assert_eq!(
        sandbox.read(dir.join("ticket.md")),
        "https://example.com/42\n"
    );
}

#[test]
fn branch_guard() {
    needs!("git");
    let sandbox = with_example("branch-guard");
    sandbox.configure("agent = 'agent'\n[plugins.branch-guard]\nprotected = ['main']");
    sandbox.program("agent", r#"cat "$CTASK_BRIEFING_FILE""#);
    let dir = sandbox.workspace(&["--project", "app"]);
    sandbox.fails(&["resume", "app"], "main is protected");
    sandbox.out(&format!("git -C {} switch -c topic", dir.display()));
    sandbox
        .ok(&["resume", "app"])
        .prints("Commit only to the branch topic.");
}

#[test]
fn open_questions() {
    let sandbox = with_example("open-questions");
    sandbox.program("agent", "echo 'Which port?' >>notes.md");
    sandbox
        .ok(&["new", "w", "-a", "agent"])
        .says("open-questions: Which port?");
}

#[test]
fn my_agent() {
    let sandbox = with_example("my-agent");
    sandbox.program(
        "my-agent",
        r#"grep -q notes.md "${1#*=}" && [ "$2" = --message=sum ] && echo ANSWER 4; true"#,
    );
    sandbox.workspace(&["w", "-a", "my-agent"]);
    assert_eq!(
        sandbox
            .ok(&["resume", "w", "--headless", "--prompt=sum"])
            .stdout,
        "4\n"
    );
    sandbox.fails(
        &["resume", "w", "--headless", "--prompt=other"],
        "it gave no answer",
    );
    sandbox.fails(&["resume", "w", "--mode=plan"], "my-agent cannot plan");
}
