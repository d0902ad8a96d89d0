//! Connects schedules to workspaces and sessions: chooses a schedule's agent, warns of what would
//! make its runs fail, and reopens a run.

use anyhow::{Context, Result, bail, ensure};

use super::enter::{self, EnterOptions, Visit};
use crate::config::Config;
use crate::job::Place;
use crate::logging::OrLog;
use crate::plugin::{Check, Plugins};
use crate::process::Logged;
use crate::prompter::Prompter;
use crate::run;
use crate::schedule::{Run, Schedule, Store, Work, keeper};
use crate::session::{self, AgentSpec, Handoff, Mode, Options, Spec, lookup};
use crate::worktree::Origin;
use crate::{event, process, text};

/// Fills in the agent if the user named none, since nobody can be asked at run time. Then checks
/// the whole schedule.
pub fn complete(config: &Config, schedule: &mut Schedule, user: &dyn Prompter) -> Result<()> {
    let dir = schedule.dir();
    if let Work::Agent(work) = &mut schedule.work
        && work.agents.is_empty()
    {
        let entering = EnterOptions {
            plugins: work.plugins.clone(),
            ..EnterOptions::default()
        };
        let (place, workspace) = Place::find(config, Some(&dir))?;
        let agent = super::run::agent_for(
            &place.config(config, user)?,
            workspace.as_ref(),
            &entering,
            user,
        )?;
        ensure!(
            agent.env.is_empty(),
            "this workspace's agent has variables; name it with --agent, and put them in an --env-file"
        );
        work.agents = vec![enter::with_absolute_program(&agent.line)?];
    }
    schedule.check(config)
}

/// Warns now of anything that would stop a later run, and asks for the plugins' permissions while
/// the user is present.
pub fn warn_of_obstacles(config: &Config, schedule: &Schedule, user: &dyn Prompter) {
    let Work::Agent(work) = &schedule.work else {
        return;
    };
    for agent in &work.agents {
        let check = || {
            let place = schedule.place(config)?;
            let config = &place.config(config, user)?;
            place
                .repository
                .as_ref()
                .map(|repository| Origin::find(repository, None))
                .transpose()?;
            let settings = work.settings(config, &place, "", agent)?;
            super::run::ask_for_grants(config, &place, &settings, user)?;
            run::check_agent(config, &place, &settings, false)
        };
        check().unwrap_or_else(|error| {
            event::warn(format_args!("as things are, its runs will fail: {error:#}"))
        });
    }
}

/// Joins the run's terminal, or reopens its conversation, or else opens a shell where it worked.
/// Returns `None` if it only joined the terminal.
pub fn open(
    config: &Config,
    store: &Store,
    run: &Run,
    user: &dyn Prompter,
) -> Result<Option<Visit>> {
    let id = run.id;
    if !run.status.is_finished() {
        let Some(tmux) = &run.tmux else {
            bail!(
                "{id} is {} and has no terminal; follow it with: ctask schedule logs --follow {id}",
                run.status.name()
            );
        };
        ensure!(user.is_present(), "joining {id} needs a terminal");
        return tmux.show().map(|()| None);
    }
    let schedule = store.find_even_if_deleted(&run.schedule_id)?;
    let mut place = schedule.place(config)?;
    match &run.worktree {
        Some(worktree) if worktree.path.is_dir() => place = place.in_worktree(worktree)?,
        _ if !run.sessions.is_empty() && place.repository.is_some() => {
            bail!(
                "the worktree of {id} is gone; to read what was said, run: ctask session distill {}",
                run.sessions[run.sessions.len() - 1]
            );
        }
        _ => {}
    }
    ensure!(
        user.is_present(),
        "opening {id} needs a terminal; it ran in {}",
        place.site.launch_path().display()
    );
    store.mark_seen(std::slice::from_ref(run))?;
    let selection = if let Work::Agent(work) = &schedule.work {
        work.plugins.clone()
    } else {
        Default::default()
    };
    let plugins = Plugins::discover(config, &selection, Some(&place.site.facts.category))?;
    let agent = conversation(config, run)?;
    agent.iter().try_for_each(|agent| {
        session::require_agent(
            config,
            &plugins,
            &agent.command[0],
            place.isolation()?.as_ref(),
        )
    })?;
    if agent.is_none() {
        event::note(format_args!(
            "{id} has no conversation; opening a shell in {}",
            text::short_path(&place.site.launch_path())
        ));
    }
    let spec = Spec {
        site: place.site,
        agent,
        mode: Mode::Direct,
        plugins: selection,
        force: false,
    };
    let ending = session::run(config, &plugins, &spec, Options::default())?;
    Ok(Some(Visit::Ended(ending)))
}

