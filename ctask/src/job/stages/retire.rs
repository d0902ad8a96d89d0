//! Retire: the end of a job's worktree.

use anyhow::Result;

use crate::job::{Conclusion, Context, Job, Location, Stage};
use crate::logging::OrLog;

pub fn retire(
    run: Context,
    job: &mut Job,
    conclusion: Conclusion,
    landed_as: Option<String>,
) -> Result<Stage> {
    job.tell_graph(run.project, &conclusion)?;
    if let Location::OwnWorktree(worktree) = &job.location {
        let dirs = &run.config.dirs;
        if let Some(commit) = landed_as.filter(|_| worktree.is_linked()) {
            // If this fails, the branch stays although it has landed, which loses nothing.
            worktree.move_to(dirs, &commit).or_log();
        }
        let retired = worktree.retire(dirs)?;
        let is_kept = retired.unmerged_commits.is_some() && conclusion.failure().is_some();
        job.tally.branch = is_kept.then(|| worktree.branch.clone());
        job.tally.add_notes(retired.notes);
    }
    Ok(Stage::Done { conclusion })
}
