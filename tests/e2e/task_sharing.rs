//! Tasks under parallel work and under git.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::{McpClient, Sandbox, assert_has};

#[test]
fn parallel_changes_lose_nothing() {
    let sandbox = Sandbox::in_repository();
    sandbox.ok(&["task", "add", "shared"]);
    let finished = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let (sandbox, finished) = (&sandbox, &finished);
        scope.spawn(move || {
            while !finished.load(Ordering::SeqCst) {
                serde_json::from_str::<serde_json::Value>(&sandbox.read("repo/.tasks/tasks.json"))
                    .unwrap();
                std::thread::yield_now();
            }
        });
        let write = move |writer: usize| {
            let mut mcp = (writer < 2).then(|| McpClient::connect(sandbox));
            for round in 0..5 {
                let name = format!("w{writer}-{round}");
                if let Some(mcp) = &mut mcp {
                    let added = mcp.call("task_add", json!({"text": name})).unwrap();
                    let id = added.split(':').next().unwrap();
                    mcp.call("task_edit", json!({"id": "t1", "tags": [name]}))
                        .unwrap();
                    mcp.call("task_link", json!({"id": "t1", "blocked_by": [id]}))
                        .unwrap();
                    mcp.call("task_complete", json!({"id": id, "overview": name}))
                        .unwrap();
                } else {
                    sandbox.out(&format!(
                        "id=$(ctask task add {name} --compact | cut -d: -f1); ctask task edit t1 -t {name}
                        ctask task block t1 --by $id; ctask task complete $id -o {name}"
                    ));
                }
            }
        };
        let writers: Vec<_> = (0..10)
            .map(|writer| scope.spawn(move || write(writer)))
            .collect();
        let results: Vec<_> = writers.into_iter().map(|writer| writer.join()).collect();
        finished.store(true, Ordering::SeqCst);
        assert!(results.iter().all(Result::is_ok));
    });
    let tasks = sandbox.json(&["task", "list"]);
    let (shared, others) = tasks.as_array().unwrap().split_first().unwrap();
    assert_eq!(
        [
            others.len(),
            shared["tags"].as_array().unwrap().len(),
            shared["blockedBy"].as_array().unwrap().len()
        ],
        [50; 3]
    );
    assert!(
        others
            .iter()
            .all(|task| task["status"] == "completed" && task["overview"] == task["title"])
    );
}

#[test]
fn of_eight_claims_one_wins() {
    let sandbox = Sandbox::in_repository();
    for args in [&["task", "next", "--claim"][..], &["task", "start", "t2"]] {
        sandbox.ok(&["task", "add", "prize"]);
        let racers: Vec<_> = (0..8).map(|_| sandbox.start(args)).collect();
        assert_eq!(
            racers
                .into_iter()
                .map(|racer| racer.finish())
                .filter(|output| output.stdout.contains("prize"))
                .count(),
            1
        );
    }
}

#[test]
fn linked_worktrees_use_the_main_checkouts_store() {
    let sandbox = Sandbox::in_repository();
    sandbox.out(
        "ctask task add one; git add .; git commit -qm Tasks; git worktree add -q ../linked
        (cd ../linked; ctask task start t1; ctask task add two); git worktree remove ../linked",
    );
    assert_eq!(
        sandbox.out("ctask task list --compact"),
        "t1:one[P]\nt2:two[O]\n"
    );
}

#[test]
fn worktrees_of_a_bare_repository_share_the_oldest_ones_store() {
    let sandbox = Sandbox::in_repository();
    let listed = sandbox.out(
        "ctask task add one >&2; git add .; git commit -qm Tasks; git clone -q --bare . ../bare; cd ../bare
        git worktree add -q ../first main; git worktree add -q ../second; cd ../second
        ctask task start t1 >&2; ctask task add two >&2; cd ../first; ctask task list --compact; git status --short",
    );
    assert_eq!(listed, "t1:one[P]\nt2:two[O]\n M .tasks/tasks.json\n");
    sandbox
        .sh("cd ../second; git worktree remove --force ../first; ctask task repair --restore; ctask task list --compact")
        .prints("t1:one[P]\nt2:two[O]\n");
}

