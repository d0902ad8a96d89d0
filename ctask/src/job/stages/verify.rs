//! Verify: the user's check.

use std::io::{Read, Seek};
use std::time::Instant;

use anyhow::{Context as _, Result};

use super::{TRIES, Worker};
use crate::job::{Conclusion, Context, Feedback, Place, Stage};
use crate::process::signals;
use crate::secrets;
use crate::session::RUN_VARIABLE;
use crate::{event, script};

/// The end of the output is where test runners say what failed.
pub const OUTPUT_BYTES: usize = 8000;

impl Worker<'_> {
    pub fn verify(&mut self) -> Result<Stage> {
        let Some(script) = &self.run.settings.verify else {
            return Ok(Stage::review(Conclusion::Completed));
        };
        let began = Instant::now();
        let output =
            self.guarded(|worker| check(worker.run, script, &worker.place, worker.deadline))?;
        self.job.tally.seconds += began.elapsed().as_secs().cast_signed();
        self.job.tally.verify_output.clone_from(&output);
        let conclusion = match output {
            None => Conclusion::Completed,
            Some(_) if self.has_timed_out() => Conclusion::failed("it timed out"),
            Some(_) if self.tries >= TRIES => {
                Conclusion::failed(format_args!("`{script}` still fails after {TRIES} tries"))
            }
            Some(output) => {
                event::note(format_args!(
                    "verification failed; try {} of {TRIES}",
                    self.tries + 1
                ));
                return Ok(Stage::Work {
                    feedback: Some(Feedback::Check {
                        script: script.clone(),
                        output,
                    }),
                });
            }
        };
        Ok(Stage::review(conclusion))
    }
}

/// Runs the check in a place, and returns what it printed if it fails.
pub fn check(
    run: Context,
    script: &str,
    place: &Place,
    deadline: Option<Instant>,
) -> Result<Option<String>> {
    event::note(format_args!("verifying: {script}"));
    let mut output = tempfile::tempfile()?;
    let mut command = script::command(script, &place.site.launch_path());
    command
        .envs(&place.site.facts.env)
        .env(RUN_VARIABLE, run.run_id);
    command
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?);
    let code = script::run(&run.config.dirs, &mut command, deadline)
        .context("cannot run the verify command")?;
    signals::check()?;
    let ending = match code {
        Some(0) => return Ok(None),
        Some(code) => format!("exit code {code}"),
        None => "timed out".into(),
    };
    let length = output.metadata()?.len();
    output.rewind()?;
    let tail = secrets::masked_tail(output.take(length), OUTPUT_BYTES)?;
    Ok(Some(
        format!("{}\n({ending})", tail.trim_end())
            .trim_start()
            .into(),
    ))
}
