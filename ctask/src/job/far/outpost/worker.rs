//! Takes a job from Prepare to Commit with the ordinary engine, and packs what came of it.

use std::fs::File;
use std::path::Path;

use anyhow::{Context as _, Result, bail};

use super::{Outpost, VERSION, pod};
use crate::config::Config;
use crate::git::{Git, Hash};
use crate::index::inbox;
use crate::job::far::cargo;
use crate::job::far::messages::{Order, Report};
use crate::job::far::order::WORKTREE_PART;
use crate::job::stages::{Worker, check_to_land};
use crate::job::{Conclusion, Context, Job, Location, Place, Stage};
use crate::kept::Kept;
use crate::logging::OrLog;
use crate::process::{Tree, signals};
use crate::session::{self, History, RUN_VARIABLE};
use crate::storage::{self, Kind};
use crate::worktree::{Origin, Worktree};
use crate::{event, secrets};

const LOG_BYTES_TOLD: usize = 1000;
const PLAN_LIMIT: u64 = 1 << 20;

/// Does the try in `dir`, or carries it on if an earlier worker died.
pub fn work(dir: &Path) -> Result<()> {
    signals::defer();
    let outpost = Outpost { dir: dir.into() };
    event::relay::to_file(Some(outpost.events()));
    let order: Order =
        storage::read_json(&outpost.order(), VERSION)?.context("there is no order")?;
    let config = config_for(&order)?;
    let mut settings = order.settings.clone();
    let isolation = order
        .isolation
        .resolve(&config, None, Some(&outpost.repository()));
    settings.isolation = isolation.as_ref().or_log().cloned().flatten();
    let mut site = order.site.clone();
    site.facts.path = outpost.repository();
    let run = Context {
        config: &config,
        settings: &settings,
        run_id: &outpost.name(),
        home: &Place {
            queue_dir: site.launch_path(),
            repository: Some(outpost.repository()),
            site,
        },
        state_dir: &config.dirs.data.join("state"),
        project: &session::project_at(&config.dirs, &outpost.repository(), None),
        tmux: None,
    };
    let mut job = match Job::unfinished(run.state_dir)?.pop() {
        Some(job) => {
            Tree::new(None, RUN_VARIABLE, run.run_id).end();
            job
        }
        None => Job {
            location: Location::NewWorktree,
            stage: Stage::Prepare,
            ..order.job.clone()
        },
    };
    let is_stopped = || outpost.stop_mark().exists();
    let worked = isolation.and_then(|_| {
        if is_stopped() {
            Ok(())
        } else {
            outpost.carry_out(run, &order, &mut job)
        }
    });
    // A machine that is shutting down is not the end of the try.
    if !is_stopped() {
        signals::check()?;
    }
    let error = worked
        .err()
        .filter(|_| !is_stopped())
        .map(|error| format!("{error:#}"));
    outpost.hand_back(run, &order, job, error)
}

/// Returns this machine's settings, with those that belong to the project in place of its own.
fn config_for(order: &Order) -> Result<Config> {
    let mut config = Config::load()?;
    config.plugins.extend(order.plugins.clone());
    Ok(Config {
        setup_command: order.setup_command.clone(),
        agents: order.agents.clone(),
        prices: order.prices.clone(),
        mcp: order.has_mcp,
        index: order.has_index,
        sandbox: order.widening.clone(),
        isolation: None,
        daily_budget: None,
        ..config
    })
}

impl Outpost {
    fn carry_out(&self, run: Context, order: &Order, job: &mut Job) -> Result<()> {
        if matches!(job.stage, Stage::Prepare) {
            self.prepare(run, order, job)?;
        }
        if !order.only_checks {
            return job.work(run, None);
        }
        if let Some(failure) = job.stage.conclusion().and_then(Conclusion::failure) {
            bail!("{failure}");
        }
        let script = run.settings.verify.as_ref().context("there is no check")?;
        job.tally.verify_output = check_to_land(run, job, script, &order.base)?;
        job.stage = Stage::Judge;
        Ok(())
    }

    /// Sets up a worktree, and puts the job at the stage that it was sent at.
    fn prepare(&self, run: Context, order: &Order, job: &mut Job) -> Result<()> {
        if job.worktree().is_none() {
            let path = self.dir.join("worktree");
            storage::remove_tree(&path)?;
            let origin =
                Origin::find(&self.repository(), None)?.isolated(run.settings.isolation.clone());
            let worktree = Worktree::create(run.config, &origin, &path, &job.item.identity())?;
            let given = self.given().join(WORKTREE_PART);
            if given.exists() {
                storage::copy_tree(&given, &worktree.path)?;
            }
            job.location = Location::OwnWorktree(worktree);
            job.save(run.state_dir)?;
        }
        job.stage = Worker::new(run, job)?.prepare(None)?;
        if let Some(baseline) = job.baseline.as_mut() {
            job.tally.commits = if order.start == order.base {
                Vec::new()
            } else {
                baseline.adopt_commits_since(&order.base)?
            };
            job.stage = if order.only_checks {
                Stage::Verify
            } else {
                order.job.stage.clone()
            };
        } else {
            let log = secrets::masked_tail(File::open(self.log())?, LOG_BYTES_TOLD)?;
            job.tally
                .add_notes([format!("set-up printed: {}", log.trim())]);
        }
        job.save(run.state_dir)
    }

