//! A policy that misbehaves, or asks, when a command has the word for that.

use ctask_plugin::{Context, ToolCall};

ctask_plugin::plugin!(policy);

fn policy(_: &Context, call: &ToolCall) {
    let command = call.command().unwrap_or_default();
    assert!(!command.contains("crash"), "as asked");
    if command.contains("hang") {
        loop {
            std::hint::black_box(());
        }
    } else if command.contains("doubt") {
        call.ask("it is doubtful");
    }
}
