//! Loads the content of the pane beside the selected row.

use std::io::Read;
use std::path::Path;

use anstyle::Style;
use anyhow::{Context, Result};

use super::diff::{self, DiffLine};
use crate::config::Config;
use crate::job::Job;
use crate::logging::OrLog;
use crate::ops::overview::row::{Row, Subject, View};
use crate::ops::source::Source;
use crate::run::Control;
use crate::schedule::{self, Run, Schedule, Store};
use crate::session::{self, History, handoff, lookup};
use crate::task::{self, Status};
use crate::workspace::NOTES_FILE;
use crate::{storage, text, tui, ui};

/// This limit bounds the memory and time that an agent's output can take. The ctask commands still
/// show all of the output.
const BYTE_LIMIT: usize = 1 << 20;

/// The narrowest width that text is wrapped to. It is needed because a hidden pane has no width.
const NARROWEST: usize = 20;
const RUNS_LISTED: usize = 50;
const SESSIONS_LISTED: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pane {
    Screen,
    Notes,
    Diff,
    Tasks,
    Sessions,
    Queue,
    Details,
    History,
}

#[derive(Default, PartialEq)]
pub struct Content {
    /// The lines, with control characters escaped so that they are safe to draw.
    pub lines: Vec<(Style, String)>,
    pub flow: Flow,
    /// A diff has these instead of `lines`.
    pub diff: Vec<DiffLine>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Flow {
    #[default]
    Wrapped,
    Cut,
    /// Long lines are cut, and the content is shown from its end.
    Tail,
}

impl Content {
    fn styled<'a>(flow: Flow, lines: impl IntoIterator<Item = (Style, &'a str)>) -> Self {
        let safe = |line: &str| text::one_line(&line.replace('\t', "    ")).into_owned();
        Self {
            lines: lines
                .into_iter()
                .map(|(style, line)| (style, safe(line)))
                .collect(),
            flow,
            diff: Vec::new(),
        }
    }

    fn plain(flow: Flow, text: &str) -> Self {
        Self::styled(
            flow,
            text.trim_end()
                .lines()
                .map(|line| (Style::new(), line.trim_end())),
        )
    }

    fn markdown(text: &str) -> Self {
        let style = |line: &str| {
            if line.starts_with('#') {
                Style::new().bold()
            } else {
                Style::new()
            }
        };
        Self::styled(
            Flow::Wrapped,
            text.trim().lines().map(|line| (style(line), line)),
        )
    }

    fn remark(text: &str) -> Self {
        Self::styled(Flow::Wrapped, text.lines().map(|line| (ui::FAINT, line)))
    }

    fn wrapped_at(self, columns: usize) -> Self {
        if self.flow != Flow::Wrapped {
            return self;
        }
        let pieces = self.lines.iter().flat_map(|(style, line)| {
            tui::wrap(line, columns.max(NARROWEST))
                .into_iter()
                .map(|piece| (*style, piece.into()))
        });
        Self {
            lines: pieces.collect(),
            ..self
        }
    }

    fn or(self, remark: &str) -> Self {
        if self.lines.is_empty() && self.diff.is_empty() {
            Self::remark(remark)
        } else {
            self
        }
    }
}

impl Pane {
    pub fn all_of(view: View) -> &'static [Self] {
        match view {
            View::Workspaces => &[
                Self::Screen,
                Self::Notes,
                Self::Diff,
                Self::Tasks,
                Self::Sessions,
            ],
            View::Runs => &[Self::Screen, Self::Queue, Self::Tasks, Self::Sessions],
            View::Schedules => &[Self::Screen, Self::Details, Self::Diff, Self::History],
        }
    }

    pub fn load(self, config: &Config, row: &Row, columns: usize) -> Content {
        let loaded = match (self, &row.subject) {
            (Self::Screen, _) => screen(config, row),
            (Self::Diff, _) => diff(config, row),
            (Self::Tasks, _) => tasks(config, row),
            (Self::Sessions, _) => Ok(sessions(config, row)),
            (Self::Queue, Subject::Run(control)) => queue(config, control),
            (Self::Details, Subject::Schedule(schedule, _)) => Ok(Content::plain(
                Flow::Wrapped,
                &ui::schedule::details(schedule).render_plain(),
            )),
            (Self::History, Subject::Schedule(schedule, _)) => history(config, schedule),
            _ => Ok(document(&row.site(config).dir().join(NOTES_FILE)).or("There are no notes.")),
        };
        loaded
            .unwrap_or_else(|error| Content::remark(&format!("{error:#}")))
            .wrapped_at(columns)
    }
}