    fn hand_back(
        &self,
        run: Context,
        order: &Order,
        mut job: Job,
        error: Option<String>,
    ) -> Result<()> {
        let dirs = &run.config.dirs;
        let git = Git::at(&self.repository());
        let mut tip = order.start.clone();
        let mut subjects = Vec::new();
        if let Some(worktree) = job.worktree().cloned() {
            if let Some(baseline) = job
                .baseline
                .as_ref()
                .filter(|_| worktree.is_linked() && !order.only_checks)
            {
                let own = [
                    "log",
                    "--reverse",
                    "--no-show-signature",
                    "--format=%s",
                    "--invert-grep",
                    "--grep",
                    &job.trailer(),
                    "HEAD",
                    "--not",
                    &order.start,
                ];
                subjects = worktree.git().lines(own)?;
                match baseline.snapshot(&run.home.in_worktree(&worktree)?) {
                    Ok(snapshot) => {
                        tip = snapshot;
                        // Otherwise its files would be kept as well.
                        worktree.git().writing().run(["update-ref", "HEAD", &tip])?;
                    }
                    // Its work then comes back as kept files.
                    Err(error) => {
                        job.stage = Stage::review(Conclusion::failed(format_args!("{error:#}")))
                    }
                }
            }
            job.tally
                .add_notes(worktree.tear_down_with(dirs, order.teardown_command.as_deref()));
            if !order.only_checks {
                worktree.keep_unsaved(dirs)?;
            }
        }
        Tree::new(None, RUN_VARIABLE, run.run_id).end();

        let others = git.lines([
            "for-each-ref",
            "--format=%(objectname)",
            "--no-merged",
            &tip,
            "refs/heads",
            "refs/stash",
        ])?;
        let others: Vec<Hash> = others
            .into_iter()
            .map(Hash::try_from)
            .collect::<Result<_>>()?;
        let pack = git.pack(
            &[std::slice::from_ref(&tip), &others].concat(),
            std::slice::from_ref(&order.start),
        )?;
        let kept = Kept::all(dirs)
            .into_iter()
            .flat_map(|kept| storage::entries_of(&kept.dir));
        let kept =
            cargo::archive(kept.map(|path| (path.file_name().unwrap_or_default().into(), path)))?;
        for (path, mut file) in self.results().iter().zip([pack, kept]) {
            storage::replace_with(path, Kind::Record, |target| {
                Ok(std::io::copy(&mut file, target).map(drop)?)
            })?;
        }

        let mut sessions = Vec::new();
        for mut record in History::of(dirs, &run.home.site.history).records() {
            record.over_budget = record.over_budget.map(|own| explain_budget(order, own));
            let delivery = inbox::read(dirs, &record.id).or_log().flatten();
            sessions.insert(0, (record, delivery));
        }
        let plan = job
            .tally
            .plan
            .as_ref()
            .and_then(|path| storage::read_text(Path::new(path), PLAN_LIMIT).or_log()?);
        let report = Report {
            tip,
            others,
            subjects,
            stage: explain(order, job.stage),
            error,
            tally: job.tally,
            protection: job.protection,
            plan,
            exit_code: job.exit_code,
            review_rounds: job.review_rounds,
            sessions,
        };
        storage::write_json(&self.report(), Kind::Record, VERSION, &report)
    }
}

/// Adds what only this machine knows to the reason for a failure.
fn explain(order: &Order, stage: Stage) -> Stage {
    let Some(Conclusion::Failed { reason }) = stage.conclusion() else {
        return stage;
    };
    let mut reason = explain_budget(order, reason.clone());
    if order.settings.agent.is_in_pod && pod::has_run_out_of_memory() {
        reason += "; its pod ran out of memory (OOMKilled)";
    }
    Stage::Done {
        conclusion: Conclusion::Failed { reason },
    }
}

/// The budget here is only what was left of the user's, so the message about that one is given.
fn explain_budget(order: &Order, reason: String) -> String {
    let own = order.settings.budget.map(crate::usage::OverBudget::of_run);
    match own.zip(order.budget_message.as_ref()) {
        Some((own, real)) => reason.replace(&own.0, real),
        None => reason,
    }
}
