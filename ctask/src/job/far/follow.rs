//! Stays with a try until it has a result: starts it, shows its events, answers its agent, and keeps
//! its budgets. If the link drops, it is made again.

use std::fs::File;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::connection::Connection;
use super::fleet::Slot;
use super::messages::{Answer, Ask, Report, Status, ToFar, ToNear};
use super::order::Errand;
use super::posting::{Phase, Posting};
use crate::config::Config;
use crate::event::{self, Event};
use crate::job::Job;
use crate::logging::OrLog;
use crate::process::{self, signals};
use crate::remote::{Target, Trouble};
use crate::session::RUN_VARIABLE;
use crate::usage::Pot;

/// How soon a signal or a spent budget is noticed.
const GLANCE: Duration = Duration::from_millis(100);
/// How long a try that has been told to stop has to hand its work back.
const STOPPING: Duration = Duration::from_secs(90);
const ANSWER_TIME: Duration = Duration::from_secs(30);
const ANSWER_LIMIT: u64 = 16 << 20;
/// A host that refuses the first connections may only have had too many at once.
const FIRST_TRIES: u32 = 3;

/// A try's result, and the link on which to release it.
pub struct Outcome {
    pub report: Report,
    pub pack: File,
    pub kept_files: File,
    pub connection: Connection,
}

pub struct Follower<'a> {
    pub config: &'a Config,
    pub posting: &'a mut Posting,
    /// The job that is waiting for it. Without one, the try is only stopped and fetched.
    pub owner: Option<(&'a Errand<'a>, &'a Job)>,
    pub slot: &'a mut Slot,
    pub is_stopping: bool,
}

