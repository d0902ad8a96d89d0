//! The bundled starter, env, secret-scan and require-tools plugins.

use std::os::unix::fs::symlink;
use std::path::Path;

use crate::needs;
use crate::support::{Output, Sandbox, assert_has, assert_lacks};

const PLUGINS: [&str; 4] = ["starter", "env", "secret-scan", "require-tools"];

/// In two parts, so that this file scans clean.
const TOKEN: &str = concat!("ghp_", "q7Zr2LmV9xKd4TbW8nHc3PjY6sGf5RwEu1Ab");

/// Starts a project or task of each awkward name, and runs the script where the agent would start.
fn build_starters(sandbox: &Sandbox, lang: &str, reserved: &str, script: &str, passed: &str) {
    let lang = format!("starter.lang={lang}");
    let task = sandbox.workspace(&["2fa 認証", "--set", &lang]);
    let projects = ["認証", "test", reserved].map(|name| {
        sandbox
            .workspace(&["--project", name, "--set", &lang])
            .join(name)
    });
    for dir in projects.iter().chain([&task]) {
        sandbox
            .sh(&format!("cd '{}'; exec 2>&1; {script}", dir.display()))
            .exits(0)
            .prints(passed);
    }
}

/// Puts the directory of a program in front of a script's PATH.
fn with_directory_of(program: &Path, script: &str) -> String {
    format!(
        "PATH='{}':$PATH; {script}",
        program.parent().unwrap().display()
    )
}

#[test]
fn a_rust_starter_passes_its_test() {
    let script = with_directory_of(env!("CARGO").as_ref(), "cargo test --offline");
    let script = with_directory_of(&which::which("cc").unwrap(), &script);
    build_starters(&Sandbox::new(), "Rust", "match", &script, "ok. 1 passed");
}

#[test]
fn a_python_starter_passes_its_test_and_can_be_packaged() {
    needs!("python3");
    // The build backend is called as pip would call it, but without the network.
    let script = "python3 -c 'from setuptools import build_meta; build_meta.build_sdist(\"dist\")'
        grep -q __main__.py *.egg-info/SOURCES.txt; python3 -m unittest";
    build_starters(&Sandbox::new(), "PYTHON", "json", script, "Ran 1 test");
}

#[test]
fn a_node_starter_passes_its_test() {
    needs!("node");
    let mut sandbox = Sandbox::new();
    sandbox.set("npm_config_update_notifier", "false");
    let script = with_directory_of(&which::which("npm").unwrap(), "npm test");
    build_starters(&sandbox, "node", "http", &script, "greets by name");
}

#[test]
fn starter_keeps_what_the_users_seed_supplied() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/ctask/seed/Cargo.toml", "mine");
    sandbox.write(".config/ctask/seed/.gitignore", "mine");
    let dir = sandbox.workspace(&["work", "--set", "starter.lang=rust"]);
    assert_eq!(sandbox.read(dir.join("Cargo.toml")), "mine");
    assert_eq!(sandbox.read(dir.join(".gitignore")), "mine\n/target/\n");
    assert!(sandbox.exists(dir.join("src/main.rs")));
}

#[test]
fn starter_names_its_languages_when_given_another() {
    Sandbox::new()
        .ok(&["new", "--no-launch", "--set", "starter.lang=go"])
        .says("one of rust, python, node");
}

