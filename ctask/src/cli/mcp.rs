//! The `ctask mcp` command, which serves ctask's tools to an agent over MCP.

use std::path::PathBuf;

use anyhow::Result;

use crate::config::Dirs;
use crate::mcp::Server;
use crate::memory::Owner;
use crate::secrets::KeyFile;
use crate::session;

#[derive(clap::Args)]
pub struct Args {
    /// Serve the project in this directory
    #[arg(long, short = 'C', default_value = ".")]
    dir: PathBuf,
    /// The session that calls are made for [default: $CTASK_SESSION]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Serve the memory of this owner, as `ctask memory list --all` shows it
    #[arg(long, value_name = "OWNER")]
    memory: Option<String>,
    /// Keep the secrets in this env file out of tasks and memory
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let dir = fs_err::canonicalize(args.dir)?;
    if let Some(file) = args.mask {
        KeyFile::at(file).learn();
    }
    let memory = args.memory.map(Owner).or_else(Owner::running_schedule);
    Server {
        dirs: Dirs::find()?,
        dir,
        memory,
        session: args.session.or_else(session::current_id),
    }
    .serve_stdio()
}
