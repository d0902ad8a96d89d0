//! The layouts, hooks and signers that people's repositories have.

use crate::needs;
use crate::runner::{commits, queue, with_shell_agent};
use crate::support::{Layout, Sandbox, Terminal, assert_has, is_running};

fn install_hook(sandbox: &Sandbox, name: &str, script: &str) {
    sandbox.program(name, script);
    sandbox.out(&format!("mkdir -p .git/hooks; cp ~/bin/{name} .git/hooks"));
}

#[test]
fn every_layout_has_one_store_and_one_memory_and_takes_merges() {
    needs!("git-lfs", "git-crypt");
    for layout in Layout::ALL {
        println!("{layout:?}");
        let mut sandbox = with_shell_agent();
        sandbox.cwd.clear();
        sandbox.out("rm -rf repo");
        layout.build(&mut sandbox, false);
        sandbox.out("ctask task add First -d 'touch src/first'; ctask memory append shared; git add --all --sparse; git commit -qm Add");
        let worktree = sandbox.workspace(&["w", "--repo", "."]).join("repo");
        sandbox.out(&format!("cd {}; ctask task add Second -d 'ctask memory read >src/second'; mkdir docs; echo new >docs/page", worktree.display()));
        sandbox.ok(&["diff", "w", "--stat"]).prints("docs/page");
        sandbox.out("ctask merge w --commit Page; ctask run --tasks --jobs 2");
        assert_eq!(sandbox.ok(&["delete", "-f", "w"]).warnings(), [""; 0]);
        assert_eq!(
            sandbox.out("git show HEAD:docs/page HEAD:src/first HEAD:src/second"),
            "new\nshared\n"
        );
        assert_eq!(sandbox.out("git show HEAD:.tasks/tasks.json | grep -c '\"completed\"'; git status --short -uall"), "2\n?? DONE.md\n");
        sandbox.ok(&["clean"]).says("no leftovers");
    }
}

#[test]
fn memory_that_was_kept_for_each_worktree_of_a_bare_repository_is_joined() {
    let mut sandbox = Sandbox::new();
    Layout::Bare.build(&mut sandbox, false);
    let joined = sandbox.out(
        r#"git worktree add -q ../second
        ctask memory append one --owner "project:$PWD"; ctask memory read >/dev/null
        cd ../second; ctask memory append two --owner "project:$PWD"; ctask memory read >/dev/null
        cd ../repo; ctask memory read"#,
    );
    assert!(joined.ends_with("\none\n\ntwo\n"), "{joined}");
}

#[test]
fn a_sparse_clone_has_the_teams_tasks() {
    let mut sandbox = with_shell_agent();
    sandbox.out("ctask task add Theirs; ctask task complete t1; git add .; git commit -qm Tasks; git clone -q --sparse . ~/sparse");
    sandbox.cwd = "sparse".into();
    sandbox.ok(&["task", "list", "--all"]).prints("Theirs");
    sandbox.out("ctask task add Mine -d 'touch mine'; ctask run --tasks");
    assert_eq!(
        sandbox.out("git show HEAD:.tasks/tasks.json | grep -c '\"completed\"'"),
        "2\n"
    );
}

#[test]
fn a_stopped_cherry_pick_is_seen_with_reftable() {
    let mut sandbox = with_shell_agent();
    sandbox.cwd.clear();
    sandbox.out("rm -rf repo");
    Layout::Reftable.build(&mut sandbox, false);
    sandbox.out("git switch -qc other; echo theirs >src/shared; git commit -qam Theirs; git switch -q main; echo ours >src/shared; git commit -qam Ours; not git cherry-pick other; git add .");
    queue(&sandbox, &[("Work", "touch work")]);
    sandbox.fails(&["run"], "in the middle of");
}

#[test]
fn included_files_keep_their_links_modes_and_repositories() {
    let sandbox = Sandbox::in_repository();
    sandbox.out(
        r"printf 'node_modules/\n*.env\n' | tee .gitignore >.worktreeinclude; git add .; git commit -qm Ignore
        mkdir -p node_modules/.bin node_modules/tool config; printf '#!/bin/sh\necho works' >node_modules/tool/cli; chmod 555 node_modules/tool/cli
        ln -s ../tool/cli node_modules/.bin/tool; ln -s tool node_modules/alias; git init -q node_modules/cloned; echo key >config/local.env",
    );
    let dir = sandbox.workspace(&["w", "--repo", "."]).join("repo");
    let copy = sandbox.out(&format!("cd {}; cat config/local.env; cd node_modules; .bin/tool; readlink alias; ls -A cloned; ls -l tool/cli | cut -c-10", dir.display()));
    assert_eq!(copy, "key\nworks\ntool\n.git\n-r-xr-xr-x\n");
}

