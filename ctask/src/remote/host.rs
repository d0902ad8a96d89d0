//! Runs ctask on one remote host.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::wire::{self, Greeting};
use crate::logging::OrLog;
use crate::process;
use crate::process::Logged;

/// The code that ssh exits with when ssh itself fails, rather than the remote command.
const SSH_FAILED: i32 = 255;
const SURVEY_PATIENCE: Duration = Duration::from_secs(5);
const SURVEY_LIMIT: u64 = 64 << 20;
/// This is more than any command accepts, so the host refuses input that has been cut to it.
const INPUT_LIMIT: u64 = 64 << 20;
const NO_SSH: &str = "cannot run ssh; install OpenSSH";

/// A host, in any form that `ssh` takes as a destination.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(try_from = "String")]
pub struct Host(String);

impl FromStr for Host {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        // The name must be plain, because ssh puts it into a ProxyCommand, which a shell runs.
        let is_plain = name
            .chars()
            .all(|c| c.is_alphanumeric() || "@.-_:/[]%+".contains(c));
        ensure!(
            is_plain && !name.is_empty() && !name.starts_with('-'),
            "give a host as ssh knows it, such as user@name"
        );
        Ok(Self(name.into()))
    }
}

impl TryFrom<String> for Host {
    type Error = anyhow::Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl std::fmt::Display for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// A host's answer to a query that it had only a few seconds to answer.
#[derive(Serialize)]
pub struct Survey {
    pub host: Host,
    /// The outcome: `ok`, `unreachable`, `missing`, `older` or `failed`.
    pub status: &'static str,
    pub version: Option<String>,
    pub error: Option<String>,
    #[serde(skip)]
    pub output: String,
}

pub(super) fn own_version() -> semver::Version {
    env!("CARGO_PKG_VERSION")
        .parse()
        .expect("cargo has checked it")
}

impl Host {
    /// Builds the ssh command that runs `steps` on the host. The user's ssh configuration may ask
    /// for a terminal or a command of its own, which would garble this one, so `options` and
    /// `RemoteCommand=none` override it.
    pub(super) fn ssh(&self, options: &[&str], steps: &[&str]) -> Command {
        let mut command = Command::new("ssh");
        command.args(options).args([
            "-o",
            "RemoteCommand=none",
            "--",
            &self.0,
            &wire::script(steps),
        ]);
        command
    }

    /// Returns a command whose streams are those of `ctask __job` on the host. Many run at once, so it
    /// asks for no password, and sets up none of the user's forwarded ports.
    pub fn job_command(&self) -> Command {
        let options = [
            "-T",
            "-o",
            "BatchMode=yes",
            "-o",
            "ClearAllForwardings=yes",
            "-o",
            "ForwardAgent=no",
        ];
        self.ssh(&options, &["exec ctask __job"])
    }

    /// Asks the host for its platform and its version of ctask. ssh may ask the user for a
    /// password.
    pub(super) fn greet(&self) -> Result<Greeting> {
        let output = self
            .ssh(&["-T"], &[&wire::greet()])
            .stderr(Stdio::inherit())
            .logged_output()
            .context(NO_SSH)?;
        String::from_utf8_lossy(&output.stdout)
            .lines()
            .find_map(Greeting::parse)
            .with_context(|| self.unreachable())
    }

    fn unreachable(&self) -> String {
        format!("{self} is unreachable; check that `ssh {self}` works")
    }

    fn check(&self, greeting: &Greeting) -> Result<()> {
        let remedy = format!("to install this one there, run: ctask remote upgrade {self}");
        match &greeting.version {
            None => bail!("ctask is missing on {self}; {remedy}"),
            Some(version) if *version < own_version() => {
                bail!(
                    "{self} has ctask {version}, which is older than {}; {remedy}",
                    own_version()
                )
            }
            Some(_) => Ok(()),
        }
    }

