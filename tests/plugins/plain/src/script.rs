//! Hooks that do whatever the plugin's settings say, so that one compiled plugin serves many tests.

use std::hint::black_box;

use ctask_plugin::{Checks, Context, FinalizePlan, LaunchPlan, Result, SeedPlan, Session};

pub fn seed(context: &Context, plan: &SeedPlan) -> Result {
    if context.setting("in_launch_dir").is_some() {
        plan.enter_launch_dir();
    }
    let text = probe(context)?
        .or(context.setting("text"))
        .unwrap_or(context.title());
    context
        .setting_list("add")
        .iter()
        .for_each(|path| plan.add_file(path, &text));
    context
        .setting_list("append")
        .iter()
        .for_each(|path| plan.append(path, &text));
    context
        .setting_list("executable")
        .iter()
        .for_each(|path| plan.add_executable(path, &text));
    if context.setting("seed").as_deref() == Some("flood") {
        let megabyte = "x".repeat(1 << 20);
        (0..u32::MAX).for_each(|index| plan.add_file(&format!("{index}.md"), &megabyte));
    }
    misbehave(context, "seed")
}

pub fn pre_launch(context: &Context, plan: &LaunchPlan) -> Result {
    context
        .setting("env")
        .inspect(|value| plan.set_env("FROM_PLUGIN", value));
    context.setting("arg").inspect(|arg| plan.add_arg(arg));
    context
        .setting("context")
        .inspect(|text| plan.add_context(text));
    context
        .setting("wrap")
        .inspect(|_| plan.wrap(&context.setting_list("wrap")));
    context
        .setting("refuse")
        .inspect(|reason| plan.refuse(reason));
    misbehave(context, "pre-launch")
}

pub fn finalize(context: &Context, session: &Session, plan: &FinalizePlan) -> Result {
    context
        .setting("note")
        .inspect(|note| plan.note(&format!("{note} {}", session.added().join(","))));
    if context.setting("log_call").is_some() {
        let call = format!("{} {:?}", session.is_review(), session.exit_code());
        context.run("sh", &["-c".into(), format!("echo '{call}' >>~/calls")])?;
    }
    context.setting("hold").inspect(|reason| plan.hold(reason));
    context
        .setting_list("add_after")
        .iter()
        .for_each(|path| plan.add_file(path, "after"));
    context
        .setting_list("append_after")
        .iter()
        .for_each(|path| plan.append(path, "after"));
    misbehave(context, "finalize")
}

pub fn check(context: &Context, checks: &Checks) -> Result {
    context
        .setting("pass")
        .inspect(|message| checks.ok(message));
    context
        .setting("fail")
        .inspect(|message| checks.fail(message, "mend it"));
    misbehave(context, "check")
}

/// Reads whatever the settings name.
fn probe(context: &Context) -> Result<Option<String>> {
    Ok(if let Some(path) = context.setting("read") {
        Some(String::from_utf8(context.read_file(&path)?)?)
    } else if let Some(path) = context.setting("list") {
        Some(context.list_dir(&path)?.join(" "))
    } else if let Some(name) = context.setting("variable") {
        context.variable(&name)?
    } else if let [program, args @ ..] = &context.setting_list("run")[..] {
        Some(context.run(program, args)?.stdout)
    } else {
        context
            .setting("has")
            .map(|name| context.has_program(&name).to_string())
    })
}

/// Fails in the way that the setting named after the hook says.
pub fn misbehave(context: &Context, hook: &str) -> Result {
    match context.setting(hook).as_deref() {
        Some("loop") => loop {
            black_box(());
        },
        Some("grow") => loop {
            black_box(vec![1u8; 1 << 20]).leak();
        },
        Some("recurse") => recurse(u64::MAX),
        Some("panic") => panic!("as asked"),
        Some("log") => ctask_plugin::log("a line for the author"),
        Some(message) => return Err(message.into()),
        None => {}
    }
    Ok(())
}

#[inline(never)]
fn recurse(depth: u64) {
    if depth > 0 {
        recurse(depth - 1);
        ctask_plugin::log("unwinding");
    }
}
