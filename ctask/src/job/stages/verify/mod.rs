//! Verify: the user's check. If the task has changed what the check consists of, it is run again
//! with the earlier versions.

mod check_files;
mod originals;

use std::io::{Read, Seek};
use std::time::Instant;

use anyhow::{Context as _, Result};

pub use self::originals::note_scripts;
use self::originals::stand_ins_from;
use super::{TRIES, Worker};
use crate::config::Dirs;
use crate::isolation::Purpose;
use crate::job::baseline::{Changes, Cutoff};
use crate::job::state::Rigging;
use crate::job::swap::{StandIn, Swap};
use crate::job::{Conclusion, Context, Feedback, Job, Place, Stage, excerpt};
use crate::process::signals;
use crate::session::RUN_VARIABLE;
use crate::{event, script, secrets};

/// How much of the end of a check's output is searched for failures.
const OUTPUT_LIMIT: usize = 8 << 20;

impl Worker<'_> {
    pub fn verify(&mut self) -> Result<Stage> {
        let Some(script) = self.check_script() else {
            return Ok(Stage::Judge);
        };
        self.job.tally.caveats.clear();
        let began = Instant::now();
        let output =
            self.guarded(|worker| check(worker.run, &script, &worker.place, worker.deadline))?;
        self.job.tally.verify_output.clone_from(&output);
        let stage = match output {
            None => {
                self.job.protection.check = Some(script.clone());
                self.job.protection.is_check_stale = false;
                self.verify_with_originals(&script).map(|()| Stage::Judge)?
            }
            Some(_) if self.has_timed_out() => Stage::review(Conclusion::failed("it timed out")),
            Some(_) if self.tries >= TRIES => Stage::review(Conclusion::failed(format_args!(
                "`{script}` still fails after {TRIES} tries"
            ))),
            Some(output) => {
                event::note(format_args!(
                    "verification failed; try {} of {TRIES}",
                    self.tries + 1
                ));
                Stage::Work {
                    feedback: Some(Feedback::Check { script, output }),
                }
            }
        };
        self.job.tally.seconds += began.elapsed().as_secs().cast_signed();
        Ok(stage)
    }

    /// Leaving out `--verify` is no way past a hold.
    fn check_script(&self) -> Option<String> {
        let held_for = || Some(self.job.protection.rigging.as_ref()?.script.clone());
        self.run.settings.verify.clone().or_else(held_for)
    }

    fn verify_with_originals(&mut self, script: &str) -> Result<()> {
        let baseline = self.job.baseline.as_ref();
        let changes = baseline.map(|baseline| baseline.changes(&self.place, Cutoff::NONE));
        let originals = self.find_originals(script, changes.transpose()?.as_ref())?;
        let protected = originals.names_of(&originals.protected);
        let rigging = |reason| {
            Some(Rigging {
                script: script.into(),
                reason,
            })
        };
        let mut found = None;
        if let Some(script) = originals.changed_elsewhere.first() {
            found = rigging(format!(
                "{} was changed while the task ran",
                script.display()
            ));
        } else if let Some(output) = self.check_with(script, &originals.protected, &protected)? {
            self.job.tally.verify_output = Some(output);
            found = rigging(format!(
                "the task changed {protected}, and `{script}` fails with the earlier version"
            ));
        } else if !originals.protected.is_empty() {
            self.job
                .tally
                .caveats
                .push(format!("changes the check itself, in {protected}"));
        }
        self.job.protection.changed = originals.paths_of(&originals.protected);
        if found.is_some() {
            self.job.protection.changed.clear();
        } else if !originals.tests.is_empty() {
            let tests = originals.names_of(&originals.tests);
            let all = [originals.protected.clone(), originals.tests.clone()].concat();
            if self.check_with(script, &all, &tests)?.is_some() {
                self.job
                    .tally
                    .caveats
                    .push(format!("passes only with its own edits to {tests}"));
            }
        }
        self.job.protection.rigging = found;
        Ok(())
    }

    /// Runs the check with stand-ins, if there are any, and returns what it printed if it fails.
    fn check_with(
        &mut self,
        script: &str,
        stand_ins: &[StandIn],
        names: &str,
    ) -> Result<Option<String>> {
        if stand_ins.is_empty() {
            return Ok(None);
        }
        event::note(format_args!(
            "the task changed {names}, so the earlier version is tried too"
        ));
        let run = self.run;
        self.guarded(|worker| {
            let swap = Swap::of(&run.config.dirs, run.state_dir, &worker.job.key);
            swap.during(stand_ins, || {
                check(run, script, &worker.place, run.settings.deadline())
            })
        })
    }

    /// Returns why the task's work must be held for what it did to the check. A failed task's work
    /// is committed in the checkout too, and its version would then judge every later task.
    pub(super) fn objection_to_check(
        &self,
        changes: Option<&Changes>,
        conclusion: &Conclusion,
    ) -> Result<Option<String>> {
        if conclusion.failure().is_none() {
            return Ok(self
                .job
                .protection
                .rigging
                .as_ref()
                .map(|it| it.reason.clone()));
        }
        let Some(script) = self.check_script().filter(|_| self.job.is_in_checkout()) else {
            return Ok(None);
        };
        let originals = self.find_originals(&script, changes)?;
        let names = originals.names_of(&originals.protected);
        Ok((!names.is_empty()).then(|| {
            format!("the task is not done, and it changed {names}, which the check depends on")
        }))
    }
}

/// Runs the check in a job's worktree, with its own files as they are in `base`. Returns what it
/// printed if it fails.
pub fn check_to_land(run: Context, job: &Job, script: &str, base: &str) -> Result<Option<String>> {
    let worktree = job
        .worktree()
        .context("only a job in a worktree can land")?;
    let place = run.home.in_worktree(worktree)?;
    let check = || check(run, script, &place, run.settings.deadline());
    let protected = &job.protection.changed;
    if protected.is_empty() {
        return check();
    }
    let scratch = tempfile::tempdir()?;
    let stand_ins = stand_ins_from(&worktree.path, base, protected, scratch.path())?;
    Swap::of(&run.config.dirs, run.state_dir, &job.key).during(&stand_ins, check)
}

/// Runs the check for a job, and returns what it printed if it fails.
fn check(
    run: Context,
    script: &str,
    place: &Place,
    deadline: Option<Instant>,
) -> Result<Option<String>> {
    let mut place = place.clone();
    place
        .site
        .facts
        .env
        .insert(RUN_VARIABLE.into(), run.run_id.into());
    try_check(&run.config.dirs, script, &place, deadline)
}

/// Runs the check in a place, and returns what it printed if it fails.
pub fn try_check(
    dirs: &Dirs,
    script: &str,
    place: &Place,
    deadline: Option<Instant>,
) -> Result<Option<String>> {
    event::note(format_args!("verifying: {script}"));
    let mut output = tempfile::tempfile()?;
    let mut command = script::command(
        script,
        &place.site.launch_path(),
        place.site.variables(),
        Purpose::Work,
    )?;
    command
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?);
    let code =
        script::run(dirs, &mut command, deadline).context("cannot run the verify command")?;
    signals::check()?;
    let ending = match code {
        Some(0) => return Ok(None),
        Some(code) => format!("exit code {code}"),
        None => "timed out".into(),
    };
    let length = output.metadata()?.len();
    output.rewind()?;
    let printed = secrets::masked_tail(output.take(length), OUTPUT_LIMIT)?;
    let printed = anstream::adapter::strip_str(&printed).to_string();
    let excerpt = excerpt::for_agent(printed.trim_end());
    Ok(Some(format!("{excerpt}\n({ending})").trim_start().into()))
}