    /// Runs ctask on the host, and returns its exit code. `on_line` gets each line of its output.
    pub fn run(
        &self,
        args: &[String],
        passes_stdin: bool,
        on_line: impl Fn(Vec<u8>) -> Result<()>,
    ) -> Result<i32> {
        let mut command = self.ssh(
            &["-T"],
            &[
                &wire::greet(),
                &wire::read_size(),
                "command -v ctask >/dev/null && exec ctask __remote",
            ],
        );
        let mut ssh = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .logged_spawn()
            .context(NO_SSH)?;
        let (mut input, output) = ssh
            .stdin
            .take()
            .zip(ssh.stdout.take())
            .context("ssh has no pipes")?;
        let mut output = BufReader::new(output);
        let greeting = (&mut output)
            .split(b'\n')
            .map_while(OrLog::or_log)
            .find_map(|line| Greeting::parse(&String::from_utf8_lossy(&line)));
        if let Err(error) = greeting
            .with_context(|| self.unreachable())
            .and_then(|greeting| self.check(&greeting))
        {
            ssh.kill().and_then(|()| ssh.wait()).or_log();
            return Err(error);
        }
        let mut text = Vec::new();
        if passes_stdin {
            io::stdin().take(INPUT_LIMIT).read_to_end(&mut text)?;
        }
        // A failed write is ignored: if the remote ctask has ended, its exit code says why.
        writeln!(input, "{}\n{}", text.len(), wire::encode(args)).or_log();
        input.write_all(&text).or_log();
        drop(input);
        let mut line = Vec::new();
        while output.read_until(b'\n', &mut line)? > 0 {
            on_line(std::mem::take(&mut line))?;
        }
        self.exit_code(ssh.wait()?)
    }

    /// Runs ctask on the host, connected to this terminal, and returns its exit code.
    pub fn run_in_terminal(&self, args: &[String]) -> Result<i32> {
        self.check(&self.greet()?)?;
        let step = format!("exec ctask __remote {}", wire::encode(args));
        self.exit_code(
            self.ssh(&["-t"], &[&step])
                .logged_status()
                .context(NO_SSH)?,
        )
    }

    fn exit_code(&self, status: std::process::ExitStatus) -> Result<i32> {
        let code = process::exit_code(status);
        ensure!(
            code != SSH_FAILED,
            "the connection to {self} was lost; what had begun there goes on"
        );
        Ok(code)
    }

    /// Runs ctask with `args` on all the hosts at once, without ever prompting. The command must be
    /// one that changes nothing.
    pub fn survey(hosts: &[Self], args: &[&str]) -> Vec<Survey> {
        let step = format!(
            "ctask __remote {}",
            wire::encode(&args.iter().map(|arg| arg.to_string()).collect::<Vec<_>>())
        );
        std::thread::scope(|scope| {
            let asking: Vec<_> = hosts
                .iter()
                .map(|host| scope.spawn(|| host.ask(&step)))
                .collect();
            asking
                .into_iter()
                .map(|thread| thread.join().expect("asking does not panic"))
                .collect()
        })
    }

    fn ask(&self, step: &str) -> Survey {
        let mut survey = Survey {
            host: self.clone(),
            status: "unreachable",
            version: None,
            error: None,
            output: String::new(),
        };
        let mut attempt = || {
            let mut command = self.ssh(&["-T", "-o", "BatchMode=yes"], &[&wire::greet(), step]);
            let reply =
                process::capture(&mut command, Instant::now() + SURVEY_PATIENCE, SURVEY_LIMIT);
            let reply = reply.with_context(|| format!("{self} is unreachable"))?;
            let complaint = reply
                .stderr
                .trim()
                .lines()
                .last()
                .unwrap_or("it gave no reason");
            let mut lines = reply.stdout.split_inclusive('\n');
            let greeting = lines
                .find_map(Greeting::parse)
                .with_context(|| format!("{self} is unreachable: {complaint}"))?;
            survey.version = greeting.version.as_ref().map(ToString::to_string);
            survey.status = if greeting.version.is_some() {
                "older"
            } else {
                "missing"
            };
            self.check(&greeting)?;
            survey.status = "failed";
            ensure!(reply.code == 0, "ctask failed on {self}: {complaint}");
            survey.status = "ok";
            survey.output = lines.collect();
            Ok(())
        };
        survey.error = attempt().err().map(|error| format!("{error:#}"));
        survey
    }
}
