//! Tells git to merge the store with ctask.

use anyhow::Result;

use super::project::Project;
use crate::git::Git;
use crate::storage::{Kind, Locks};

const ATTRIBUTE: &str = "tasks.json merge=ctask";
const ATTRIBUTES_LIMIT: u64 = 1 << 20;
const COMMAND_SETTING: &str = "merge.ctask.driver";

/// Names the merge driver in `.gitattributes`, which is the part of the set-up that gets committed.
/// Returns whether the line was missing.
pub fn add_attribute(project: &Project, locks: &Locks) -> Result<bool> {
    let mut was_missing = false;
    locks.rewrite(
        &project.path().with_file_name(".gitattributes"),
        Kind::Document,
        ATTRIBUTES_LIMIT,
        |old| {
            let old = old.unwrap_or_default();
            was_missing = !old.lines().any(|line| line == ATTRIBUTE);
            Ok(if was_missing {
                format!("{ATTRIBUTE}\n{old}")
            } else {
                old
            })
        },
    )?;
    Ok(was_missing)
}

/// Defines the merge driver in git's configuration, which each clone must do for itself.
pub fn configure(git: &Git) -> Result<()> {
    git.run([
        "config",
        "merge.ctask.name",
        "ctask's task store, field by field",
    ])?;
    git.run([
        "config",
        COMMAND_SETTING,
        "ctask task merge-driver %O %A %B",
    ])
    .map(drop)
}

pub fn is_configured(git: &Git) -> bool {
    git.run(["config", "--get", COMMAND_SETTING]).is_ok()
}
