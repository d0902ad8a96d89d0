//! The flags of the commands that start a session. The groups have plain comments, because clap
//! would show a doc comment as the command's own help.

use anyhow::{Result, ensure};

use super::App;
use crate::isolation::Choice;
use crate::ops::enter::EnterOptions;
use crate::plugin::{Override, Selection};
use crate::process;
use crate::session::{AgentMode, Handoff, Mode};

const PROMPT_LIMIT: usize = 16 << 20;

#[derive(Clone, clap::Args)]
pub struct PluginFlags {
    /// Give a plugin a setting for this command
    #[arg(long = "set", value_name = "NAME.KEY=VALUE")]
    overrides: Vec<Override>,
    /// Skip your own plugins; the bundled ones still run
    #[arg(long)]
    no_plugins: bool,
}

#[derive(clap::Args)]
pub struct IsolationFlags {
    /// Isolate the work with bubblewrap
    #[arg(long, conflicts_with_all = ["container", "image", "no_isolation"])]
    sandbox: bool,
    /// Isolate the work in a podman or Docker container
    #[arg(long, conflicts_with = "no_isolation")]
    container: bool,
    /// The container's image [default: that of devcontainer.json]
    #[arg(long, value_name = "NAME", conflicts_with = "no_isolation")]
    image: Option<String>,
    /// Isolate nothing, whatever the workspace or the settings say
    #[arg(long)]
    no_isolation: bool,
}

impl IsolationFlags {
    /// Returns `earlier` if no flag was given.
    pub fn or(self, earlier: Choice) -> Choice {
        match self {
            Self { sandbox: true, .. } => Choice::Sandbox,
            Self {
                no_isolation: true, ..
            } => Choice::Off,
            Self {
                container: false,
                image: None,
                ..
            } => earlier,
            Self { image, .. } => Choice::Container { image },
        }
    }
}

// These flags apply to every session, including a shell.
#[derive(clap::Args)]
pub struct SessionFlags {
    /// Run in this terminal, even in persistent mode
    #[arg(long)]
    direct: bool,
    /// Start a persistent session in tmux, and return at once
    #[arg(long, short, conflicts_with = "direct")]
    detach: bool,
    #[command(flatten)]
    isolation: IsolationFlags,
    #[command(flatten)]
    plugins: PluginFlags,
}

// These flags apply to a session that runs an agent.
#[derive(clap::Args)]
pub struct AgentFlags {
    /// Open a shell instead of the agent
    #[arg(long, conflicts_with_all = ["prompt", "args", "mode", "allow"])]
    shell: bool,
    /// The agent's command line, such as "claude --model opus"; `new` makes a workspace for each one
    #[arg(long, short, value_name = "COMMAND")]
    agent: Vec<String>,
    /// Drive the agent through this adapter plugin, such as acp
    #[arg(long, value_name = "NAME", conflicts_with = "shell")]
    adapter: Option<String>,
    /// The agent's first message; `-` reads it from stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Run the prompt with no terminal, print the final report, and exit 1 if the run failed
    #[arg(long, conflicts_with_all = ["detach", "shell"])]
    headless: bool,
    /// Let the agent edit without asking, only plan, plan and then edit, or in isolation do anything
    #[arg(long)]
    mode: Option<AgentMode>,
    /// Let the agent run this command without asking
    #[arg(long, value_name = "COMMAND")]
    allow: Vec<String>,
    /// Start the agent with no handoff at all
    #[arg(long)]
    no_handoff: bool,
    /// Leave tasks out of the handoff
    #[arg(long)]
    no_tasks: bool,
    /// Put this session's unfinished tasks first, copying them if they are another project's
    #[arg(long, value_name = "SESSION", conflicts_with_all = ["no_tasks", "shell"], add = super::session::ids())]
    tasks_from: Option<String>,
    #[command(flatten)]
    session: SessionFlags,
    /// Further arguments for the agent
    #[arg(last = true, value_name = "AGENT-ARGS")]
    args: Vec<String>,
}

impl PluginFlags {
    pub fn into_selection(self) -> Selection {
        Selection {
            overrides: self.overrides,
            bundled_only: self.no_plugins,
        }
    }
}

impl SessionFlags {
    pub fn into_options(self, app: &App) -> EnterOptions {
        let mode = self
            .direct
            .then_some(Mode::Direct)
            .or(self.detach.then_some(Mode::Persistent));
        EnterOptions {
            mode,
            detach: self.detach,
            isolation: self.isolation.or(Choice::AsBefore),
            keeps_off_stdout: app.json,
            plugins: self.plugins.into_selection(),
            ..EnterOptions::default()
        }
    }
}

impl AgentFlags {
    /// Takes the agents away, if more than one was named.
    pub fn take_several_agents(&mut self) -> Vec<String> {
        if self.agent.len() > 1 {
            std::mem::take(&mut self.agent)
        } else {
            Vec::new()
        }
    }

    pub fn into_options(mut self, app: &App) -> Result<EnterOptions> {
        ensure!(
            self.agent.len() < 2,
            "only `ctask new` takes several agents"
        );
        let is_piped = self.prompt.as_deref() == Some("-");
        let prompt = self
            .prompt
            .map(|text| super::text_or_stdin(&text, PROMPT_LIMIT))
            .transpose()?;
        ensure!(
            !is_piped || prompt.as_ref().is_some_and(|text| !text.trim().is_empty()),
            "standard input has no prompt"
        );
        if is_piped {
            process::read_from_terminal_again();
        }

        let entering = self.session.into_options(app);
        Ok(EnterOptions {
            shell: self.shell,
            agent: self.agent.pop(),
            adapter: self.adapter,
            args: self.args,
            prompt: prompt.filter(|text| !text.is_empty()),
            agent_mode: self.mode,
            allowed_commands: self.allow,
            handoff: Handoff {
                last_session: !self.no_handoff,
                tasks: self.tasks_from.is_some() || !(self.no_handoff || self.no_tasks),
                tasks_from: self.tasks_from,
                memory: !self.no_handoff,
                session: None,
            },
            mode: self.headless.then_some(Mode::Headless).or(entering.mode),
            ..entering
        })
    }
}
