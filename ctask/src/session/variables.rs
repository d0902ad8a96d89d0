//! Names the environment variables that tell a process which session it is part of.

use crate::logging::OrLog;

/// Holds the session's id in the environment of everything that runs in it.
pub const ID_VARIABLE: &str = "CTASK_SESSION";
/// Holds the id of the run that started the session, if one did.
pub const RUN_VARIABLE: &str = "CTASK_RUN";

/// The variables that describe one session, and must not leak into another that is started from it.
pub const VARIABLES: [&str; 9] = [
    ID_VARIABLE,
    crate::worktree::PORT_VARIABLE,
    "CTASK_TASK",
    "CTASK_MODE",
    "CTASK_WORKSPACE",
    "CTASK_CATEGORY",
    "CTASK_TYPE",
    "CTASK_LAUNCH_DIR",
    "CTASK_BRIEFING_FILE",
];

/// Returns the id of the session that this process is part of.
pub fn current_id() -> Option<String> {
    std::env::var(ID_VARIABLE)
        .or_log()
        .filter(|id| !id.is_empty())
}
