use ctask_plugin::{Context, Notice, Result, Scope};

ctask_plugin::plugin!(observe; observe("task.completed"), state);

fn observe(context: &Context, notice: &Notice) -> Result {
    Ok(context.set_state(Scope::Plugin, "last", Some(&notice.summary()))?)
}
