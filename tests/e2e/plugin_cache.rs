//! The cache of compiled plugins is never trusted and never fatal.

use crate::support::Sandbox;

/// Leaves only the plugin `p`, so that the cache holds nothing else.
fn with_one_plugin() -> Sandbox {
    let sandbox = Sandbox::cold();
    sandbox.drop_in("plain", "p");
    let bundled = Sandbox::new().json(&["plugin", "list"]);
    let disabled = bundled
        .as_array()
        .unwrap()
        .iter()
        .map(|plugin| format!("{}.enabled = false\n", plugin["name"]));
    sandbox.configure(&format!(
        "[plugins]\np.add = 'a.md'\n{}",
        disabled.collect::<String>()
    ));
    sandbox
}

#[track_caller]
fn assert_works(sandbox: &Sandbox) {
    assert!(sandbox.workspace(&[]).join("a.md").exists());
}

#[test]
fn a_warm_cache_is_left_alone() {
    let sandbox = with_one_plugin();
    let files = || {
        sandbox
            .sh("ls -li --time-style=full-iso .cache/ctask/plugins .local/share/ctask/*.json")
            .exits(0)
            .stdout
    };
    assert_works(&sandbox);
    let warm = files();
    assert_works(&sandbox);
    assert_eq!(files(), warm);
}

#[test]
fn damage_is_repaired() {
    let sandbox = with_one_plugin();
    assert_works(&sandbox);
    let code = sandbox
        .home
        .join(".cache/ctask/plugins")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let good = std::fs::read(&code).unwrap();
    let mut flipped = good.clone();
    flipped[good.len() / 4..][..4096].fill(0xcc);
    // Valid code, but another plugin's.
    Sandbox::new().ctask(&["doctor"]);
    let shared = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("cache/ctask/plugins")
        .read_dir()
        .unwrap()
        .flatten();
    let foreign = shared
        .map(|entry| entry.path())
        .find(|path| path.extension() == code.extension() && path.file_name() != code.file_name());

    for bad in [
        good[..good.len() / 2].to_vec(),
        flipped,
        std::fs::read(foreign.unwrap()).unwrap(),
    ] {
        let modified = code.metadata().unwrap().modified().unwrap();
        std::fs::write(&code, bad).unwrap();
        std::fs::File::open(&code)
            .unwrap()
            .set_modified(modified)
            .unwrap();
        assert_works(&sandbox);
        assert!(std::fs::read(&code).unwrap() == good);
    }
    sandbox.write(".local/share/ctask/plugin-index.json", "{");
    assert_works(&sandbox);
}

#[test]
fn a_cache_that_cannot_be_written_costs_only_time() {
    let sandbox = with_one_plugin();
    // Permissions would not stop root.
    sandbox.write(".cache", "a file in the way");
    assert_works(&sandbox);
    assert_works(&sandbox);
}

#[test]
fn eight_processes_fill_it_at_once() {
    let sandbox = with_one_plugin();
    let running: Vec<_> = (0..8)
        .map(|_| sandbox.start(&["new", "--no-launch"]))
        .collect();
    running
        .into_iter()
        .for_each(|command| assert!(command.finish().exits(0).warnings().is_empty()));
    assert_eq!(
        sandbox
            .sh("ls ai-workspaces/*/*/a.md | wc -l; ls -A .cache/ctask/plugins | wc -l")
            .stdout
            .split_whitespace()
            .collect::<Vec<_>>(),
        ["8", "1"]
    );
}

#[test]
fn commands_that_call_no_hook_load_no_plugin() {
    let sandbox = with_one_plugin();
    sandbox.write(
        "ai-workspaces/general/2027-01-02_w/task.yaml",
        "slug: w\ncreated_at: 2027-01-02",
    );
    for args in [
        &["list"][..],
        &["path", "w"],
        &["info", "w"],
        &["__complete", "=", "resume"],
        &["__complete", "=", "plugin", "info"],
    ] {
        sandbox.ok(args);
    }
    assert!(!sandbox.exists(".cache") && !sandbox.exists(".local"));
}

#[test]
fn a_bundled_plugin_with_nothing_to_do_is_not_compiled() {
    let sandbox = Sandbox::cold();
    sandbox.workspace(&[]);
    assert!(!sandbox.exists(".cache/ctask"));
    assert!(
        sandbox
            .workspace(&["--set", "starter.lang=rust"])
            .join("Cargo.toml")
            .exists()
    );
    assert!(sandbox.exists(".cache/ctask"));
}
