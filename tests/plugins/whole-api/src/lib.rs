//! Calls every function of the API. `tests/frozen` keeps a build of it from each release.

mod extensions;

use std::hint::black_box;

use extensions::{command, observe, policy, source};

use ctask_plugin::{
    Actions, Activity, Checks, Context, Event, FinalizePlan, LaunchPlan, Request, Result, SeedPlan,
    Session,
};

ctask_plugin::plugin!(seed, pre_launch, finalize, check, agent, command, observe, source, policy;
    read_workspace, read_path("~/shared"), read_variable("HOME"), run("echo"), write, launch,
    keep_variables("WHOLE_API_HOME"), project_files(".whole-api"),
    read_project, read_sessions, state, steer_new, change_tasks, create_workspace, send_message, push,
    http("setting:url"), secret_header("setting:url", "Authorization: Bearer $TOKEN"),
    command("whole [WORD...] [--all]", "Use everything"), observe("workspace.created"), trigger("tick"));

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
    if let Some(text) = context.setting("steer") {
        plan.set_title(&text);
        plan.set_branch(&text);
        plan.set_prompt(&text);
        plan.stop(&text);
    }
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

fn pre_launch(context: &Context, plan: &LaunchPlan) -> Result {
    black_box((
        context.read_file("notes.md")?,
        context.list_dir(".")?,
        context.exists("~/shared")?,
    ));
    black_box((
        context.variable("HOME")?,
        context.read_part("notes.md", 0, 1)?,
    ));
    plan.set_env("FROM_HOOK", "hook");
    plan.add_arg("argument");
    plan.add_context("context");
    plan.wrap(&["env".into()]);
    context
        .setting("refuse")
        .inspect(|reason| plan.refuse(reason));
    Ok(())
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
            request
                .policy_command()
                .inspect(|_| actions.enforces_policy());
            if request.isolated_home().is_some() && request.has_variable("KEY") {
                let api = "https://example.com";
                actions.need_hosts("example.com");
                actions.need_variables("MODEL");
                actions.need_relay(api, "KEY");
                actions.need_path("~/.whole", ".whole");
                actions.need_login("~/.login", ".login");
                actions.write_home("address", &request.relay_address(api));
            }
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
        "tool-call" => {
            let decision = request.judge("execute", "shell", Some(&event.data()), &[], None, "{}");
            actions.reply(&format!("{decision:?}"));
            actions.write_input("");
            actions.close_input();
        }
        "log" => {
            actions.read_log(&event.path(), None);
            actions.log_of("conversation", None);
            actions.said("1", "", "answer", "said");
            actions.used("1", "", "model", &[], Some(0.0));
            actions.billed("1", "", "model", &[], Some(0.0));
            actions.subscribed();
            actions.reports_usage(None);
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
    actions.add_tokens("model", 1, 2, 3, 4);
    actions.succeed();
    actions.fail("failed");
    actions.limited("limited", Some(1));
}
