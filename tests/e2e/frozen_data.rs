//! What each release stored still opens, whole. `tests/frozen/add` archives a home that this
//! release has used, with what its commands reported there.
#![cfg(target_os = "linux")]

use std::path::Path;

use serde_json::Value;

use crate::needs;
use crate::support::{Sandbox, assert_has, project_file};

/// Uses every store. The run is left with an unfinished attempt, because a git hook refuses its
/// commit.
const USE: &str = r#"
    mkdir -p .config/ctask/plugins; echo "notify_command = 'true'" >.config/ctask/config.toml
    cp old.wasm .config/ctask/plugins; ctask plugin grant old --yes; ctask plugin disable old
    git init --quiet --template= repo; cd repo; git commit --quiet --allow-empty -m Start
    ctask new "Fix login" --repo . --agent 'touch fixed'; ctask new Earlier --no-launch; ctask archive earlier
    ctask task add One; ctask task add Two --blocked-by t1; ctask task add Three; ctask task add Four
    ctask task start t1; ctask task defer t3 --trigger later; ctask task delete t4
    ctask memory append remembered
    ctask schedule create --name nightly --command true --hour 2 --timezone Europe/Paris; ctask schedule pause nightly
    ctask schedule create --name push --trigger push --prompt go --agent 'sh -c "touch scheduled"'
    ctask schedule trigger push --trigger push --event-id 1 --payload '{}'; ctask schedule logs --follow r1
    mkdir .git/hooks; ln -s /bin/false .git/hooks/pre-commit; ctask todo add queued
    if ctask run --agent 'sh -c "echo try >>tries"'; then exit 1; fi; rm .git/hooks/pre-commit"#;

const REPORTS: [&str; 10] = [
    "list --all",
    "info fix-login",
    "session list",
    "plugin info old",
    "task list --all",
    "todo list",
    "memory read",
    "schedule show nightly",
    "schedule show push",
    "schedule history",
];

/// Stored data is tied to its paths and host, so the script sees the same ones in every release.
#[track_caller]
fn at_home(sandbox: &Sandbox, script: &str) -> String {
    sandbox.write("script", script);
    sandbox.out(
        r#"ln -sfn "$(dirname "$(which sh)")" system; mkdir -p own; touch own/ctask
        unshare --map-root-user --mount --uts sh -ec 'hostname example; mount --bind "$(which ctask)" own/ctask
            mount --rbind . /mnt; cd /mnt; exec env -i HOME=/mnt PATH=/mnt/own:/mnt/system USER=tester TZ=UTC sh -e script'"#,
    )
}

fn freeze(archive: &Path) {
    let sandbox = Sandbox::cold();
    sandbox.write(
        "old.wasm",
        std::fs::read(archive.with_extension("wasm")).unwrap(),
    );
    at_home(&sandbox, USE);
    for command in REPORTS {
        sandbox.write(
            format!("reports/{command}"),
            at_home(&sandbox, &format!("cd repo; ctask --json {command}")),
        );
    }
    let kept = "--exclude=old.wasm .config .local ai-workspaces repo reports";
    sandbox.out(&format!(
        "tar --numeric-owner --format=posix -czf '{}' {kept}",
        archive.display()
    ));
}

/// A later release may add keys.
fn includes(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => {
            old.iter().all(|(key, old)| includes(&new[key], old))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| includes(new, old))
        }
        _ => new == old,
    }
}

fn open_and_carry_on(archive: &Path) {
    let sandbox = Sandbox::cold();
    sandbox.out(&format!("tar --no-same-owner -xzf '{}'", archive.display()));
    sandbox.write(
        ".config/ctask/plugins/old.wasm",
        std::fs::read(archive.with_extension("wasm")).unwrap(),
    );
    let in_repository = |script: &str| at_home(&sandbox, &format!("cd repo; {script}"));
    for report in sandbox
        .home
        .join("reports")
        .read_dir()
        .unwrap()
        .map(Result::unwrap)
    {
        let (old, new) = (
            sandbox.read(report.path()),
            format!("ctask --json {}", report.file_name().display()),
        );
        let [old, new] =
            [old, in_repository(&new)].map(|json| serde_json::from_str(&json).unwrap());
        assert!(
            includes(&new, &old),
            "{}: {new:#}\nwas: {old:#}",
            archive.display()
        );
    }

    assert_has(&in_repository("ctask task add Five"), "t5");
    assert_has(
        &in_repository(
            "ctask plugin enable old; ctask plugin list | grep ^old; ctask plugin disable old",
        ),
        "ready",
    );
    in_repository(
        "ctask schedule trigger push --trigger push --event-id 1; if ctask schedule logs r2; then exit 1; fi",
    );
    in_repository(
        "ctask run --agent true; ctask resume fix-login; ctask merge fix-login --commit Fix; ctask merge r1",
    );
    assert_eq!(in_repository("git ls-files"), "fixed\nscheduled\ntries\n");
}

