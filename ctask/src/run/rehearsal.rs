//! Works out which tasks a run would do, without claiming or starting any.

use anyhow::Result;

use super::{Settings, Source};
use crate::config::Dirs;
use crate::job::{Item, Job, Origin, Place};
use crate::session::{self, AgentMode};
use crate::task::Id;
use crate::todo::{self, Todo};

pub struct Upcoming {
    pub task: Option<Id>,
    pub title: String,
    pub mode: AgentMode,
    /// The name of the agent that the task asks for.
    pub agent: Option<String>,
    /// An earlier run left it unfinished.
    pub is_begun: bool,
}

/// Returns the tasks in order, supposing that each succeeds and that they are done one at a time.
pub fn upcoming(dirs: &Dirs, place: &Place, settings: &Settings) -> Result<Vec<Upcoming>> {
    let mut items = Vec::new();
    match &settings.source {
        Source::Prompt { todo, .. } => items.push(Item::new(todo.clone(), Origin::Prompt)),
        Source::Todo => {
            let todos = todo::list(&place.todo_path())?.into_iter();
            let wanted = todos.filter(|todo| settings.wants_todo(todo));
            items.extend(wanted.map(|todo| Item::new(todo, Origin::Prompt)));
        }
        Source::Tasks(named) => {
            let board = session::project_at(dirs, &place.site.launch_path(), None).read()?;
            named.iter().try_for_each(|&id| board.get(id).map(drop))?;
            for task in board.order(|task| settings.wants_task(task)) {
                items.push(Item {
                    agent: task.agent().map(String::from),
                    ..Item::new(Todo::new(&task.title, ""), Origin::Graph(task.id))
                });
            }
        }
    }
    let unfinished = Job::unfinished(&place.state_dir(dirs))?;
    let begun: Vec<_> = unfinished.iter().map(|job| job.item.identity()).collect();
    let describe = |item: Item| Upcoming {
        is_begun: !begun.is_empty() && begun.contains(&item.identity()),
        task: item.task_id(),
        title: item.todo.title,
        mode: item.todo.mode,
        agent: item.agent,
    };
    let mut tasks: Vec<_> = items.into_iter().map(describe).collect();
    tasks.sort_by_key(|task| !task.is_begun);
    tasks.truncate(settings.max_tasks.unwrap_or(usize::MAX));
    Ok(tasks)
}
