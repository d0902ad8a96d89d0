//! Writes the sections of a briefing that tell an agent of the project's tasks.

use anyhow::Result;

use crate::config::Dirs;
use crate::session::actor::project_at;
use crate::session::briefing::handoff::Section;
use crate::session::site::Site;
use crate::task::{Status, Task, format};
use crate::text;

/// How many tasks of each kind a handoff lists. The agent can ask for the rest.
const TASKS_LISTED: usize = 20;

/// Returns the sections that list tasks. The unfinished tasks of the session `first` go on top.
pub(in crate::session) fn sections(
    dirs: &Dirs,
    site: &Site,
    first: Option<&str>,
) -> Result<Vec<Section>> {
    let board = project_at(dirs, &site.launch_path(), None).read()?;
    let is_first =
        |task: &Task| first.is_some_and(|session| task.is_unfinished() && task.belongs_to(session));
    let section = |heading: &str, tasks: Vec<&Task>| {
        let lines = tasks
            .iter()
            .take(TASKS_LISTED)
            .map(|task| text::shorten(&format::summary(&board, task), 400).into_owned());
        Section::list(
            heading,
            lines.chain(
                (tasks.len() > TASKS_LISTED)
                    .then(|| format!("and {} more", tasks.len() - TASKS_LISTED)),
            ),
        )
    };
    let others = |status| {
        board
            .tasks()
            .iter()
            .filter(|task| task.status == status && !is_first(task))
            .collect()
    };
    Ok(vec![
        section(
            &format!(
                "Unfinished tasks from session {}",
                first.unwrap_or_default()
            ),
            board.tasks().iter().filter(|task| is_first(task)).collect(),
        ),
        section("Tasks in progress", others(Status::Progress)),
        section(
            "Tasks that are ready",
            board
                .ready()
                .into_iter()
                .filter(|task| task.status == Status::Open && !is_first(task))
                .collect(),
        ),
        section("Deferred tasks", others(Status::Deferred)),
    ])
}
