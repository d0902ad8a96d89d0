//! Tests the `starter` plugin.

use ctask_plugin::Context;

use crate::language::Language;
use crate::{name, seed};

#[test]
fn any_slug_gives_a_valid_name() {
    for (slug, language, expected) in [
        ("fix-auth", "rust", "fix-auth"),
        ("fix-auth", "python", "fix_auth"),
        ("認証バグ", "node", "app"),
        ("認証api-修正-v2", "rust", "api-v2"),
        ("2fa", "python", "app_2fa"),
        ("match", "rust", "app-match"),
        ("test", "rust", "app-test"),
        ("json", "python", "app_json"),
        ("json", "rust", "json"),
        ("class", "python", "app_class"),
        ("http", "node", "app-http"),
        ("com1", "python", "app_com1"),
    ] {
        assert_eq!(
            name::package(slug, Language::named(language).unwrap()),
            expected
        );
    }
}

#[test]
fn a_project_gets_what_it_lacks_in_its_launch_directory() {
    let context = Context::new()
        .into_project()
        .with_setting("lang", "RUST")
        .with_file("example/src/main.rs", "");
    assert_eq!(
        context.seed(seed).unwrap().paths(),
        ["example/.gitignore", "example/Cargo.toml"]
    );
}

#[test]
fn no_language_means_no_files() {
    for context in [Context::new(), Context::new().with_setting("lang", "")] {
        assert!(context.seed(seed).unwrap().paths().is_empty());
    }
}

#[test]
fn an_unknown_language_lists_the_known() {
    let error = Context::new()
        .with_setting("lang", "go")
        .seed(seed)
        .unwrap_err();
    assert_eq!(
        error,
        "there is no starter for \"go\"; set starter.lang to one of rust, python, node"
    );
}
