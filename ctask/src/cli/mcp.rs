use std::path::PathBuf;

use anyhow::Result;

use crate::config::Dirs;
use crate::mcp::Server;
use crate::session;

#[derive(clap::Args)]
pub struct Args {
    /// Serve the project in this directory
    #[arg(long, short = 'C', default_value = ".")]
    dir: PathBuf,
    /// The session that calls are made for [default: $CTASK_SESSION]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
}

pub fn run(args: Args) -> Result<()> {
    let dir = fs_err::canonicalize(args.dir)?;
    Server { dirs: Dirs::find()?, dir, session: args.session.or_else(session::current_id) }.serve_stdio()
}
