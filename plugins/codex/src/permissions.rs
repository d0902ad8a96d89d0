//! Chooses what Codex may read and write. Any sandbox flag would replace the user's permission
//! profile, and with it the paths that they have denied. So the profile is carried over.

use adapter_kit::json::merge;
use adapter_kit::{Mode, Step, args, workspace};
use serde_json::{Value, json};

use crate::config::{Config, flag};

const SANDBOX_FLAG: [&str; 2] = ["-s", "--sandbox"];
const SANDBOX_SWITCHES: [&str; 3] = [
    "--approve-for-me",
    "--dangerously-bypass-approvals-and-sandbox",
    "--yolo",
];
const OUR_PROFILE: &str = "ctask";
/// Profiles can extend each other in a loop.
const DEEPEST_PROFILE: usize = 16;

/// Returns the flags that go after the user's. A plan is read-only whatever those say, but for edits
/// the user's own choice of sandbox wins.
pub fn flags(
    step: &Step,
    config: &Config,
    mode: Option<Mode>,
    users_flags: &mut Vec<String>,
) -> Vec<String> {
    if mode == Some(Mode::Plan) {
        args::take_flag(users_flags, &SANDBOX_FLAG);
        args::drop_switch(users_flags, &SANDBOX_SWITCHES);
        let never_ask = flag("approval_policy", &"never".into());
        return [use_profile(&read_only_profile(config)), vec![never_ask]].concat();
    }
    let has_chosen = args::has_flag(users_flags, &SANDBOX_FLAG)
        || args::has_flag(users_flags, &SANDBOX_SWITCHES);
    let may_edit = mode == Some(Mode::Edit) && !has_chosen;
    // The names of Codex's own profiles start with a colon, and those deny nothing.
    if let Some(name) = config
        .profile_name()
        .filter(|name| !name.starts_with(':') && !has_chosen)
    {
        let writable = json!({step.context.path(): "write"});
        let profile = json!({"extends": name, "filesystem": writable});
        return if may_edit {
            use_profile(&profile)
        } else {
            Vec::new()
        };
    }
    // Its own sandbox cannot commit, nor start within a container.
    if step.is_isolated() && !has_chosen {
        let has_policy = args::has_flag(users_flags, &["-a", "--ask-for-approval"]);
        let never_ask =
            (step.is_auto() && !has_policy).then(|| flag("approval_policy", &"never".into()));
        return ["--sandbox=danger-full-access".into()]
            .into_iter()
            .chain(never_ask)
            .collect();
    }
    let mut flags = Vec::from_iter(may_edit.then(|| "--sandbox=workspace-write".into()));
    // `--add-dir` is avoided, because with it Codex refuses to start if its sandbox turns out to be
    // read-only.
    if let Some(workspace) = workspace::above_launch_dir(step.context) {
        let roots = [config.writable_roots(), vec![&workspace]].concat();
        flags.push(flag(
            "sandbox_workspace_write.writable_roots",
            &roots.into(),
        ));
    }
    flags
}

fn use_profile(profile: &Value) -> Vec<String> {
    vec![
        flag(&format!("permissions.{OUR_PROFILE}"), profile),
        flag("default_permissions", &OUR_PROFILE.into()),
    ]
}

/// Returns the user's profile with nothing writable.
fn read_only_profile(config: &Config) -> Value {
    let parent = |name: &String| config.profile(name)["extends"].as_str().map(String::from);
    let first = config.profile_name().unwrap_or(":read-only").to_string();
    let names: Vec<_> = std::iter::successors(Some(first), parent)
        .take(DEEPEST_PROFILE)
        .collect();
    // A command that one of the user's rules allows runs outside the sandbox, unless the profile
    // denies something.
    let mut paths = json!({"/nonexistent/ctask": "deny"});
    for name in names.iter().rev() {
        if name.starts_with(':') {
            paths[":root"] = "read".into();
        } else if let Some(own) = config.profile(name).get("filesystem") {
            merge(&mut paths, own.clone());
        }
    }
    forbid_writing(&mut paths);
    json!({"filesystem": paths})
}

fn forbid_writing(access: &mut Value) {
    match access {
        Value::Object(paths) => paths.values_mut().for_each(forbid_writing),
        _ if *access == "write" => *access = "read".into(),
        _ => {}
    }
}
