//! What happens when a newer ctask or a newer plugin has been here, and when a plugin is updated.

use serde_json::{Value, json};

use crate::plugin_commands::with_extender;
use crate::support::{Reply, Sandbox, Server, assert_has, fixture};

const GRANTS: &str = ".config/ctask/grants.json";

#[test]
fn what_a_newer_ctask_has_granted_is_kept() {
    let sandbox = with_extender();
    let mut grants: Value = serde_json::from_str(&sandbox.read(GRANTS)).unwrap();
    let own = &mut grants["plugins"]["extender"];
    own["pinned"] = true.into();
    let manifest = &mut own["last_grant"]["manifest"];
    manifest["permissions"]
        .as_array_mut()
        .unwrap()
        .extend([json!("teleport"), json!({"dial": [1]})]);
    manifest["hooks"]
        .as_array_mut()
        .unwrap()
        .push(json!("dream"));
    grants["novelty"] = 1.into();
    sandbox.write(GRANTS, grants.to_string());

    sandbox.ok(&["do", "print|a"]);
    sandbox.install("intruder");
    sandbox.ok(&["plugin", "remove", "intruder"]);
    assert_eq!(
        serde_json::from_str::<Value>(&sandbox.read(GRANTS)).unwrap(),
        grants
    );
}

#[test]
fn a_manifest_that_another_api_saw_is_not_used() {
    let sandbox = with_extender();
    let index = ".local/share/ctask/plugin-index.json";
    sandbox.write(
        index,
        sandbox
            .read(index)
            .replace("\"1.1\"", "\"1.0\"")
            .replace("\"command\",", ""),
    );
    assert_has(
        &sandbox.json(&["plugin", "info", "extender"])["hooks"].to_string(),
        "command",
    );
}

/// Returns the plugin's file with some names changed for others of the same length.
fn renamed(plugin: &str, changes: &[(&str, &str)]) -> Vec<u8> {
    let mut wasm = std::fs::read(fixture(plugin)).unwrap();
    for (old, new) in changes {
        for start in Vec::from_iter(memchr::memmem::find_iter(&wasm, old)) {
            wasm[start..start + old.len()].copy_from_slice(new.as_bytes());
        }
    }
    wasm
}

#[test]
fn a_newer_plugin_runs_unless_it_uses_what_is_missing() {
    let sandbox = Sandbox::new();
    let install = |changes: &[(&str, &str)]| {
        sandbox.write("newer.wasm", renamed("intruder", changes));
        sandbox.ctask(&["plugin", "install", "--yes", "newer.wasm"])
    };
    let newer = ("@1.1.0", "@1.7.0");
    install(&[newer]).exits(0);
    sandbox.ok(&["intrude", "print|hello"]).prints("hello");
    install(&[newer, ("remote-url", "remote-key")])
        .exits(1)
        .says("needs context.remote-key of ctask:plugin/host@1.7.0");
    install(&[newer, ("plugin/seed@", "plugin/dawn@")])
        .exits(1)
        .says("needs the dawn hook");
    install(&[("@1.1.0", "@2.0.0")])
        .exits(1)
        .says("needs plugin API 2.0.0");
}

#[test]
fn a_download_is_checked_and_an_update_shows_what_is_new() {
    let files = ["intruder", "extender"].map(|name| std::fs::read(fixture(name)).unwrap());
    let [old, new] = files
        .each_ref()
        .map(|file| hex::encode(<sha2::Sha256 as sha2::Digest>::digest(file)));
    let server = Server::start(move |request| {
        Reply::ok(files[usize::from(request.contains("-2."))].clone())
    });
    let [first, second] =
        ["1.0", "2.0"].map(|version| format!("{}/intruder-{version}.wasm", server.url));
    let sandbox = Sandbox::new();
    sandbox
        .ctask(&["plugin", "install", &first, "--yes"])
        .exits(2)
        .says("--sha256");
    sandbox.fails(
        &["plugin", "install", &first, "--yes", "--sha256", &new],
        &format!("its SHA-256 is {old}"),
    );
    sandbox
        .ok(&[
            "plugin",
            "install",
            &first,
            "--yes",
            "--sha256",
            &old.to_uppercase(),
        ])
        .prints("installed plugin intruder\n");
    sandbox
        .ok(&["plugin", "update", "intruder", "--sha256", &old])
        .prints("nothing is new");

    let update = ["plugin", "update", "intruder", &second, "--sha256", &new];
    sandbox
        .fails(
            &update,
            "push the branch to your remotes when you run its command (new)",
        )
        .says("no longer wants `command intrude`");
    sandbox.ok(&["intrude"]);
    sandbox.ok(&[&update[..], &["--yes"]].concat());
    sandbox.ok(&["do"]);
}
