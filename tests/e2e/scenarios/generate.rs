//! Turns a seed into a scenario. The actions are those of `actor.sh`.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::support::Layout;

pub const TASKS: usize = 3;

const WRITES: &[&str] = &[
    "edit",
    "create",
    "stage",
    "commit",
    "ignored",
    "included",
    "nest",
    "sub-edit",
    "sub-create",
    "sub-commit",
];
const REWRITES: &[&str] = &["amend", "drop"];
const DISCARDS: &[&str] = &["reset", "revert", "clean", "stash"];
const AGENT_ONLY: &[&str] = &["commit-all", "plan", "merge-main"];
/// These end most scenarios early, so they are rare.
const DEPARTURES: &[&str] = &["switch", "detach"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Todo,
    Graph,
    Jobs,
    Schedule,
    Workspace,
}

#[derive(Debug)]
pub enum Kill {
    None,
    /// One of the agent's actions is to kill its ctask.
    ByAgent,
    /// The nth of ctask's commands is killed as it makes a system call for the nth time.
    AtCall {
        command: usize,
        call: &'static str,
        number: usize,
    },
}

#[derive(Debug)]
pub struct Scenario {
    pub layout: Layout,
    pub has_submodule: bool,
    pub has_hook: bool,
    pub tracks_queue: bool,
    pub squashes: bool,
    pub way: Way,
    pub agents: Vec<Vec<&'static str>>,
    /// What the user does before anything starts, while the first agent works, while a job is being
    /// checked again on its way to land, and between two of ctask's commands.
    pub before: Vec<&'static str>,
    pub meanwhile: Vec<&'static str>,
    pub while_landing: Vec<&'static str>,
    pub between: Vec<&'static str>,
    pub kill: Kill,
}

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(..limit)
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn actions(&mut self, most: usize, groups: &[&[&'static str]]) -> Vec<&'static str> {
        let choices = groups.concat();
        (0..self.below(most + 1))
            .map(|_| self.pick(&choices))
            .collect()
    }

    fn insert(&mut self, actions: &mut Vec<&'static str>, action: &'static str) {
        actions.insert(self.below(actions.len() + 1), action);
    }
}

impl Way {
    pub fn is_in_checkout(self) -> bool {
        matches!(self, Self::Todo | Self::Graph)
    }
}

impl Scenario {
    pub fn generate(seed: u64) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        let mut dice = Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &key));
        let way = dice.pick(&[
            Way::Todo,
            Way::Graph,
            Way::Jobs,
            Way::Jobs,
            Way::Schedule,
            Way::Workspace,
        ]);

        let mut agents: Vec<_> = (0..TASKS)
            .map(|_| dice.actions(4, &[WRITES, REWRITES, DISCARDS, AGENT_ONLY]))
            .collect();
        if dice.one_in(6) {
            let departure = dice.pick(DEPARTURES);
            let task = dice.below(TASKS);
            dice.insert(&mut agents[task], departure);
        }
        dice.insert(&mut agents[0], "user");
        agents[0].push("release");
        if way == Way::Jobs {
            agents[1..]
                .iter_mut()
                .for_each(|actions| actions.insert(0, "await"));
        }
        let kill = match dice.below(4) {
            0 => Kill::None,
            1 => {
                let task = dice.below(TASKS);
                dice.insert(&mut agents[task], "kill");
                Kill::ByAgent
            }
            _ => {
                let (call, most) = dice.pick(&[("wait4", 60), ("fsync", 30), ("/^rename", 24)]);
                let command = if way.is_in_checkout() || way == Way::Jobs {
                    0
                } else {
                    dice.below(4)
                };
                Kill::AtCall {
                    command,
                    call,
                    number: 1 + dice.below(most),
                }
            }
        };
        // In the checkout, edits that the user discards during a task are taken for the agent's
        // doing, and put back.
        let meanwhile = if way.is_in_checkout() {
            dice.actions(2, &[WRITES, REWRITES])
        } else {
            dice.actions(3, &[WRITES, REWRITES, REWRITES, DISCARDS])
        };
        Self {
            layout: dice.pick(&Layout::ALL),
            has_submodule: dice.one_in(2),
            has_hook: dice.one_in(3),
            tracks_queue: dice.one_in(2),
            squashes: dice.one_in(2),
            way,
            agents,
            before: [vec!["commit"], dice.actions(3, &[WRITES])].concat(),
            meanwhile,
            while_landing: dice.actions(2, &[&["commit", "create"], REWRITES]),
            between: dice.actions(2, &[WRITES, REWRITES, DISCARDS]),
            kill,
        }
    }
}
