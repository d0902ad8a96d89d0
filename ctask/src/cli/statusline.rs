//! The `ctask statusline` command, which prints one line about the current session's workspace.

use anyhow::Result;

use crate::logging::OrLog;
use crate::{text, ui};

/// Prints the status line, or nothing outside a session. It reads only the session's environment
/// variables, so that it is quick and reliable.
pub fn run() -> Result<()> {
    let variable = |name| std::env::var(name).or_log().unwrap_or_default();
    let slug = variable("CTASK_TASK");
    let workspace = variable("CTASK_WORKSPACE");
    if slug.is_empty() {
        return Ok(());
    }
    let line = format!(
        "ctask: {}/{slug} | {}",
        variable("CTASK_CATEGORY"),
        text::short_path(workspace.as_ref())
    );
    ui::print(format!("{}\n", text::one_line(&line)))
}
