//! The scripted plugin with the permissions that came with API 1.1.

mod steps;

use ctask_plugin::{Context, Notice, Poll, Result, Scope, SeedPlan};
use steps::command;

ctask_plugin::plugin!(command, seed, observe, source;
    command("do [STEP...] [--loud] [--name=NAME]", "Take the steps"),
    command("do again [QUERY] [STEP...]", "Take them somewhere else"),
    command("list", "Be hidden by a built-in command"),
    http("setting:url"), http("setting:other"), secret_header("setting:url", "X-Token: token $TOKEN"),
    run("sh"), read_project, read_sessions, state, steer_new, push,
    change_tasks, create_workspace, send_message, observe("workspace.*"), trigger("one"), trigger("two"),
);

fn seed(context: &Context, plan: &SeedPlan) -> Result {
    context.setting("stop").inspect(|reason| plan.stop(reason));
    if let Some(title) = context.setting("title") {
        plan.set_title(&title);
        plan.set_branch("steered");
        plan.set_prompt("From the seed.");
        plan.enter_launch_dir();
        plan.add_file("seeded.md", &context.title());
        context.set_state(Scope::Workspace, "seeded", Some("yes"))?;
    }
    Ok(())
}

fn observe(context: &Context, notice: &Notice) -> Result {
    if let Some(script) = context.setting("on_event") {
        let output = context.run_with("sh", &["-c".into(), script], &notice.json(), &[])?;
        if output.code != 0 {
            return Err("the script failed".into());
        }
    }
    Ok(())
}

/// Emits an event for each `TRIGGER ID` line that a script prints.
fn source(context: &Context, poll: &Poll) -> Result {
    let output = context.run("sh", &["-c".into(), "cat ~/feed".into()])?;
    if output.code != 0 {
        return Err("there is no feed".into());
    }
    for (trigger, id) in output
        .stdout
        .lines()
        .filter_map(|line| line.split_once(' '))
    {
        poll.emit(trigger, id, &format!("{{\"id\": \"{id}\"}}"));
    }
    Ok(())
}
