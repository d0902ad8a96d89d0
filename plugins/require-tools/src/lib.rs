//! Adds a row to `ctask doctor` for each program that the user relies on.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use ctask_plugin::{Checks, Context};

ctask_plugin::plugin!(check);

fn check(context: &Context, checks: &Checks) {
    for program in BTreeSet::from_iter(context.setting_list("programs")) {
        if context.has_program(&program) {
            checks.ok(&format!("{program} is installed"));
        } else if program.contains(['/', '\\']) {
            checks.fail(
                &format!("{program} is a path"),
                "list the program's name, and put its directory on PATH",
            );
        } else {
            let fix = format!(
                "install {program}, or remove it from `programs` in [plugins.require-tools]"
            );
            checks.fail(&format!("{program} is not on PATH"), &fix);
        }
    }
}
