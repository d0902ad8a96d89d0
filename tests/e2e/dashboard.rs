//! `ctask dashboard`, in a real terminal of 80 by 24.

use rustix::process::Signal;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::claude::with_claude;
use crate::needs;
use crate::repositories::work_on_repo;
use crate::runner::with_shell_agent;
use crate::support::{
    Sandbox, Terminal, assert_has, assert_lacks, eventually, is_running, signal, wait_until,
};

/// Its process id goes in `~/dashboard.pid`.
const DASHBOARD: &str = "sh -c 'echo $$ >~/dashboard.pid; exec ctask dashboard'";

pub fn open(sandbox: &Sandbox) -> Terminal<'_> {
    let terminal = Terminal::open(sandbox);
    terminal.run(DASHBOARD).sees("q quit");
    resize(&terminal, 80, 24);
    terminal
}

/// Also waits until the frame has the new size, with every line of it as wide as the rest.
#[track_caller]
pub fn resize(terminal: &Terminal, width: usize, height: usize) {
    terminal.tmux(&[
        "resize-window",
        "-x",
        &width.to_string(),
        "-y",
        &height.to_string(),
    ]);
    let is_whole = |line: &&str| line.ends_with(['│', '╮', '╯']) && line.width() == width;
    let fits = || {
        terminal
            .tmux(&["capture-pane", "-p"])
            .lines()
            .filter(is_whole)
            .count()
            == height - 2
    };
    assert!(eventually(fits), "{}", terminal.screen());
}

/// Waits until these are on the screen, in this order.
#[track_caller]
pub fn sees_in_order(terminal: &Terminal, texts: &[&str]) {
    let is_so = || {
        texts
            .iter()
            .try_fold(terminal.screen(), |rest, text| {
                Some(rest.split_once(text)?.1.into())
            })
            .is_some()
    };
    assert!(
        eventually(is_so),
        "expected {texts:?} on the screen:\n{}",
        terminal.screen()
    );
}

#[test]
fn whoever_needs_you_comes_first_and_can_be_answered() {
    needs!("claude", "python3", "tmux");
    let (sandbox, model) = with_claude();
    model.script(
        "ask",
        &json!([{"tool": "Bash", "input": {"command": "python3 -c 1"}}, {"text": "Ran it."}]),
    );
    let terminal = open(&sandbox);
    terminal.sees("Press n");
    sandbox.ok(&[
        "new",
        "asking",
        "-d",
        "--mode",
        "edit",
        "--prompt",
        "SCRIPT:ask",
    ]);
    terminal.sees("▌asking");
    let _busy = sandbox.start_waiter("busy", &["new", "busy one"]);
    sandbox.workspace(&["newest"]);
    sees_in_order(
        &terminal,
        &[
            "1 needs you",
            "▌asking",
            "! waiting",
            "busy one",
            "◐ running",
            "newest",
        ],
    );
    terminal
        .sees("Do you want to proceed?")
        .press("Enter")
        .sees("[asking]")
        .press("Enter")
        .sees("Ran it.");
    wait_until("the turn has ended", || {
        sandbox.json(&["info", "asking"])["session"]["activity"] == "idle"
    });
    terminal
        .press("C-b")
        .press("d")
        .sees("○ idle")
        .sees("Ran it.");
    terminal.press("g").press("Enter").sees("cannot be entered");
}

#[test]
fn keys_create_enter_stop_merge_and_archive() {
    needs!("tmux");
    let mut sandbox = Sandbox::in_repository();
    sandbox.program(
        "agent",
        r#"echo $$ >~/agent.pid; echo "on $(git branch --show-current)"; while read line; do echo "$line" >said; done"#,
    );
    sandbox.set("CTASK_AGENT", "agent");
    let terminal = open(&sandbox);
    terminal
        .press("n")
        .enter("--shell")
        .sees("Repository (empty for none): ~/repo")
        .press("Enter");
    terminal
        .sees("on ctask/shell")
        .enter("hello")
        .press("C-b")
        .press("d");
    terminal
        .sees("▌--shell")
        .sees("│ hello")
        .sees("running  +1 -0");

    let agent = sandbox.await_line("agent.pid").parse().unwrap();
    terminal
        .press("s")
        .sees("Stop \"--shell\"?")
        .press("n")
        .sees("q quit");
    assert!(is_running(agent));
    terminal
        .press("s")
        .press("y")
        .sees("stopped session")
        .sees("Last session: agent, terminated");
    assert!(!is_running(agent));

    terminal
        .press("m")
        .press("C-u")
        .press("Enter")
        .sees("uncommitted work in said")
        .sees("press Enter")
        .press("Enter")
        .sees("q quit");
    terminal
        .press("o")
        .sees("local :: shell")
        .enter("exit")
        .sees("q quit");
    terminal
        .press("m")
        .sees("commit message")
        .press("C-u")
        .enter("Said")
        .sees("[y/N]")
        .sees("Archive general")
        .enter("n")
        .sees("press Enter")
        .press("Enter");
    assert_eq!(sandbox.read("repo/said"), "hello\n");
    terminal
        .sees("q quit")
        .press("a")
        .sees("archived: general/")
        .sees("no active workspaces");
    terminal
        .press("A")
        .sees("○ archived")
        .press("a")
        .sees("restored: general/");
    assert_eq!(sandbox.names(&[]).len(), 1);
}

