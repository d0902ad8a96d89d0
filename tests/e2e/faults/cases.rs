//! The commands that write.

use super::{Case, survives};

macro_rules! cases {
    ($($name:ident: $set_up:expr, $command:expr, $stores:expr $(, $recover:expr)?;)+) => {$(
        #[test]
        fn $name() {
            survives(Case { set_up: $set_up, command: $command, stores: &$stores, recover: None$(.or(Some($recover)))? });
        }
    )+};
}

const WORKSPACE: &str = "ctask new one --no-launch";
const WORKTREE: &str = r#"ctask new one --repo . --no-launch; cd "$(ctask path one)/repo"; agent; mkdir new; yes 2>/dev/null | head -c 9000 | tee README >new/file
    git add .; git commit -qm Work"#;
const TASKS: &str = "ctask task add first; ctask task add second";
const GRANTED: &str = r#"ctask plugin install "$PLUGIN" --yes"#;
const SCHEDULE: &str = "ctask schedule create --name job --command true --hour 3 --trigger push; ctask schedule pause job";

/// Each workspace's status, and whether its files are whole.
const WORKSPACES: &str = r#"ctask list --all | cut -c1-8; for name in $(ctask list --all --names); do
    dir=$(ctask path "$name"); ls "$dir"; cat "$dir/notes.md" | wc -l; done"#;
const SESSIONS: &str = "ctask session list -n 1 | wc -l";
const GRAPH: &str = "ctask task list --all --compact | cut -d ']' -f 1";
const TODO: &str = "ctask todo list; cat TODO.md";
const DONE: &str = "cat DONE.md 2>/dev/null | grep -c 'Status.*completed' || true";
const COMMITS: &str = "git log --format=%s --name-only";
const PLUGINS: &str = "ctask plugin list";
const PLUGIN_FILES: &str = "ctask plugin list | cut -d ' ' -f 1";
const SCHEDULES: &str = "ctask --json schedule list | grep -E '^    \"(name|when|paused)' || true";
const RUNS: &str = "ctask --json schedule history | grep -c '^    \"id\"' || true";
const MEMORY: &str = "ctask memory read";
const TRANSCRIPT: &str = r#"mkdir -p ~/.claude/projects/p
    echo '{"type":"user","uuid":"1","sessionId":"talk","message":{"content":"A pelican"}}' >~/.claude/projects/p/talk.jsonl"#;
const IMPORTED: &str = r#"mkdir -p ~/.claude/projects/p
    echo '{"type":"user","uuid":"1","sessionId":"talk","message":{"content":"A pelican"}}' >~/.claude/projects/p/talk.jsonl
    ctask session import"#;
const FOUND: &str = "ctask --json search pelican | grep -c snippet || true";

cases! {
    new: WORKSPACE, "new two --no-launch", [WORKSPACES];
    new_project: WORKSPACE, "new two --project --no-launch", ["ctask list --names | wc -l"];
    new_repository: WORKSPACE, "new two --repo . --no-launch", [WORKSPACES];
    archive: WORKSPACE, "archive one", [WORKSPACES];
    restore: "ctask new one --no-launch; ctask archive one", "restore one", [WORKSPACES];
    delete: WORKSPACE, "delete one --force", [WORKSPACES];
    delete_repository: WORKTREE, "delete one --force", ["ctask list --names; git log --format=%s ctask/one; git fsck"];
    merge: WORKTREE, "merge one", ["git log --format=%s; git status --short"];
    session: WORKSPACE, "resume one", [SESSIONS],
        "ctask resume one; ctask list | grep '^active  —'; test -z \"$(ctask session list | grep running)\"";

    session_import: TRANSCRIPT, "session import", [FOUND];
    session_forget: IMPORTED, "session forget talk", [FOUND];

    task_init: "echo mine >CLAUDE.md", "task init", ["cat CLAUDE.md", "cat .tasks/tasks.json 2>/dev/null | wc -l || true"];
    task_add: TASKS, "task add third", [GRAPH];
    task_claim: TASKS, "task next --claim", [GRAPH];
    task_complete: TASKS, "task complete t1", [GRAPH];
    task_delete: TASKS, "task delete t1", [GRAPH];
    task_import: r#"echo '{"id": "b-1", "title": "from beads", "status": "open"}' >~/disk/work/issues.jsonl"#,
        "task import ../issues.jsonl", [GRAPH];

    todo_add: "ctask todo add one", "todo add two", [TODO];
    // An agent that could not write has failed, and the first run only records that.
    run_todo: "ctask todo add One one", "run", [TODO, DONE, COMMITS], "ctask run || ctask run";
    run_tasks: "ctask task add first", "run --tasks --agent 'agent task'", [DONE, COMMITS, "ctask task list --compact | grep -c C] || true"],
        "ctask run --tasks --agent 'agent task'";

    plugin_install: "true", r#"plugin install "$PLUGIN" --yes"#, [PLUGIN_FILES];
    plugin_grant: r#"ctask plugin install "$PLUGIN" --yes; ctask plugin revoke trusted"#, "plugin grant trusted --yes", [PLUGINS];
    plugin_revoke: GRANTED, "plugin revoke trusted", [PLUGINS];
    plugin_remove: GRANTED, "plugin remove trusted", [PLUGIN_FILES];
    plugin_disable: "mkdir ~/disk/config/ctask; echo '# mine' >~/disk/config/ctask/config.toml", "plugin disable starter",
        ["cat ~/disk/config/ctask/config.toml"];

    schedule_first: "true", "schedule create --name job --command true --hour 3", [SCHEDULES];
    schedule_update: SCHEDULE, "schedule update job --hour 4", [SCHEDULES];
    schedule_resume: SCHEDULE, "schedule resume job", [SCHEDULES];
    schedule_delete: SCHEDULE, "schedule delete job", [SCHEDULES];
    schedule_event: SCHEDULE, "schedule trigger job --trigger push --event-id 1", [RUNS],
        "ctask schedule trigger job --trigger push --event-id 1";
    schedule_run: SCHEDULE, "schedule run job --wait", [RUNS],
        "ctask schedule tick --wait; ctask --json schedule history | grep -q r1 || ctask schedule run job; ctask schedule logs --follow r1";

    memory_first: "true", "memory append one", [MEMORY];
    memory_append: "ctask memory append one", "memory append two", [MEMORY];
    memory_replace: "ctask memory append one", "memory replace two --expected-revision 1", [MEMORY];
}
