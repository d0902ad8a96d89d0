//! Creating workspaces.

use std::collections::BTreeSet;

use crate::needs;
use crate::support::{Sandbox, assert_has, assert_lacks};

#[test]
fn a_task_gets_its_files() {
    let sandbox = Sandbox::new();
    let created = sandbox.ok(&["new", "--no-launch", "Fix auth bug"]).stdout;
    let name = &sandbox.names(&[])[0];
    assert_eq!(created, format!("[ctask] created general/{name}\n"));
    assert_eq!(&name[10..], "_fix-auth-bug");
    let dir = sandbox.home.join("ai-workspaces/general").join(name);
    assert_has(&sandbox.read(dir.join("CLAUDE.md")), "Read `notes.md`");
    assert!(
        sandbox
            .read(dir.join("notes.md"))
            .starts_with("# Fix auth bug\n\n## Purpose\n")
    );
    assert_has(
        &sandbox.read(dir.join("task.yaml")),
        "status: active\ncategory: general\ntype: task\nmode: local\nagent: claude\n",
    );
}

#[test]
fn a_project_is_a_repository_and_starts_in_its_subdirectory() {
    needs!("git");
    let sandbox = Sandbox::new();
    let dir = sandbox.workspace(&["--project", "billing service"]);
    assert!(dir.parent().unwrap().ends_with("projects"));
    assert_has(&sandbox.read(dir.join("CLAUDE.md")), "`billing-service/`");
    sandbox
        .ok(&[
            "resume",
            "billing",
            "--agent",
            "sh -c 'pwd; git status --short'",
        ])
        .prints("/billing-service\n")
        .prints(".gitignore");
    assert_lacks(
        &sandbox
            .sh(&format!("git -C {} status --short -uall", dir.display()))
            .stdout,
        ".ctask",
    );
    sandbox
        .ok(&["info", "billing"])
        .prints("Launch dir: billing-service/\n")
        .prints("Dir exists: yes\n")
        .prints("  .git/\n");
}

#[test]
fn the_project_root_has_no_category_unless_one_is_given() {
    let mut sandbox = Sandbox::new();
    sandbox.set(
        "CTASK_PROJECT_ROOT",
        sandbox.home.join("ai-workspaces/code"),
    );
    assert_eq!(
        sandbox.workspace(&["--project", "one"]).parent().unwrap(),
        sandbox.home.join("ai-workspaces/code")
    );
    assert!(
        sandbox
            .workspace(&["--project", "-c", "web", "two"])
            .parent()
            .unwrap()
            .ends_with("code/web")
    );
    assert_eq!(sandbox.names(&["--projects"]).len(), 2);
}

#[test]
fn any_title_gets_a_directory_and_can_be_found() {
    let sandbox = Sandbox::new();
    let long = format!("{} needle", "long ".repeat(3000));
    let titles = [
        (long.as_str(), "needle"),
        ("認証バグを修正する", "バグ"),
        ("🚀🚀", "🚀"),
        ("🐛", "🐛"),
        ("- a: [b, {c: d}] # e", "{c: d}"),
        ("null", "null"),
        ("---", "---"),
        ("two\nstatus: archived\x1b[2J", "two"),
        ("Éclair", "ÉCLAIR"),
    ];
    let paths: Vec<_> = titles
        .iter()
        .map(|(title, _)| sandbox.workspace(&[title]))
        .collect();
    for ((title, query), path) in titles.iter().zip(&paths) {
        let found = sandbox.json(&["info", "--", query]);
        assert_eq!(
            (found["title"].as_str(), found["path"].as_str()),
            (Some(*title), path.to_str())
        );
    }
    assert_lacks(&sandbox.ok(&["info", "two"]).stdout, "\x1b");
}

