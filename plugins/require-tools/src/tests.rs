//! Tests the `require-tools` plugin.

use ctask_plugin::Context;

use crate::check;

fn rows(programs: &str) -> Vec<String> {
    Context::new()
        .with_program("git", "")
        .with_setting("programs", programs)
        .check(check)
        .unwrap()
        .rows()
}

#[test]
fn each_program_gets_one_row() {
    let missing = "[FAIL] jq is not on PATH (fix: install jq, or remove it from `programs` in [plugins.require-tools])";
    assert_eq!(rows("jq, git, jq"), ["[PASS] git is installed", missing]);
    assert!(rows("").is_empty());
}

#[test]
fn a_path_is_not_called_missing() {
    assert!(rows("/usr/bin/git")[0].starts_with("[FAIL] /usr/bin/git is a path"));
}
