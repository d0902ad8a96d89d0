//! Works out the command that starts a session: the user's, changed by pre-launch plugins and then
//! by the adapter.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};

use crate::config::Config;
use crate::isolation::{self, Errand, Need, Policy, Purpose, Zone};
use crate::memory::Owner;
use crate::plugin::{Facts, Plugins, Request};
use crate::secrets::{self, KeyFile};
use crate::session::agent::continuation::Continuation;
use crate::session::agent::driver::Driver;
use crate::session::agent::input::AgentInput;
use crate::session::agent::output::Listener;
use crate::session::agent::preflight::{adapter_of, mode_needs_adapter};
use crate::session::briefing::Briefer;
use crate::session::record::essence::REPORT_CHARS;
use crate::session::record::history::History;
use crate::session::record::progress::{Effects, Progress, Verdict};
use crate::session::record::progress::{change_progress, read_progress, write_progress};
use crate::session::spec::{AgentMode, AgentSpec, Mode, Spec};
use crate::session::variables::{ID_VARIABLE, VARIABLES};
use crate::storage::{self, Kind};
use crate::workspace::INSTRUCTIONS_FILE;
use crate::{event, exit, process};

const INSTRUCTIONS_LIMIT: u64 = 1 << 20;

/// Holds what stays the same if the adapter starts the agent more than once.
pub struct Launcher {
    pub driver: Option<Driver>,
    /// The next command, without the wrapper.
    command: Vec<String>,
    wrapper: Vec<String>,
    /// The variables that the agent gets on top of ctask's own environment.
    pub env: BTreeMap<String, String>,
    input: Option<String>,
    /// What the adapter first says to an agent that it talks to over standard input.
    first_words: Option<String>,
    working_dir: PathBuf,
    runtime_dir: PathBuf,
    headless: bool,
    /// These take in the output of the headless launch that is under way.
    listeners: Vec<Listener>,
    /// The name under which a headless agent's steps are shown, if they are.
    pub shown_as: Option<String>,
    pub keeps_off_stdout: bool,
    zone: Option<Zone>,
    /// What the adapter has said that its agent needs in isolation.
    needs: Vec<Need>,
}

impl Launcher {
    /// Runs the pre-launch hooks and the adapter's first step. Only `runtime_dir` is written to.
    pub fn prepare(
        config: &Config,
        plugins: &Plugins,
        spec: &Spec,
        id: &str,
        runtime_dir: &Path,
    ) -> Result<Self> {
        let mut facts = Facts {
            agent: spec.agent_name(),
            env: spec.site.variables(),
            ..spec.site.facts.clone()
        };
        let changes = plugins.pre_launch(&facts)?;
        facts.env.extend(
            spec.agent
                .iter()
                .flat_map(|agent| agent.env.clone())
                .chain(changes.env),
        );
        facts.env.insert(ID_VARIABLE.into(), id.into());
        let mut launcher = Self {
            driver: None,
            command: vec![process::interactive_shell()],
            wrapper: changes.wrapper,
            env: facts.env.clone(),
            input: None,
            first_words: None,
            working_dir: spec.site.launch_path(),
            runtime_dir: runtime_dir.into(),
            headless: spec.mode == Mode::Headless,
            listeners: Vec::new(),
            shown_as: None,
            keeps_off_stdout: false,
            zone: Zone::around(spec.site.dir())?,
            needs: Vec::new(),
        };
        let Some(agent) = &spec.agent else {
            if launcher.is_in_image() {
                launcher.command = ["/bin/sh", "-c", "exec $(command -v bash || echo sh)"]
                    .map(String::from)
                    .into();
            }
            return Ok(launcher);
        };
        ensure!(
            launcher.zone.is_some() || agent.is_in_pod || agent.mode != Some(AgentMode::Auto),
            AgentMode::AUTO_REFUSAL
        );
        let mut request = launcher.request(config, spec, agent, id)?;
        // The plugins' arguments go before any `--` in the user's command.
        let flags_end = request
            .command
            .iter()
            .position(|arg| arg == "--")
            .unwrap_or(request.command.len());
        request.command.splice(flags_end..flags_end, changes.args);
        let briefer = Briefer {
            handoff: agent.handoff.clone(),
            context: [changes.context, agent.context.clone()]
                .concat()
                .join("\n\n"),
        };
        request.briefing = briefer.compose(&config.dirs, &spec.site, None);

        let Some(adapter) = adapter_of(plugins, agent)? else {
            launcher.run_as_it_is(agent, request)?;
            return Ok(launcher);
        };
        if !adapter.policies.is_empty() {
            request.policy_command = Some(vec![
                request.hook_command[0].clone(),
                "__policy".into(),
                runtime_dir.to_string_lossy().into(),
            ]);
        }
        let history = History::of(&config.dirs, &spec.site.history);
        let (continuation, progress) = agent
            .resume
            .as_ref()
            .and_then(|id| Continuation::of(&history, id))
            .unzip();
        // A command of the agent's own starts no turn.
        let is_message = |prompt: &String| !prompt.starts_with(['/', '!']);
        let progress = Progress {
            has_prompt_ahead: agent.prompt.as_ref().is_some_and(is_message),
            ..progress.unwrap_or_default()
        };
        write_progress(runtime_dir, &progress)?;
        let driver = Driver::create(
            runtime_dir,
            config,
            adapter,
            facts,
            request,
            briefer,
            continuation,
        )?;
        let driver = launcher.driver.insert(driver);
        let effects = driver.step(plugins, "launch", String::new())?;
        if !launcher.follow(effects)? {
            bail!(
                "plugin {}, agent hook: it gave no command to run",
                agent.adapter_name()
            );
        }
        Ok(launcher)
    }

