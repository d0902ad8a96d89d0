//! The scripted plugin with every permission.

#[path = "../../plain/src/script.rs"]
mod script;

use ctask_plugin::{Actions, Context, Event, Request, Result};
use script::{check, finalize, pre_launch, seed};

ctask_plugin::plugin!(seed, pre_launch, finalize, check, agent;
    read_workspace, read_path("~/shared"), read_path("$NOTES//"), read_variable("SHARED"),
    run("sh"), write, launch);

/// Starts the agent a second time if `twice` is set, and answers a hook late if `delay` is.
fn agent(context: &Context, request: &Request, event: &Event, actions: &Actions) -> Result {
    script::misbehave(context, "agent")?;
    let launch_with = |arg: &str| actions.launch(&[request.command(), vec![arg.into()]].concat());
    match (event.kind().as_str(), context.setting("delay")) {
        ("launch", _) => {
            actions.set_env("HOOK", &request.hook_command().join(" "));
            launch_with("first");
        }
        ("exit", _) if context.setting("twice").is_some() && event.state().is_empty() => {
            actions.save_state("again");
            launch_with("second");
        }
        ("hook", _) if event.data().starts_with("ask") => actions.asked(&event.data()),
        ("hook", Some(delay)) => actions.reply_after(delay.parse()?, "late"),
        _ => {}
    }
    Ok(())
}
