//! Runs the hooks of a plugin that is not installed, under the real limits.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::describe;
use crate::config::Config;
use crate::event_log::LoggedEvent;
use crate::logging::OrLog;
use crate::plugin::commands::DeclaredCommand;
use crate::plugin::files::{self, Ledger};
use crate::plugin::host::{
    Action, CannedReply, Ended, Event, Facts, Input, Invocation, Network, Notice, Poll, Request,
    Services, ToolCall,
};
use crate::plugin::manifest::{Hook, Permission};
use crate::plugin::registry::{Described, Plugins, Standing};
use crate::plugin::settings::Override;
use crate::plugin::words::message;

pub struct Trial {
    plugins: Plugins,
    pub name: String,
    described: Described,
    is_granted: bool,
}

/// What the hooks are given. Whatever is left out is made up.
#[derive(Default)]
pub struct Script {
    /// The hooks to run, or none for all.
    pub hooks: Vec<Hook>,
    pub replies: Option<Vec<CannedReply>>,
    /// The events of an agent's session.
    pub recording: Vec<Recorded>,
    pub events: Vec<LoggedEvent>,
    pub tool_calls: Vec<ToolCall>,
    pub invocations: Vec<Invocation>,
}

/// One line of a recorded session.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Recorded {
    pub kind: String,
    #[serde(default)]
    pub data: String,
    #[serde(default)]
    pub headless: bool,
}

#[derive(Serialize)]
pub struct HookTrial {
    pub hook: Hook,
    /// Which of the hook's calls this was, such as the command or the kind of event.
    pub case: Option<String>,
    pub plan: Vec<String>,
    pub logs: Vec<String>,
    pub error: Option<String>,
}

/// There is no repository, so a push has nothing to do.
struct Pretence;

impl Services for Pretence {
    fn push(&self, _remote: &str, _text: &str) -> Result<()> {
        Ok(())
    }
}

impl Trial {
    pub fn load(config: &Config, file: &Path, overrides: &[Override]) -> Result<Self> {
        let (plugins, name, described) = Plugins::candidate(config, file, overrides)?;
        let is_granted = plugins.standing(&plugins.all[0], &described) == Standing::Granted;
        Ok(Self {
            plugins,
            name,
            described,
            is_granted,
        })
    }

    pub fn commands(&self) -> Vec<DeclaredCommand> {
        self.plugins.present_commands()
    }

    /// Returns the ungranted permissions that reach beyond a throwaway workspace.
    pub fn outside_permissions(&self, script: &Script) -> Vec<Permission> {
        let reaches_out = |permission: &&Permission| match permission {
            _ if self.is_granted => false,
            Permission::ReadPath(_) | Permission::ReadVariable(_) | Permission::Run(_) => true,
            Permission::Http(_) | Permission::SecretHeader { .. } => script.replies.is_none(),
            _ => false,
        };
        self.described
            .manifest
            .permissions
            .iter()
            .filter(reaches_out)
            .cloned()
            .collect()
    }

    pub fn withhold(&mut self, permissions: &[Permission]) {
        self.described
            .manifest
            .permissions
            .retain(|permission| !permissions.contains(permission));
    }

    /// Runs the hooks, and writes their files to the throwaway workspace that `facts` describes.
    pub fn run(
        &self,
        script: &Script,
        facts: &Facts,
        ledger: &mut Ledger,
    ) -> Result<Vec<HookTrial>> {
        let hooks = &self.described.manifest.hooks;
        for hook in &script.hooks {
            ensure!(
                hooks.contains(hook),
                "{} has no {} hook",
                self.name,
                hook.name()
            );
        }
        let mut trials = Vec::new();
        for &hook in hooks
            .iter()
            .filter(|hook| script.hooks.is_empty() || script.hooks.contains(hook))
        {
            let mut adapters_state = String::new();
            for (case, mut input) in self.cases(hook, script, facts, ledger)? {
                input.event.state.clone_from(&adapters_state);
                input.network = script
                    .replies
                    .clone()
                    .map_or(Network::ReadOnly, Network::Canned);
                // An installed plugin of this name keeps its state to itself.
                input.home = Some((String::new(), self.plugins.dirs.clone()));
                let outcome =
                    self.plugins
                        .invoke(&self.plugins.all[0], &self.described, hook, input);
                for action in outcome.plan.iter().flat_map(|plan| &plan.actions) {
                    if let Action::SaveState(state) = action {
                        adapters_state.clone_from(state);
                    }
                }
                let plan = outcome
                    .plan
                    .as_ref()
                    .map(describe)
                    .or_log()
                    .unwrap_or_default();
                let may_write = self
                    .described
                    .manifest
                    .permissions
                    .contains(&Permission::Write);
                let mut after_seeding = Ledger::default();
                let ledger = if hook == Hook::Seed {
                    &mut *ledger
                } else {
                    &mut after_seeding
                };
                let applied = outcome.plan.and_then(|plan| {
                    files::apply(&facts.path, &self.name, may_write, &plan.files, ledger)
                });
                let logs = outcome.logs.iter().map(|line| message(line)).collect();
                trials.push(HookTrial {
                    hook,
                    case,
                    plan,
                    logs,
                    error: applied.err().map(|error| message(&format!("{error:#}"))),
                });
            }
        }
        Ok(trials)
    }

