//! Plugins that guard commits, and the limits that guard the user from plugins.

use crate::runner::{queue, with_shell_agent};
use crate::support::{Sandbox, project_file};

const PLUGINS: &str = ".config/ctask/plugins";

fn bundled(name: &str) -> Vec<u8> {
    std::fs::read(project_file(&format!("plugins/bundled/{name}.wasm"))).unwrap()
}

fn without_the_hook() -> Vec<u8> {
    bundled("require-tools")
}

#[test]
fn a_stand_in_for_secret_scan_holds_commits_unless_it_is_granted_and_has_the_hook() {
    let sandbox = with_shell_agent();
    let file = format!("{PLUGINS}/secret-scan.wasm");
    queue(&sandbox, &[("Work", "touch work")]);
    sandbox.write(&file, "");
    sandbox.fails(&["run"], "the commit is held");
    sandbox.write(&file, without_the_hook());
    sandbox.fails(&["run"], "its file has no such hook");
    sandbox.drop_in("plain", "secret-scan");
    sandbox.fails(&["run"], "has not been granted");
    sandbox.out("ctask plugin grant secret-scan --yes; ctask run");
}

#[test]
fn a_guard_that_is_truncated_or_swapped_holds_commits() {
    for is_granted in [false, true] {
        let sandbox = with_shell_agent();
        sandbox.drop_in("plain", "guard");
        if is_granted {
            // The scripted plugin also guards launches, which would stop the run sooner.
            sandbox.write(format!("{PLUGINS}/guard.wasm"), bundled("secret-scan"));
            sandbox.ok(&["plugin", "grant", "guard", "--yes"]);
        }
        queue(&sandbox, &[("First", "touch first")]);
        sandbox.ok(&["run"]);
        queue(&sandbox, &[("Second", "touch second")]);
        for contents in [b"\0asm".to_vec(), without_the_hook()] {
            sandbox.write(format!("{PLUGINS}/guard.wasm"), contents);
            sandbox.fails(&["run"], "the commit is held: plugin guard");
        }
        sandbox.out("ctask plugin remove guard; ctask run");
    }
}

#[test]
fn a_guard_whose_grant_is_missing_holds_commits() {
    let sandbox = with_shell_agent();
    sandbox.write(format!("{PLUGINS}/guard.wasm"), bundled("secret-scan"));
    queue(&sandbox, &[("Work", "touch work")]);
    sandbox.fails(&["run"], "the commit is held: plugin guard");
}

#[test]
fn a_review_is_marked_and_has_the_real_exit_code() {
    let sandbox = with_shell_agent();
    sandbox.drop_in("trusted", "p");
    sandbox.ok(&["plugin", "grant", "p", "--yes"]);
    sandbox.configure("[plugins.p]\nlog_call = true");
    queue(&sandbox, &[("Work", "touch work; exit 7")]);
    sandbox.ctask(&["run"]).exits(1);
    assert_eq!(sandbox.read("calls"), "false Some(7)\ntrue Some(7)\n");
}

#[test]
fn no_spelling_of_a_path_leaves_what_was_granted() {
    let mut sandbox = Sandbox::new();
    let private = sandbox.write("private", "private");
    sandbox.write("notes/page", "page");
    sandbox.set("NOTES", sandbox.home.join("notes"));
    sandbox.drop_in("trusted", "p");
    sandbox.ok(&["plugin", "grant", "p", "--yes"]);
    let read = |path: &str| {
        sandbox.configure(&format!("[plugins.p]\nadd = 'copy.md'\nread = '{path}'"));
        std::fs::read_to_string(sandbox.workspace(&[]).join("copy.md")).ok()
    };
    assert_eq!(read("$NOTES//page").as_deref(), Some("page"));
    let private = private.display();
    for path in [
        format!("{private}"),
        format!("$NOTES/{private}"),
        "$NOTES/../private".into(),
    ] {
        assert_eq!(read(&path), None, "{path}");
    }
}

#[test]
fn directories_count_against_the_output_limit() {
    let sandbox = Sandbox::new();
    sandbox.drop_in("plain", "p");
    let deep = "d/".repeat(300);
    sandbox.configure(&format!("[plugins.p]\noutput_mb = 1\nadd = '{deep}a.md'"));
    sandbox
        .ok(&["new", "--no-launch"])
        .says("passed its output limit");
}

#[test]
fn a_plugin_that_cannot_describe_itself_is_compiled_once() {
    let sandbox = Sandbox::cold();
    sandbox.write(
        format!("{PLUGINS}/p.wasm"),
        wat::parse_str("(component)").unwrap(),
    );
    let compiled = || {
        sandbox.ok(&["new", "--no-launch"]).says("does not export");
        sandbox.out("ls -i ~/.cache/ctask/plugins/*.cwasm")
    };
    assert_eq!(compiled(), compiled());
}
