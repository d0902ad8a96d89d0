//! The hooks that came with API 1.1.

use std::hint::black_box;

use ctask_plugin::{CommandPlan, Context, Invocation, Notice, Poll, Result, Scope, ToolCall};

pub fn command(context: &Context, invocation: &Invocation, plan: &CommandPlan) -> Result {
    black_box((
        invocation.name(),
        invocation.value("WORD"),
        invocation.is_dry_run(),
        invocation.input()?,
    ));
    black_box((
        context.repository()?,
        context.branch()?,
        context.head()?,
        context.remote_url("origin")?,
    ));
    black_box((
        invocation.base_branch()?,
        context.state_keys(Scope::Plugin)?,
        ctask_plugin::now(),
    ));
    for task in context.tasks()? {
        black_box((
            task.id(),
            task.title(),
            task.description(),
            task.status(),
            task.priority(),
        ));
        black_box((task.tags(), task.blocked_by(), task.origin()));
    }
    for session in invocation.sessions()? {
        black_box(session.asked()?);
        plan.print(&format!(
            "{:?} {:?} {:?} {:?}",
            session.verdict(),
            session.cost(),
            session.tokens(),
            session.report()?
        ));
    }
    if let Some(url) = context.setting("url") {
        let response = context.fetch("GET", &url, &[], &[])?;
        plan.print(&format!("{} {}", response.status, context.has_secret(&url)));
    }
    if invocation.has("--all") {
        black_box(invocation.commits("main")?);
        invocation.push("origin", "")?;
        plan.create_workspace("title", None, "", None);
        plan.send_message(None, "message");
    }
    let task = plan.add_task("task", Some("origin"));
    plan.change_task(&task, "tag", "whole");
    plan.print(
        &context
            .run_with("echo", &invocation.values("WORD"), "", &[])?
            .stdout,
    );
    plan.print(
        &context
            .state(Scope::Plugin, "observed")?
            .unwrap_or_default(),
    );
    plan.set_json("[]");
    plan.note("noted");
    plan.set_exit_code(3);
    Ok(())
}

pub fn observe(context: &Context, notice: &Notice) -> Result {
    black_box((notice.id(), notice.json(), notice.summary()));
    Ok(context.set_state(Scope::Plugin, "observed", Some(&notice.kind()))?)
}

pub fn source(_: &Context, poll: &Poll) {
    black_box(poll.since());
    poll.emit(&poll.triggers()[0], "1", "{}");
}

pub fn policy(_: &Context, call: &ToolCall) {
    black_box((
        call.kind(),
        call.tool(),
        call.paths(),
        call.directory(),
        call.input(),
    ));
    call.ask("asked");
    call.deny(&call.command().unwrap_or_default());
}
