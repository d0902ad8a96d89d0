//! Completion, by pressing Tab in real shells that loaded a saved script.

use crate::needs;
use crate::support::{Background, Sandbox, Terminal};

/// Has an active and an archived workspace, and returns their names.
fn with_saved_script(shell: &str, file: &str) -> (Sandbox, String, String) {
    let sandbox = Sandbox::new();
    for title in ["stored away", "in use"] {
        sandbox.workspace(&[title]);
    }
    let names = sandbox.names(&[]);
    sandbox.ok(&["archive", "stored"]);
    // Saved from a binary that is then removed, as an upgrade does.
    sandbox
        .sh("mkdir old; ln -s $(which ctask) old/ctask")
        .exits(0);
    let script = sandbox
        .sh(&format!("old/ctask completion {shell}; rm -r old"))
        .exits(0)
        .stdout;
    sandbox.write(file, script);
    (sandbox, names[0].clone(), names[1].clone())
}

fn press_tab_in(shell: &str, file: &str, start: &str) {
    needs!("tmux", shell);
    let (sandbox, active, archived) = with_saved_script(shell, file);
    let terminal = Terminal::open(&sandbox);
    terminal.enter(start).sees("loaded>");
    let cases = [
        ("resume ", &*active),
        ("restore ", &archived),
        ("info sto", "stored-away"),
        ("new --no-l", "--no-launch"),
    ];
    for (typed, expected) in cases {
        let command = typed.split(' ').next().unwrap();
        terminal
            .type_text(&format!("ctask {typed}"))
            .press("Tab")
            .sees(&format!("ctask {command} {expected}"))
            .press("C-u");
    }
}

#[test]
fn bash() {
    press_tab_in("bash", "saved", "source saved; PS1=loaded'> '");
}

#[test]
fn zsh() {
    let start = r#"echo 'fpath=(~/functions $fpath); autoload compinit; compinit -u; PS1=loaded"> "' >.zshrc; zsh"#;
    press_tab_in("zsh", "functions/_ctask", start);
}

#[test]
fn fish() {
    let start =
        r"fish -C 'set fish_autosuggestion_enabled 0; function fish_prompt; echo loaded\>; end'";
    press_tab_in("fish", ".config/fish/completions/ctask.fish", start);
}

#[test]
fn powershell() {
    needs!("pwsh");
    let (mut sandbox, active, archived) = with_saved_script("powershell", "saved.ps1");
    for switch in [
        "POWERSHELL_TELEMETRY_OPTOUT",
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT",
    ] {
        sandbox.set(switch, "1");
    }
    let script = ". ./saved.ps1; 'ctask resume ', 'ctask restore ', 'ctask path ', 'ctask arc' | ForEach-Object {
        (TabExpansion2 $_ $_.Length).CompletionMatches.CompletionText -join ',' }";
    let output =
        Background::start(&mut sandbox.command("pwsh", &["-NoProfile", "-Command", script]))
            .finish()
            .exits(0);
    assert_eq!(
        output.stdout,
        format!("{active}\n{archived}\n{archived},{active}\narchive\n")
    );
}
