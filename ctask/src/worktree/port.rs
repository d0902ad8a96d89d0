//! Gives each worktree ten ports of its own, so that their servers do not collide.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};

use super::Worktree;
use crate::config::Dirs;
use crate::git::{Checkout, RepoPath};
use crate::logging::OrLog;
use crate::storage::{self, Kind};

pub const PORT_VARIABLE: &str = "CTASK_PORT";
/// Common servers listen below these, and the system hands out ports above them.
const PORTS: Range<u16> = 20_000..32_000;
const BLOCK: u16 = 10;
/// It is in the worktree's git directory, and so moves and goes with the worktree.
const PORT_FILE: &str = "ctask-port";

/// Returns the first port of the worktree whose root this is.
pub fn port_of(root: &Path) -> Option<u16> {
    let file = Checkout::at(root)?.git_dir.join(PORT_FILE);
    std::fs::read_to_string(file)
        .or_log()?
        .trim()
        .parse()
        .or_log()
}

impl Worktree {
    /// Returns the worktree's first port, and chooses one if it has none yet.
    pub fn reserve_port(&self, dirs: &Dirs) -> Result<u16> {
        if let Some(port) = port_of(&self.path) {
            return Ok(port);
        }
        self.check_link()?;
        let checkout = Checkout::at(&self.path).context("the worktree is gone")?;
        let registry = dirs.data.join("ports");
        let _turn = dirs.locks().acquire(&registry)?;
        let entry = |port: u16| registry.join(port.to_string());
        let port = PORTS
            .step_by(BLOCK.into())
            .find(|&port| !is_reserved(&entry(port), port) && (port..port + BLOCK).all(is_free))
            .context("no ten ports in a row are free for the worktree")?;
        storage::create_private_dir(&registry)?;
        let holders =
            [&checkout.git_dir, &self.path].map(|path| path.as_os_str().as_encoded_bytes());
        storage::replace(&entry(port), Kind::Private, holders.join(&0))?;
        storage::replace(
            &checkout.git_dir.join(PORT_FILE),
            Kind::Transient,
            port.to_string(),
        )?;
        Ok(port)
    }
}

/// An entry names a worktree's git directory and its root, because either one may be moved. It
/// lapses by itself, however the worktree goes.
fn is_reserved(entry: &Path, port: u16) -> bool {
    let holders = RepoPath::split(&std::fs::read(entry).or_log().unwrap_or_default());
    let [git_dir, root] = &holders[..] else {
        return false;
    };
    let noted = std::fs::read_to_string(git_dir.as_path().join(PORT_FILE));
    noted.is_ok_and(|noted| noted == port.to_string()) || port_of(&root.as_path()) == Some(port)
}

fn is_free(port: u16) -> bool {
    let addresses: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    // Any other error means that the machine lacks that kind of address.
    let is_in_use = |address| {
        TcpListener::bind((address, port)).is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
    };
    !addresses.into_iter().any(is_in_use)
}
