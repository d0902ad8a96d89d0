//! Provides the settings and generators that unit tests share.

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed};

/// Returns settings with which property tests run the same quick set of cases every time, unless
/// `PROPTEST_RNG_SEED` or `PROPTEST_CASES` is set.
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

/// Generates text by joining up to `most` of these pieces. This is far quicker than generating the
/// same text from a regular expression.
pub fn text_of(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    proptest::collection::vec(proptest::sample::select(pieces), 0..=most)
        .prop_map(|pieces| pieces.concat())
}

/// Generates text from pieces of Markdown that open or close something.
pub fn markdown(most: usize) -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "## ", "# ", "#", "```", "````", "~~~", "<!--", "-->", "<pre>", "</details>", "---", "+++", "===", "-", "=", "*",
        "> ", "- ", "1. ", "    ", "\t", "[a]: ", "[plan]", "ctask-prompt", "\n", "\n", "\n\n", "\r\n", "\r", "a", "é",
        " ", "\u{a0}", "\u{c}", "\\",
    ];
    text_of(PIECES, most)
}

/// Generates copies of the JSON `text` with a few values replaced. Each value in `text` must have a
/// space on both sides and none inside.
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
        // Whole values are replaced, so that most results are still JSON and get past the parser.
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
