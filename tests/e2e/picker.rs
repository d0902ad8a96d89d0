//! The fuzzy picker, in a real terminal.

use rustix::process::Signal;

use crate::needs;
use crate::support::{Sandbox, Terminal, assert_lacks, signal};

fn with_workspaces() -> Sandbox {
    let sandbox = Sandbox::new();
    [
        "auth bug",
        "auth docs",
        "Billing report",
        "日本語 \x1b[2Jの修正",
    ]
    .iter()
    .for_each(|title| drop(sandbox.workspace(&[title])));
    sandbox
}

#[test]
fn a_missing_or_ambiguous_query_opens_it() {
    needs!("tmux");
    let sandbox = with_workspaces();
    let terminal = Terminal::open(&sandbox);
    terminal
        .run(r#"cd "$(ctask path)"; pwd"#)
        .sees("4 of 4")
        .sees(r"▌ 日本語 \u{1b}[2Jの修正  general/");
    terminal
        .type_text("zz")
        .sees("0 of 4")
        .press("Enter")
        .press("C-u")
        .type_text("RPRT bil")
        .sees("1 of 4");
    terminal.press("Enter").sees("_billing-report\nexit=0.");
    terminal
        .run("ctask notes auth")
        .sees("2 of 2")
        .press("Down")
        .press("Down")
        .press("Enter")
        .sees("# auth bug\n");
    terminal
        .run("ctask info")
        .sees("4 of 4")
        .type_text("修正")
        .sees("1 of 4")
        .press("Enter")
        .sees("Task:      日本語");
    terminal
        .run("ctask open")
        .sees("4 of 4")
        .enter("docs")
        .sees("local :: auth-docs")
        .enter("exit 7")
        .sees("exit=7.");
}

#[test]
fn otherwise_the_errors_stand() {
    needs!("tmux");
    let sandbox = with_workspaces();
    for command in [
        "resume", "open", "attach", "info", "notes", "path", "diff", "merge",
    ] {
        sandbox.ctask(&[command]).exits(2).says("<QUERY>");
        sandbox.fails(&[command, "auth"], "Multiple workspaces match");
    }
    let terminal = Terminal::open(&sandbox);
    for command in [
        "ctask delete -f auth",
        "ctask archive auth",
        "ctask merge auth",
        "TERM=dumb ctask info auth",
    ] {
        terminal
            .run(command)
            .sees("Multiple workspaces match")
            .sees("exit=1.");
    }
    terminal
        .run("ctask info zzz")
        .sees("No workspace matches")
        .sees("exit=1.");
}

#[test]
fn it_offers_no_archived_workspace_to_resume_and_gives_the_terminal_back() {
    needs!("tmux");
    let sandbox = with_workspaces();
    sandbox.ok(&["archive", "billing"]);
    let terminal = Terminal::open(&sandbox);
    let before = terminal.modes();
    assert_lacks(
        &terminal.run("ctask resume").sees("3 of 3").screen(),
        "Billing",
    );
    terminal.press("Escape").sees("cancelled").sees("exit=1.");
    terminal
        .run("sh -c 'echo $$ >~/pid; exec ctask info'")
        .sees("(archived)");
    signal(sandbox.await_line("pid").parse().unwrap(), Signal::TERM);
    assert_eq!(terminal.sees("exit=143.").modes(), before);

    // Ctrl-C still cancels a question that comes after it.
    let _session = sandbox.start_waiter("first", &["resume", "docs"]);
    terminal
        .run("ctask resume -a true")
        .sees("3 of 3")
        .enter("docs")
        .sees("[y/N]")
        .press("C-c")
        .run("true")
        .sees("exit=0.");
}
