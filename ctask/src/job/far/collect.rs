//! Takes in what comes back from another machine. None of it is trusted.

use std::fs::File;
use std::path::{Component, Path};

use anyhow::{Context as _, Result, ensure};

use super::cargo;
use super::fleet::{self, Slot};
use super::follow::Follower;
use super::messages::Report;
use super::posting::{Phase, Posting};
use crate::config::Config;
use crate::event::{self, Event};
use crate::git::{Git, RepoPath, wary};
use crate::index::Source;
use crate::index::inbox::Delivery;
use crate::job::stages::Worker;
use crate::job::state::Rigging;
use crate::job::{Conclusion, Context, Job, Stage, Tally};
use crate::kept::{self, About, Content, Kept};
use crate::logging::OrLog;
use crate::remote::Trouble;
use crate::session::{self, History, JobMark, Record};
use crate::{storage, text};

/// The most branches that one try can leave here.
const BRANCH_LIMIT: usize = 20;

/// Gives the job's worktree the files that a try ended with, and the job its next stage. Returns the
/// try's error, if it had one. After a crash it can be called again.
pub fn take_result(
    worker: &mut Worker,
    posting: &Posting,
    mut report: Report,
    pack: File,
    kept_files: File,
) -> Result<Option<String>> {
    let run = worker.run;
    let git = Git::at(worker.place.site.dir()).writing();
    if let Err(error) = take_objects(&git, &report, pack) {
        worker.job.stage = Stage::review(Conclusion::failed(format_args!(
            "git refuses what {} sent back: {error:#}",
            posting.target
        )));
        return Ok(None);
    }
    if report.tip != posting.start {
        git.run(["update-index", "-q", "--refresh"]).or_log();
        let moved = git.run([
            "read-tree",
            "--no-recurse-submodules",
            "-m",
            "-u",
            &posting.start,
            &report.tip,
        ]);
        moved.context(
            "the task's result cannot be put in its worktree; take your own edits out of that",
        )?;
    }
    let notes = keep_extras(run.config, posting, &report, kept_files)?;
    let sessions = record_sessions(
        run.config,
        posting,
        Some(run.mark_of(worker.job)),
        std::mem::take(&mut report.sessions),
    )?;

    let job = &mut *worker.job;
    let known = std::mem::take(&mut job.tally);
    job.previous_session = sessions.last().cloned().or(job.previous_session.take());
    job.tally = Tally {
        sessions: [known.sessions, sessions].concat(),
        commits: known.commits,
        branch: known.branch,
        plan: known.plan,
        ran_on: known.ran_on,
        ..report.tally
    };
    job.tally.add_notes(notes);
    job.exit_code = report.exit_code;
    job.review_rounds = report.review_rounds;
    let is_inside = |path: &RepoPath| {
        path.as_path()
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
    };
    job.protection.changed = report
        .protection
        .changed
        .into_iter()
        .filter(is_inside)
        .collect();
    job.protection.is_check_stale = report.protection.is_check_stale;
    // The far side may say that the check was rigged, but not what the check is.
    let rigging = report.protection.rigging.zip(run.settings.verify.clone());
    job.protection.rigging = rigging.map(|(found, script)| Rigging {
        script,
        reason: found.reason,
    });
    worker.job.stage = match report.stage {
        Stage::Prepare => worker.job.stage.clone(),
        unfinished @ (Stage::Work { .. } | Stage::Verify | Stage::Judge) => unfinished,
        // The repository's hooks have not accepted it.
        Stage::Review { conclusion, .. } | Stage::Commit { conclusion }
            if conclusion == Conclusion::Completed =>
        {
            Stage::Verify
        }
        ended => Stage::review(match ended.conclusion().cloned() {
            Some(Conclusion::Planned) | None => worker.save_plan(report.plan.as_deref())?,
            Some(conclusion) => conclusion,
        }),
    };
    Ok(report.error)
}

fn take_objects(git: &Git, report: &Report, pack: File) -> Result<()> {
    git.take_untrusted_pack(pack)?;
    let commits = [&report.tip]
        .into_iter()
        .chain(report.others.iter().take(BRANCH_LIMIT));
    for commit in commits {
        ensure!(
            git.commit_of(commit).as_deref() == Some(commit),
            "{} is not a commit",
            &**commit
        );
    }
    Ok(())
}

/// Keeps what a try has made besides the task's work. Returns notes for the user.
fn keep_extras(
    config: &Config,
    posting: &Posting,
    report: &Report,
    files: File,
) -> Result<Vec<String>> {
    let dirs = &config.dirs;
    let git = Git::at(&posting.repository);
    let mut notes = Vec::new();
    if !report.subjects.is_empty() {
        notes.push(format!(
            "the agent's own commits are joined in one: {}",
            text::first_few(&report.subjects, 10)
        ));
    }
    for commit in report
        .others
        .iter()
        .take(BRANCH_LIMIT)
        .filter(|commit| !git.is_on_a_branch(commit))
    {
        let branch = git.keep_on_branch(commit, &format!("{}-other", posting.label))?;
        kept::remember_repository(dirs, &posting.repository).or_log();
        notes.push(format!("kept the agent's other commits as {branch}"));
    }
    let scratch = tempfile::Builder::new()
        .prefix(".ctask-")
        .tempdir_in(&dirs.data)?;
    cargo::unpack(files, scratch.path())?;
    let paths = storage::entries_of(scratch.path());
    if !paths.is_empty() {
        let kept = Kept::named(dirs, &posting.label, &posting.name);
        let description = format!(
            "the uncommitted files of {} on {}",
            posting.task, posting.target
        );
        kept.describe(&About::new(
            Content::Files,
            description,
            &posting.repository,
        ))?;
        let names = Vec::from_iter(
            paths
                .iter()
                .map(|path| RepoPath::new(path.file_name().unwrap_or_default().as_ref())),
        );
        paths
            .iter()
            .zip(&names)
            .try_for_each(|(path, name)| kept.take(path, &name.as_path()))?;
        notes.push(format!(
            "kept what was not committed ({}) in {}",
            RepoPath::listing(&names),
            kept.shown_path()
        ));
    }
    Ok(notes)
}

