//! Sets environment variables from settings: first those for every session, then those of the
//! workspace's category.

mod key;
#[cfg(test)]
mod tests;

use ctask_plugin::{Checks, Context, LaunchPlan};

use crate::key::Key;

ctask_plugin::plugin!(pre_launch, check; launch);

/// Sets the session's variables. An error stops the launch, so only a variable that applies to this
/// session can cause one.
fn pre_launch(context: &Context, plan: &LaunchPlan) -> Result<(), String> {
    let category = context.category().to_lowercase();
    let keys = context.setting_keys();
    for scope in [None, Some(category)] {
        for key in &keys {
            if let Key::Variable { category, name } = Key::parse(key)
                && category.map(str::to_lowercase) == scope
            {
                let value =
                    value(context, key, name).map_err(|fault| format!("{fault}; {MEND}"))?;
                plan.set_env(name, &value);
            }
        }
    }
    Ok(())
}

const MEND: &str = "correct it under [plugins.env] in config.toml";
const MOVE: &str = "move it to [plugins.env.vars] or [plugins.env.category.NAME]";

fn check(context: &Context, checks: &Checks) {
    for key in context.setting_keys() {
        match Key::parse(&key) {
            Key::Hosts => {}
            Key::Misplaced => checks.fail(&format!("{} sets no variable", key::shown(&key)), MOVE),
            Key::Variable { name, .. } => {
                if let Err(fault) = value(context, &key, name) {
                    checks.fail(&fault, MEND);
                }
            }
        }
    }
}

/// Returns a variable's value, or the reason why it cannot be put in an environment.
fn value(context: &Context, key: &str, name: &str) -> Result<String, String> {
    let value = context.setting(key).unwrap_or_default();
    if name.is_empty() || name.contains(['=', '\0']) {
        Err(format!(
            "the name of {} is empty, or has `=` or a NUL character in it",
            key::shown(key)
        ))
    } else if value.contains('\0') {
        Err(format!("the value of {key} has a NUL character in it"))
    } else {
        Ok(value)
    }
}
