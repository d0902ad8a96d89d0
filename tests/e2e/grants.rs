//! What a plugin may do with and without the user's consent.

use crate::needs;
use crate::support::{Output, Sandbox, Terminal, assert_has, assert_lacks, fixture};

fn with_granted(plugin: &str, name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.drop_in(plugin, name);
    sandbox.ok(&["plugin", "grant", name, "--yes"]);
    sandbox
}

/// Appends a custom section, which changes the hash and nothing else.
fn alter(sandbox: &Sandbox, name: &str) {
    sandbox
        .sh(&format!(
            r"printf '\000\002\001x' >>.config/ctask/plugins/{name}.wasm"
        ))
        .exits(0);
}

/// Creates a workspace with these settings for the plugin `p`, and returns the output with the file
/// `out.md`, if any.
fn seed(sandbox: &Sandbox, settings: &str) -> (Output, Option<String>) {
    sandbox.configure(&format!("[plugins.p]\n{settings}"));
    let output = sandbox.ok(&["--json", "new", "--no-launch", "--project", "w"]);
    let written = std::fs::read_to_string(format!(
        "{}/out.md",
        output.json()["path"].as_str().unwrap()
    ))
    .ok();
    (output, written)
}

#[test]
fn with_no_grant_a_plugin_only_adds_documents() {
    let sandbox = Sandbox::new();
    sandbox.drop_in("plain", "p");
    assert_eq!(
        seed(&sandbox, "add = 'out.md'\nhas = 'sh'").1.unwrap(),
        "true"
    );
    assert_eq!(
        seed(&sandbox, "add = 'out.md'\nhas = '/bin/sh'").1.unwrap(),
        "false"
    );
    for path in [
        "run.sh",
        "AGENTS.md",
        "w/claude.MD",
        "Todo.md",
        ".hidden/a.md",
        "requirements.txt",
    ] {
        let (output, written) = seed(&sandbox, &format!("add = ['out.md', '{path}']"));
        output.says("needs the `write` permission");
        assert_eq!(written, None, "a refused plan changes nothing");
    }
    for wish in [
        "read = 'notes.md'",
        "read = '/etc/passwd'",
        "list = '~'",
        "variable = 'HOME'",
        "run = 'sh'",
        "append = 'notes.md'",
    ] {
        seed(&sandbox, wish).0.says("which it did not declare");
    }
    sandbox.configure("[plugins.p]\nenv = 'x'");
    sandbox
        .ok(&["new", "-a", "sh -c 'echo [$FROM_PLUGIN]'"])
        .says("needs the `launch` permission")
        .prints("[]");
}

#[test]
fn a_grant_covers_what_was_named_and_no_more() {
    let mut sandbox = with_granted("trusted", "p");
    sandbox.set("SHARED", "variable");
    sandbox.write("shared/a", "file");
    sandbox.sh("echo secret >private; mkdir shared-not; ln -s ../private shared/link; mkfifo shared/pipe").exits(0);
    let allowed = [
        ("read = '~/shared/a'", "file"),
        ("variable = 'SHARED'", "variable"),
        ("list = '.'", "CLAUDE.md"),
        ("run = ['sh', '-c', 'pwd']", "/w-4\n"),
    ];
    for (wish, expected) in allowed {
        assert_has(
            &seed(&sandbox, &format!("add = 'out.md'\n{wish}"))
                .1
                .unwrap(),
            expected,
        );
    }
    let paths = [
        "~/private",
        "~/shared/link",
        "~/shared/../private",
        "../../../private",
        "$HOME/shared/a",
        "~/shared/pipe",
    ];
    let others = ["list = '~/shared-not'", "variable = 'HOME'", "run = 'cat'"].map(String::from);
    for wish in paths
        .map(|path| format!("read = '{path}'"))
        .into_iter()
        .chain(others)
    {
        let (output, written) = seed(&sandbox, &format!("add = 'out.md'\n{wish}"));
        assert!(
            written.is_none() && output.warnings().len() == 1,
            "{wish}: {output:?}"
        );
    }
}

