//! A run as seen from outside: starting it, finding it, stopping it, and reading how it went.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::place::runs_dir;
use super::todo::{self, Mode};
use super::{ID_VARIABLE, Outcome, Place, Settings, Source, commit};
use crate::config::{Config, Dirs};
use crate::git::{Checkout, Git};
use crate::plugin::Plugins;
use crate::process::{self, Identity, Request, Tree, signals};
use crate::session::{self, AgentSpec, Courier, Errand};
use crate::storage::{self, Kind, Lock};
use crate::{text, tmux, ui};

const VERSION: u32 = 1;
const STOPPING: Duration = Duration::from_secs(120);
/// For a commit that a killed run had begun.
const GIT_FINISHES: Duration = Duration::from_secs(1);

#[derive(Deserialize, Serialize)]
pub struct Summary {
    pub id: String,
    pub tasks: Vec<Outcome>,
    /// What ended the run, if not the queue's end or a failed task.
    pub stopped_by: Option<String>,
    pub exit_code: i32,
}

impl Summary {
    pub fn headline(&self) -> String {
        let done = self.tasks.iter().filter(|task| task.verdict.is_success()).count();
        let failed = self.tasks.iter().filter(|task| task.verdict == super::Verdict::Failed);
        let failures =
            failed.map(|task| format!("; \"{}\" failed: {}", task.title, task.error.as_deref().unwrap_or_default()));
        let stop = self.stopped_by.iter().map(|why| format!("; stopped: {why}"));
        format!("{} done{}", text::count(done, "task"), failures.chain(stop).collect::<String>())
    }
}

/// The latest run in a place.
#[derive(Deserialize, Serialize)]
pub struct Occupant {
    pub id: String,
    process: Option<Identity>,
    place: Option<Place>,
    pub tmux: Option<tmux::Session>,
}

fn occupant_of(state_dir: &std::path::Path) -> Option<Occupant> {
    storage::read_json(&state_dir.join("runner.json"), VERSION).ok()?
}

/// The right to run in a place, and to claim tasks in the run's name.
pub(super) struct Seat {
    pub id: String,
    _locks: [Lock; 2],
}

pub struct Control {
    pub dir: PathBuf,
    pub place: Place,
}

impl Control {
    pub fn of(dirs: &Dirs, place: &Place) -> Self {
        Self { dir: place.state_dir(dirs), place: place.clone() }
    }

    /// Of each place that has had a run.
    pub fn everywhere(dirs: &Dirs) -> Vec<Self> {
        let open = |dir: PathBuf| Some(Self { place: occupant_of(&dir)?.place?, dir });
        storage::entries_of(&runs_dir(dirs)).into_iter().filter_map(open).collect()
    }

    fn lock_path(&self) -> PathBuf {
        self.dir.join("runner.lock")
    }

    pub fn latest(&self) -> Option<Occupant> {
        occupant_of(&self.dir)
    }

    pub fn running(&self) -> Option<Occupant> {
        self.latest().filter(|_| Lock::is_held(&self.lock_path()))
    }

    fn refusal(&self) -> String {
        format!(
            "a run is already going in {}; see it with `ctask run --attach`, or end it with `ctask run --stop`",
            self.place.site.name
        )
    }

    pub(super) fn take_seat(&self, dirs: &Dirs, tmux: Option<&tmux::Session>) -> Result<Seat> {
        storage::create_private_dir(&self.dir)?;
        let mut seat = None;
        // Someone who is only looking holds the lock for an instant.
        process::poll(Duration::from_millis(50), || {
            seat.insert(Lock::try_acquire(&self.lock_path())).as_ref().is_ok_and(Option::is_some)
        });
        let seat = seat.transpose()?.flatten().with_context(|| self.refusal())?;
        signals::defer();
        let was_killed = |last: &Occupant| self.summary().is_none_or(|summary| summary.id != last.id);
        if let Some(killed) = self.latest().filter(was_killed) {
            process::poll(GIT_FINISHES, || process::marked_with(ID_VARIABLE, &killed.id).is_empty());
            Tree::new(None, ID_VARIABLE, &killed.id).end();
        }
        let id = format!("run-{}", session::new_id(chrono::Utc::now()));
        let occupant = Occupant {
            id: id.clone(),
            process: Identity::of(std::process::id()),
            place: Some(self.place.clone()),
            tmux: tmux.cloned(),
        };
        storage::write_json(&self.dir.join("runner.json"), Kind::Private, VERSION, &occupant)?;
        Ok(Seat { _locks: [seat, session::act_as_claimant(dirs, &id)?], id })
    }

    pub(super) fn save_summary(&self, summary: &Summary) -> Result<()> {
        storage::write_json(&self.dir.join("summary.json"), Kind::Private, VERSION, summary)
    }

    /// Of the last run that ended.
    pub fn summary(&self) -> Option<Summary> {
        storage::read_json(&self.dir.join("summary.json"), VERSION).ok()?
    }