impl Follower<'_> {
    /// If the try cannot be followed to its end, the error is a [`Trouble`].
    pub fn follow(&mut self) -> Result<Outcome> {
        let mut lost_at = None;
        let mut failures = 0;
        loop {
            let mut was_reached = false;
            let error = match self.follow_one_link(&mut was_reached) {
                Err(error) if matches!(error.downcast_ref(), Some(Trouble::Unreachable(_))) => {
                    error
                }
                ended => return ended,
            };
            if was_reached {
                event::note(format_args!(
                    "lost the link to {} ({error}); {} goes on there",
                    self.posting.target, self.posting.task
                ));
                (lost_at, failures) = (None, 0);
            }
            failures += 1;
            // This clock stands still while a laptop sleeps.
            let is_overdue =
                lost_at.get_or_insert_with(Instant::now).elapsed() >= self.config.host_timeout;
            let is_unused = self.posting.phase == Phase::Planned && failures >= FIRST_TRIES;
            if is_overdue || is_unused || self.is_stopping || signals::check().is_err() {
                return Err(error);
            }
            let pause =
                Duration::from_millis(200 << failures.min(6)).min(self.config.host_timeout / 4);
            process::poll(pause, || signals::check().is_err());
        }
    }

    fn follow_one_link(&mut self, was_reached: &mut bool) -> Result<Outcome> {
        let dirs = &self.config.dirs;
        if let (Target::Kubernetes(namespace), Some((errand, job))) =
            (&self.posting.target, self.owner)
            && self.posting.phase == Phase::Planned
        {
            namespace.create(&self.posting.name, &errand.workload(job)?)?;
        }
        let mut connection = Connection::open(self.config, self.posting)?;
        let mut stopped_at = None;
        let mut has_halted = false;
        loop {
            match connection.receive(GLANCE)? {
                Some((ToNear::Unknown(known), _)) => self.start(&connection, &known)?,
                Some((ToNear::Begun, _)) => {
                    *was_reached = true;
                    self.slot.note_working();
                    if self.posting.phase < Phase::Begun {
                        self.posting.reach(dirs, Phase::Begun)?;
                    }
                }
                Some((ToNear::Event(event, read), _)) => {
                    self.posting.events_read = read;
                    self.pass_on(*event);
                }
                Some((ToNear::Status(status), _)) => self.take_status(status)?,
                Some((ToNear::Ask { id, ask }, _)) => connection.link.send(&ToFar::Answer {
                    id,
                    answer: self.answer(&ask),
                })?,
                Some((ToNear::Done(report), mut files)) if files.len() == 2 => {
                    let (kept_files, pack) = (files.remove(1), files.remove(0));
                    return Ok(Outcome {
                        report: *report,
                        pack,
                        kept_files,
                        connection,
                    });
                }
                Some(_) => bail!(Trouble::Fatal(
                    "the far side sent a message out of turn".into()
                )),
                None => {}
            }
            if !*was_reached {
                continue;
            }
            self.is_stopping |= signals::check().is_err();
            match stopped_at {
                None if self.is_stopping => {
                    connection.link.send(&ToFar::Stop)?;
                    stopped_at = Some(Instant::now());
                }
                Some(time) if time.elapsed() > STOPPING => {
                    bail!(Trouble::Unreachable("it has not stopped".into()))
                }
                _ => {}
            }
            if let Some((errand, job)) = self.owner.filter(|_| !has_halted)
                && let Err(spent) = errand.run.budgets(Some(job)).check(dirs)
            {
                connection.link.send(&ToFar::Halt(spent.0))?;
                has_halted = true;
            }
        }
    }

    fn start(&mut self, connection: &Connection, known: &[crate::git::Hash]) -> Result<()> {
        let wanted = self
            .owner
            .filter(|_| self.posting.phase < Phase::Begun && !self.is_stopping);
        let Some((errand, job)) = wanted else {
            bail!(Trouble::Lost("it is no longer there".into()));
        };
        signals::check()?;
        let order = errand.order(job, &self.posting.target)?;
        let files = errand.files(known)?;
        self.posting.reach(&self.config.dirs, Phase::Sent)?;
        connection
            .link
            .send_with(&ToFar::Start(order.into()), files)
    }

    /// The far side may only make remarks. Any other event could claim that a task is done.
    fn pass_on(&self, event: Event) {
        let place = &self.posting.target;
        match event {
            Event::AgentStep { source, text } => event::emit(Event::AgentStep {
                source: crate::text::one_line(&source).into(),
                text,
            }),
            Event::Note { message } | Event::TaskWaiting { message, .. } => {
                event::note(format_args!("{place}: {message}"))
            }
            Event::Warning { message } | Event::SessionAlert { message, .. } => {
                event::warn(format_args!("{place}: {message}"))
            }
            _ => {}
        }
    }

    fn take_status(&mut self, status: Status) -> Result<()> {
        let dirs = &self.config.dirs;
        // Its own prices may be a little below its estimates, but it cannot earn anything back.
        let dollars = status.dollars.max(0.0) - self.posting.status.dollars.max(0.0);
        if dollars != 0.0 {
            let job = self.owner.map(|(errand, job)| errand.run.mark_of(job));
            let own = job.into_iter().flat_map(|job| [job.task_pot, job.run_pot]);
            own.chain([Pot::today()])
                .try_for_each(|pot| pot.add(dirs, dollars, None))?;
        }
        self.posting.status = status;
        self.posting.save(dirs)
    }

    /// `ctask __asked` decides what an agent that is not trusted may do.
    fn answer(&self, ask: &Ask) -> Answer {
        let run = || {
            let Some((errand, _)) = self.owner else {
                bail!("the task has been started elsewhere")
            };
            let mut command = Command::new(process::own_path()?);
            command
                .args(["__asked", ""])
                .args(&ask.args)
                .env(RUN_VARIABLE, errand.run.run_id);
            command.current_dir(errand.run.home.site.launch_path());
            command.envs(
                errand
                    .away
                    .env_file
                    .iter()
                    .map(|file| (crate::secrets::FILE_VARIABLE, file)),
            );
            process::capture_with_input(
                &mut command,
                &ask.input,
                Instant::now() + ANSWER_TIME,
                ANSWER_LIMIT,
            )
        };
        match run() {
            Ok(output) => Answer {
                code: output.code,
                stdout: output.stdout,
                stderr: output.stderr,
            },
            Err(error) => Answer {
                code: crate::exit::FAILURE,
                stdout: String::new(),
                stderr: format!("{error:#}\n"),
            },
        }
    }
}

impl Posting {
    /// Removes the try from its machine. If that fails, the next run or `clean` does it.
    pub(super) fn release(
        &mut self,
        config: &Config,
        connection: Option<Connection>,
    ) -> Result<()> {
        self.reach(&config.dirs, Phase::Spent)?;
        match &self.target {
            Target::Kubernetes(namespace) => namespace.delete(&self.name)?,
            Target::Ssh(_) => {
                let mut connection =
                    connection.map_or_else(|| Connection::open(config, self), Ok)?;
                connection.link.send(&ToFar::Release)?;
                while !matches!(connection.next()?, ToNear::Released) {}
            }
        }
        self.forget(&config.dirs)
    }

    /// Forgets a try that never had an order, and so has left nothing on an ssh host.
    pub(super) fn cancel(&mut self, config: &Config) {
        match self.target {
            Target::Ssh(_) => self.forget(&config.dirs).or_log(),
            Target::Kubernetes(_) => self.release(config, None).or_log(),
        };
    }
}