#[test]
fn only_force_ends_anothers_claim() {
    let sandbox = Sandbox::in_repository();
    for (change, number) in [
        "status $id open",
        "complete $id",
        "defer $id --trigger rain",
        "delete $id",
    ]
    .iter()
    .zip(1..)
    {
        let task = format!("id=t{number}; ctask task");
        sandbox.out(&format!(
            "USER=other; {task} add Theirs; ctask task start $id"
        ));
        sandbox
            .sh(&format!("{task} {change}"))
            .exits(1)
            .says("claimed by other@")
            .says("--force");
        sandbox
            .sh(&format!(
                "{task} show $id --compact; {task} {change} --force"
            ))
            .exits(0)
            .prints("Theirs[P]");
    }
    sandbox.out(
        "ctask task start t1; ctask task defer t1 --trigger mine; USER=other ctask task start t1",
    );
    let mut mcp = McpClient::connect(&sandbox);
    assert_has(
        &mcp.call("task_complete", json!({"id": "t1"})).unwrap_err(),
        "claimed by other@",
    );
    assert_eq!(
        mcp.call("task_complete", json!({"id": "t1", "force": true}))
            .unwrap(),
        "t1:Theirs[C]"
    );
}

#[test]
fn restoring_brings_the_merge_attribute_back() {
    let sandbox = Sandbox::in_repository();
    sandbox.out("ctask task init; ctask task add one; git clean -qfd; ctask task repair --restore");
    assert_eq!(
        sandbox.out("git check-attr merge .tasks/tasks.json"),
        ".tasks/tasks.json: merge: ctask\n"
    );
    sandbox
        .ok(&["task", "repair", "--restore"])
        .prints("nothing needed repair");
}

#[test]
fn a_change_makes_a_small_diff() {
    let sandbox = Sandbox::in_repository();
    let diff = sandbox.out("for t in a b c; do ctask task add $t >&2; done; git add .; ctask task edit t2 -t x >&2; git diff -U0 | grep '^[+-] '");
    assert!(
        diff.lines().count() <= 4 && diff.contains("+      \"tags\": [\"x\"],\n"),
        "{diff}"
    );
}

#[test]
fn resetting_frees_no_id_or_claim_and_can_be_undone() {
    let sandbox = Sandbox::in_repository();
    sandbox.out(
        "ctask task add one; ctask task add two; git add .; git commit -qm Tasks
        ctask task start t1; ctask task complete t2 -o result; ctask task add three -b t2; git reset -q --hard",
    );
    sandbox
        .fails(&["task", "start", "t1"], "already claimed")
        .says("repair --restore");
    sandbox.ok(&["task", "add", "four"]).prints("t4");
    sandbox.out("git stash -q");
    sandbox
        .ok(&["task", "repair", "--restore"])
        .prints("restored t3 - three");
    let all = "t1:one[P]\nt2:two[C] >result\nt3:three[O] <t2\nt4:four[O]\n";
    assert_eq!(sandbox.out("ctask task list --compact"), all);
    assert_eq!(
        sandbox.out("rm -r .tasks; ctask task repair --restore >&2; ctask task list --compact"),
        all
    );
    sandbox.ok(&["task", "delete", "t4"]);
    sandbox
        .ok(&["task", "repair", "--restore"])
        .prints("nothing needed repair");
}

#[test]
fn an_erased_edit_survives_later_changes_to_its_task() {
    let sandbox = Sandbox::in_repository();
    sandbox.out(
        "ctask task add one; git add .; git commit -qm Tasks
        ctask task add two; ctask task edit t1 -d precious; ctask task block t1 --by t2; git reset -q --hard
        ctask task start t1; ctask task edit t1 -t later",
    );
    assert_eq!(
        sandbox.out("ctask task repair --restore >&2; ctask task show t1 --compact"),
        "t1:one[P] <t2 #later\n  precious\n"
    );
}

#[test]
fn a_task_that_was_restored_and_then_deleted_stays_deleted() {
    let sandbox = Sandbox::in_repository();
    sandbox.out("ctask task add one; git add .; git commit -qm Tasks; ctask task add two; git reset -q --hard");
    assert_eq!(
        sandbox
            .ok(&["task", "repair", "--restore"])
            .prints("restored t2")
            .stderr,
        ""
    );
    sandbox
        .sh("ctask task delete t2; ctask task repair --restore")
        .prints("nothing needed repair");
}

