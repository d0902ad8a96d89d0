//! `ctask merge`.

use crate::needs;
use crate::repositories::work_on_repo;
use crate::runner::with_shell_agent;
use crate::support::{Sandbox, Terminal, assert_has};

/// A workspace `w` on `~/repo`, and `save FILE TEXT`, which commits that.
fn with_workspace() -> Sandbox {
    let sandbox = Sandbox::in_repository();
    sandbox.program(
        "save",
        r#"mkdir -p "$(dirname "$1")"; echo "$2" >"$1"; git add -f "$1"; git commit -qm "$1 $2" "$1""#,
    );
    work_on_repo(&sandbox, "w");
    sandbox
}

/// Asserts that the merge is refused, and that every branch, index and file of both sides is as it
/// was.
#[track_caller]
fn is_stopped(sandbox: &Sandbox, flags: &[&str], why: &str) {
    let state = || {
        let script = "git for-each-ref; git ls-files -s; git status --ignored; grep -r --exclude-dir=.git . . | sort";
        sandbox.out(&format!(
            "for side in ~/repo ~/w; do cd $side; {script}; done"
        ))
    };
    let before = state();
    sandbox.fails(&[&["merge", "w"], flags].concat(), why);
    assert_eq!(state(), before);
}

#[test]
fn it_fast_forwards_or_merges_and_leaves_the_users_edits() {
    let sandbox = with_workspace();
    sandbox.ok(&["merge", "w"]).says("nothing to merge");
    sandbox.out("echo mine >README; touch staged; git add staged; cd ~/w; save a 1");
    sandbox
        .ok(&["merge", "w"])
        .prints("merged 1 commit of ctask/w into main")
        .says("--archive");
    sandbox.out("save b 1; cd ~/w; save a 2");
    assert_eq!(
        sandbox.json(&["merge", "w", "--archive"])[0]["head"],
        sandbox.out("git rev-parse HEAD").trim()
    );
    assert_eq!(
        sandbox.out("git log --first-parent --format=%s"),
        "Merge branch 'ctask/w' into main\nb 1\na 1\nStart\n"
    );
    assert_eq!(
        sandbox.out("git status --short; cat a"),
        " M README\nA  staged\n2\n"
    );
    assert_eq!(sandbox.names(&[]), [""; 0]);
}

#[test]
fn it_offers_to_archive_the_workspace_that_you_are_in() {
    needs!("tmux");
    let sandbox = with_workspace();
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("cd ~/w; save a 1; ctask merge")
        .sees("Archive general/")
        .enter("y")
        .sees("exit=0.");
    sandbox
        .ok(&["info", "w"])
        .prints("archived")
        .prints("0 commits ahead");
}

#[test]
fn squashed_work_counts_as_merged_until_the_squash_is_undone() {
    let sandbox = with_workspace();
    sandbox.out("cd ~/w; save a 1; save a 2");
    sandbox
        .ok(&["merge", "w", "--squash"])
        .prints("squashed 2 commits");
    assert_has(
        &sandbox.out("git log -1 --format=%B"),
        "w\n\n* a 1\n* a 2\n",
    );
    sandbox.ok(&["merge", "w"]).says("nothing to merge");
    sandbox.out("save a 3; cd ~/w; echo 1 >b");
    assert_eq!(
        sandbox.ok(&["diff", "w", "--stat"]).stdout,
        "b  +1  -0\n1 file changed, +1 -0\n"
    );
    sandbox
        .ok(&["merge", "w", "--squash", "--commit", "Add b"])
        .prints("squashed 1 commit");
    assert_eq!(
        sandbox.out("git log --format=%s; cat a b"),
        "Add b\na 3\nw\nStart\n3\n1\n"
    );

    sandbox.out("git tag squashed; git reset -q --hard HEAD^");
    sandbox.fails(&["delete", "w"], "ctask/w has 1 unmerged commit,");
    sandbox.out("git reset -q --hard squashed; ctask delete -f w; not git show-ref ctask/w");
}