#[test]
fn the_panes_show_notes_diff_tasks_and_sessions() {
    needs!("tmux");
    let sandbox = Sandbox::in_repository();
    let dir = work_on_repo(&sandbox, "w");
    let numbered: String = (1..=60).map(|number| format!("note {number}.\n")).collect();
    sandbox.write(
        dir.join("notes.md"),
        format!("\x1b]0;title\x07\n{numbered}"),
    );
    sandbox.program(
        "agent",
        "echo added >new; ctask task add One; ctask task add Two; ctask task complete t1; exit 3",
    );
    sandbox.ctask(&["resume", "w", "-a", "agent"]).exits(3);
    let terminal = open(&sandbox);
    terminal.sees("+1 -0").sees("Last session: agent, exit 3");
    terminal
        .press("Tab")
        .sees(r"\u{1b}]0;title\u{7}")
        .sees("note 19.")
        .press("PageDown")
        .sees("note 38.")
        .sees("note 19.");
    terminal.press("Tab").sees("[Diff]").sees("+added");
    sandbox.write("w/new", "changed\n");
    terminal.press("r").sees("+changed").press("Tab");
    sees_in_order(&terminal, &["○ t2 - Two", "● t1 - One"]);
    terminal
        .press("Tab")
        .sees("agent: exit 3")
        .sees("Added: repo/new");
    terminal
        .press("?")
        .sees("create a workspace, and enter it")
        .sees("leaving the agents running");
}

#[test]
fn the_filter_searches_titles_and_notes() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    sandbox.write(
        sandbox.workspace(&["billing"]).join("notes.md"),
        "The Zebra is stale.\n",
    );
    ["zebra crossing", "other"]
        .iter()
        .for_each(|title| drop(sandbox.workspace(&[title])));
    let terminal = open(&sandbox);
    terminal
        .sees("1 of 3")
        .type_text("/ZEB")
        .sees("1 of 2")
        .type_text("ra stale")
        .sees("1 of 1")
        .sees("▌billing");
    terminal
        .press("Enter")
        .sees("q quit")
        .press("Escape")
        .sees("3 of 3");

    // Pasted text is not a row of commands.
    terminal.tmux(&["set-buffer", "aaq", ";", "paste-buffer", "-p"]);
    terminal.press("k").sees("2 of 3");
    assert_eq!(sandbox.names(&[]).len(), 3);
}

#[test]
fn it_fits_any_size_with_wide_characters_and_no_colour() {
    needs!("tmux");
    let mut sandbox = Sandbox::new();
    let (_session, _) = sandbox.start_waiter("agent", &["new", &"認証バグ🚀\x1b[31m".repeat(9)]);
    (0..12).for_each(|number| drop(sandbox.workspace(&[&format!("piece {number}")])));
    sandbox.write("ai-workspaces/general/2027-01-02_bad/task.yaml", "[");
    for is_coloured in [true, false] {
        sandbox.set("NO_COLOR", if is_coloured { "" } else { "1" });
        let terminal = Terminal::open(&sandbox);
        terminal
            .run("ctask dashboard")
            .sees("▌認証バグ🚀\\u{1b}[31m")
            .sees("skipping 1 damaged workspace");
        assert_eq!(
            terminal
                .tmux(&["capture-pane", "-p", "-e"])
                .contains("\x1b[38;5;"),
            is_coloured
        );
        terminal.press("Tab").sees("## Purpose");
        for (width, height) in [(80, 24), (131, 40), (61, 9), (40, 12), (2, 4), (80, 24)] {
            resize(&terminal, width, height);
        }
        assert_lacks(&terminal.press("G").sees("▌piece 0").screen(), "認証");
    }
}

