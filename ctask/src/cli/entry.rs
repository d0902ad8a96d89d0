//! The flags of the commands that start a session. Plain comments describe the groups: clap would show a doc comment
//! as the command's own help.

use anyhow::{Result, ensure};

use crate::ops::enter::Entry;
use crate::plugin::{Override, Selection};

// For every session, a shell too.
#[derive(clap::Args)]
pub struct SessionFlags {
    /// Run in this terminal, even in persistent mode
    #[arg(long)]
    direct: bool,
    /// Give a plugin a setting for this command
    #[arg(long = "set", value_name = "NAME.KEY=VALUE")]
    overrides: Vec<Override>,
    /// Skip your own plugins; the bundled ones still run
    #[arg(long)]
    no_plugins: bool,
}

// For a session of an agent.
#[derive(clap::Args)]
pub struct AgentFlags {
    /// Open a shell instead of the agent
    #[arg(long, conflicts_with_all = ["prompt", "args"])]
    shell: bool,
    /// The agent's command line, such as "claude --model opus"
    #[arg(long, short, value_name = "COMMAND")]
    agent: Option<String>,
    /// The agent's first message
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Not available yet
    #[arg(long)]
    container: bool,
    #[command(flatten)]
    session: SessionFlags,
    /// Further arguments for the agent
    #[arg(last = true, value_name = "AGENT-ARGS")]
    args: Vec<String>,
}

impl SessionFlags {
    pub fn into_entry(self) -> Entry {
        Entry { plugins: Selection { overrides: self.overrides, bundled_only: self.no_plugins }, ..Entry::default() }
    }
}

impl AgentFlags {
    pub fn into_entry(self) -> Result<Entry> {
        ensure!(!self.container, "--container is not available yet; leave it out to run on this machine");
        let Self { shell, agent, prompt, args, .. } = self;
        Ok(Entry { shell, agent, prompt: prompt.filter(|text| !text.is_empty()), args, ..self.session.into_entry() })
    }
}
