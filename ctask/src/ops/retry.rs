//! `ctask retry`: finds a task that was not completed, and the settings that it was run with.

use anyhow::{Context, Result, bail, ensure};

use crate::config::Dirs;
use crate::event;
use crate::job::{self, Attempt, Attempts, Job, Place, Subject};
use crate::run::{Control, Retry, Settings, Source};
use crate::task::{Id, Task};
use crate::todo::{self, Todo};
use crate::{session, text};

/// Returns the settings of a run that tries one task again. The query is a task's id, or all or part
/// of a title in TODO.md.
pub fn settings(dirs: &Dirs, place: &Place, query: &str, mut retry: Retry) -> Result<Settings> {
    let (source, subject, identity) = match query.parse::<Id>() {
        Ok(id) => {
            let project = session::project_at(dirs, &place.site.launch_path(), None);
            let board = project.read()?;
            let task = board.get(id)?;
            // A run may have been killed between completing the task and landing its work.
            let unfinished = Job::unfinished(&place.state_dir(dirs))?;
            if !unfinished.iter().any(|job| job.item.task_id() == Some(id)) {
                check_is_open(task)?;
            }
            (
                Source::Tasks(vec![id]),
                Subject::of_task(&project, task.uid),
                id.to_string(),
            )
        }
        Err(_) => {
            let todo = retry.todo.insert(find_todo(place, query)?);
            (
                Source::Todo,
                Subject::of_todo(&place.queue_dir, todo),
                todo.identity(),
            )
        }
    };
    let attempts = Attempts::existing(dirs)?.map(|store| store.at(&subject));
    let attempts = attempts.transpose()?.unwrap_or_default();
    let (job, is_apart) = match killed_run(dirs, place, &identity)? {
        Some(found) => found,
        None => {
            let last = attempts.last();
            let last =
                last.with_context(|| format!("{query} has not been run yet; use `ctask run`"))?;
            (last.settings.clone(), last.was_apart)
        }
    };
    if retry.is_fresh {
        say_what_stays(query, &attempts);
    }
    Ok(Settings {
        source,
        job: job::Settings {
            accept_held: false,
            ..job
        },
        jobs: is_apart.then_some(1),
        max_tasks: Some(1),
        retry: Some(retry),
        ..Settings::default()
    })
}

fn check_is_open(task: &Task) -> Result<()> {
    let Task { id, status, .. } = task;
    ensure!(
        task.is_unfinished(),
        "{id} is {status}; to take it back first, run: ctask undo {id}"
    );
    Ok(())
}

fn find_todo(place: &Place, query: &str) -> Result<Todo> {
    let path = place.todo_path();
    let wanted = text::fold(query);
    let mut todos = todo::list(&path)?;
    if let Some(named) = todos
        .iter()
        .find(|todo| Todo::shorten_identity(&todo.identity()) == query)
    {
        return Ok(named.clone());
    }
    todos.retain(|todo| text::fold(&todo.title).contains(&wanted));
    if todos.iter().any(|todo| text::fold(&todo.title) == wanted) {
        todos.retain(|todo| text::fold(&todo.title) == wanted);
    }
    todos.dedup();
    let titles: Vec<_> = todos
        .iter()
        .map(|todo| {
            format!(
                "{} ({})",
                todo.title,
                Todo::shorten_identity(&todo.identity())
            )
        })
        .collect();
    match &todos[..] {
        [only] => Ok(only.clone()),
        [] => bail!(
            "\"{query}\" is neither a task's id nor a title in {}",
            text::short_path(&path)
        ),
        _ => bail!(
            "several tasks match \"{query}\": {}",
            text::first_few(&titles, 5)
        ),
    }
}

/// A run that was killed has recorded no attempt. Returns its settings, and whether the task had a
/// worktree, if it left the task unfinished.
fn killed_run(dirs: &Dirs, place: &Place, identity: &str) -> Result<Option<(job::Settings, bool)>> {
    let control = Control::of(dirs, place);
    let Some(settings) = control.killed_run().and_then(|run| run.settings) else {
        return Ok(None);
    };
    let jobs = Job::unfinished(&control.dir)?;
    let job = jobs.iter().find(|job| job.item.identity() == identity);
    Ok(job.map(|job| (settings, !job.is_in_checkout())))
}

fn say_what_stays(query: &str, attempts: &[Attempt]) {
    let Some(earlier) = Attempt::legacy(attempts) else {
        return;
    };
    if let Some(kept) = earlier.kept {
        event::note(format_args!("the earlier work stays on {}", kept.branch));
    }
    if !earlier.commits.is_empty() {
        event::note(format_args!(
            "the earlier work on {query} is committed in your checkout ({}), and stays there unless you revert it",
            text::first_few(&earlier.commits, 5)
        ));
    }
}