/// Returns as much of a file as is shown or searched, or an empty string if it cannot be read.
pub fn start_of(path: &Path) -> String {
    let mut bytes = Vec::new();
    storage::open_regular(path)
        .and_then(|(file, _)| file.take(BYTE_LIMIT as u64 + 1).read_to_end(&mut bytes))
        .or_log();
    limited(&bytes)
}

fn limited(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(BYTE_LIMIT)]);
    [
        text.trim_start_matches('\u{feff}'),
        if bytes.len() > BYTE_LIMIT {
            "\n… the rest is left out"
        } else {
            ""
        },
    ]
    .concat()
}

fn document(path: &Path) -> Content {
    Content::markdown(&start_of(path))
}

/// Returns the task graph if the run works through that, and else TODO.md.
fn queue(config: &Config, control: &Control) -> Result<Content> {
    let under_way = Job::unfinished(&control.dir)?;
    let is_of_graph = match under_way.first() {
        Some(job) => job.item.task_id().is_some(),
        None => control
            .summary()
            .is_some_and(|summary| summary.tasks.iter().any(|outcome| outcome.task.is_some())),
    };
    if !is_of_graph {
        return Ok(document(&control.place.todo_path()).or("TODO.md is empty."));
    }
    let board =
        session::project_at(&config.dirs, &control.place.site.launch_path(), None).read()?;
    let shown: Vec<_> = board
        .tasks()
        .iter()
        .filter(|task| task.status != Status::Archived)
        .collect();
    let tree = task::format::tree(&board, &shown);
    Ok(Content::plain(
        Flow::Cut,
        &anstream::adapter::strip_str(&tree).to_string(),
    ))
}

fn history(config: &Config, schedule: &Schedule) -> Result<Content> {
    let store = Store::open(&config.dirs)?;
    let runs = store.history(Some(&schedule.id), RUNS_LISTED)?;
    if runs.is_empty() {
        return Ok(Content::remark("It has not run yet."));
    }
    store.mark_seen(&runs)?;
    let table = ui::schedule::runs_table(&runs, &ui::schedule::schedule_names(&store, &runs)?);
    Ok(Content::plain(Flow::Cut, &table.render_plain()))
}

fn output(config: &Config, run: &Run) -> Result<Content> {
    let output = schedule::read_output(&run.dir(&config.dirs), &mut Default::default())?;
    if run.unseen {
        Store::open(&config.dirs)?.mark_seen(std::slice::from_ref(run))?;
    }
    Ok(Content::plain(Flow::Tail, &String::from_utf8_lossy(&output)).or("There is nothing yet."))
}

/// Returns the row's live screen. If there is none, returns its latest output or results instead.
fn screen(config: &Config, row: &Row) -> Result<Content> {
    if let Some(screen) = row.tmux.as_ref().and_then(|tmux| tmux.screen(0)) {
        return Ok(Content::plain(Flow::Tail, &screen).or("The screen is blank."));
    }
    Ok(match &row.subject {
        Subject::Schedule(_, Some(run)) => output(config, run)?,
        Subject::Schedule(_, None) => Content::remark("It has not run yet."),
        _ if row.state.is_live() => {
            Content::remark("It is running outside tmux, or on another machine.")
        }
        Subject::Run(control) => results(control),
        Subject::Workspace(_) => {
            let last = History::of(&config.dirs, &row.site(config).history)
                .records()
                .next();
            let last = last.context("No session has ended here. Enter starts one.")?;
            let heading = format!("# Last session: {}, {}\n", last.agent, last.outcome());
            Content::markdown(
                &(heading + &handoff::render(&handoff::sections_of(&last), usize::MAX)),
            )
        }
    })
}