    /// Returns the name and the input of each call of a hook.
    fn cases(
        &self,
        hook: Hook,
        script: &Script,
        facts: &Facts,
        ledger: &Ledger,
    ) -> Result<Vec<(Option<String>, Input)>> {
        let here = Input {
            facts: facts.clone(),
            ..Input::default()
        };
        Ok(match hook {
            Hook::Check => vec![(None, Input::default())],
            Hook::Seed | Hook::PreLaunch => vec![(None, here)],
            Hook::Finalize => vec![(
                None,
                Input {
                    ended: sample_session(ledger),
                    ..here
                },
            )],
            Hook::Source => vec![(
                None,
                Input {
                    poll: Poll {
                        triggers: self.described.manifest.triggers(),
                        since: 0,
                    },
                    ..here
                },
            )],
            Hook::Agent if script.recording.is_empty() => {
                vec![(
                    None,
                    self.step(
                        &Recorded {
                            kind: "launch".into(),
                            ..Recorded::default()
                        },
                        &here,
                    ),
                )]
            }
            Hook::Agent => script
                .recording
                .iter()
                .map(|line| (Some(line.kind.clone()), self.step(line, &here)))
                .collect(),
            Hook::Command => {
                let case = |it: &Invocation| {
                    (
                        Some(it.name.clone()),
                        Input {
                            invocation: it.clone(),
                            services: Some(Arc::new(Pretence)),
                            ..here.clone()
                        },
                    )
                };
                script.invocations.iter().map(case).collect()
            }
            Hook::Observe => {
                let sample = [sample_event()?];
                let events = if script.events.is_empty() {
                    &sample[..]
                } else {
                    &script.events
                };
                let case = |event| {
                    Notice::of(event).map(|notice| {
                        (
                            Some(notice.kind.clone()),
                            Input {
                                notice,
                                ..Input::default()
                            },
                        )
                    })
                };
                events.iter().map(case).collect::<Result<_>>()?
            }
            Hook::Policy => {
                let sample = [ToolCall {
                    kind: "execute".into(),
                    tool: "shell".into(),
                    command: Some("echo hello".into()),
                    ..ToolCall::default()
                }];
                let calls = if script.tool_calls.is_empty() {
                    &sample[..]
                } else {
                    &script.tool_calls
                };
                let case = |call: &ToolCall| {
                    let name = call
                        .command
                        .clone()
                        .unwrap_or_else(|| format!("{} {}", call.kind, call.paths.join(" ")));
                    (
                        Some(message(&name)),
                        Input {
                            tool_call: call.clone().resolved(&facts.launch_path()),
                            ..here.clone()
                        },
                    )
                };
                calls.iter().map(case).collect()
            }
        })
    }

    fn step(&self, line: &Recorded, here: &Input) -> Input {
        Input {
            request: Request {
                command: vec![self.name.clone()],
                prompt: Some("Say hello".into()),
                headless: line.headless,
                hook_command: ["ctask", "__hook", "RUNTIME"].map(String::from).into(),
                private_dir: "RUNTIME/private".into(),
                ..Request::default()
            },
            event: Event {
                kind: line.kind.clone(),
                data: line.data.clone(),
                ..Event::default()
            },
            ..here.clone()
        }
    }
}

fn sample_session(ledger: &Ledger) -> Ended {
    Ended {
        id: "test".into(),
        exit_code: Some(0),
        added: ledger.entries().map(|(path, _)| path.into()).collect(),
        verdict: Some("succeeded".into()),
        asked: vec!["Say hello".into()],
        report: Some("Hello.".into()),
        ..Ended::default()
    }
}

fn sample_event() -> Result<LoggedEvent> {
    let event = json!({
        "id": uuid::Uuid::now_v7(), "time": chrono::Utc::now(), "version": 1, "kind": "task.completed",
        "run": "test", "place": "example", "path": "/example", "task": "t1", "title": "Say hello",
        "result": "completed", "commits": [], "notes": [],
    });
    serde_json::from_value(event).context("the sample event is out of date")
}