    /// Prepares the launch of an agent that has no adapter.
    fn run_as_it_is(&mut self, agent: &AgentSpec, request: Request) -> Result<()> {
        if let Some(reason) = mode_needs_adapter(&agent.name(), agent.mode) {
            bail!(reason);
        }
        let mut progress = Progress::default();
        if let Some(prompt) = &request.prompt {
            progress.essence.ask(&secrets::masked(prompt));
            write_progress(&self.runtime_dir, &progress)?;
        }
        self.command = request.command.into_iter().chain(request.prompt).collect();
        if !request.briefing.is_empty() {
            let path = request.private_dir.join("briefing.md");
            storage::create_private_dir(&request.private_dir)?;
            storage::replace(&path, Kind::Private, request.briefing)?;
            self.env
                .insert("CTASK_BRIEFING_FILE".into(), path.to_string_lossy().into());
        }
        Ok(())
    }

    fn request(
        &self,
        config: &Config,
        spec: &Spec,
        agent: &AgentSpec,
        id: &str,
    ) -> Result<Request> {
        let (ctask, private_dir) = match &self.zone {
            Some(zone) => (isolation::CTASK.into(), zone.shown_dir().join(id)),
            None => (process::own_path()?, self.runtime_dir.join("private")),
        };
        let instructions = spec.site.dir().join(INSTRUCTIONS_FILE);
        let instructions = spec
            .site
            .is_workspace
            .then(|| storage::read_bytes(&instructions, INSTRUCTIONS_LIMIT));
        Ok(Request {
            command: agent.own_command(),
            prompt: agent.prompt.clone(),
            headless: self.headless,
            mode: agent.mode.map(|mode| mode.name().into()),
            resume: agent.resume.clone(),
            allowed_commands: agent.allowed_commands.clone(),
            instructions: String::from_utf8_lossy(
                &instructions.transpose()?.flatten().unwrap_or_default(),
            )
            .into(),
            hook_command: vec![
                ctask.clone(),
                "__hook".into(),
                self.runtime_dir.to_string_lossy().into(),
            ],
            mcp_command: config.mcp.then(|| {
                // The details go in arguments, because some agents give their MCP servers no
                // environment.
                let owner = Owner::running_schedule().map(|owner| format!("--memory={}", owner.0));
                let words = [
                    &ctask,
                    "mcp",
                    "--session",
                    id,
                    "--dir",
                    &self.working_dir.to_string_lossy(),
                ];
                let keys =
                    KeyFile::of_this_run().map(|file| format!("--mask={}", file.path().display()));
                words
                    .map(String::from)
                    .into_iter()
                    .chain(owner)
                    .chain(keys)
                    .collect()
            }),
            status_command: config.statusline.then(|| vec![ctask, "statusline".into()]),
            private_dir,
            isolated_home: self.zone.as_ref().map(Zone::home),
            ..Request::default()
        })
    }

    /// Applies the effects of an adapter's step, and tells whether they include a launch.
    fn follow(&mut self, effects: Effects) -> Result<bool> {
        if let Some(reason) = effects.unsupported {
            bail!("{reason}");
        }
        effects.warnings.iter().for_each(event::warn);
        let Some(command) = effects.command else {
            return Ok(false);
        };
        if let Some(Driver { adapter, .. }) =
            self.driver.as_ref().filter(|_| !effects.enforces_policy)
            && let Some(policy) = adapter.policies.first()
        {
            bail!(
                "the {} adapter cannot enforce the {1} plugin's policy; to start without that, pass --set {1}.enabled=false",
                adapter.name(),
                policy.name
            );
        }
        self.command = command;
        self.first_words = effects.written_input;
        self.input = effects.input;
        self.env.extend(effects.env);
        self.needs = effects.needs;
        Ok(true)
    }

