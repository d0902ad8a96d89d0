//! Tasks that run on other machines.

mod kubernetes;
mod ssh;
mod ssh_faults;

use crate::runner::with_shell_agent;
use crate::support::Sandbox;
use crate::support::hosts::{Pair, install_ctask};

const RUN: [&str; 4] = ["run", "--tasks", "--on", "ssh:far"];
const CLEAN: &str = "ctask clean $(ctask clean | grep -o 'ctask-[0-9a-f]\\{16\\}')";

fn pair() -> Pair {
    let pair = Pair::around(with_shell_agent());
    equip(&pair.far, &pair.near);
    pair
}

fn equip(host: &Sandbox, near: &Sandbox) {
    install_ctask(host);
    host.out(&format!(
        "cp {0}/bin/agent {0}/bin/waiter bin/",
        near.home.display()
    ));
}

#[track_caller]
fn assert_nothing_left(near: &Sandbox, host: &Sandbox) {
    assert_eq!(host.sh("ls -A ~/.local/share/ctask/jobs").stdout, "");
    assert_eq!(near.sh("ls -A ~/.local/share/ctask/postings").stdout, "");
}
