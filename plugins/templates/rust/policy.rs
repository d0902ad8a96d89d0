use ctask_plugin::{Context, ToolCall};

ctask_plugin::plugin!(policy);

fn policy(_: &Context, call: &ToolCall) {
    if call.command().is_some_and(|line| line.contains("publish")) {
        call.deny("only a person publishes");
    }
}
