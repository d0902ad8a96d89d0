//! What each release stored still opens, whole. `tests/frozen/add` archives a home that this release has used, with what
//! its commands reported there.
#![cfg(target_os = "linux")]

use std::path::Path;

use serde_json::Value;

use crate::needs;
use crate::support::{Sandbox, assert_has, project_file};

/// Uses every store. The run is left with an unfinished attempt, because a git hook refuses its commit.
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
    ! ctask run --agent 'sh -c "echo try >>tries"'; rm .git/hooks/pre-commit"#;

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
        "ctask schedule trigger push --trigger push --event-id 1; ! ctask schedule logs r2",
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
