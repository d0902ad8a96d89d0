//! Landing while the user goes on working, and what counts as merged.

use crate::repositories::work_on_repo;
use crate::runner::{commits, with_shell_agent};
use crate::support::{Sandbox, assert_has};

const SAVE: &str = r#"echo "$2" >"$1"; git add "$1"; git commit -qm "$1" "$1""#;

fn with_save() -> Sandbox {
    let sandbox = with_shell_agent();
    sandbox.program("save", SAVE);
    sandbox
}

#[test]
fn what_the_user_drops_or_amends_during_a_job_stays_away() {
    let rewrites = [
        "git reset -q --hard HEAD~1",
        "git reset -q --hard HEAD~1; save later x; git reflog expire --expire=now --all",
        "git rm -q passwords; git commit -q --amend --allow-empty -m Amended",
    ];
    for rewrite in rewrites {
        let sandbox = with_save();
        sandbox.out("save passwords hunter2");
        sandbox.ok(&[
            "task",
            "add",
            "Work",
            "-d",
            &format!("save own x; touch code; cd ~/repo; {rewrite}"),
        ]);
        sandbox.ok(&["run", "--tasks", "--jobs", "2"]);
        assert_eq!(
            sandbox.out("git log --all --oneline -Shunter2; git log -2 --format=%s"),
            "Work\nown\n",
            "{rewrite}"
        );
    }
}

#[test]
fn what_the_user_drops_stays_out_of_a_merge_too() {
    for flags in [&[][..], &["--squash"]] {
        let sandbox = with_save();
        sandbox.out("save passwords hunter2");
        work_on_repo(&sandbox, "w");
        sandbox.out("save token hunter2; cd ~/w; save one x; git merge -q --no-edit main; save two x; cd ~/repo; git reset -q --hard HEAD~2");
        sandbox
            .ok(&[&["merge", "w"], flags].concat())
            .says("left out 2 commits");
        assert_eq!(
            sandbox.out("git log --oneline -Shunter2; ls"),
            "README\none\ntwo\n"
        );
        sandbox.ok(&["merge", "w"]).says("nothing to merge");
        assert_eq!(sandbox.ok(&["delete", "-f", "w"]).warnings(), [""; 0]);
    }
}

#[test]
fn a_merge_that_was_undone_can_be_made_again() {
    let sandbox = with_save();
    work_on_repo(&sandbox, "w");
    sandbox.out("cd ~/w; save one x; ctask merge; cd ~/repo; git reset -q --hard HEAD~1; ctask merge w; test -e one");
}

#[test]
fn landing_tries_again_if_the_branch_moves_or_the_index_is_busy() {
    let sandbox = with_save();
    sandbox.ok(&[
        "task",
        "add",
        "Work",
        "-d",
        "touch code; cd ~/repo; save first x",
    ]);
    let lock = "touch .git/index.lock; (sleep 0.3; rm .git/index.lock) >/dev/null 2>&1 &";
    sandbox.program("check", &format!("if [ -e second ]; then cd ~/repo; {lock} elif [ -e first ]; then cd ~/repo; save second x; fi"));
    sandbox.ok(&["run", "--tasks", "--jobs", "2", "--verify", "check"]);
    assert_eq!(
        commits(&sandbox),
        ["first first", "second second", "Work code"]
    );
}

#[test]
fn a_pull_request_that_was_squashed_or_rebased_elsewhere_is_merged() {
    let forges = [
        "git merge -q --squash pull; git commit -qm Squashed",
        "git cherry-pick main..pull",
    ];
    for forge in forges {
        let sandbox = with_save();
        sandbox.out("git clone -q . ~/forge; git remote add origin ~/forge; git fetch -q; git branch -qu origin/main");
        work_on_repo(&sandbox, "w");
        sandbox.out("cd ~/w; save f 1; save f 2; git push -q origin HEAD:pull");
        sandbox.out(&format!("cd ~/forge; save team x; {forge}; save f later; git branch -qD pull; cd ~/repo; git fetch -q --prune"));
        sandbox.ok(&["diff", "w"]).says("nothing has changed");
        sandbox.out("cd ~/w; save f ' 2'");
        sandbox.ok(&["diff", "w"]).prints("-2\n+ 2\n");
        sandbox.fails(&["delete", "w"], "has 1 unmerged commit,");
        sandbox.out(
            "git -C ~/w reset -q --hard HEAD~1; ctask clean --merged; not git show-ref ctask/w",
        );
    }
}

#[test]
fn teammates_commits_are_never_in_a_diff_or_a_squash() {
    for local_work in ["true", "save local x"] {
        let sandbox = with_save();
        sandbox.out("git clone -q . ~/forge; git remote add origin ~/forge; (cd ~/forge; save team x); git fetch -q; git branch -qu origin/main");
        let dir = sandbox.workspace(&["w", "--repo", ".", "--base", "origin/main"]);
        sandbox.out(&format!("{local_work}; (cd ~/forge; save more x); cd {}/repo; save mine x; git pull -q --no-rebase --no-edit origin main", dir.display()));
        assert_has(
            &sandbox.ok(&["diff", "w", "--stat"]).stdout,
            "1 file changed",
        );
        sandbox.ok(&["merge", "w", "--squash"]);
        assert_eq!(
            sandbox.out(
                "git merge-base --is-ancestor origin/main main; git show --format= --name-only"
            ),
            "mine\n"
        );
    }
}

