//! Every command that writes, killed part-way, on a full disk and in a read-only directory.
//! Afterwards each store holds the old state or the new, nothing that was acknowledged is missing,
//! and the next command works.
//!
//! `CTASK_TEST_KILLS` is how often each command is killed, and `CTASK_TEST_SEED` picks other moments.

mod cases;

use std::collections::HashMap;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::needs;
use crate::support::{Sandbox, fixture};

/// The kill comes as one of these begins. Each change to the disk is one of them, or has one right
/// after it.
const SYSTEM_CALLS: &str = "close,write,pwrite64,fsync,fdatasync,ftruncate,flock,wait4,/^(rename|unlink|mkdir|link|rmdir|clone)";

struct Case {
    set_up: &'static str,
    /// ctask's arguments.
    command: &'static str,
    /// A script for each store, which prints its state with no ids or times.
    stores: &'static [&'static str],
    /// A script that must work after the fault, whatever the state; `None` to run the command again
    /// if it did not take effect. Either must lead to the new state.
    recover: Option<&'static str>,
}

/// A sandbox with all that ctask writes under `~/disk`, which each trial gets afresh.
struct Rig {
    sandbox: Sandbox,
    case: Case,
    old: Vec<String>,
    new: Vec<String>,
}

impl Rig {
    fn new(case: Case) -> Self {
        let mut sandbox = Sandbox::new();
        let disk = sandbox.home.join("disk");
        for (name, dir) in [
            ("XDG_DATA_HOME", "data"),
            ("XDG_CONFIG_HOME", "config"),
            ("CTASK_ROOT", "work/spaces"),
        ] {
            sandbox.set(name, disk.join(dir));
        }
        sandbox.set("PLUGIN", fixture("trusted"));
        sandbox.set("CTASK_AGENT", "agent");
        sandbox.set("CTASK_NOTIFY_COMMAND", "true");
        sandbox.program("agent", r#"echo work >"${1:-session}.txt""#);
        sandbox.enter_new_repository();
        sandbox.cwd.clear();
        sandbox.out("mkdir -p disk/work disk/config; mv repo disk/work; mv .local/share disk/data");
        sandbox.out(&format!(
            "cd disk/work/repo; {}; cp -a ~/disk ~/pristine",
            case.set_up
        ));
        let mut rig = Self {
            sandbox,
            case,
            old: Vec::new(),
            new: Vec::new(),
        };
        rig.old = rig.observe();
        rig.reset();
        rig.sandbox
            .out(&rig.command(&format!("strace -o ~/trace -e 'trace={SYSTEM_CALLS}'")));
        rig.new = rig.observe();
        assert!(
            rig.old.iter().zip(&rig.new).all(|(old, new)| old != new),
            "a store did not change: {:?}",
            rig.new
        );
        rig
    }

    fn command(&self, wrapper: &str) -> String {
        format!("cd ~/disk/work/repo; {wrapper} ctask {}", self.case.command)
    }

    fn reset(&self) {
        self.sandbox.out("rm -rf disk; cp -a pristine disk");
    }

    fn observe(&self) -> Vec<String> {
        let state = |script: &&str| {
            let output = self
                .sandbox
                .command(
                    "bash",
                    &[
                        "-eo",
                        "pipefail",
                        "-c",
                        &format!("cd disk/work/repo; {script}"),
                    ],
                )
                .output();
            let output = output.unwrap();
            let complaint = String::from_utf8_lossy(&output.stderr);
            let is_sound = output.status.success() && !complaint.contains("warning");
            if is_sound {
                String::from_utf8_lossy(&output.stdout).into()
            } else {
                format!("UNREADABLE: {complaint}")
            }
        };
        self.case.stores.iter().map(state).collect()
    }

    /// `script` runs the command with the fault, and ends with its exit code. Returns whether the command failed.
    fn trial(&self, fault: &str, script: &str) -> bool {
        self.reset();
        let output = self.sandbox.sh(script);
        let (found, has_failed) = (self.observe(), output.code != Some(0));
        let context = format!("ctask {}, {fault}: {output:?}", self.case.command);
        assert!(
            !output.stderr.contains("panicked") && output.code != Some(99),
            "{context}"
        );
        for ((found, old), new) in found.iter().zip(&self.old).zip(&self.new) {
            assert!(
                found == new || found == old && has_failed,
                "{context}\nold: {old}\nnew: {new}\nfound: {found}"
            );
        }
        let recovery = match self.case.recover {
            Some(script) => format!("cd disk/work/repo; {script}"),
            None if found != self.new => self.command(""),
            None => return has_failed,
        };
        let recovered = self.sandbox.sh(&recovery);
        assert_eq!(
            (recovered.code, &self.observe()),
            (Some(0), &self.new),
            "{context}\nthen: {recovered:?}"
        );
        has_failed
    }

    fn kill(&self) {
        let setting = |name, default| {
            std::env::var(name).map_or(default, |value: String| value.parse().unwrap())
        };
        let (kills, seed): (u8, u8) = (
            setting("CTASK_TEST_KILLS", 3),
            setting("CTASK_TEST_SEED", 0),
        );
        let (trace, mut counts) = (self.sandbox.read("trace"), HashMap::new());
        let calls = trace
            .lines()
            .filter_map(|line| line.split_once('('))
            .map(|(call, _)| call);
        let mut moments: Vec<_> = calls
            .map(|call| {
                (
                    call,
                    *counts.entry(call).and_modify(|n| *n += 1).or_insert(1),
                )
            })
            .collect();
        let (mut random, mut killed) = (TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]), 0);
        while killed < kills && !moments.is_empty() {
            let (call, number) = moments.swap_remove(random.random_range(..moments.len()));
            let strace = format!(
                "strace -o /dev/null -e trace={call} -e inject={call}:signal=KILL:when={number}"
            );
            killed += u8::from(self.trial(
                &format!("killed at {call} {number}"),
                &self.command(&strace),
            ));
        }
        assert!(killed > 0);
        println!("killed {killed} times: ctask {}", self.case.command);
    }

    /// Runs `prepare` and then the command, with mounts that nothing else sees. A failure to
    /// prepare exits with 99.
    fn trial_with_mounts(&self, fault: &str, prepare: &str, afterwards: &str) -> bool {
        let script = format!(
            "(set -e; {prepare}); [ $? = 0 ] || exit 99; ({}); code=$?; {afterwards}; exit $code",
            self.command("")
        );
        self.sandbox.write("mounted", script);
        let keep = "[ ! -e after ] || { rm -rf disk; mv after disk; }";
        self.trial(
            fault,
            &format!(
                "code=0; unshare --map-root-user --mount sh mounted || code=$?; {keep}; exit $code"
            ),
        )
    }

    fn fill_disk(&self) {
        let is_thorough = std::env::var_os("CTASK_TEST_KILLS").is_some();
        let rooms: &[_] = if is_thorough {
            &[0, 4, 8, 12, 16, 20, 24, 32, 40, 48, 64, 96]
        } else {
            &[0, 12]
        };
        for kilobytes in rooms {
            let prepare = format!(
                "mount -t tmpfs -o size=16m disk disk; cp -a pristine/. disk; head -c {kilobytes}k /dev/zero >disk/room; \
                 cat /dev/zero >disk/filler 2>/dev/null || rm disk/room"
            );
            self.trial_with_mounts(
                &format!("{kilobytes} KB free"),
                &prepare,
                "rm disk/filler; cp -a disk after",
            );
        }
    }

    fn forbid_writing(&self) {
        let fails_in = |dir: &&str| {
            let prepare =
                format!("mount --bind disk/{dir} disk/{dir}; mount -o remount,bind,ro disk/{dir}");
            self.trial_with_mounts(&format!("{dir} is read-only"), &prepare, "true")
        };
        assert_ne!(
            ["data", "config", "work"]
                .into_iter()
                .filter(fails_in)
                .count(),
            0
        );
    }
}

fn survives(case: Case) {
    needs!("git", "strace", "unshare");
    let rig = Rig::new(case);
    rig.kill();
    if rig.sandbox.has_namespaces() {
        rig.fill_disk();
        rig.forbid_writing();
    }
}
