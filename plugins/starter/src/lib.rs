//! Seeds a small project that builds and has a passing test.

mod language;
mod name;
#[cfg(test)]
mod tests;

use ctask_plugin::{Context, Result, SeedPlan};

use crate::language::Language;

ctask_plugin::plugin!(seed; read_workspace, write);

fn seed(context: &Context, plan: &SeedPlan) -> Result {
    let Some(wanted) = context.setting("lang").filter(|lang| !lang.is_empty()) else {
        return Ok(());
    };
    let language = Language::named(&wanted)?;
    let package = name::package(&context.slug(), language);
    let launch_dir = context.launch_dir();

    plan.enter_launch_dir();
    for (path, template) in language.files {
        let path = path.replace("{package}", &package);
        let in_workspace = if launch_dir.is_empty() {
            path.clone()
        } else {
            format!("{launch_dir}/{path}")
        };
        if !context.exists(&in_workspace)? {
            plan.add_file(&path, &template.replace("{package}", &package));
        }
    }
    plan.append(".gitignore", language.ignored);
    Ok(())
}