fn results(control: &Control) -> Content {
    let Some(summary) = control.summary() else {
        return Content::remark("The next run finishes what this one began.");
    };
    let mut lines = Vec::new();
    for task in &summary.tasks {
        let style = if task.verdict.is_success() {
            ui::GOOD
        } else {
            ui::BAD
        };
        lines.push((style, format!("{}: {}", task.verdict.name(), task.title)));
        let branch = task
            .tally
            .branch
            .as_ref()
            .map(|branch| format!("kept on {branch}"));
        lines.extend(
            task.error
                .iter()
                .chain(&branch)
                .map(|detail| (ui::FAINT, format!("  {detail}"))),
        );
    }
    lines.extend(
        summary
            .stopped_by
            .map(|why| (ui::FAINT, format!("stopped: {why}"))),
    );
    Content::styled(
        Flow::Wrapped,
        lines.iter().map(|(style, line)| (*style, line.as_str())),
    )
    .or("No task was ready.")
}

fn diff(config: &Config, row: &Row) -> Result<Content> {
    let source = match &row.subject {
        Subject::Schedule(schedule, run) => {
            Source::of_run(schedule, run.as_deref().context("It has not run yet.")?)?
        }
        _ => Source::of_workspace(
            &config.dirs,
            row.workspace().context("It has no diff.")?.clone(),
        )?,
    };
    let patch = limited(&source.patch()?);
    let content = Content {
        diff: diff::lines_of(&patch),
        ..Content::default()
    };
    Ok(content.or("Nothing has changed that the base lacks."))
}

fn tasks(config: &Config, row: &Row) -> Result<Content> {
    let board = session::project_at(&config.dirs, &row.site(config).launch_path(), None).read()?;
    let mut lines = Vec::new();
    for (status, style) in [
        (Status::Progress, ui::NOTICE),
        (Status::Open, Style::new()),
        (Status::Deferred, ui::FAINT),
        (Status::Completed, ui::FAINT),
    ] {
        let tasks = board.tasks().iter().filter(|task| task.status == status);
        lines.extend(tasks.map(|task| {
            (
                style,
                anstream::adapter::strip_str(&task::format::line(&board, task)).to_string(),
            )
        }));
    }
    Ok(Content::styled(
        Flow::Wrapped,
        lines.iter().map(|(style, line)| (*style, line.trim_end())),
    )
    .or("There are no tasks."))
}

fn sessions(config: &Config, row: &Row) -> Content {
    let mut lines = Vec::new();
    for record in lookup::list(
        &config.dirs,
        Some(&row.site(config).history),
        SESSIONS_LISTED,
    ) {
        let length = record
            .ended_at
            .map(|_| format!(", {}", text::duration(record.seconds())))
            .unwrap_or_default();
        let started = text::local_time(record.started_at);
        lines.push((
            Style::new().bold(),
            format!(
                "{started:.16} {}: {}{length}",
                record.agent,
                record.outcome()
            ),
        ));
        let asked = record
            .essence
            .asked
            .first()
            .and_then(|request| request.lines().next());
        lines.extend(asked.map(|asked| (Style::new(), format!("  {asked}"))));
        lines.extend(
            record
                .changes()
                .describe(3)
                .iter()
                .map(|files| (ui::FAINT, format!("  {files}"))),
        );
    }
    Content::styled(
        Flow::Cut,
        lines.iter().map(|(style, line)| (*style, line.as_str())),
    )
    .or("There has been no session.")
}