#[test]
fn uncommitted_work_or_a_conflict_stops_it() {
    let sandbox = with_workspace();
    sandbox
        .out("save README theirs; cd ~/w; save a 1; echo ours >README; echo 1 >staged; git add staged; echo 2 >staged");
    is_stopped(
        &sandbox,
        &[],
        "uncommitted work in README, staged; to include it, pass --commit",
    );
    is_stopped(
        &sandbox,
        &["--commit", "Mine"],
        "conflicts with main in README",
    );
    is_stopped(&sandbox, &["--commit", " "], "the message is empty");
    sandbox.out("cd ~/w; git restore README; git init -q nested");
    is_stopped(
        &sandbox,
        &["--commit", "Mine"],
        "nested/ is a repository of its own",
    );
    sandbox.program("refuse", "echo not today; exit 1");
    sandbox.out("rm -rf ~/w/nested; mkdir -p .git/hooks; cp ~/bin/refuse .git/hooks/pre-commit");
    is_stopped(&sandbox, &["--commit", "Mine"], "not today");
    sandbox.out("rm .git/hooks/pre-commit; cd ~/w; git switch -qc other");
    is_stopped(&sandbox, &["--commit", "Mine"], "is on other");
    sandbox.out("cd ~/w; git switch -q ctask/w; ctask merge --commit Mine");
    assert_eq!(
        sandbox.out("cat README staged; git status --short; git -C ~/w status --short"),
        "theirs\n2\n"
    );
}

#[test]
fn nothing_in_the_target_is_overwritten() {
    let sandbox = with_workspace();
    sandbox.out("echo 'secret*' >>.git/info/exclude; cd ~/w; for file in README new secret secret2/file; do save $file ours; done");
    for (file, why) in [
        ("README", "README (modified)"),
        ("new", "new (untracked)"),
        ("secret", "secret (ignored)"),
        ("secret/inner", "secret/inner (ignored)"),
        ("secret2", "secret2 (ignored)"),
    ] {
        sandbox.write(format!("repo/{file}"), "mine\n");
        is_stopped(&sandbox, &[], why);
        is_stopped(&sandbox, &["--squash"], why);
        sandbox.out("git restore .; git clean -qfdx");
    }
    sandbox.out("git switch -qc side; save side 1; git switch -q main; git merge -q --no-ff --no-commit side");
    is_stopped(&sandbox, &[], "in the middle of a merge");
}

#[test]
fn a_file_may_become_a_directory_and_back() {
    let sandbox = with_workspace();
    sandbox.out(
        "cd ~/w; rm README; mkdir README; echo in >README/file; ctask merge --commit Down; grep in ~/repo/README/file",
    );
    sandbox.out(
        "cd ~/w; rm -r README; echo out >README; ctask merge --commit Up; grep out ~/repo/README",
    );
}

#[test]
fn the_base_branch_need_not_be_checked_out() {
    let sandbox = with_workspace();
    sandbox.out("save b 1; git switch -qc side; cd ~/w; save a 1");
    sandbox.ok(&["merge", "w"]);
    assert_eq!(
        sandbox.out("git show main:a main:b; git branch --show-current; ls"),
        "1\n1\nside\nREADME\nb\n"
    );
    sandbox.out("git branch -qD main");
    is_stopped(
        &sandbox,
        &[],
        "there is no branch main; name one with --into",
    );
    sandbox.ok(&["merge", "w", "--into", "side"]);
    assert_eq!(sandbox.read("repo/a"), "1\n");
}

#[test]
fn one_repository_that_cannot_merge_stops_them_all() {
    let sandbox = with_workspace();
    sandbox.out("git clone -q . ~/second");
    let dir = sandbox.workspace(&["both", "--repo", ".", "--repo", "../second"]);
    sandbox.out(&format!(
        "cd {}; echo 1 | tee repo/a second/a ~/second/a",
        dir.display()
    ));
    sandbox.fails(&["merge", "both", "--commit", "Both"], "a (untracked)");
    assert_eq!(sandbox.out("git log --all --format=%s"), "Start\n");
    sandbox.out("rm ~/second/a; ctask merge both --commit Both; grep 1 a; grep 1 ~/second/a");
}

