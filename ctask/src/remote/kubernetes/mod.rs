//! Runs a job in a Kubernetes Job, through the user's own `kubectl`.
//!
//! The pod only waits. The job is given to it, and fetched from it, through `kubectl exec`.

mod manifest;
mod pod;

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
pub use manifest::{POD_DIR, Workload};
pub use pod::PodState;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Trouble;
use crate::process;

const KUBECTL_TIME: Duration = Duration::from_secs(30);
const OUTPUT_LIMIT: u64 = 16 << 20;
/// With these words, the server has refused a request. With any others, it may not have had it.
const REFUSALS: [&str; 4] = ["(Forbidden)", "(NotFound)", "(BadRequest)", "is invalid"];

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Namespace {
    pub name: String,
    /// The user may switch to another cluster before a job is collected, so this is noted as it starts.
    /// There is none inside a cluster.
    context: Option<String>,
}

impl Namespace {
    pub(super) fn named(name: &str) -> Result<Self> {
        let is_plain = name
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        ensure!(
            is_plain && !name.is_empty(),
            "name a namespace, as in k8s:agents"
        );
        ensure!(
            process::find_program("kubectl").is_some(),
            "k8s:{name} needs kubectl, which is not installed"
        );
        let mut command = Command::new("kubectl");
        command.args(["config", "current-context"]);
        let answer = process::capture(&mut command, Instant::now() + KUBECTL_TIME, OUTPUT_LIMIT)?;
        Ok(Self {
            name: name.into(),
            context: (answer.code == 0).then(|| answer.stdout.trim().into()),
        })
    }

    /// Makes the Job and its Secret. After a crash or a lost answer, it can be called again.
    pub fn create(&self, name: &str, workload: &Workload) -> Result<()> {
        let job = match self.create_one(&workload.job(name))? {
            Some(job) => job,
            None => self.get(&["job", name])?,
        };
        if !workload.variables.is_empty() {
            self.create_one(&workload.secret(name, &job))?;
        }
        Ok(())
    }

    /// Returns `None` if it was there already. The object goes through standard input, since any user
    /// can read a command's arguments.
    fn create_one(&self, object: &Value) -> Result<Option<Value>> {
        match self.run(
            &[
                "create",
                "--filename=-",
                "--output=json",
                "--validate=false",
            ],
            &object.to_string(),
        ) {
            Err(error) if error.to_string().contains("(AlreadyExists)") => Ok(None),
            created => Ok(Some(serde_json::from_str(&created?)?)),
        }
    }

    pub fn pod_state(&self, job: &str) -> Result<PodState> {
        let pods = self.get(&["pods", &format!("--selector=job-name={job}")])?;
        if let Some(pod) = pods["items"].get(0) {
            return Ok(PodState::of(pod));
        }
        if self.get(&["job", job, "--ignore-not-found"])?["status"]["failed"].is_number() {
            return Ok(PodState::Over(Trouble::Lost("its pod was deleted".into())));
        }
        // Only an event tells of a quota, or of a policy that refuses the pod.
        let events = self.get(&[
            "events",
            &format!("--field-selector=involvedObject.name={job},reason=FailedCreate"),
        ])?;
        Ok(events["items"][0]["message"]
            .as_str()
            .map_or(PodState::Absent, |reason| PodState::Waiting(reason.into())))
    }

    /// Returns a command whose streams are those of `ctask __job` in the pod.
    pub fn job_command(&self, pod: &str) -> Command {
        let mut command = self.kubectl();
        command.args([
            "exec",
            "--stdin",
            "--quiet",
            "--container",
            manifest::CONTAINER,
            pod,
        ]);
        command.args(["--", "ctask", "__job", POD_DIR]);
        command
    }

    /// The cluster then removes the pod and the Secret, which the Job owns.
    pub fn delete(&self, job: &str) -> Result<()> {
        self.run(
            &["delete", "job", job, "--ignore-not-found", "--wait=false"],
            "",
        )
        .map(drop)
    }

    fn get(&self, what: &[&str]) -> Result<Value> {
        let output = self.run(&[&["get", "--output=json"], what].concat(), "")?;
        if output.is_empty() {
            return Ok(Value::Null);
        }
        serde_json::from_str(&output).context("cannot read kubectl's answer")
    }

    fn run(&self, args: &[&str], input: &str) -> Result<String> {
        let mut command = self.kubectl();
        let answer = process::capture_with_input(
            command.args(args),
            input,
            Instant::now() + KUBECTL_TIME,
            OUTPUT_LIMIT,
        );
        let answer = answer.map_err(|error| Trouble::Unreachable(format!("kubectl: {error:#}")))?;
        if answer.code == 0 {
            return Ok(answer.stdout);
        }
        let reason = crate::secrets::masked(
            answer
                .stderr
                .trim()
                .lines()
                .last()
                .unwrap_or("kubectl failed"),
        );
        let is_refusal = REFUSALS.iter().any(|words| answer.stderr.contains(words));
        Err(if is_refusal {
            Trouble::Unfit(reason)
        } else {
            Trouble::Unreachable(reason)
        }
        .into())
    }

    fn kubectl(&self) -> Command {
        let mut command = Command::new("kubectl");
        command.arg(format!("--namespace={}", self.name));
        command.args(
            self.context
                .iter()
                .map(|context| format!("--context={context}")),
        );
        command
    }
}
