//! A new workspace is removed only if it is provably untouched.

use crate::needs;
use crate::support::Sandbox;

#[test]
fn an_untouched_workspace_is_removed() {
    needs!("git");
    let sandbox = Sandbox::new();
    sandbox
        .ctask(&["new", "cancelled", "--agent", "false"])
        .exits(1)
        .says("nothing was done in it");
    sandbox
        .ok(&["new", "--project", "looked at", "--agent", "git status"])
        .says("nothing was done in it");
    assert!(!sandbox.exists("ai-workspaces"));
}

#[test]
fn any_change_keeps_it() {
    needs!("git");
    let sandbox = Sandbox::new();
    sandbox.write(".config/ctask/seed-project/.gitignore", "*.log\n");
    let changes = [
        "touch ignored.log",
        "mkdir empty",
        "git commit --quiet --allow-empty -m work",
        "git config some.setting 1",
        "chmod +x ../notes.md",
        "touch ../.ctask/mine",
        "cp -p ../notes.md ~/old; tr P p <~/old >../notes.md; touch -r ~/old ../notes.md",
        "(while [ -e ~/bin ]; do sleep 0.02; done) >/dev/null 2>&1 &",
    ];
    for (index, change) in changes.into_iter().enumerate() {
        sandbox.program("agent", change);
        sandbox.ok(&["new", "--project", "kept", "--agent", "agent"]);
        assert_eq!(sandbox.names(&[]).len(), index + 1, "{change}");
    }
}

#[test]
fn a_possible_conversation_keeps_it() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["new", "prompted", "--agent", "true", "--prompt", "hello"]);
    sandbox.ok(&["new", "long enough to talk", "--agent", "sleep 2.1"]);
    assert_eq!(sandbox.names(&[]).len(), 2);
}

#[test]
fn only_its_first_session_can_remove_it() {
    let sandbox = Sandbox::new();
    sandbox.workspace(&["kept"]);
    sandbox.ok(&["resume", "kept", "--agent", "true"]);
    assert_eq!(sandbox.names(&[]).len(), 1);
}
