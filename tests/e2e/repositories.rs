//! Workspaces with git worktrees: `new --repo`, `diff`, `info` and `delete`.

use std::path::PathBuf;

use serde_json::json;

use crate::needs;
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks};

/// Makes a workspace on `~/repo`, with `~/SLUG` as a link to its worktree, and returns the
/// workspace.
pub fn work_on_repo(sandbox: &Sandbox, slug: &str) -> PathBuf {
    let workspace =
        sandbox.workspace(&[slug, "--repo", sandbox.home.join("repo").to_str().unwrap()]);
    std::os::unix::fs::symlink(workspace.join("repo"), sandbox.home.join(slug)).unwrap();
    workspace
}

/// A repository's branches, and how many checkouts it has.
fn registered(sandbox: &Sandbox, repository: &str) -> String {
    let script = "git fsck 2>&1 | grep -v dangling >&2 && exit 1; git branch --format='%(refname:short)'; git worktree list | wc -l";
    sandbox
        .out(&format!("cd ~/{repository}; {script}"))
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn the_agent_starts_in_a_worktree_that_is_set_up() {
    let sandbox = Sandbox::in_repository();
    sandbox.out(
        r"printf '.env\n*.tmp\n' >.gitignore; printf '.env\nloose\n' >.worktreeinclude; git add .; git commit -qm Ignore
        echo key >.env; touch loose other.tmp",
    );
    sandbox.configure("setup_command = 'cp .env set-up.tmp'\n[plugins.p]\nread = 'repo/set-up.tmp'\nadd = 'seen.tmp'\nin_launch_dir = 'yes'");
    sandbox.drop_in("trusted", "p");
    sandbox.ok(&["plugin", "grant", "p", "--yes"]);
    sandbox.program(
        "agent",
        "git branch --show-current; git status --short; ls -A; cat seen.tmp; echo more >>../notes.md",
    );
    let output = sandbox
        .ok(&["new", "fix login", "--repo", ".", "-a", "agent"])
        .says("loose is in .worktreeinclude");
    let seen = "\nctask/fix-login\n.env\n.git\n.gitignore\n.worktreeinclude\nREADME\nseen.tmp\nset-up.tmp\nkey\n";
    assert!(output.stdout.ends_with(seen), "{output:?}");
    assert_lacks(&output.stderr, "--repo .");
    assert_eq!(
        sandbox.out("git branch --show-current; git status --short"),
        "main\n?? loose\n"
    );
    sandbox
        .ok(&["new", "plain", "--no-launch"])
        .says("pass --repo .");
}

#[test]
fn nothing_is_left_by_a_failure_a_dry_run_or_an_untouched_session() {
    let sandbox = Sandbox::in_repository();
    sandbox.out("git init -q ~/empty; mkdir ~/plain");
    let refuses = |args: &[&str], why| {
        sandbox.fails(
            &[&["new", "x", "--no-launch", "--repo", "."], args].concat(),
            why,
        )
    };
    refuses(&["--repo", "../missing"], "cannot open ../missing");
    refuses(&["--repo", "../plain"], "is not in a git repository");
    refuses(&["--repo", "../empty"], "has no commit called HEAD");
    refuses(&["--repo", "../repo"], "twice");
    refuses(&["--base=--all"], "has no commit called --all");
    refuses(&["--project"], "cannot be used with");
    sandbox
        .ok(&["new", "x", "--repo", ".", "--dry-run", "-a", "true"])
        .prints("worktree of ~/repo at")
        .prints("_x/repo\n");
    sandbox
        .ok(&["new", "x", "--repo", ".", "-a", "git status"])
        .says("nothing was done in it");
    sandbox.configure("setup_command = 'exit 3'");
    refuses(&[], "setup_command failed with exit code 3");
    assert_eq!(
        (
            registered(&sandbox, "repo"),
            sandbox.exists("ai-workspaces")
        ),
        ("main 1".into(), false)
    );
}

#[test]
fn several_repositories_start_at_their_base_under_names_of_their_own() {
    let sandbox = Sandbox::in_repository();
    sandbox.out("git branch release; git branch ctask/w; git commit -qm Later --allow-empty; git clone -q . ~/b/repo; git clone -q . ~/logs");
    sandbox.out("git -C ~/b/repo branch -q release origin/release; git -C ~/logs tag release origin/release");
    let dir = sandbox.workspace(&[
        "w",
        "--repo",
        ".",
        "--repo",
        "../b/repo",
        "--repo",
        "../logs",
        "--base",
        "release",
    ]);
    let info = sandbox.json(&["info", "w"]);
    let column = |key: &str| {
        json!(
            info["worktrees"]
                .as_array()
                .unwrap()
                .iter()
                .map(|entry| &entry[key])
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(
        column("path"),
        json!(["repo", "repo-2", "logs-2"].map(|name| dir.join(name)))
    );
    assert_eq!(column("branch"), json!(["ctask/w-2", "ctask/w", "ctask/w"]));
    assert_eq!(column("base_branch"), json!(["release", "release", "main"]));
    assert_eq!(
        column("base"),
        json!(vec![sandbox.out("git rev-parse release").trim(); 3])
    );
    assert_eq!(info["launch_dir"], "");
    sandbox.write(dir.join("repo-2/new"), "line\n");
    sandbox.ok(&["diff", "w"]).prints("+++ b/repo-2/new\n");
}

#[test]
fn simultaneous_workspaces_get_a_branch_each() {
    let sandbox = Sandbox::in_repository();
    let commands = ["a", "b", "c", "d"]
        .map(|category| sandbox.start(&["new", "w", "-c", category, "--no-launch", "--repo", "."]));
    commands
        .into_iter()
        .for_each(|command| drop(command.finish().exits(0)));
    assert_eq!(
        registered(&sandbox, "repo"),
        "ctask/w ctask/w-2 ctask/w-3 ctask/w-4 main 5"
    );
}

#[test]
fn diff_and_info_show_all_the_work_and_change_nothing() {
    let mut sandbox = Sandbox::in_repository();
    work_on_repo(&sandbox, "w");
    sandbox.ok(&["diff", "w"]).says("nothing has changed");
    sandbox.ok(&["info", "w"]).prints(
        "  Branch:     ctask/w\n  Ahead:      0 commits ahead of main\n  State:      clean\n",
    );
    sandbox.out(
        r"echo theirs >theirs; git add .; git commit -qm Theirs; cd ~/w; echo '*.log' >.gitignore; git add .; git commit -qm Ours
        git merge -q --no-edit main; echo edited >README; echo new >'日本 *'; echo no >a.log; printf '\0' >binary; git init -q nested",
    );
    let before = sandbox.out("cd ~/w; git status --short");
    let stat = ".gitignore  +1      -0\nREADME      +1      -1\nbinary      binary\n日本 *      +1      -0\n4 files changed, +3 -1\n";
    assert_eq!(sandbox.ok(&["diff", "w", "--stat"]).stdout, stat);
    sandbox.out(
        "rm ~/w/binary; ctask diff w | git apply; grep -q edited README; grep -q new 日本*; printf '\\0' >~/w/binary",
    );
    assert_eq!(
        sandbox.json(&["diff", "w"])[0]["files"][1],
        json!({"path": "README", "added": 1, "removed": 1})
    );
    sandbox
        .ok(&["info", "w"])
        .prints("2 commits ahead of main\n  State:      dirty, 4 uncommitted files\n");
    assert_eq!(sandbox.out("cd ~/w; git status --short"), before);

    sandbox.ctask(&["diff"]).exits(2);
    sandbox.workspace(&["plain"]);
    sandbox.fails(&["diff", "plain"], "has no worktree");
    sandbox.cwd = "w".into();
    assert_eq!(sandbox.ok(&["diff", "--stat"]).stdout, stat);
}

#[test]
fn delete_names_the_work_before_asking_and_keeps_unmerged_commits() {
    needs!("tmux");
    let sandbox = Sandbox::in_repository();
    sandbox.out("echo .env | tee .gitignore >.worktreeinclude; git add .; git commit -qm Ignore; echo old >.env");
    work_on_repo(&sandbox, "clean");
    work_on_repo(&sandbox, "busy");
    assert_eq!(sandbox.ok(&["delete", "-f", "clean"]).warnings(), [""; 0]);
    sandbox.out("cd ~/busy; git commit -qm One --allow-empty; git switch -qd; git commit -qm Two --allow-empty; echo new >.env; touch draft");
    let terminal = Terminal::open(&sandbox);
    let screen = terminal.run("ctask delete busy").sees("[y/N]").screen();
    [
        "uncommitted work: draft\n",
        "copied in: .env\n",
        "1 unmerged commit",
    ]
    .iter()
    .for_each(|line| assert_has(&screen, line));
    terminal.enter("n").sees("exit=1.");
    sandbox
        .ok(&["delete", "-f", "busy"])
        .says("on no branch as ctask/busy-detached");
    assert_eq!(
        sandbox.out("git log --format=%s main..ctask/busy-detached"),
        "Two\nOne\n"
    );

    work_on_repo(&sandbox, "ahead");
    sandbox.out("cd ~/ahead; git commit -qm Mine --allow-empty");
    sandbox
        .ok(&["delete", "-f", "ahead"])
        .says("kept branch ctask/ahead in")
        .says("it has 1 unmerged commit\n");
    assert_eq!(
        registered(&sandbox, "repo"),
        "ctask/ahead ctask/busy-detached main 1"
    );
}

#[test]
fn a_repository_may_move_or_go() {
    let mut sandbox = Sandbox::in_repository();
    ["early", "late", "last"]
        .iter()
        .for_each(|slug| drop(work_on_repo(&sandbox, slug)));
    sandbox.cwd = "".into();
    sandbox.out("mv repo moved; touch late/draft");
    sandbox.ok(&["info", "early"]).prints("has moved or gone");
    sandbox.fails(&["merge", "early"], "git worktree repair");
    sandbox
        .ok(&["delete", "-f", "early"])
        .says("may have uncommitted work")
        .says("git worktree prune");
    sandbox.out("cd moved; git worktree prune; git worktree repair");
    sandbox
        .ok(&["merge", "late", "--commit", "Draft"])
        .prints("in ~/moved");
    sandbox.ok(&["delete", "-f", "late"]);
    assert_eq!(
        registered(&sandbox, "moved"),
        "ctask/early ctask/last main 2"
    );
    sandbox.out("rm -rf moved");
    sandbox
        .ok(&["delete", "-f", "last"])
        .says("has moved or gone");
    assert_eq!(sandbox.names(&[]), [""; 0]);
}

#[test]
fn a_workspace_may_move_and_a_copy_owns_nothing() {
    let sandbox = Sandbox::in_repository();
    work_on_repo(&sandbox, "w");
    sandbox.out("touch ~/w/draft; cd ~/ai-workspaces; cp -a general copy; ctask delete -f copy/*");
    assert_eq!(registered(&sandbox, "repo"), "ctask/w main 2");
    sandbox.out("cd ~/ai-workspaces; mv general other");
    sandbox
        .ok(&["delete", "-f", "w"])
        .says("uncommitted work: draft");
    assert_eq!(registered(&sandbox, "repo"), "main 1");
}

#[test]
fn edits_in_a_workspace_cannot_turn_ctask_on_another_checkout() {
    let sandbox = Sandbox::in_repository();
    sandbox.out("git clone -q . ~/other; cd ~/other; git switch -qc ctask/w; touch mine");
    for tampering in [
        "echo gitdir: ~/other/.git >repo/.git",
        "rm -rf repo; ln -s ~/other repo",
        "rm repo/.git; git init -q",
    ] {
        let dir = sandbox.workspace(&["w", "--repo", "."]);
        sandbox.out(&format!("cd {}; {tampering}", dir.display()));
        sandbox.fails(
            &["merge", "w", "--commit", "Mine"],
            "is no longer a worktree of",
        );
        sandbox.ok(&["delete", "-f", "w"]);
        assert_eq!(registered(&sandbox, "repo"), "main 1");
        assert_eq!(
            sandbox.out("cd ~/other; git status --short --branch; git log --format=%s"),
            "## ctask/w\n?? mine\nStart\n"
        );
    }
}