    /// The task that was under way stays in the queue, and the next run carries its work on.
    pub fn stop(&self) -> Result<()> {
        let run = self.running().with_context(|| format!("no run is going in {}", self.place.site.name))?;
        signals::defer();
        run.process.iter().for_each(|runner| runner.send(Request::End));
        let ended = ui::with_progress("waiting for the run to end", || {
            Tree::new(None, ID_VARIABLE, &run.id).end();
            process::poll(STOPPING, || !Lock::is_held(&self.lock_path()))
        });
        ensure!(ended, "the run has not ended");
        Ok(())
    }
}

/// Fails on whatever would stop the run, or stall it when nobody is watching. Asks the plugins' questions while somebody
/// may be there.
pub fn preflight(config: &Config, place: &Place, settings: &Settings, is_watched: bool) -> Result<()> {
    let control = Control::of(&config.dirs, place);
    ensure!(control.running().is_none(), control.refusal());
    let is_mid_operation =
        |root: &PathBuf| Checkout::containing(root).is_some_and(|checkout| checkout.is_mid_operation());
    ensure!(
        settings.no_commit || !place.repository.iter().any(is_mid_operation),
        "git is in the middle of a merge or rebase; finish or abort that"
    );
    check_agent(config, place, settings, is_watched)
}

/// The part of that which also holds for a run in a worktree of the place.
pub fn check_agent(config: &Config, place: &Place, settings: &Settings, is_watched: bool) -> Result<()> {
    let mut plugins = Plugins::discover(config, &settings.plugins, Some(&place.site.facts.category))?;
    session::require_agent(config, &plugins, &settings.agent.command[0])?;
    plugins.ask_for_grants(&settings.agent.name())?;

    let mut problems = Vec::new();
    match &place.repository {
        _ if settings.no_commit => {}

        Some(root) => problems.extend(commit::check_possible(&Git::at(root)).err().map(|error| error.to_string())),
        None if place.site.is_workspace && settings.jobs.is_none() => {
            ui::status("this workspace has no git repository, so nothing will be committed")
        }
        None => problems.push(format!(
            "{} is not in a git repository; to run there anyway, pass --no-commit",
            place.queue_dir.display()
        )),
    }
    let obstacle = |mode: Mode| {
        let agent = AgentSpec { mode: Some(mode.name().into()), ..settings.agent.clone() };
        session::would_stall(&plugins, &place.site, &agent, settings.headless)
    };
    let dialog = obstacle(Mode::Edit)?;
    // A mode that the agent lacks stops the run, whoever is watching.
    for mode in plan_modes_ahead(place, settings)? {
        problems.extend(obstacle(mode)?.filter(|obstacle| Some(obstacle) != dialog.as_ref()));
    }
    match dialog {
        Some(dialog) if is_watched && !settings.headless => ui::warn(dialog),
        dialog => problems.extend(dialog),
    }
    ensure!(problems.is_empty(), "cannot start the run:\n  {}", problems.join("\n  "));
    Ok(())
}

fn plan_modes_ahead(place: &Place, settings: &Settings) -> Result<Vec<Mode>> {
    let Source::Todo = settings.source else { return Ok(Vec::new()) };
    let mut ahead = todo::list(&place.todo_path())?;
    ahead.truncate(settings.max_tasks.unwrap_or(usize::MAX));
    Ok([Mode::Plan, Mode::PlanAuto].into_iter().filter(|&mode| ahead.iter().any(|todo| todo.mode == mode)).collect())
}

#[derive(Deserialize, Serialize)]
pub struct Work {
    place: Place,
    settings: Settings,
    tmux: tmux::Session,
}

/// Starts the run detached, and returns its id and its tmux session. The run gets the `private` variables, and a tmux
/// server that this starts does not.
pub fn start_in_tmux(config: &Config, place: &Place, settings: &Settings) -> Result<(String, tmux::Session)> {
    tmux::find()?;
    let tmux = tmux::Session::named("run", &place.site.facts.slug, &place.state_dir(&config.dirs));
    let errand =
        Errand::post(&config.dirs, &Work { place: place.clone(), settings: settings.clone(), tmux: tmux.clone() })?;
    // The last run's pane may be just closing.
    process::poll(Duration::from_millis(500), || tmux.panes().is_none());
    let is_new = tmux.create(&place.queue_dir, &errand.command("__run")?, &session::VARIABLES)?;
    ensure!(is_new, "tmux already has a session named {}; end it, or pass --no-tmux", tmux.name);
    Ok((errand.await_start(|| tmux.panes().is_some())?, tmux))
}

/// The process in the pane.
pub fn serve(courier: &Courier, Work { place, settings, tmux }: Work) -> Result<()> {
    super::run(&Config::load()?, &place, &settings, Some(&tmux.seen_from_inside()), &|id| courier.began(id)).map(drop)
}