#[test]
fn no_grant_reaches_git_ctask_or_the_outside() {
    let sandbox = with_granted("trusted", "p");
    let outside = format!("{}/escaped.md", sandbox.home.display());
    for path in [
        "../escaped.md",
        &outside,
        "w/../../escaped.md",
        ".git/hooks/pre-commit",
        ".GIT/x",
        ".ctask/x",
        "task.yaml",
        "CLAUDE.md",
    ] {
        assert_eq!(
            seed(&sandbox, &format!("add = ['out.md', '{path}']")).1,
            None,
            "{path}"
        );
    }
    sandbox.write("victim", "mine");
    sandbox.program(
        "agent",
        "ln -s ~ ../out; ln -s .git ../in; mkdir soft hard; ln -s ~/victim soft/notes.md; ln ~/victim hard/notes.md",
    );
    sandbox.workspace(&["--project", "linked"]);
    sandbox.ok(&["resume", "linked", "-a", "agent"]);
    let wishes = [
        "add_after=out/escaped.md",
        "add_after=in/x.md",
        "append_after=linked/soft/notes.md",
        "append_after=linked/hard/notes.md",
    ];
    for wish in wishes {
        sandbox
            .ok(&["open", "linked", "--set", &format!("p.{wish}")])
            .says(" link (skipped)");
    }
    assert!(
        sandbox
            .sh("ls escaped.md ai-workspaces/escaped.md ai-workspaces/*/escaped.md")
            .stdout
            .is_empty()
    );
    assert_eq!(sandbox.read("victim"), "mine");
}

#[test]
fn write_allows_scripts_appending_and_replacing_a_seed() {
    let sandbox = with_granted("trusted", "p");
    sandbox.write(".config/ctask/seed/Makefile", "seed");
    sandbox.configure(
        "[plugins.p]\ntext = 'echo ran'\nexecutable = 'bin/go'\nappend = ['notes.md', '.gitignore']\nadd = 'Makefile'",
    );
    let dir = sandbox.workspace(&["w"]);
    sandbox
        .sh(&format!("{}/bin/go", dir.display()))
        .prints("ran");
    assert!(
        sandbox
            .read(dir.join("notes.md"))
            .ends_with("## Results\necho ran\n")
    );
    assert_eq!(sandbox.read(dir.join("Makefile")), "echo ran");
}

#[test]
fn a_terminal_asks_once_and_again_when_the_file_changes() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    sandbox.drop_in("trusted", "p");
    sandbox
        .ok(&["new", "--no-launch"])
        .says("ctask plugin grant p");
    sandbox.fails(&["plugin", "grant", "p"], "--yes");
    assert!(!sandbox.exists(".config/ctask/grants.json"));

    let terminal = Terminal::open(&sandbox);
    let is_asked = |answer: Option<&str>| {
        terminal.run("ctask new --no-launch");
        if let Some(answer) = answer {
            terminal
                .sees("this can get code run")
                .sees("Allow it? [y/N]")
                .enter(answer);
        }
        terminal.sees("exit=0.").screen()
    };
    is_asked(Some("n"));
    assert_has(&is_asked(None), "has not been granted");
    alter(&sandbox, "p");
    is_asked(Some("y"));
    assert_lacks(&is_asked(None), "warning");
    alter(&sandbox, "p");
    assert_has(
        &is_asked(Some("y")),
        "Its file has changed since you allowed it",
    );
}

#[test]
fn a_changed_plugin_shows_what_is_new() {
    let sandbox = with_granted("plain", "p");
    sandbox.drop_in("trusted", "p");
    sandbox
        .ok(&["plugin", "grant", "p", "-y"])
        .says("check, agent (new).")
        .says("- read any file in the workspace (new)");
}