#[test]
fn every_frozen_home_opens() {
    needs!("git", "gzip", "hostname", "tar", "unshare");
    if !Sandbox::cold().has_namespaces() {
        return;
    }
    let current = project_file(concat!("tests/frozen/", env!("CARGO_PKG_VERSION"), ".tgz"));
    if !current.exists() {
        assert!(
            std::env::var_os("CTASK_TEST_UPDATE").is_some(),
            "run tests/frozen/add, and commit what it makes"
        );
        freeze(&current);
    }
    let files = project_file("tests/frozen")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files
        .filter(|file| file.extension().is_some_and(|kind| kind == "tgz"))
        .for_each(|file| open_and_carry_on(&file));
}

/// Leaves a run in worktrees with one task landed, one held, one killed at work and one killed on
/// its way to land. The user's edit is saved under a ref.
const LEAVE_HALF_DONE: &str = r#"
    mkdir -p .config/ctask; echo "notify_command = 'true'" >.config/ctask/config.toml
    echo 'eval "$(echo "$1" | sed -n 3p)"' >agent
    echo 'if [ -e landed -a -e landing -a ! -e ~/killed ]; then touch ~/killed; kill -9 $PPID $(cat ~/pid); fi' >check
    git init --quiet --template= repo; cd repo; echo results >.gitignore; git add .; git commit --quiet -m Start
    echo mine >loose; ctask todo add Idle; ctask run --agent true
    after() { echo "until [ -e $1 ]; do sleep 0.1; done"; }
    ctask task add Landed -d "$(after ~/pid); touch landed"
    ctask task add Working -d 'test -e early && touch late || { touch early; echo $$ >~/pid; exec sleep 600; }'
    ctask task add Landing -d "$(after ~/repo/landed); sleep 3; mkdir results; echo model >results/model; touch landing"
    ctask task add Held -d "$(after ~/repo/landed); echo ghp_\$(echo R8f2LqZ7xNw4Tb9KcV3mYs6HdJ1pGa5UeW0i) >token"
    git add .tasks; git commit --quiet -m Tasks
    ctask run --tasks --jobs 4 --agent 'sh /mnt/agent' --verify '. ~/check' || test -e ~/killed"#;

#[test]
fn a_run_that_the_first_release_left_half_done_is_carried_on() {
    needs!("git", "gzip", "hostname", "tar", "unshare");
    let sandbox = Sandbox::cold();
    if !sandbox.has_namespaces() {
        return;
    }
    let archive = project_file("tests/frozen/runs/0.1.0.tgz");
    if !archive.exists() {
        assert!(
            std::env::var_os("CTASK_TEST_BINARY").is_some(),
            "name a build of 0.1.0 in CTASK_TEST_BINARY"
        );
        at_home(&sandbox, LEAVE_HALF_DONE);
        sandbox.out(&format!(
            "tar --numeric-owner --format=posix -czf '{}' .config .local repo agent",
            archive.display()
        ));
        return;
    }
    sandbox.out(&format!("tar --no-same-owner -xzf '{}'", archive.display()));
    let in_repository = |script: &str| at_home(&sandbox, &format!("cd repo; {script}"));
    in_repository("ctask run --tasks --agent 'sh /mnt/agent' --accept-held --verify true");
    let landed = in_repository(
        "git log --format=%s | sort; git ls-files; git worktree list | wc -l; git branch",
    );
    let files = ".gitignore\n.tasks/tasks.json\nearly\nlanded\nlanding\nlate\ntoken";
    assert_eq!(
        landed,
        format!("Held\nLanded\nLanding\nStart\nTasks\nWorking\n{files}\n1\n* main\n")
    );
    assert_eq!(
        in_repository(
            "ctask task list -s open,progress; cat ~/.local/share/ctask/kept/*/results/model"
        ),
        "model\n"
    );
    assert_has(&in_repository("ctask clean"), "refs/ctask/before/");
}