#[test]
fn a_claim_that_outlives_a_reset_ends_the_deferral() {
    let sandbox = Sandbox::in_repository();
    sandbox.out(
        "ctask task add one; ctask task defer t1 --trigger rain; git add .; ctask task start t1; git checkout -q .",
    );
    let task = sandbox.json(&["task", "show", "t1"]);
    assert_eq!(
        json!([task["status"], task["trigger"]]),
        json!(["progress", null])
    );
}

/// Two clones each add a `t2` and a task that waits for it, and change different fields of `t1`.
/// `~/repo` has the later ones, and has fetched the other's.
fn diverged() -> Sandbox {
    let sandbox = Sandbox::in_repository();
    sandbox.out(
        "commit() { git add .; git commit -qm Change; }
        ctask task init; ctask task add base; commit; git clone -q . ../other
        (cd ../other; ctask task add theirs; ctask task edit t1 renamed; ctask task block t1 --by t2; commit)
        ctask task add ours; commit; ctask task start t2; ctask task add after -b t2; ctask task edit t1 -t tag; commit
        git fetch -q ../other main:other",
    );
    sandbox
}

const MERGED: &str = "t1:renamed[O] <t2 #tag\nt2:theirs[O]\nt3:after[O] <t4\nt4:ours[P]\n";

#[test]
fn the_driver_keeps_both_tasks_under_merge_and_rebase() {
    for command in ["git merge --no-edit other", "git rebase other"] {
        let sandbox = diverged();
        sandbox.sh(command).exits(0).says("t2 is now t");
        assert_eq!(
            sandbox.out("ctask task list --compact"),
            MERGED,
            "{command}"
        );
        assert_eq!(sandbox.json(&["task", "show", "t4"])["formerId"], "t2");
        assert_eq!(sandbox.json(&["task", "add", "next"])["id"], "t5");
    }
}

#[test]
fn without_the_driver_repair_does_the_same() {
    for breakage in [
        "git config --remove-section merge.ctask",
        "git config merge.ctask.driver 'not-found %A'",
    ] {
        let sandbox = diverged();
        sandbox.out(&format!("{breakage}; not git merge other"));
        for args in [&["task", "list"][..], &["task", "add", "x"]] {
            sandbox.fails(args, "merge conflict; run: ctask task repair");
        }
        assert_has(
            &sandbox.out("ctask task repair; git commit -qm Merge"),
            "t2 is now t4",
        );
        assert_eq!(
            sandbox.out("ctask task list --compact"),
            MERGED,
            "{breakage}"
        );
    }
}

#[test]
fn repair_merges_markers_that_were_committed() {
    for style in ["merge", "diff3"] {
        let sandbox = diverged();
        sandbox.out(&format!(
            "git config --remove-section merge.ctask; not git -c merge.conflictStyle={style} merge other; git commit -qam Oops"
        ));
        sandbox.ok(&["task", "repair"]).prints("conflict markers");
        assert_eq!(sandbox.out("ctask task list --compact"), MERGED, "{style}");
    }
}

#[test]
fn a_stray_store_captures_no_project_below_it() {
    let sandbox = Sandbox::in_repository();
    sandbox.out("cd ~; ctask task add Stray; ctask new work --no-launch; mkdir plain");
    let add_in = |dir: &str| sandbox.out(&format!("cd {dir}; ctask task add Here"));
    assert_has(&add_in("~/repo"), "added t1");
    assert_has(&add_in("$(ctask path work)"), "added t1");
    assert_has(
        &add_in("$(ctask path work); git init --quiet clone; cd clone"),
        "added t2",
    );
    assert_has(&add_in("~/plain"), "added t2");
}

#[test]
fn a_damaged_store_is_set_aside_and_restored() {
    let sandbox = Sandbox::in_repository();
    sandbox.out("ctask task add One; ctask task add Two; head -c 150 .tasks/tasks.json >cut; cp cut .tasks/tasks.json");
    sandbox.fails(&["task", "list"], "ctask task repair --restore");
    sandbox.ok(&["task", "repair", "--restore"]);
    assert_eq!(
        sandbox.out("ctask task list --compact"),
        "t1:One[O]\nt2:Two[O]\n"
    );
    assert_eq!(
        sandbox.out("cat .tasks/tasks.damaged-*"),
        sandbox.read("repo/cut")
    );
}
