//! Shared by unit tests.

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed};

/// Property tests run the same quick set of cases every time, unless `PROPTEST_RNG_SEED` or `PROPTEST_CASES` is set.
pub fn seeded() -> Config {
    let config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    if config.rng_seed == RngSeed::Random {
        Config {
            rng_seed: RngSeed::Fixed(1),
            ..config
        }
    } else {
        config
    }
}

/// Up to `most` of these pieces, joined. Far quicker to generate than the same from a regular expression.
pub fn text_of(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    proptest::collection::vec(proptest::sample::select(pieces), 0..=most)
        .prop_map(|pieces| pieces.concat())
}

/// Pieces of Markdown that open or close something.
pub fn markdown(most: usize) -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "## ", "# ", "#", "```", "````", "~~~", "<!--", "-->", "<pre>", "</details>", "---", "+++", "===", "-", "=", "*",
        "> ", "- ", "1. ", "    ", "\t", "[a]: ", "[plan]", "ctask-prompt", "\n", "\n", "\n\n", "\r\n", "\r", "a", "é",
        " ", "\u{a0}", "\u{c}", "\\",
    ];
    text_of(PIECES, most)
}

/// `text` with a few of its values replaced. It must have a space on each side of them, and none inside.
pub fn damaged_json(text: &'static str) -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "null", "0", "1", "2", "-1", "1e99", "true", "[]", "{}", "\"\"", "\"1\"", "\"t0\"", "\"t1\"", "\"t2\"", "\"é\"",
        "\"t999999999\"", "\"9999-12-31T23:59:59Z\"", "\"0000-01-01\"", "[1]", "[\"t1\"]", "\"bd-1\"", "\"done\"", ",",
    ];
    let change = (
        proptest::arbitrary::any::<proptest::sample::Index>(),
        proptest::sample::select(PIECES),
    );
    proptest::collection::vec(change, 0..4).prop_map(move |changes| {
        // Whole values, so that most results are still JSON and get past the first check.
        let mut tokens: Vec<_> = text.split(' ').collect();
        for (index, piece) in changes {
            let values: Vec<_> = (1..tokens.len())
                .filter(|&at| tokens[at - 1].ends_with(':'))
                .collect();
            tokens[*index.get(&values)] = piece;
        }
        tokens.join(" ")
    })
}