#[test]
fn no_title_makes_one_from_the_time() {
    let sandbox = Sandbox::new();
    let slug = sandbox.json(&["new", "--no-launch"])["slug"]
        .as_str()
        .unwrap()
        .to_string();
    assert!(
        slug.strip_prefix("task-")
            .is_some_and(|time| time.len() == 6 && time.parse::<u32>().is_ok()),
        "{slug}"
    );
}

#[test]
fn simultaneous_commands_never_share_a_directory() {
    let sandbox = Sandbox::new();
    let running: Vec<_> = (0..12)
        .map(|_| sandbox.start(&["new", "--no-launch", "same"]))
        .collect();
    let created: BTreeSet<_> = running
        .into_iter()
        .map(|command| command.finish().exits(0).stdout)
        .collect();
    assert_eq!((created.len(), sandbox.names(&[]).len()), (12, 12));
}

#[test]
fn a_category_cannot_leave_the_root() {
    let sandbox = Sandbox::new();
    for category in ["..", "../out", "/tmp", "a/../..", "", ".hidden"] {
        sandbox.fails(
            &["new", "--no-launch", "-c", category, "x"],
            "cannot be a category",
        );
    }
    sandbox
        .sh("mkdir ai-workspaces out; ln -s ../out ai-workspaces/link")
        .exits(0);
    sandbox.fails(&["new", "--no-launch", "-c", "link", "x"], "leads out of");
    assert_eq!(sandbox.sh("ls out").stdout, "");
}

#[test]
fn seeds_overlay_in_order_and_cannot_replace_the_metadata() {
    let sandbox = Sandbox::new();
    for (file, text) in [
        ("CLAUDE.md", "general"),
        ("a/b.txt", "general"),
        ("task.yaml", "x"),
        (".ctask/session.json", "x"),
    ] {
        sandbox.write(format!(".config/ctask/seed/{file}"), text);
    }
    sandbox.write(".config/ctask/seed-project/a/b.txt", "project");
    sandbox.write(".config/ctask/seed-project/.gitignore", "mine");
    sandbox.sh("chmod 555 .config/ctask/seed/a/b.txt").exits(0);
    let (task, project) = (
        sandbox.workspace(&["t"]),
        sandbox.workspace(&["--project", "p"]),
    );
    let contents = [
        task.join("a/b.txt"),
        project.join("CLAUDE.md"),
        project.join("a/b.txt"),
        project.join(".gitignore"),
    ];
    assert_eq!(
        contents.map(|path| sandbox.read(path)),
        ["general", "general", "project", "mine"]
    );
    sandbox
        .sh(&format!("test -x {}/a/b.txt", task.display()))
        .exits(0);
    assert!(!sandbox.exists(task.join(".ctask")) && sandbox.names(&[]).len() == 2);
}

#[test]
fn a_failed_new_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.program("claude", "");
    let missing = sandbox.ctask(&["new", "x", "--agent", "nope"]).exits(127);
    missing
        .says("not found: nope")
        .says("Installed agents: claude")
        .says("--shell")
        .says("CTASK_AGENT");
    sandbox.fails(&["new", "x", "--container"], "needs podman or Docker");
    sandbox.fails(
        &["new", "x", "--", "--settings", "{broken"],
        "plugin claude, agent hook",
    );
    sandbox
        .sh("mkdir -p .config/ctask/seed; ln -s nowhere .config/ctask/seed/dangling")
        .exits(0);
    sandbox.fails(&["new", "x", "--no-launch"], "cannot copy the general seed");
    assert!(!sandbox.exists("ai-workspaces"));
}

#[test]
fn usage_errors_have_their_exit_codes() {
    let sandbox = Sandbox::new();
    for (args, code) in [
        (&["resume"][..], 2),
        (&[], 2),
        (&["new", "--nope"], 1),
        (&["list", "--task", "--projects"], 1),
        (&["-h"], 0),
    ] {
        sandbox.ctask(args).exits(code);
    }
    assert!(!sandbox.exists("ai-workspaces"));
}
