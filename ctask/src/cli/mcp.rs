//! The `ctask mcp` command, which serves ctask's tools to an agent over MCP.

use std::path::PathBuf;

use anyhow::Result;

use crate::config::Dirs;
use crate::mcp::Server;
use crate::memory::Owner;
use crate::secrets::KeyFile;
use crate::{exit, session, ui};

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

/// Calls one tool for an agent on another machine. Its arguments are on standard input.
pub fn call_tool(args: &[std::ffi::OsString]) -> Result<i32> {
    let name = args
        .first()
        .and_then(|name| name.to_str())
        .unwrap_or_default();
    let server = Server {
        dirs: Dirs::find()?,
        dir: std::env::current_dir()?,
        memory: Owner::running_schedule(),
        session: session::current_id(),
    };
    let reply = server.call(name, serde_json::from_reader(std::io::stdin())?);
    let code = if reply.is_ok() {
        exit::SUCCESS
    } else {
        exit::FAILURE
    };
    ui::print(reply.unwrap_or_else(|error| format!("{error:#}"))).map(|()| code)
}