#[test]
fn simultaneous_merges_all_land() {
    let sandbox = with_workspace();
    let slugs = ["one", "two", "three"];
    slugs.iter().for_each(|slug| {
        drop(sandbox.write(work_on_repo(&sandbox, slug).join("repo").join(slug), ""))
    });
    let merges = slugs.map(|slug| sandbox.start(&["merge", slug, "--commit", slug]));
    merges
        .into_iter()
        .for_each(|merge| drop(merge.finish().exits(0)));
    assert_eq!(
        sandbox.out("git ls-files; git status --short"),
        "README\none\nthree\ntwo\n"
    );
}

#[test]
fn a_changed_task_store_never_stops_it() {
    let sandbox = with_workspace();
    let titles = || {
        let tasks = sandbox.json(&["task", "list"]);
        let mut titles: Vec<_> = tasks
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task["title"].as_str().unwrap())
            .collect();
        titles.sort_unstable();
        titles.join(" ")
    };
    // A clone has a store of its own, and so can give the branch one that differs.
    sandbox.program(
        "add-on-branch",
        r#"set -e; rm -rf ~/clone; git clone -qb ctask/w ~/repo ~/clone; cd ~/clone; ctask task add "$1"; git add .; git commit -qm "$1"
        cd ~/w; git pull -q ~/clone"#,
    );
    sandbox.out("cd ~/w; ctask task add untracked; add-on-branch first; ctask merge w");
    assert_eq!(titles(), "first untracked");
    sandbox
        .out("git commit -qam Tasks; ctask task add modified; add-on-branch second; ctask merge w");
    assert_eq!(titles(), "first modified second untracked");
    assert_eq!(
        sandbox.out("git status --short; git show HEAD:.tasks/tasks.json | grep -c title"),
        " M .tasks/tasks.json\n3\n"
    );
    sandbox.out("cd ~/w; save a 1; echo >>.tasks/tasks.json");
    sandbox
        .ok(&["merge", "w", "--squash"])
        .says("stay there, uncommitted");
    sandbox.out("cd ~/w; rm -r .tasks; ctask merge --commit 'No tasks'");
    assert_eq!(titles(), "first modified second untracked");
}

#[test]
fn a_kept_task_branch_is_found_by_its_task_or_its_name() {
    let sandbox = with_shell_agent();
    sandbox.ok(&["task", "add", "Half done", "-d", "echo half >half; exit 1"]);
    sandbox
        .ctask(&["run", "--tasks", "--jobs", "1"])
        .exits(1)
        .prints("on ctask/t1-half-done");
    sandbox.ok(&["diff", "t1"]).prints("+half\n");
    sandbox.fails(&["diff", "t2"], "No workspace matches");
    sandbox.ok(&["merge", "ctask/t1-half-done", "--squash"]);
    sandbox.ok(&["merge", "t1"]).says("nothing to merge");
    assert_eq!(sandbox.read("repo/half"), "half\n");
}

#[test]
fn a_scheduled_run_is_found_by_its_id_its_schedule_or_its_worktree() {
    let mut sandbox = with_shell_agent();
    let prompt = "echo $CTASK_SCHEDULE_RUN >$CTASK_SCHEDULE_RUN";
    sandbox.ok(&[
        "schedule",
        "create",
        "--name",
        "Nightly",
        "--trigger",
        "push",
        "--prompt",
        prompt,
    ]);
    (0..2).for_each(|_| drop(sandbox.ok(&["schedule", "run", "nightly", "--wait"])));
    sandbox.workspace(&["nightly chores"]);
    sandbox.cwd = "".into();
    sandbox.ok(&["diff", "nightly"]).prints("+r2\n");
    sandbox
        .ok(&["merge", "r1", "--squash"])
        .prints("of ctask/nightly-r1 into main");
    sandbox.out("cd .local/share/ctask/scheduled/r2/worktree; ctask merge");
    assert_eq!(sandbox.out("cd repo; cat r1 r2"), "r1\nr2\n");

    sandbox.ok(&[
        "schedule",
        "update",
        "nightly",
        "--prompt",
        "touch half; waiter agent",
    ]);
    sandbox.ok(&["schedule", "run", "nightly"]);
    sandbox.await_line("agent.pid");
    sandbox.ok(&["diff", "r3", "--stat"]).prints("half");
    sandbox.fails(&["merge", "r3", "--commit", "Half"], "has not ended");
    sandbox.ok(&["schedule", "stop", "r3"]);
}