#[test]
fn env_sets_a_categorys_variables_on_top() {
    let sandbox = Sandbox::new();
    sandbox.configure(
        "[plugins.env.vars]\nA = 'for-all'\nB = 1\n[plugins.env.category.WORK]\nA = 'for-work'",
    );
    sandbox.program("agent", r#"echo "$A $B""#);
    sandbox
        .ok(&["new", "one", "-a", "agent"])
        .prints("for-all 1\n");
    let output = sandbox
        .ok(&["new", "two", "--category", "work", "-a", "agent"])
        .prints("for-work 1\n");
    assert_lacks(&output.stderr, "for-work");
}

#[test]
fn env_explains_mistakes_without_values() {
    let sandbox = Sandbox::new();
    sandbox.configure("agent = 'true'\n[plugins.env]\nSTRAY = 'hidden'\nvars.'BAD=hidden' = ''");
    let doctor = sandbox
        .ctask(&["doctor"])
        .exits(1)
        .prints("[FAIL] env: STRAY sets no variable");
    let launch = sandbox.fails(&["new", "work"], "the name of vars.BAD=...");
    assert_lacks(&(doctor.stdout + &launch.stderr), "hidden");
}

/// Runs a session that moves everything in `~/staged` into a workspace.
fn session_that_adds_staged_files(sandbox: &Sandbox) -> Output {
    sandbox.program("agent", "mv ~/staged/* .");
    sandbox.ok(&["new", "work", "-a", "agent"])
}

fn scan_notes(output: &Output) -> Vec<&str> {
    output
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("[ctask] secret-scan: "))
        .collect()
}

#[test]
fn secret_scan_reports_changed_files_by_place() {
    let sandbox = Sandbox::new();
    sandbox.configure("[plugins.secret-scan]\nignore = ['fixtures']");
    let dir = sandbox.workspace(&["work"]);
    for name in ["untouched", "deleted", "modified", "fixtures/key"] {
        sandbox.write(dir.join(name), format!("first\n{TOKEN}\n"));
    }
    sandbox.program(
        "agent",
        "rm deleted; cp untouched '$added'; echo >>modified; echo >>fixtures/key",
    );
    let output = sandbox.ok(&["resume", "work", "-a", "agent"]);
    assert_eq!(
        scan_notes(&output),
        ["$added:2: GitHub token", "modified:2: GitHub token"]
    );
    let log = sandbox.read(dir.join("logs/sessions.log"));
    assert_has(&log, "modified:2: GitHub token");
    assert_lacks(&(log + &output.stderr), &TOKEN[4..10]);
}

#[test]
fn secret_scan_names_what_it_cannot_read_but_not_links() {
    let sandbox = Sandbox::new();
    sandbox.out(r"mkdir staged; touch staged/$(printf 'a\377')");
    let outside = sandbox.write("outside", TOKEN);
    for (name, target) in [
        ("out", &*outside),
        ("dir", "logs".as_ref()),
        ("broken", "gone".as_ref()),
    ] {
        symlink(target, sandbox.home.join("staged").join(name)).unwrap();
    }
    let output = session_that_adds_staged_files(&sandbox);
    assert_eq!(
        scan_notes(&output),
        ["a\u{fffd}: not scanned: its name is not UTF-8"]
    );
}

#[test]
fn secret_scan_stays_within_the_hosts_limit_on_notes() {
    let sandbox = Sandbox::new();
    sandbox.write("staged/keys", format!("{TOKEN}\n").repeat(300));
    assert_eq!(
        scan_notes(&session_that_adds_staged_files(&sandbox)).last(),
        Some(&"further findings: 200")
    );
}

#[test]
fn require_tools_fails_doctor_for_a_missing_program() {
    let sandbox = Sandbox::new();
    sandbox.configure("agent = 'true'\n[plugins.require-tools]\nprograms = ['sh', 'absent']");
    sandbox
        .ctask(&["doctor"])
        .exits(1)
        .prints("[PASS] require-tools: sh is installed\n")
        .prints("[FAIL] require-tools: absent is not on PATH\n         Fix: install absent");
}

#[test]
fn all_are_silent_with_nothing_to_do() {
    let sandbox = Sandbox::new();
    sandbox.configure("agent = 'true'");
    sandbox.write("staged/clean", "nothing here");
    let session = session_that_adds_staged_files(&sandbox);
    assert!(session.warnings().is_empty(), "{session:?}");
    let printed = session.stderr + &sandbox.ctask(&["doctor"]).stdout;
    PLUGINS
        .iter()
        .for_each(|name| assert_lacks(&printed, &format!("{name}:")));
}
