//! Decides what ctask does for a program in isolation: only what concerns its own session, its
//! project's tasks and its memory.

use std::ffi::OsString;

use anyhow::anyhow;
use clap::Parser;

use super::{Cli, Command, conclude, dispatch, explain_usage, hook, run_here, task};
use crate::{isolation, mcp};

const REFUSAL: &str = "in isolation, ctask offers only this project's `task`, `memory` and `mcp` commands, with no files or other owners";

/// Tells whether this ctask is inside, with a command that needs anything from outside.
pub fn must_ask_outside(args: &[OsString]) -> bool {
    let words = Vec::from_iter(
        args.iter()
            .take(2)
            .map(|word| word.to_str().unwrap_or_default()),
    );
    let is_local = matches!(
        words[..],
        ["__inside" | "statusline" | "--version", ..] | ["task", "merge-driver"]
    );
    !is_local && isolation::is_inside()
}

/// Handles `ctask __asked SESSION-DIRECTORY ARGUMENT...`. Only the directory can be trusted.
pub fn answer(args: &[OsString]) -> i32 {
    let refuse = || conclude(Err(anyhow!(REFUSAL)));
    let [session, asked @ ..] = args else {
        return refuse();
    };
    let in_own_session =
        || Vec::from_iter([session].into_iter().chain(asked.iter().skip(2)).cloned());
    match asked.first().and_then(|word| word.to_str()) {
        Some("__hook") if !session.is_empty() => hook::run(&in_own_session()),
        Some("__policy") if !session.is_empty() => hook::judge(&in_own_session()),
        // The keeper's directory and environment say all that its arguments would.
        Some("mcp") => run_here(["mcp"]),
        Some(mcp::TOOL_COMMAND) => conclude(super::mcp::call_tool(&asked[1..])),
        _ if let Some(answered) = super::far::ask_home(asked) => conclude(answered),
        _ => match Cli::try_parse_from([&"ctask".into()].into_iter().chain(asked)) {
            Ok(cli) if is_offered(&cli.command) => conclude(dispatch(cli)),
            Ok(_) => refuse(),
            Err(error) => explain_usage(&error),
        },
    }
}

fn is_offered(command: &Command) -> bool {
    use task::Command::*;
    match command {
        Command::Memory(args) => args.is_for_here(),
        Command::Task(command) => match command {
            Init | Breakdown(_) | Import(_) | Repair(_) | MergeDriver { .. } => false,
            Add(_) | List(_) | Show(_) | Next(_) | Context(_) | Summary | Graph(_) | Start(_)
            | Complete(_) | Defer(_) | Status(_) | Edit(_) | Overview(_) | Plan(_) | Block(_)
            | Unblock(_) | Ref(_) | Unref(_) | Delete(_) | Cleanup(_) => true,
        },
        _ => false,
    }
}
