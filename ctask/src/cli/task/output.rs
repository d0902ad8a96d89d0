//! Prints tasks in the plain, compact or JSON format.

use anyhow::Result;

use super::Tasks;
use crate::task::{Board, Id, Task, format};
use crate::ui;

#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    Plain,
    Compact,
    Json,
}

impl Output {
    pub fn new(json: bool, compact: bool) -> Self {
        match (json, compact) {
            (true, _) => Self::Json,
            (false, true) => Self::Compact,
            (false, false) => Self::Plain,
        }
    }

    /// Prints one task. In the plain format, it calls `plain` to do the printing.
    pub fn one(self, board: &Board, task: &Task, plain: impl FnOnce() -> Result<()>) -> Result<()> {
        match self {
            Self::Plain => plain(),
            Self::Compact => ui::print(format::compact(board, task)),
            Self::Json => ui::print_json(&format::json(board, task)),
        }
    }

    pub fn confirm(self, board: &Board, task: &Task, verb: &str) -> Result<()> {
        self.one(board, task, || {
            ui::print(format!("[ctask] {verb} {}\n", format::summary(board, task)))
        })
    }

    pub fn many<'a>(self, board: &Board, tasks: impl IntoIterator<Item = &'a Task>) -> Result<()> {
        let tasks = tasks.into_iter();
        match self {
            Self::Plain => ui::print(
                tasks
                    .map(|task| format::line(board, task))
                    .collect::<String>(),
            ),
            Self::Compact => ui::print(
                tasks
                    .map(|task| format::compact(board, task))
                    .collect::<String>(),
            ),
            Self::Json => ui::print_json(
                &tasks
                    .map(|task| format::json(board, task))
                    .collect::<Vec<_>>(),
            ),
        }
    }
}

impl Tasks<'_> {
    /// Changes one task, and shows it.
    pub fn update(
        &self,
        id: Id,
        verb: &str,
        change: impl FnOnce(&mut Board, Id) -> Result<()>,
    ) -> Result<()> {
        let ((), board) = self.project.change(|board| change(board, id))?;
        self.output.confirm(&board, board.get(id)?, verb)
    }
}
