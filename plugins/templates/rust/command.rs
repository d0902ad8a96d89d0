use ctask_plugin::{CommandPlan, Context, Invocation};

ctask_plugin::plugin!(command; command("COMMAND_NAME [NAME]", "Say hello"));

fn command(_: &Context, invocation: &Invocation, plan: &CommandPlan) {
    let name = invocation.value("NAME").unwrap_or("world".into());
    plan.print(&format!("Hello, {name}!"));
}