#[test]
fn a_guard_stops_the_launch_and_names_the_way_past() {
    let sandbox = Sandbox::new();
    sandbox.drop_in("plain", "guard");
    sandbox.workspace(&["w", "-a", "echo launched"]);
    sandbox
        .ok(&["resume", "w", "--set", "guard.refuse=no"])
        .says("refused the launch: no (skipped)")
        .prints("launched");

    sandbox.ok(&["plugin", "grant", "guard", "--yes"]);
    let is_stopped = |flags: &[&str], cause| {
        let output = sandbox
            .fails(&[&["resume", "w"], flags].concat(), cause)
            .says("--no-plugins")
            .says("plugin disable guard");
        assert_lacks(&output.stdout, "launched");
    };
    is_stopped(&["--set", "guard.refuse=not on Fridays"], "not on Fridays");
    is_stopped(&["--set", "guard.pre-launch=panic"], "as asked");
    sandbox.ok(&["plugin", "revoke", "guard"]);
    is_stopped(&[], "has not been granted");
    alter(&sandbox, "guard");
    is_stopped(&[], "its file has changed");
    sandbox.write(".config/ctask/plugins/guard.wasm", "junk");
    is_stopped(&[], "not a WebAssembly file");
    sandbox
        .ok(&["resume", "w", "--no-plugins"])
        .prints("launched");
    sandbox.ok(&["plugin", "disable", "guard"]);
    sandbox.ok(&["resume", "w"]).prints("launched");
    assert_eq!(sandbox.json(&["info", "w"])["session"]["state"], "none");
}

#[test]
fn an_unusable_adapter_stops_the_launch() {
    let sandbox = Sandbox::new();
    sandbox.program("claude", r#"echo "$@""#);
    sandbox.drop_in("trusted", "claude");
    sandbox.fails(
        &["new", "w"],
        "plugin claude, agent hook: it has not been granted",
    );
    sandbox
        .ok(&["new", "w", "--no-plugins"])
        .prints("--settings=");
    sandbox.ok(&["plugin", "grant", "claude", "--yes"]);
    sandbox.fails(&["new", "w", "--set", "claude.agent=panic"], "--no-plugins");
    assert_eq!(sandbox.names(&[]), [""; 0]);
    sandbox.ok(&["new", "w"]).prints("first\n");
}

#[test]
fn plugins_are_installed_switched_and_removed() {
    let sandbox = Sandbox::new();
    let file = fixture("trusted");
    let state = || sandbox.json(&["plugin", "info", "trusted"])["state"].clone();
    sandbox
        .fails(&["plugin", "install", file.to_str().unwrap()], "--yes")
        .says("run sh as you");
    sandbox.fails(
        &["plugin", "install", ".gitconfig", "--yes"],
        "not a WebAssembly file",
    );
    assert!(!sandbox.exists(".config/ctask/plugins"));
    sandbox.ok(&["plugin", "install", file.to_str().unwrap(), "--yes"]);
    sandbox
        .ok(&["plugin", "info", "trusted"])
        .prints("read-path ~/shared")
        .prints("Granted:      yes");

    sandbox.configure("# mine\nagent = 'x'\n");
    for (command, expected) in [
        ("disable", "disabled"),
        ("enable", "ready"),
        ("revoke", "ungranted"),
    ] {
        sandbox.ok(&["plugin", command, "trusted"]);
        assert_eq!(state(), expected);
    }
    assert_eq!(
        sandbox.read(".config/ctask/config.toml"),
        "# mine\nagent = 'x'\n\n[plugins.trusted]\nenabled = true\n"
    );
    sandbox.ok(&["plugin", "remove", "trusted"]);
    assert_lacks(
        &sandbox.ok(&["plugin", "list"]).prints("bundled").stdout,
        "trusted",
    );
    sandbox.fails(
        &["plugin", "remove", "claude"],
        "ctask plugin disable claude",
    );
}
