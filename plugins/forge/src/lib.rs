//! Pull requests and issues on GitHub, Gitea and Forgejo.

mod api;
mod description;
mod feedback;
mod issue;
mod json;
mod pull;
mod remote;
mod source;
mod sync;
mod trust;

use ctask_plugin::{CommandPlan, Context, Invocation, Poll, Result};

use crate::api::Forge;

ctask_plugin::plugin!(command, source;
    command("pr [QUERY] [--draft] [--base=BRANCH]", "Push the branch, and open or update its pull request"),
    command("pr status [QUERY]", "Show the pull request's checks and reviews"),
    command("pr fix [QUERY] [--again]", "Send failed checks and unresolved comments to the agent"),
    command("issue", "Start work on an issue, or keep issues and tasks in step"),
    command("issue start NUMBER [--no-launch]", "Make a workspace from an issue, and start the agent on it"),
    command("issue sync --label=NAME", "Keep the issues that have this label, and their tasks, in step"),
    trigger("issue"),
    trigger("review"),
    trigger("check-failed"),
    http("https://api.github.com"),
    secret_header("https://api.github.com", "Authorization: Bearer $GH_TOKEN"),
    secret_header("https://api.github.com", "Authorization: Bearer $GITHUB_TOKEN"),
    http("setting:url"),
    secret_header("setting:url", "Authorization: Bearer $FORGE_TOKEN"),
    secret_header("setting:url", "Authorization: Bearer $GITEA_TOKEN"),
    read_project, read_sessions, state, push, change_tasks, create_workspace, send_message,
);

fn command(context: &Context, invocation: &Invocation, plan: &CommandPlan) -> Result {
    let forge = &Forge::find(context)?;
    match invocation.name().as_str() {
        "pr" => pull::publish(forge, invocation, plan),
        "pr status" => pull::status(forge, plan),
        "pr fix" => pull::fix(forge, invocation, plan),
        "issue start" => issue::start(forge, invocation, plan),
        "issue sync" => sync::sync(forge, invocation, plan),
        other => Err(format!("it has no command called {other}").into()),
    }
}

fn source(context: &Context, poll: &Poll) -> Result {
    source::look(&Forge::find(context)?, poll)
}