#[test]
fn an_ignored_hooks_path_runs_in_worktrees_too() {
    let sandbox = with_shell_agent();
    sandbox.program("refuse", "echo not today; exit 1");
    sandbox.out("mkdir -p .husky/_; echo '*' >.husky/_/.gitignore; cp ~/bin/refuse .husky/_/pre-commit; git config core.hooksPath .husky/_");
    sandbox.ok(&["task", "add", "Work", "-d", "touch work"]);
    sandbox.fails(&["run", "--tasks", "--jobs", "2"], "not today");
    sandbox.write(
        sandbox.workspace(&["w", "--repo", "."]).join("repo/file"),
        "",
    );
    sandbox.fails(&["merge", "w", "--commit", "File"], "not today");
}

#[test]
fn what_a_hook_stages_is_committed_and_the_index_agrees() {
    for (users_part, status) in [
        ("true", ""),
        ("touch staged; git add staged", "A  staged\n"),
    ] {
        let sandbox = with_shell_agent();
        install_hook(
            &sandbox,
            "pre-commit",
            "echo generated >generated; echo bumped >>README; git add generated README",
        );
        sandbox.out(users_part);
        queue(&sandbox, &[("Work", "touch work")]);
        sandbox.ok(&["run"]);
        assert_eq!(commits(&sandbox), ["Work README generated work"]);
        assert_eq!(sandbox.out("git status --short -uno"), status);
    }
}

#[test]
fn a_hook_that_fixes_files_gets_a_retry_and_one_that_objects_goes_to_the_agent() {
    let sandbox = with_shell_agent();
    install_hook(
        &sandbox,
        "pre-commit",
        "grep -q ' $' work && sed -i 's/ *$//' work && exit 1; ! grep -q bad work || { echo work is bad; exit 1; }",
    );
    queue(
        &sandbox,
        &[
            ("Format", "echo once >>~/runs; echo 'text ' >work"),
            (
                "Lint",
                "case $1 in *'work is'' bad'*) echo good;; *) echo bad;; esac >work",
            ),
        ],
    );
    sandbox
        .ok(&["run"])
        .says("a git hook refused the commit; try 2 of 3");
    assert_eq!(
        sandbox.out("git show HEAD~1:work HEAD:work; cat ~/runs"),
        "text\ngood\nonce\n"
    );
}

#[test]
fn a_hooks_background_child_delays_nothing_and_the_timeout_ends_a_signer() {
    let sandbox = with_shell_agent();
    for name in ["post-commit", "post-checkout", "post-merge"] {
        install_hook(&sandbox, name, "waiter hook &");
    }
    sandbox
        .out("ctask task add Work -d 'touch work'; ctask run --tasks --jobs 2; touch ~/hook.stop");
    sandbox.program("signer", "waiter signer");
    sandbox.out("git config commit.gpgSign true; git config gpg.program signer");
    queue(&sandbox, &[("Signed", "touch signed")]);
    sandbox.fails(&["run", "--timeout", "2s"], "git commit timed out");
    assert!(!is_running(
        sandbox.await_line("signer.pid").parse().unwrap()
    ));
    sandbox.out("git config commit.gpgSign false; ctask run; git cat-file -e HEAD:signed");
}

#[test]
fn a_signer_can_ask_for_a_passphrase() {
    needs!("tmux", "ssh-keygen");
    let sandbox = with_shell_agent();
    sandbox.out("ssh-keygen -q -t ed25519 -N sesame -f ~/key; git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgSign true");
    queue(&sandbox, &[("Work", "touch work")]);
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask run --no-tmux")
        .sees("passphrase")
        .enter("sesame")
        .sees("exit=0.");
    assert_has(
        &sandbox.out("git cat-file commit HEAD"),
        "BEGIN SSH SIGNATURE",
    );
}

#[test]
fn a_ctask_that_a_hook_starts_leaves_that_repository_alone() {
    let sandbox = with_shell_agent();
    let review = "ctask new review --repo ~/repo --headless --prompt 'env | grep -c ^GIT_[DIW] >~/seen; git commit -qm Agent --allow-empty'";
    install_hook(
        &sandbox,
        "post-commit",
        &format!("mkdir ~/once && {review}"),
    );
    sandbox.out("git worktree add -q ../side; cd ../side; git commit -qm User --allow-empty");
    assert_eq!(
        sandbox.out("cat ~/seen; git log -1 --format=%s side; git log -1 --format=%s ctask/review"),
        "0\nUser\nAgent\n"
    );
}

#[test]
fn doctor_names_a_git_that_is_too_old() {
    let sandbox = Sandbox::new();
    sandbox.ctask(&["doctor"]).prints("git found: 2.");
    sandbox.program("git", "echo git version 2.34.1");
    sandbox
        .ctask(&["doctor"])
        .prints("[FAIL] git 2.34.1 is too old");
}

#[test]
fn an_empty_git_directory_above_is_no_repository() {
    let sandbox = Sandbox::new();
    sandbox.out("mkdir -p .git plain; cd plain; ctask task add a; test -e .tasks/tasks.json");
    sandbox.fails(
        &["new", "w", "--repo", "plain"],
        "is not in a git repository",
    );
}
