//! The `ctask statusline` command, which prints one line about the current session's workspace.

use anyhow::Result;

use crate::config::Dirs;
use crate::logging::OrLog;
use crate::session::{self, Live};
use crate::{text, ui};

/// Prints the status line, or nothing outside a session. It reads no settings, so that it is quick
/// and reliable.
pub fn run() -> Result<()> {
    let variable = |name| std::env::var(name).or_log().unwrap_or_default();
    let slug = variable("CTASK_TASK");
    let workspace = variable("CTASK_WORKSPACE");
    if slug.is_empty() {
        return Ok(());
    }
    let mut line = format!(
        "ctask: {}/{slug} | {}",
        variable("CTASK_CATEGORY"),
        text::short_path(workspace.as_ref())
    );
    line.extend(cost_so_far().map(|cost| format!(" | {cost}")));
    ui::print(format!("{}\n", text::one_line(&line)))
}

fn cost_so_far() -> Option<String> {
    let id = session::current_id()?;
    Live::with_id(&Dirs::find().or_log()?, &id)?
        .cost()
        .describe()
}
