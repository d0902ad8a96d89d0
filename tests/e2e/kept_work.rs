//! What is in a worktree when it goes: nothing may be lost.

use serde_json::Value;

use crate::repositories::work_on_repo;
use crate::runner::{commits, with_shell_agent};
use crate::support::{Layout, Sandbox, assert_has, assert_lacks, is_running};

const JOBS: [&str; 4] = ["run", "--tasks", "--jobs", "2"];

/// Returns each file of the kept area as `PATH:TEXT`, without the name of its kept directory.
pub fn kept_files(sandbox: &Sandbox) -> Vec<String> {
    let script = "cd ~/.local/share/ctask/kept 2>/dev/null || exit 0; grep -r --exclude-dir=.git . */ | cut -d/ -f2- | sort";
    sandbox.out(script).lines().map(String::from).collect()
}

pub fn leftovers(sandbox: &Sandbox) -> Vec<String> {
    let describe = |it: &Value| {
        format!(
            "{} {}",
            it["kind"].as_str().unwrap(),
            it["name"].as_str().unwrap()
        )
    };
    sandbox
        .json(&["clean"])
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

pub fn with_submodule() -> Sandbox {
    let mut sandbox = with_shell_agent();
    sandbox.cwd.clear();
    sandbox.out("rm -rf repo");
    Layout::Plain.build(&mut sandbox, true);
    sandbox
}

#[test]
fn only_caches_and_what_set_up_made_go_with_a_job() {
    let sandbox = with_shell_agent();
    sandbox.configure("setup_command = 'mkdir vendor; echo made >vendor/a; echo made >vendor/b'");
    sandbox.out(
        r"printf 'results\nvendor\n.env*\nnode_modules\ntarget\n' >.gitignore; echo '.env*' >.worktreeinclude
        echo old | tee .env .env.same >/dev/null; mkdir src; echo old >src/quiet; git add .; git commit -qm Files",
    );
    let work = "mkdir results node_modules target; echo model >results/model.ckpt; echo new >.env; echo patched >vendor/b; \
        echo x | tee node_modules/x target/CACHEDIR.TAG target/x code; git init -q inner; echo nested >inner/file; \
        git update-index --assume-unchanged src/quiet; echo hidden >src/quiet";
    sandbox.ok(&["task", "add", "Work", "-d", work]);
    sandbox
        .ok(&JOBS)
        .says("kept what was not committed")
        .says("~/.local/share/ctask/kept/t1-work-");
    assert_eq!(
        kept_files(&sandbox),
        [
            ".env:new",
            "inner/file:nested",
            "results/model.ckpt:model",
            "src/quiet:hidden",
            "vendor/b:patched"
        ]
    );
    assert_eq!(commits(&sandbox)[1..], ["Work code"]);
    assert_has(&sandbox.read("repo/DONE.md"), "kept/t1-work-");
    assert_eq!(
        sandbox.out("git worktree list | wc -l; git branch"),
        "1\n* main\n"
    );
}

#[test]
fn plans_and_follow_ups_reach_the_checkout() {
    for tracks_store in [true, false] {
        let sandbox = with_shell_agent();
        sandbox.out(
            "printf '# Roadmap\\n## Old\\n' >TODO.md; git add .; git commit -qm Queue; echo '# Roadmap' >TODO.md
            ctask task add Plan -d 'mkdir -p .tasks/plans sub/.tasks; echo plan >.tasks/plans/api.md; touch sub/.tasks/other; ctask todo add First'
            ctask task add Note -d 'echo \"## Second\" >>TODO.md'; ctask task add Use -b t1 -d 'cat ~/repo/.tasks/plans/api.md >used'",
        );
        if tracks_store {
            sandbox.out("git add .tasks; git commit -qm Store");
        }
        sandbox.ok(&JOBS);
        assert_eq!(
            sandbox.out("cat used .tasks/plans/api.md; git ls-files sub"),
            "plan\nplan\nsub/.tasks/other\n"
        );
        assert_eq!(
            sandbox.out("ctask todo list | cut -c5- | sort"),
            "First\nSecond\n"
        );
        assert_eq!(kept_files(&sandbox), [""; 0]);
    }
}

#[test]
fn work_in_a_submodule_lands_with_its_commit() {
    for flags in [&["--jobs", "2"][..], &[]] {
        let sandbox = with_submodule();
        sandbox.out(
            "echo mine >lib/loose; ctask task add Edit -d 'echo fixed >lib/README; echo new >lib/new'
            ctask task add Commit -b t1 -d 'cd lib; grep fixed README && touch own && git add own && git commit -qm Own'",
        );
        sandbox
            .ok(&[&["run", "--tasks"], flags].concat())
            .says("submodule lib");
        assert_eq!(
            sandbox.out("git -C lib status --short; git diff --ignore-submodules=dirty"),
            "?? loose\n"
        );
        let landed = sandbox.out("commit=$(git rev-parse HEAD:lib); cd lib; git log --format=%s $commit; git branch --contains $commit | grep -c ctask/");
        assert_eq!(landed, "Own\nEdit\nStart\n1\n");
    }
}

#[test]
fn a_workspaces_submodule_commits_survive_merge_and_delete() {
    let sandbox = with_submodule();
    for slug in ["merged", "deleted"] {
        work_on_repo(&sandbox, slug);
        sandbox.out(&format!(
            "cd ~/{slug}/lib; echo {slug} >README; git commit -qam {slug}; echo loose >{slug}"
        ));
    }
    sandbox.fails(&["merge", "merged"], "uncommitted work in lib, lib/merged");
    sandbox
        .ok(&["merge", "merged", "--commit", "Fix"])
        .says("on its branch ctask/merged");
    assert_eq!(sandbox.ok(&["delete", "-f", "merged"]).warnings(), [""; 0]);
    sandbox
        .ok(&["delete", "-f", "deleted"])
        .says("commits in the submodule lib");
    assert_eq!(
        sandbox.out(
            "git status --short; cat lib/README lib/merged; git -C lib show ctask/deleted:README"
        ),
        "merged\nloose\ndeleted\n"
    );
    assert_eq!(kept_files(&sandbox), ["lib/deleted:loose"]);
}

#[test]
fn a_new_submodule_reaches_a_repository_that_never_had_it() {
    let sandbox = with_submodule();
    work_on_repo(&sandbox, "w");
    sandbox.out(
        "cd ~/w; git submodule -q add ~/lib extra; cd extra; echo own >README; git commit -qam Own",
    );
    sandbox
        .ok(&["merge", "w", "--commit", "Add"])
        .says("git submodule update --init");
    sandbox.out("ctask delete -f w; git submodule -q update --init");
    assert_eq!(sandbox.read("repo/extra/README"), "own\n");
}

#[test]
fn stacked_workspaces_can_go_in_either_order() {
    for order in [["one", "two"], ["two", "one"]] {
        let sandbox = Sandbox::in_repository();
        work_on_repo(&sandbox, "one");
        let commit = sandbox.out("cd ~/one; git commit -qm Week --allow-empty; git rev-parse HEAD");
        sandbox.workspace(&["two", "--repo", ".", "--base", "ctask/one"]);
        sandbox
            .fails(&["delete", "one"], "these workspaces build on it: ")
            .says("_two");
        for slug in order {
            sandbox.ok(&["delete", "-f", slug]);
        }
        sandbox.ok(&["clean", "--merged"]);
        assert_has(
            &sandbox.out(&format!("git branch --contains {commit}")),
            "ctask/one",
        );
    }
}

#[test]
fn a_renamed_workspace_keeps_its_worktrees() {
    let sandbox = with_submodule();
    let dir = work_on_repo(&sandbox, "w");
    sandbox.out(&format!(
        "echo new >~/w/lib/README; mv {0} {0}-renamed",
        dir.display()
    ));
    sandbox.ok(&["merge", "w", "--commit", "Work"]);
    sandbox.ok(&["delete", "-f", "w"]);
    assert_eq!(
        sandbox.out("cat lib/README; git worktree list | wc -l; git branch"),
        "new\n1\n* main\n"
    );
}

#[test]
fn a_project_that_others_depend_on_is_refused_while_in_use_and_then_kept() {
    let mut sandbox = with_shell_agent();
    sandbox.cwd = sandbox.workspace(&["--project", "shop"]);
    sandbox.out("git add .; git commit -qm Start; ctask task add Work -d 'waiter job'; ctask new fix --repo . --no-launch");
    sandbox.out("ctask schedule create --name nightly --trigger go --command 'waiter command'");
    let run = sandbox.start(&JOBS);
    sandbox.await_line("job.pid");
    sandbox.fails(&["delete", "-f", "shop"], "in use, and has a run going");
    sandbox.fails(&["archive", "shop"], "a run going");
    sandbox
        .ok(&["info", "shop"])
        .prints("In use by:    a run going");
    sandbox.write("job.stop", "");
    run.finish().exits(0);
    sandbox.ok(&["schedule", "run", "nightly"]);
    sandbox.await_line("command.pid");
    sandbox.fails(&["delete", "-f", "shop"], "ctask schedule stop r1");
    sandbox.ok(&["schedule", "stop", "r1"]);

    sandbox.cwd.clear();
    sandbox.out("cd $(ctask path fix)/*shop; git commit -qm Precious --allow-empty");
    sandbox
        .ok(&["delete", "-f", "shop"])
        .says("will fail: nightly")
        .says("so it will be kept: ")
        .says("_fix");
    sandbox.out("cd .local/share/ctask/kept/*/*shop; git worktree repair; git log ctask/fix | grep Precious");
    sandbox.ok(&["info", "fix"]).prints("1 commit ahead");
}

#[test]
fn what_a_session_left_running_is_named_shown_and_ended() {
    let sandbox = with_shell_agent();
    let leave = |name: &str| {
        format!(
            "touch work; setsid waiter {name} >/dev/null 2>&1 & until [ -s ~/{name}.pid ]; do sleep 0.01; done"
        )
    };
    let pid_of = |name: &str| {
        sandbox
            .await_line(format!("{name}.pid"))
            .parse::<u32>()
            .unwrap()
    };
    sandbox.workspace(&["w"]);
    for (name, ending) in [
        ("first", &["session", "stop", "w"][..]),
        ("second", &["clean", "PID"]),
        ("third", &["delete", "-f", "w"]),
    ] {
        let output = sandbox.ok(&["resume", "w", "--headless", "--prompt", &leave(name)]);
        let pid = pid_of(name);
        output.says(&format!("left running: waiter (pid {pid})"));
        sandbox
            .ok(&["info", "w"])
            .prints(&format!("Left running: waiter (pid {pid})"));
        let pid_text = pid.to_string();
        sandbox.ok(&ending
            .iter()
            .map(|&word| if word == "PID" { &pid_text } else { word })
            .collect::<Vec<_>>());
        assert!(!is_running(pid), "{name}");
    }
    sandbox.ok(&["task", "add", "Serve", "-d", &leave("job")]);
    sandbox
        .ok(&[&JOBS[..], &["--verify", &leave("check")]].concat())
        .says("ended what was left running in the worktree");
    assert!(!is_running(pid_of("job")) && !is_running(pid_of("check")));
}

#[test]
fn clean_lists_everything_and_removes_only_what_is_named_or_merged() {
    let sandbox = with_shell_agent();
    for slug in ["merged", "fresh", "ahead"] {
        work_on_repo(&sandbox, slug);
    }
    sandbox.out(
        "echo out >.git/info/exclude; touch ~/merged/a; echo thoughts >$(ctask path merged)/notes.md; ctask merge merged --commit A
        git -C ~/ahead commit -qm Ahead --allow-empty; git branch ctask/spent
        ctask task add Half -d 'touch half; echo result >out; exit 1'; not ctask run --tasks --jobs 1
        ctask schedule create --name s --trigger go --prompt 'touch nightly'; ctask schedule run s --wait
        echo mine >README; ctask todo add Idle true; ctask run",
    );
    let without_suffixes = |names: Vec<String>| {
        names
            .iter()
            .map(|name| name.split(['-', '_']).next().unwrap().to_string())
            .collect::<Vec<_>>()
    };
    let year = &sandbox.out("date +%Y")[..4];
    let all = [
        &format!("workspace {year}"),
        "worktree r1",
        "branch ctask/spent",
        "branch ctask/t1",
        "edits edits",
        "files t1",
    ];
    assert_eq!(without_suffixes(leftovers(&sandbox)), all);
    sandbox
        .ok(&["clean"])
        .prints("7 B")
        .prints("1 unmerged commit")
        .says("in all");

    sandbox.fails(
        &["clean", "ctask/t1-half", "nonsense"],
        "nothing was removed",
    );
    let removed = sandbox
        .ok(&["clean", "--merged"])
        .says("kept notes.md in")
        .stdout;
    assert_eq!(removed.lines().count(), 2, "{removed}");
    assert_lacks(&sandbox.out("git branch; ctask list"), "merged");
    sandbox.ok(&["clean", "r1"]).says("kept branch ctask/s-r1");
    sandbox.out("ctask clean $(ctask clean | tail -n +2 | cut -d ' ' -f 1)");
    assert_eq!(leftovers(&sandbox), [""; 0]);
    assert_eq!(
        sandbox.out("git branch --format='%(refname:short)'"),
        "ctask/ahead\nctask/fresh\nmain\n"
    );
}

#[test]
fn doctor_speaks_up_past_five_gigabytes() {
    let sandbox = Sandbox::new();
    let file =
        std::fs::File::create(sandbox.write(".local/share/ctask/kept/big/file", "")).unwrap();
    file.set_len(4_900_000_000).unwrap();
    sandbox
        .ctask(&["doctor"])
        .prints("[INFO] Kept work and worktrees take 4.9 GB");
    file.set_len(5_100_000_000).unwrap();
    sandbox
        .ctask(&["doctor"])
        .prints("[FAIL] Kept work and worktrees take 5.1 GB");
}

#[test]
fn commits_in_a_worktree_inside_the_worktree_get_a_branch() {
    let sandbox = Sandbox::in_repository();
    let dir = sandbox.workspace(&["w", "--repo", "."]).join("repo");
    sandbox.out(&format!(
        "cd {}; git worktree add -q --detach inner; git -C inner commit -qm Inner --allow-empty",
        dir.display()
    ));
    sandbox.out("ctask delete w --force; git worktree prune");
    assert_eq!(
        sandbox.out("git log --branches --format=%s --grep Inner"),
        "Inner\n"
    );
}
