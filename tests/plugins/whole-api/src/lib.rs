//! Calls every function of the API. `tests/frozen` keeps a build of it from each release.

use std::hint::black_box;

use ctask_plugin::{
    Actions, Activity, Checks, Context, Event, FinalizePlan, LaunchPlan, Request, Result, SeedPlan,
    Session,
};

ctask_plugin::plugin!(seed, pre_launch, finalize, check, agent;
    read_workspace, read_path("~/shared"), read_variable("HOME"), run("echo"), write, launch,
    keep_variables("WHOLE_API_HOME"), project_files(".whole-api"));

fn seed(context: &Context, plan: &SeedPlan) -> Result {
    black_box((
        context.slug(),
        context.category(),
        context.kind(),
        context.path(),
        context.launch_dir(),
    ));
    black_box((
        context.agent(),
        context.setting_list("key"),
        context.setting_keys(),
        context.has_program("echo"),
    ));
    black_box((
        context.read_file("notes.md")?,
        context.list_dir(".")?,
        context.exists("~/shared")?,
    ));
    black_box(context.variable("HOME")?);
    black_box(context.read_part("notes.md", 0, 1)?);
    plan.append("notes.md", "appended");
    plan.enter_launch_dir();
    plan.add_file(
        "seeded.md",
        &context.run("echo", &[context.title()])?.stdout,
    );
    plan.add_binary("bytes", &[0, 255]);
    plan.add_executable("script", "true");
    Ok(())
}

fn pre_launch(context: &Context, plan: &LaunchPlan) {
    plan.set_env("FROM_HOOK", "hook");
    plan.add_arg("argument");
    plan.add_context("context");
    plan.wrap(&["env".into()]);
    context
        .setting("refuse")
        .inspect(|reason| plan.refuse(reason));
}

fn finalize(_: &Context, session: &Session, plan: &FinalizePlan) {
    black_box((session.id(), session.modified(), session.deleted()));
    plan.note(&format!("{:?} {:?}", session.exit_code(), session.added()));
    if session.is_review() {
        plan.note(&session.commit_messages());
    }
    plan.hold("held");
    plan.add_file("finalized.md", "");
    plan.append("notes.md", "appended");
}

fn check(_: &Context, checks: &Checks) {
    ctask_plugin::log("checking");
    checks.ok("passed");
    checks.info("noted");
    checks.fail("failed", "fix");
}

fn agent(context: &Context, request: &Request, event: &Event, actions: &Actions) {
    black_box((
        request.headless(),
        request.resume(),
        request.instructions(),
        request.hook_command(),
    ));
    black_box((
        request.status_command(),
        request.mcp_command(),
        request.allowed_commands(),
    ));
    let _ = black_box(request.read_argument_file("file"));
    match event.kind().as_str() {
        "preflight" => {
            let _ = black_box(request.ask_program(&[], &[]));
            black_box((request.replaced_variable("HOME"), context.main_checkout()));
            actions.needs_headless("it is mute");
        }
        "launch" => {
            request.mode().inspect(|mode| actions.unsupported(mode));
            actions.write_private("briefing", &request.briefing());
            actions.set_env("BRIEFING", &request.private_path("briefing"));
            actions.set_input(&request.prompt().unwrap_or_default());
            actions.expect_hooks();
            actions.warn("warned");
            actions.launch(&request.command());
        }
        "hook" => {
            actions.set_activity(Activity::Working);
            actions.want_briefing();
            actions.follow("/nowhere", None);
            actions.withdraw_verdict();
            actions.show("shown");
            actions.reply("now");
            actions.reply_after(1, "later");
        }
        "output" => actions.save_state(&event.data()),
        "exit" => report(&event.state(), actions),
        _ => {}
    }
}

fn report(output: &str, actions: &Actions) {
    actions.no_conversation();
    actions.conversation("conversation", None);
    actions.asked("asked");
    actions.reported(output);
    actions.clear_todos();
    actions.set_todo("1", "to do", false);
    actions.task_added("task");
    actions.planned("plan");
    actions.denied("tool");
    actions.total_cost(0.0);
    actions.await_permission("Read a", "y", "n");
    actions.set_activity(Activity::Working);
    actions.add_cost(0.25);
    actions.succeed();
    actions.fail("failed");
    actions.limited("limited", Some(1));
}
