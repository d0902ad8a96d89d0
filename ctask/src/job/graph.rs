//! Gives the task graph a job's result.

use anyhow::Result;

use super::{Conclusion, Job};
use crate::task::{Board, Edit, Project, Status};

impl Job {
    /// This comes before the commit that may hold the store. Doing it again changes nothing.
    pub(super) fn tell_graph(&self, project: &Project, conclusion: &Conclusion) -> Result<()> {
        if self.item.task_id().is_some() {
            project.change(|board| self.put_result(board, conclusion))?;
        }
        Ok(())
    }

    pub(super) fn put_result(&self, board: &mut Board, conclusion: &Conclusion) -> Result<()> {
        let Some(id) = self.item.task_id() else {
            return Ok(());
        };
        // The agent may have deleted or deferred the task, and someone else may have taken it over.
        let Ok(task) = board.get(id) else {
            return Ok(());
        };
        if matches!(task.status, Status::Deferred | Status::Archived)
            || board.rival_claim(task).is_some()
        {
            return Ok(());
        }
        if let Conclusion::NeedsInput { question } = conclusion {
            let edit = Edit {
                question: Some(question.clone()),
                ..Edit::default()
            };
            board.edit(id, edit)?;
        }
        if conclusion.failure().is_some() {
            return board.reopen(id);
        }
        board.edit(
            id,
            Edit {
                plan_file: self.tally.plan.clone(),
                ..Edit::default()
            },
        )?;
        board.complete(id, self.tally.report.clone(), false)
    }

    /// Puts a task that was completed too soon back in progress, because its commit was not made or
    /// did not land.
    pub(super) fn take_back_completion(&self, project: &Project) -> Result<()> {
        let Some(id) = self.item.task_id() else {
            return Ok(());
        };
        let take_back = |board: &mut Board| {
            let is_completed = board
                .get(id)
                .is_ok_and(|task| task.status == Status::Completed);
            if is_completed {
                board.force_claim(id)
            } else {
                Ok(())
            }
        };
        project.change(take_back).map(drop)
    }
}
