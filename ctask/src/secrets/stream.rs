//! Masks text that arrives in pieces, any of which may end in the middle of a secret.

use std::sync::Arc;

use super::Secrets;

pub struct Masker {
    secrets: Arc<Secrets>,
    /// The bytes that are held back, because they could be the start of a secret.
    held: Vec<u8>,
    /// The same bytes, with the secrets that have been found so far masked.
    masked: Vec<u8>,
}

impl Masker {
    pub fn new(secrets: Arc<Secrets>) -> Self {
        Self {
            secrets,
            held: Vec::new(),
            masked: Vec::new(),
        }
    }

    /// Takes the next piece, and returns what is safe to pass on. An empty piece marks the end.
    pub fn next(&mut self, piece: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(piece);
        self.masked.extend_from_slice(piece);
        for (_, place) in self.secrets.matches(&self.held) {
            self.masked[place].fill(b'*');
        }
        let unfinished = if piece.is_empty() {
            0
        } else {
            self.unfinished()
        };
        let ready = self.held.len() - unfinished;
        self.held.drain(..ready);
        self.masked.drain(..ready).collect()
    }

    fn unfinished(&self) -> usize {
        let overlap = |secret: &[u8]| {
            let mut lengths = (1..secret.len()).rev();
            lengths.find(|&length| self.held.ends_with(&secret[..length]))
        };
        let secrets = self.secrets.0.iter().map(|secret| secret.text.as_bytes());
        secrets.filter_map(overlap).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn pieces_are_masked_like_the_whole(
            keys in prop::collection::vec("aaaaaa[ab]{2,5}", 1..4),
            text in "(aaaaaa|a|b| ){0,12}",
            size in 1..9usize,
        ) {
            let secrets = Arc::new(Secrets::among(keys.iter().map(|key| ("KEY".into(), key.clone()))));
            let mut expected = text.clone().into_bytes();
            for start in 0..text.len() {
                for key in keys.iter().filter(|key| text[start..].starts_with(*key)) {
                    expected[start..start + key.len()].fill(b'*');
                }
            }
            let mut masker = Masker::new(secrets);
            let pieces = text.as_bytes().chunks(size).chain([&[][..]]);
            let masked: Vec<_> = pieces.flat_map(|piece| masker.next(piece)).collect();
            prop_assert_eq!(masked, expected);
        }
    }
}