/// Records a try's sessions as this project's, and returns their ids.
fn record_sessions(
    config: &Config,
    posting: &Posting,
    job: Option<JobMark>,
    sessions: Vec<(Record, Option<Delivery>)>,
) -> Result<Vec<String>> {
    let (key, place) = &posting.history;
    let history = History::of(&config.dirs, key);
    let mut ids = Vec::new();
    for (mut record, delivery) in sessions {
        // The id becomes a file's name, and must not be another session's.
        let mark = storage::sha256(format!("{} {}", posting.name, record.id));
        record.id = format!(
            "{}-{:03x}{mark:.3}",
            record.started_at.format("%Y%m%d-%H%M%S"),
            record.started_at.timestamp_subsec_millis()
        );
        record.workspace.clone_from(place);
        record.path.clone_from(&posting.repository);
        record.launch_dir.clear();
        record.hostname = posting.target.to_string();
        record.job.clone_from(&job);
        record.schedule = crate::memory::running_schedule_id();
        // Nothing here can reopen those.
        record.account.conversations.clear();
        record.left_running.clear();
        if history.read(&record.id)?.is_none() {
            history.save(&record)?;
            event::emit(Event::SessionEnded {
                session: record.event_ref(),
                outcome: record.outcome(),
                exit_code: record.exit_code,
            });
        }
        if let Some(delivery) = delivery {
            let source = Source {
                projects: session::projects_around(&config.dirs, &posting.repository),
                is_estimate: delivery.source.is_estimate,
                ..record.as_source(key)
            };
            Delivery { source, ..delivery }.post(&config.dirs, None)?;
        }
        ids.push(record.id);
    }
    Ok(ids)
}

impl Posting {
    /// Ends a try that no job is waiting for, and keeps its work as a branch.
    pub fn collect(&mut self, config: &Config) -> Result<()> {
        match self.phase {
            Phase::Planned if matches!(self.target, crate::remote::Target::Ssh(_)) => {
                return self.forget(&config.dirs);
            }
            Phase::Planned | Phase::Spent => return self.release(config, None),
            Phase::Sent | Phase::Begun => {}
        }
        let slot = &mut Slot::on(&self.target);
        let mut outcome = match (Follower {
            config,
            posting: self,
            owner: None,
            slot,
            is_stopping: true,
        })
        .follow()
        {
            Err(error)
                if matches!(
                    error.downcast_ref(),
                    Some(Trouble::Lost(_) | Trouble::Fatal(_))
                ) =>
            {
                return self.release(config, None);
            }
            followed => followed?,
        };
        wary::distrust(self.name.as_ref())?;
        let git = Git::at(&self.repository).writing();
        let report = &mut outcome.report;
        take_objects(&git, report, outcome.pack)?;
        if report.tip != self.start && !git.is_on_a_branch(&report.tip) {
            let branch = git.keep_on_branch(&report.tip, &format!("{}-first-try", self.label))?;
            kept::remember_repository(&config.dirs, &self.repository).or_log();
            event::note(format_args!(
                "what {} did on {} is kept as {branch}, and does not land",
                self.task, self.target
            ));
        }
        report.subjects.clear();
        keep_extras(config, self, report, outcome.kept_files)?
            .iter()
            .for_each(event::note);
        record_sessions(config, self, None, std::mem::take(&mut report.sessions))?;
        self.release(config, Some(outcome.connection))
    }
}

/// Collects the tries of a run's directory that no job is waiting for, as far as they can be reached.
pub fn collect_abandoned(config: &Config, state_dir: &Path) {
    let postings = Posting::abandoned(&config.dirs, state_dir)
        .or_log()
        .unwrap_or_default();
    for mut posting in postings
        .into_iter()
        .filter(|posting| !fleet::is_dropped(&posting.target))
    {
        if let Err(error) = posting.collect(config) {
            event::note(format_args!(
                "a try at {} is still on {} ({error:#}); `ctask clean` lists it",
                posting.task, posting.target
            ));
        }
    }
}

/// Stops the tries that a killed run has left, and brings their work to their jobs.
pub fn stop_all(run: Context) -> Result<()> {
    let config = run.config;
    let mut stopped = Ok(());
    for mut job in Job::unfinished(run.state_dir)? {
        let Some(mut posting) =
            Posting::of(&config.dirs, &job)?.filter(|posting| posting.phase > Phase::Planned)
        else {
            job.posting
                .take()
                .map(|_| job.save(run.state_dir))
                .transpose()?;
            continue;
        };
        let mut stop = || {
            job.distrust_if_away()?;
            let mut worker = Worker::new(run, &mut job)?;
            let slot = &mut Slot::on(&posting.target);
            let errand = worker.errand()?;
            let owner = Some((&errand, &*worker.job));
            let outcome = Follower {
                config,
                posting: &mut posting,
                owner,
                slot,
                is_stopping: true,
            }
            .follow();
            worker.accept(
                posting.clone(),
                outcome.with_context(|| {
                    format!("cannot stop {} on {}", posting.task, posting.target)
                })?,
            )
        };
        stopped = stopped.and(stop().map(drop));
    }
    collect_abandoned(config, run.state_dir);
    stopped
}