#[test]
fn the_terminal_is_restored_after_any_exit() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    sandbox.fails(&["dashboard"], "needs a terminal");
    let terminal = Terminal::open(&sandbox);
    let before = terminal.modes();
    for key in ["q", "C-c"] {
        assert_eq!(
            terminal
                .run(DASHBOARD)
                .sees("q quit")
                .press(key)
                .sees("exit=0.")
                .modes(),
            before
        );
    }
    let pid = || sandbox.await_line("dashboard.pid").parse().unwrap();
    for ending in [Signal::TERM, Signal::INT, Signal::HUP] {
        terminal.run(&format!("({DASHBOARD}; true)")).sees("q quit");
        let dashboard = pid();
        signal(dashboard, ending);
        wait_until("it ends", || !is_running(dashboard));
        assert_eq!(terminal.sees("ready$").modes(), before);
    }
    terminal.run(DASHBOARD).sees("q quit");
    terminal.close();
    wait_until("it ends with its terminal", || !is_running(pid()));
}

#[test]
fn keys_do_not_wait_for_git_or_tmux() {
    needs!("tmux");
    let sandbox = Sandbox::in_repository();
    sandbox.install_waiter();
    sandbox.ok(&["new", "live", "--repo", ".", "-d", "-a", "waiter agent"]);
    work_on_repo(&sandbox, "second");
    sandbox.program("stall", r#"exec waiter "$(basename "$0")""#);
    sandbox.out("mkdir ~/slow; cp ~/bin/stall ~/slow/git; cp ~/bin/stall ~/slow/tmux");
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("PATH=~/slow:$PATH ctask dashboard")
        .sees("▌live");
    ["git.pid", "tmux.pid"]
        .iter()
        .for_each(|file| drop(sandbox.await_line(file)));
    terminal
        .press("j")
        .sees("▌second")
        .press("Tab")
        .sees("## Purpose")
        .press("q")
        .sees("exit=0.");
}

#[test]
fn runs_have_a_view() {
    needs!("tmux");
    let sandbox = with_shell_agent();
    sandbox.ok(&["todo", "add", "Quick", "touch quick"]);
    sandbox.ok(&["todo", "add", "Slow", "echo taking my time; waiter slow"]);
    let terminal = open(&sandbox);
    terminal.press("2").sees("There has been no run.");
    sandbox.ok(&["run", "--detached"]);
    terminal
        .sees("▌~/repo")
        .sees("◐ running")
        .sees("│ taking my time")
        .press("Tab")
        .sees("Slow")
        .press("BTab");
    terminal
        .press("Enter")
        .sees("[run: repo]")
        .press("C-b")
        .press("d")
        .sees("q quit");
    terminal
        .press("s")
        .press("y")
        .sees("○ stopped")
        .sees("completed: Quick");
}

#[test]
fn schedules_have_a_view() {
    needs!("tmux");
    let sandbox = with_shell_agent();
    sandbox.ok(&[
        "schedule",
        "create",
        "--name",
        "Tidy",
        "--trigger",
        "push",
        "--prompt",
        "echo neat >tidied",
    ]);
    sandbox.ok(&[
        "schedule",
        "create",
        "--name",
        "Backup",
        "--trigger",
        "push",
        "--command",
        "echo copying; waiter backup",
    ]);
    sandbox.ok(&["schedule", "run", "tidy", "--wait"]);
    sandbox.ok(&["schedule", "run", "backup"]);
    let terminal = open(&sandbox);
    sees_in_order(
        terminal.press("3"),
        &["▌Backup", "◐ running  on push", "Tidy", "● done"],
    );
    terminal
        .sees("│ copying")
        .press("s")
        .press("y")
        .sees("stopped run r2")
        .sees("× failed")
        .press("a")
        .sees("○ paused");
    terminal
        .press("g")
        .sees("▌Tidy")
        .press("Tab")
        .sees("Prompt:")
        .press("Tab")
        .sees("+neat")
        .press("Tab");
    assert_has(&terminal.sees("r1   Tidy").screen(), "[History]");
}