fn conversation(config: &Config, run: &Run) -> Result<Option<AgentSpec>> {
    let (Some(agent), Some(session)) = (&run.agent, run.sessions.last()) else {
        return Ok(None);
    };
    let record = lookup::find(&config.dirs, session)
        .context("its session's record is gone")?
        .record();
    let Some(conversation) = record.account.conversations.last() else {
        return Ok(None);
    };
    let command = process::split_command(&config.agent_line(agent))?;
    let resume = Some(conversation.id.clone());
    Ok(Some(AgentSpec {
        command,
        resume,
        handoff: Handoff::default(),
        ..AgentSpec::default()
    }))
}

/// Returns the checks on schedules that `ctask doctor` shows.
pub fn examine(config: &Config) -> Vec<Check> {
    let schedules = Store::existing(&config.dirs)
        .or_log()
        .flatten()
        .and_then(|store| store.schedules().or_log());
    let problems = schedules
        .iter()
        .flatten()
        .filter_map(|schedule| what_is_gone(config, schedule));
    [timekeeping(config)].into_iter().chain(problems).collect()
}

fn what_is_gone(config: &Config, schedule: &Schedule) -> Option<Check> {
    let name = &schedule.name;
    let dir = schedule.dir();
    if !dir.is_dir() {
        return Some(Check::fail(
            format!("Schedule {name}: its directory is gone: {}", dir.display()),
            "delete the schedule, or update it with --workspace-url or --repo-url",
        ));
    }
    let path = schedule.environment.search_path();
    let is_gone = |program: &String| which::which_in(program, path.as_ref(), &dir).is_err();
    let program = match &schedule.work {
        Work::Agent(work) if !work.on.is_empty() => None,
        Work::Agent(work) => work
            .agents
            .iter()
            .filter_map(|line| first_word(&config.agent_line(line)))
            .find(is_gone),
        Work::Command { command } => {
            first_word(command).filter(|word| is_gone(word) && is_programs_name(word))
        }
    }?;
    Some(Check::fail(
        format!("Schedule {name}: its runs cannot find {program}"),
        format!(
            "install it, or run `ctask schedule update {}` from a shell that finds it",
            schedule.id
        ),
    ))
}

fn first_word(line: &str) -> Option<String> {
    process::split_command(line).or_log()?.into_iter().next()
}

/// A command line may also start with an assignment, a variable or a word of the shell's own.
fn is_programs_name(word: &str) -> bool {
    let is_plain = word
        .chars()
        .all(|c| c.is_alphanumeric() || "/._-+".contains(c));
    let is_built_in = || {
        let mut command = process::shell(&format!("PATH=/nowhere; command -v {word}"));
        command
            .logged_output()
            .is_ok_and(|output| output.status.success())
    };
    cfg!(unix) && is_plain && !is_built_in()
}

fn timekeeping(config: &Config) -> Check {
    let look = || {
        anyhow::Ok(
            Store::existing(&config.dirs)?
                .map(|store| store.next_due())
                .transpose()?
                .flatten(),
        )
    };
    match (look(), keeper::status(&config.dirs)) {
        (Err(error), _) => Check::fail(
            format!("Schedules: {error:#}"),
            "restore that file; ctask has not changed it",
        ),
        (_, Ok(keeper)) => Check::pass(format!("Schedules: {keeper}")),
        (Ok(Some(_)), Err(problem)) => Check::fail(format!("Schedules: {problem}"), keeper::REMEDY),
        (Ok(None), Err(_)) => {
            Check::info("Schedules: none is waiting for the clock, and nothing is keeping time")
        }
    }
}

/// Warns of failed runs that the user has not seen. Errors become warnings too, because they must
/// not make `ctask list` fail.
pub fn mention_unseen_failures(config: &Config) {
    let count = || {
        let Some(store) = Store::existing(&config.dirs)? else {
            return Ok(0);
        };
        crate::schedule::tick::settle_orphans(&store)?;
        store.unseen_failures().map(|runs| runs.len())
    };
    match count() {
        Ok(0) => {}
        Ok(count) => event::warn(format_args!(
            "{} failed; see: ctask schedule history",
            text::count(count, "scheduled run")
        )),
        Err(error) => event::warn(error),
    }
}