    /// Tells the adapter how the agent ended, and says whether to start it again.
    pub fn after_exit(&mut self, plugins: &Plugins, code: i32) -> Result<bool> {
        self.listeners.drain(..).try_for_each(Listener::finish)?;
        let Some(driver) = &self.driver else {
            return Ok(false);
        };

        let effects = driver.step(plugins, "exit", code.to_string())?;
        // An agent that has asked something must not be told to go ahead. Its turn has ended well.
        if effects.command.is_some() && read_progress(&self.runtime_dir).account.question.is_some()
        {
            return change_progress(&self.runtime_dir, |progress| {
                progress.account.verdict = Some(Verdict::Succeeded);
                Ok(false)
            });
        }
        self.follow(effects)
    }

    pub fn command_line(&self) -> Vec<String> {
        [self.wrapper.as_slice(), &self.command].concat()
    }

    /// Returns the pipe for a headless agent's standard output. Without an adapter, the end of that
    /// output is the agent's report.
    fn listen(&mut self, mut input: Option<AgentInput>) -> Result<std::io::PipeWriter> {
        let driver = self.driver.clone();
        let dir = self.runtime_dir.clone();
        let shown_as = self.shown_as.clone();
        let (listener, pipe) = Listener::start(&self.runtime_dir, move |output| {
            if let Some(driver) = driver {
                return driver.read_output(output, |effects| {
                    effects.warnings.iter().for_each(event::warn);
                    for (source, text) in shown_as.iter().cycle().cloned().zip(effects.shown) {
                        event::emit(event::Event::AgentStep { source, text });
                    }
                    input
                        .iter()
                        .zip(effects.written_input)
                        .for_each(|(input, text)| input.write(text));
                    if effects.closes_input {
                        input = None;
                    }
                });
            }
            let report = secrets::masked_tail(output, REPORT_CHARS)?;
            change_progress(&dir, |progress| {
                progress.essence.report(&report);
                Ok(())
            })
        })?;
        self.listeners.push(listener);
        Ok(pipe)
    }

    fn is_in_image(&self) -> bool {
        Policy::brings_programs(self.zone.as_ref().map(|zone| &zone.policy))
    }

    fn find_program(&self, name: &str) -> Result<PathBuf> {
        if self.zone.is_some() {
            return Ok(name.into());
        }
        let path = self
            .env
            .get("PATH")
            .map(Into::into)
            .or_else(|| std::env::var_os("PATH"));
        let found = which::which_in(name, path, &self.working_dir);
        found.map_err(|_| exit::error(exit::AGENT_NOT_FOUND, format!("command not found: {name}")))
    }

    pub fn command(&mut self) -> Result<Command> {
        let words = self.command_line();
        let mut command = Command::new(self.find_program(&words[0])?);
        for variable in VARIABLES {
            command.env_remove(variable);
        }
        command
            .args(&words[1..])
            .current_dir(&self.working_dir)
            .env("PWD", &self.working_dir)
            .envs(&self.env);
        let mut errand = Errand::new(Purpose::Work);
        errand.needs.clone_from(&self.needs);
        errand.session = Some(self.runtime_dir.clone());
        let mut command = isolation::confine(command, errand)?;
        if self.keeps_off_stdout {
            command.stdout(process::to_standard_error());
        }
        if self.headless {
            let (input, pipe) = self
                .first_words
                .take()
                .map(AgentInput::open)
                .transpose()?
                .unzip();
            command
                .stdout(self.listen(input)?)
                .stdin(pipe.map_or(Stdio::null(), Stdio::from));
            // Without an adapter, this may be the only sign that the agent is at work.
            if self.driver.is_none() && self.shown_as.is_some() {
                let (listener, pipe) =
                    Listener::start(&self.runtime_dir, process::copy_to_standard_error)?;
                self.listeners.push(listener);
                command.stderr(pipe);
            }
            if let Some(input) = &self.input {
                let path = self.runtime_dir.join("input");
                storage::replace(&path, Kind::Private, input)?;
                command.stdin(fs_err::File::open(path)?.into_parts().0);
            }
        }
        Ok(command)
    }
}
