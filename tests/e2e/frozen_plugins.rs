//! Plugins that were compiled for each release still work. `tests/frozen/add` makes one.

use std::path::Path;

use serde_json::json;

use crate::support::{
    Reply, Sandbox, Server, api_functions, assert_has, fixture, project_file, wait_until,
};

#[test]
fn this_release_has_a_frozen_plugin() {
    let file = project_file(concat!("tests/frozen/", env!("CARGO_PKG_VERSION"), ".wasm"));
    assert!(
        file.exists(),
        "run tests/frozen/add, and commit {}",
        file.display()
    );
}

#[test]
fn the_plugin_that_gets_frozen_imports_the_whole_api() {
    let wasm = std::fs::read(fixture("whole_api")).unwrap();
    let mut imports = Vec::new();
    for payload in wasmparser::Parser::new(0).parse_all(&wasm) {
        if let wasmparser::Payload::ImportSection(section) = payload.unwrap() {
            imports.extend(
                section
                    .into_imports()
                    .map(|import| import.unwrap().name.trim_start_matches("[method]")),
            );
        }
    }
    for (resource, function) in api_functions() {
        let name = resource.map_or(function.clone(), |resource| {
            format!("{resource}.{function}")
        });
        assert!(
            imports.contains(&name.as_str()),
            "tests/plugins/whole-api does not call {name}"
        );
    }
}

#[test]
fn every_frozen_plugin_runs_at_every_hook() {
    let files = project_file("tests/frozen")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files
        .filter(|file| file.extension().is_some_and(|kind| kind == "wasm"))
        .for_each(|file| run_every_hook(&file));
}

fn run_every_hook(file: &Path) {
    println!("{}", file.display());
    let sandbox = Sandbox::new();
    sandbox.write(
        ".config/ctask/plugins/old.wasm",
        std::fs::read(file).unwrap(),
    );
    sandbox
        .ok(&["plugin", "grant", "old", "--yes"])
        .says("run echo as you");
    sandbox
        .ctask(&["doctor"])
        .prints("[PASS] old: passed")
        .prints("[FAIL] old: failed");

    let dir = sandbox.workspace(&["work"]);
    assert_eq!(sandbox.read(dir.join("seeded.md")), "work\n");
    sandbox.fails(
        &["open", "work", "--set", "old.refuse=not today"],
        "not today",
    );

    sandbox.program(
        "old",
        r#"touch made; echo "$1 $FROM_HOOK $(cat "$BRIEFING") $(cat)""#,
    );
    sandbox
        .fails(
            &[
                "resume",
                "work",
                "-a",
                "old",
                "--headless",
                "--prompt=prompt",
            ],
            "old failed: limited",
        )
        .prints("argument hook context prompt\n")
        .says(r#"old: Some(0) ["made"]"#);
    let record = sandbox.json(&["session", "list"])[0].take();
    assert_eq!(
        [&record["cost_usd"], &record["essence"]["todos"][0]["text"]],
        [&json!(0.25), &json!("to do")]
    );
    assert!(dir.join("finalized.md").exists());
    if sandbox.json(&["plugin", "info", "old"])["hooks"]
        .to_string()
        .contains("command")
    {
        run_the_hooks_of_1_1(&sandbox, &dir);
    }
}

fn run_the_hooks_of_1_1(sandbox: &Sandbox, workspace: &Path) {
    let server = Server::start(|_| Reply::ok(""));
    let command = format!(
        "cd {}; TOKEN=x ctask whole a b --set old.url={}",
        workspace.display(),
        server.url
    );
    wait_until("it has observed", || {
        sandbox.sh(&command).stdout.contains("workspace.created")
    });
    sandbox
        .sh(&command)
        .exits(3)
        .prints(r#"Some("limited") Some(0.25) [("input", 1), ("output", 2)"#)
        .prints("200 true\na b\n");
    sandbox.fails(
        &["new", "x", "--set", "old.steer=never"],
        "stopped it: never",
    );
    sandbox.out("ctask schedule create --name s --source old --command 'touch ~/ran'; ctask schedule tick --wait; test -e ~/ran");
    sandbox.program(
        "old",
        r#"printf forbidden | ctask __policy "$(dirname "$(dirname "$BRIEFING")")" >~/decision"#,
    );
    sandbox.ctask(&["resume", "work", "-a", "old", "--force"]);
    assert_has(&sandbox.read("decision"), "denies this: forbidden");
}
