//! A command whose arguments say what it does, so that one compiled plugin serves many tests.

use ctask_plugin::{CommandPlan, Context, Invocation, Result, Scope};

/// Each argument is a step: words with `|` between them.
pub fn command(context: &Context, invocation: &Invocation, plan: &CommandPlan) -> Result {
    for step in invocation.values("STEP") {
        let words: Vec<_> = step.split('|').collect();
        let show = |value: &dyn std::fmt::Debug| plan.print(&format!("{value:?}"));
        match words[..] {
            ["print", line] => plan.print(line),
            ["json", json] => plan.set_json(json),
            ["exit", code] => plan.set_exit_code(code.parse()?),
            ["fail"] => return Err("as asked".into()),
            ["flags"] => show(&(invocation.has("--loud"), invocation.value("--name"))),
            ["input"] => show(&invocation.input()?),
            ["pipe", input] => {
                let variables = [("WORD".into(), "word".into())];
                show(
                    &context
                        .run_with(
                            "sh",
                            &["-c".into(), "cat; echo $WORD".into()],
                            input,
                            &variables,
                        )?
                        .stdout,
                );
            }
            ["branch"] => show(&(context.branch()?, context.remote_url("origin")?)),
            ["tasks"] => show(&Vec::from_iter(
                context
                    .tasks()?
                    .iter()
                    .map(|task| (task.title(), task.blocked_by())),
            )),
            ["sessions"] => invocation
                .sessions()?
                .iter()
                .for_each(|it| show(&(it.asked(), it.report()))),
            ["push"] => invocation.push("origin", "")?,
            ["add", text] => drop(plan.add_task(text, Some(text))),
            ["change", task, field, value] => plan.change_task(task, field, value),
            ["workspace", title] => plan.create_workspace(title, None, "A note.", None),
            ["send", query, text] => plan.send_message(Some(query), text),
            ["get", scope, key] => show(&context.state(scope_named(scope), key)?),
            ["set", scope, key, value] => {
                context.set_state(scope_named(scope), key, Some(value))?
            }
            ["hoard"] => (0..).try_for_each(|key: u32| {
                context.set_state(Scope::Plugin, &key.to_string(), Some(&"x".repeat(9999)))
            })?,
            ["fetch", method, url, ref header @ ..] => {
                let headers: Vec<_> = header
                    .chunks(2)
                    .map(|pair| (pair[0].into(), pair[1].into()))
                    .collect();
                let response = context.fetch(method, url, &headers, b"")?;
                show(&(response.status, String::from_utf8(response.body)?));
            }
            _ => return Err(format!("{step} is not a step").into()),
        }
    }
    Ok(())
}

fn scope_named(name: &str) -> Scope {
    if name == "plugin" {
        Scope::Plugin
    } else {
        Scope::Workspace
    }
}
