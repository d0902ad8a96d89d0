//! Tests the `env` plugin.

use ctask_plugin::Context;

use crate::{MOVE, check, pre_launch};

fn context(category: &str, settings: &[(&str, &str)]) -> Context {
    let context = Context {
        category: category.into(),
        ..Context::new()
    };
    settings.iter().fold(context, |context, (key, value)| {
        context.with_setting(key, value)
    })
}

fn variables(context: &Context) -> Vec<String> {
    context
        .pre_launch(pre_launch)
        .unwrap()
        .env
        .take()
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect()
}

#[test]
fn a_category_wins_in_any_letter_case() {
    let settings = [
        ("vars.A", "all"),
        ("vars.B", "all"),
        ("category.Études.v2.A", "own"),
        ("category.études.C", "no"),
    ];
    assert_eq!(
        variables(&context("éTUDES.V2", &settings)),
        ["A=own", "B=all"]
    );
    assert_eq!(variables(&context("other", &settings)), ["A=all", "B=all"]);
}

#[test]
fn a_misplaced_variable_gets_a_row_and_stops_nothing() {
    for key in [
        "A",
        "var.A",
        "category.A",
        "categories.work.A",
        "vars.work.A",
        "category.work.vars.A",
    ] {
        let context = context(
            "work",
            &[(key, "value"), ("enabled", "true"), ("vars.B", "b")],
        );
        assert_eq!(variables(&context), ["B=b"]);
        assert_eq!(
            context.check(check).unwrap().rows(),
            [format!("[FAIL] {key} sets no variable (fix: {MOVE})")]
        );
    }
}

#[test]
fn an_impossible_variable_stops_only_its_own_launches_and_shows_no_value() {
    for setting in [
        ("category.work.A=hidden", ""),
        ("category.work.A", "hidden\0"),
    ] {
        let error = context("work", &[setting])
            .pre_launch(pre_launch)
            .unwrap_err();
        let other = context("other", &[setting]);
        assert!(variables(&other).is_empty());
        for message in [&error, &other.check(check).unwrap().rows()[0]] {
            assert!(
                message.contains("category.work.A") && !message.contains("hidden"),
                "{message}"
            );
        }
    }
}
