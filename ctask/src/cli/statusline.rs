use anyhow::Result;

use crate::logging::OrLog;
use crate::{text, ui};

/// Reads only the session's variables, so that it is quick and cannot fail. Outside a session it prints nothing.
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
