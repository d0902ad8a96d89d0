//! Keeps the list of hosts that `--all-hosts` asks.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Host;
use crate::config::Dirs;
use crate::storage::{self, Kind};

const VERSION: u32 = 1;

#[derive(Default, Deserialize, Serialize)]
struct Known {
    hosts: Vec<Host>,
}

fn path(dirs: &Dirs) -> PathBuf {
    dirs.config.join("remotes.json")
}

pub fn list(dirs: &Dirs) -> Result<Vec<Host>> {
    Ok(storage::read_json::<Known>(&path(dirs), VERSION)?
        .unwrap_or_default()
        .hosts)
}

pub fn set(dirs: &Dirs, host: &Host, is_known: bool) -> Result<()> {
    fs_err::create_dir_all(&dirs.config)?;
    let change = |known: &mut Known| {
        known.hosts.retain(|other| other != host);
        known.hosts.extend(is_known.then(|| host.clone()));
    };
    dirs.locks()
        .rewrite_json(&path(dirs), Kind::Document, VERSION, change)
        .map(drop)
}
