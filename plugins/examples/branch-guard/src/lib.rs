use ctask_plugin::{Context, LaunchPlan, Result};

ctask_plugin::plugin!(pre_launch; run("git"), launch);

fn pre_launch(context: &Context, plan: &LaunchPlan) -> Result {
    if context.kind() != "project" || context.agent() == "shell" {
        return Ok(());
    }
    let git = context.run("git", &["branch".into(), "--show-current".into()])?;
    let branch = git.stdout.trim();
    if context
        .setting_list("protected")
        .iter()
        .any(|protected| protected == branch)
    {
        plan.refuse(&format!("{branch} is protected; switch to another branch"));
    }
    plan.add_context(&format!("Commit only to the branch {branch}."));
    Ok(())
}
