//! Whole scenarios, generated from seeds, since examples only find what somebody thought of.
//!
//! Each combines a repository's layout, a way of running, things that the agents and the user do
//! meanwhile, and perhaps a kill. Afterwards `audit` checks that nothing was lost.
//! `CTASK_TEST_SCENARIOS=FIRST..END` chooses other seeds than the usual 40.

mod audit;
mod generate;
mod play;

use std::panic::catch_unwind;

use generate::Scenario;

use crate::needs;

const SHARDS: u64 = 4;

/// Each of these has found a fault of a kind that no other test shows.
const TELLING_SEEDS: [u64; 3] = [868, 892, 1361];

fn seeds() -> Vec<u64> {
    let Ok(chosen) = std::env::var("CTASK_TEST_SCENARIOS") else {
        return (0..40).chain(TELLING_SEEDS).collect();
    };
    let range = |text: &str| {
        let (first, end) = text.split_once("..").expect("a range such as 0..2000");
        first.parse().unwrap()..end.parse().unwrap()
    };
    chosen.split(',').flat_map(range).collect()
}

fn play_shard(shard: u64) {
    needs!("git", "git-lfs", "git-crypt", "strace");
    let fails = |&seed: &u64| {
        let scenario = Scenario::generate(seed);
        let played = catch_unwind(|| audit::audit(&scenario, &play::play(&scenario)));
        played
            .inspect_err(|_| eprintln!("seed {seed} failed: {scenario:?}\n"))
            .is_err()
    };
    let failed: Vec<_> = seeds()
        .into_iter()
        .filter(|seed| seed % SHARDS == shard)
        .filter(fails)
        .collect();
    assert_eq!(failed, [0; 0], "these seeds failed");
}

#[test]
fn first_quarter() {
    play_shard(0);
}

#[test]
fn second_quarter() {
    play_shard(1);
}

#[test]
fn third_quarter() {
    play_shard(2);
}

#[test]
fn fourth_quarter() {
    play_shard(3);
}
