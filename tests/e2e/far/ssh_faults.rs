//! Tasks on a real sshd, when links, hosts and ctask itself fail.

use super::{CLEAN, RUN, assert_nothing_left, equip, pair};
use crate::needs;
use crate::runner::{add_task, commits};
use crate::support::hosts::{Pair, SSHD, start_host};
use crate::support::{Sandbox, assert_has, is_running, signal, wait_until};

const SLOW: &str = "echo started >>~/starts; touch early; waiter slow; echo $HOME >late";

fn cut_link(near: &Sandbox) {
    let carrier = near.out("tail -n 1 ~/links").trim().parse().unwrap();
    signal(carrier, rustix::process::Signal::KILL);
}

fn await_result(host: &Sandbox) {
    wait_until("the result waits", || {
        host.sh("ls ~/.local/share/ctask/jobs/*/report.json").code == Some(0)
    });
}

#[test]
fn a_dropped_link_is_made_again() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &pair();
    add_task(near, "A", SLOW, &[]);
    let run = near.start(&RUN);
    far.await_line("slow.pid");
    near.write("far.down", "");
    cut_link(near);
    far.write("slow.stop", "");
    await_result(far);
    near.out("rm ~/far.down");
    run.finish().exits(0);
    assert_eq!(commits(near), ["A early late"]);
    assert_eq!(far.read("starts"), "started\n");
    assert_nothing_left(near, far);
}

#[test]
fn the_next_run_collects_what_a_killed_one_left() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &pair();
    add_task(near, "A", SLOW, &[]);
    let run = near.start(&RUN);
    far.await_line("slow.pid");
    drop(run);
    far.write("slow.stop", "");
    await_result(far);
    near.ok(&["clean", "--merged"]);
    near.ok(&["run", "--tasks"]);
    assert_eq!(commits(near), ["A early late"]);
    assert_eq!(far.read("starts"), "started\n");
    assert!(!near.exists("starts"));
    assert_nothing_left(near, far);
}

#[test]
fn stopping_brings_the_work_here_and_leaves_nothing_there() {
    needs!("ssh", SSHD);
    for is_killed in [false, true] {
        let Pair { near, far, .. } = &pair();
        add_task(
            near,
            "A",
            "[ -e early ] || { touch early; waiter slow; exit 1; }; touch late",
            &[],
        );
        let run = near.start(&RUN);
        let agent = far.await_line("slow.pid").parse().unwrap();
        // Letting go of it kills it.
        let run = (!is_killed).then_some(run);
        near.ok(&["run", "--stop"]);
        run.map(crate::support::Background::finish);
        assert!(!is_running(agent));
        assert_nothing_left(near, far);
        near.ok(&RUN);
        assert_eq!(commits(near), ["A early late"]);
    }
}

#[test]
fn a_lost_hosts_task_starts_elsewhere_and_its_first_try_never_lands() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &pair();
    let (second, _sshd) = start_host(near, "second");
    equip(&second, near);
    second.write("slow.stop", "");
    near.configure("host_timeout = '10s'");
    add_task(near, "A", SLOW, &[]);
    let run = near.start(&[&RUN[..], &["--on", "ssh:second"]].concat());
    far.await_line("slow.pid");
    near.write("far.down", "");
    cut_link(near);
    run.finish().exits(0).says("was lost on ssh:far");
    assert_eq!(near.read("repo/late").trim(), second.home.to_str().unwrap());

    far.write("slow.stop", "");
    await_result(far);
    near.out("rm ~/far.down");
    near.sh(CLEAN).exits(0).says("first-try");
    assert_eq!(commits(near), ["A early late"]);
    assert_has(
        &near.out("git show $(git branch --list '*first-try'):late"),
        far.home.to_str().unwrap(),
    );
    assert_nothing_left(near, far);
}

#[test]
fn a_host_that_is_down_is_left_out_with_one_warning() {
    needs!("ssh", SSHD);
    let Pair { near, .. } = &pair();
    near.write("second.down", "");
    add_task(near, "A", "touch a", &[]);
    add_task(near, "B", "touch b", &[]);
    let output = near.ok(&[&RUN[..], &["--on", "ssh:second", "--jobs", "2"]].concat());
    assert_eq!(output.warnings().len(), 1);
    assert_has(output.warnings()[0], "ssh:second cannot be reached");
    assert_eq!(commits(near).len(), 2);
}
