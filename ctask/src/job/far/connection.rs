//! Opens a link to a try's machine, whichever kind that is.

use std::fs::File;
use std::io::Seek;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::fleet;
use super::messages::{NearLink, ToFar, ToNear};
use super::posting::{Phase, Posting};
use crate::config::Config;
use crate::git::Checkout;
use crate::logging::OrLog;
use crate::process::{self, Logged, signals};
use crate::remote::kubernetes::{Namespace, PodState};
use crate::remote::{End, Link, Mismatch, Target, Trouble};
use crate::{event, secrets, storage};

/// A link that is silent for this long is given up, and made again.
const SILENCE: Duration = Duration::from_secs(20);
/// A node may need this long to fetch an image.
const LONGEST_START: Duration = Duration::from_mins(30);
/// A pod often waits for a moment, and that is not worth a word.
const BRIEF_WAIT: Duration = Duration::from_secs(2);

pub struct Connection {
    pub link: NearLink,
    carrier: Child,
    complaints: File,
}

impl Connection {
    /// Connects to a try, and says hello.
    pub fn open(config: &Config, posting: &Posting) -> Result<Self> {
        let command = match &posting.target {
            Target::Ssh(host) => host.job_command(),
            Target::Kubernetes(namespace) => {
                namespace.job_command(&await_pod(config, namespace, posting)?)
            }
        };
        let connection = Self::through(config, command)?;
        connection.link.send(&ToFar::Hello {
            name: posting.name.clone(),
            repository: cache_name(posting),
            events_read: posting.events_read,
        })?;
        Ok(connection)
    }

    pub fn through(config: &Config, mut command: Command) -> Result<Self> {
        let complaints = tempfile::tempfile()?;
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(complaints.try_clone()?);
        // After Ctrl-C, the link is still needed to stop the job.
        let carrier = process::shelter(&mut command).logged_spawn();
        let mut carrier =
            carrier.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let (input, output) = carrier
            .stdout
            .take()
            .zip(carrier.stdin.take())
            .context("there are no pipes")?;
        let patience = config.host_timeout.clamp(Duration::from_secs(3), SILENCE);
        Ok(Self {
            link: Link::over(input, output, End::Near, patience),
            carrier,
            complaints,
        })
    }

    /// Waits up to `wait` for a message. If the link fails, the error is a [`Trouble`].
    pub fn receive(&mut self, wait: Duration) -> Result<Option<(ToNear, Vec<File>)>> {
        match self.link.receive(wait) {
            Ok(Some((ToNear::Error(reason), _))) => Err(Trouble::Unfit(reason).into()),
            Ok(parcel) => Ok(parcel),
            Err(error) => Err(self.explain(&error).into()),
        }
    }

    pub fn next(&mut self) -> Result<ToNear> {
        loop {
            if let Some((message, _)) = self.receive(SILENCE / 20)? {
                return Ok(message);
            }
        }
    }

    fn explain(&mut self, error: &anyhow::Error) -> Trouble {
        if error.is::<Mismatch>() {
            return Trouble::Unfit(error.to_string());
        }
        let mut code = None;
        process::poll(Duration::from_millis(200), || {
            code = self
                .carrier
                .try_wait()
                .or_log()
                .flatten()
                .map(process::exit_code);
            code.is_some()
        });
        self.complaints.rewind().or_log();
        let said = secrets::masked_tail(&self.complaints, 2000)
            .or_log()
            .unwrap_or_default();
        match said.trim().lines().last() {
            _ if said.contains("'__job'") => {
                Trouble::Unfit(Mismatch("0.1.0 or older".into()).to_string())
            }
            _ if code == Some(crate::exit::AGENT_NOT_FOUND) => {
                Trouble::Unfit("ctask is not installed there".into())
            }
            Some(last_words) => Trouble::Unreachable(last_words.into()),
            None => Trouble::Unreachable(format!("{error:#}")),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.carrier
            .kill()
            .and_then(|()| self.carrier.wait())
            .or_log();
    }
}

/// Returns the name of the far side's copy of the repository. A shallow one gets a new copy when it is
/// deepened, since the old commits would seem to have their history.
fn cache_name(posting: &Posting) -> String {
    let common_dir = Checkout::at(&posting.repository).and_then(|checkout| checkout.common_dir());
    let shallow = common_dir.and_then(|dir| std::fs::read_to_string(dir.join("shallow")).or_log());
    let identity = serde_json::json!([
        process::hostname(),
        posting.repository.to_string_lossy(),
        shallow
    ]);
    format!("{:.16}", storage::sha256(identity.to_string()))
}

/// Waits until a try's pod is running, and returns its name.
fn await_pod(config: &Config, namespace: &Namespace, posting: &Posting) -> Result<String> {
    let began = Instant::now();
    let mut last_hope = began;
    let mut has_told = false;
    loop {
        let reason = match namespace.pod_state(&posting.name)? {
            PodState::Running(pod) => return Ok(pod),
            PodState::Over(trouble) => return Err(trouble.into()),
            PodState::Absent if posting.phase > Phase::Planned => {
                return Err(Trouble::Lost("its pod is gone".into()).into());
            }
            PodState::Absent => Some("no pod was made".into()),
            PodState::Waiting(reason) => Some(reason),
            PodState::Starting => {
                (began.elapsed() > LONGEST_START).then(|| "its node has not started it".into())
            }
        };
        // A full cluster or a quota is a queue, as long as our other jobs will make room.
        if reason.is_none() || fleet::is_in_use(&posting.target) {
            last_hope = Instant::now();
        }
        if let Some(reason) = reason {
            if last_hope.elapsed() >= config.host_timeout {
                return Err(Trouble::Unfit(reason).into());
            } else if began.elapsed() >= BRIEF_WAIT && !std::mem::replace(&mut has_told, true) {
                event::note(format_args!(
                    "{} is waiting for {}: {reason}",
                    posting.task, posting.target
                ));
            }
        }
        signals::check()?;
        std::thread::sleep(
            (began.elapsed() / 16).clamp(Duration::from_millis(50), Duration::from_secs(5)),
        );
    }
}