#[test]
fn a_renamed_branch_is_followed_and_one_called_ctask_blocks_nothing() {
    let sandbox = with_save();
    sandbox.out("git branch ctask");
    work_on_repo(&sandbox, "w");
    sandbox.out("cd ~/w; git branch -m feature/x; save x x; ctask merge; ctask task add Half -d 'touch half; exit 1'");
    sandbox
        .ctask(&["run", "--tasks", "--jobs", "1"])
        .prints("on ctask-t1-half");
    sandbox.out("ctask merge t1; test -e x; test -e half");
}

#[test]
fn a_commit_that_takes_back_part_of_a_squash_is_not_merged() {
    for squash in [
        "ctask merge w --squash",
        "git merge -q --squash ctask/w; git commit -qm Squashed",
    ] {
        let sandbox = with_save();
        let dir = sandbox.workspace(&["w", "--repo", "."]).join("repo");
        let inside = format!("git -C {}", dir.display());
        sandbox.out(&format!(
            "(cd {}; save debug x; save feature x); {squash}",
            dir.display()
        ));
        sandbox.out(&format!(
            "{inside} rm -q debug; {inside} commit -qm Tidy; ctask clean --merged; ctask merge w"
        ));
        sandbox.out("test -e feature; not test -e debug");
    }
}

#[test]
fn what_the_user_took_out_stays_out_of_every_later_merge() {
    for (flag, rewrite) in [
        ("", "git rm -q passwords; git commit -q --amend -m Mine"),
        (
            "--squash",
            "git rm -q passwords; git commit -q --amend -m Mine",
        ),
    ] {
        let sandbox = with_save();
        let dir = sandbox.workspace(&["w", "--repo", "."]).join("repo");
        let work = |script: &str| {
            sandbox.out(&format!(
                "cd {}; {script}; ctask merge w {flag} --commit Work",
                dir.display()
            ))
        };
        work("touch first; echo hunter2 >passwords");
        sandbox.out(rewrite);
        work("touch second");
        work("touch third");
        assert_eq!(
            sandbox.out("cat first second third; git log --oneline -Shunter2"),
            "",
            "{flag}"
        );
    }
}

#[test]
fn a_dropped_commit_stays_away_when_a_kept_branch_is_merged() {
    let sandbox = with_save();
    sandbox.out("save passwords hunter2; ctask task add Work -d 'touch work; false'; not ctask run --tasks --jobs 2");
    sandbox.out("git reset -q --hard HEAD~1; ctask merge t1");
    assert_eq!(sandbox.out("cat work; git log --oneline -Shunter2"), "");
}

#[test]
fn work_that_cannot_land_is_kept_and_is_not_called_no_changes() {
    let sandbox = with_save();
    sandbox.ok(&[
        "task",
        "add",
        "Away",
        "-d",
        "git switch -q --detach; save lost precious; git switch -q -",
    ]);
    sandbox.ok(&[
        "task",
        "add",
        "Nested",
        "-d",
        "git init -q inner; cd inner; save file x",
    ]);
    let output = sandbox.ctask(&["run", "--tasks", "--jobs", "2", "--keep-going"]);
    output
        .exits(1)
        .says("commits that are on no branch")
        .says("a repository of its own");
    assert_has(
        &sandbox.out("git log --branches --oneline -Sprecious"),
        "lost",
    );
}

#[test]
fn a_task_that_lands_as_a_merge_has_one_commit_with_its_title() {
    let sandbox = with_save();
    let script = "save own x; (cd ~/repo; save first x); git merge -q --no-edit main; (cd ~/repo; save second x); touch work";
    sandbox.ok(&["task", "add", "Work", "-d", script]);
    sandbox.out("git add .; git commit -qm Tasks; ctask run --tasks --jobs 2");
    assert_eq!(
        sandbox.out("git log --format=%s | grep -x Work; git status --short -uno"),
        "Work\n"
    );
}

#[test]
fn a_dropped_commit_stays_away_after_the_agent_has_merged_the_base_branch() {
    let sandbox = with_save();
    sandbox.out("save passwords hunter2");
    let dir = sandbox.workspace(&["w", "--repo", "."]).join("repo");
    let work =
        |script: &str| sandbox.out(&format!("cd {}; {script}; ctask merge w", dir.display()));
    sandbox.out("git reset -q --hard HEAD~1");
    work("save first x");
    // The next commit is the newest by its date, which makes git prefer it as a merge's base.
    sandbox.out("GIT_COMMITTER_DATE=2090-01-01T00:00:00 save later x");
    work("git merge -q --no-edit main; save second x");
    assert_eq!(
        sandbox.out("cat first second; git log --oneline -Shunter2"),
        "x\nx\n"
    );
}

#[test]
fn work_on_a_side_branch_is_named_and_is_not_called_no_changes() {
    let sandbox = with_save();
    sandbox.ok(&[
        "task",
        "add",
        "Aside",
        "-d",
        "git switch -qc side; save work x; git switch -q -",
    ]);
    sandbox.fails(
        &["run", "--tasks", "--jobs", "2"],
        "all its work is on the branch side",
    );
}
