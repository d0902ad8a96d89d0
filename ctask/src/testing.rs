//! Shared by unit tests.

use proptest::test_runner::{Config, RngSeed};

/// Property tests run the same quick set of cases every time, unless `PROPTEST_RNG_SEED` or `PROPTEST_CASES` is set.
pub fn seeded() -> Config {
    let config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random { Config { rng_seed: RngSeed::Fixed(1), ..config } } else { config }
}
