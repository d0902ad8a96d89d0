//! Turns a title into a slug, the short name of a workspace.

use unicode_normalization::char::is_combining_mark;

use crate::text;

const MAX_CHARS: usize = 60;
/// This limit leaves room in a 255-byte file name for the date and a number.
const MAX_BYTES: usize = 180;

/// Returns the title's letters and digits, of any script, in lower case. Each run of other
/// characters between them becomes a hyphen.
pub fn words(title: &str) -> String {
    let mut slug = String::new();
    for c in text::fold(title).chars() {
        let in_word = slug.ends_with(|last| last != '-');
        if c.is_alphanumeric() && !is_combining_mark(c)
            || in_word && is_combining_mark(c) && !is_emoji_mark(c)
        {
            slug.push(c);
        } else if in_word {
            slug.push('-');
        }
    }
    slug.trim_end_matches('-').into()
}

fn is_emoji_mark(c: char) -> bool {
    matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{20e3}')
}

pub fn slug(title: &str) -> String {
    let words: String = words(title).chars().take(MAX_CHARS).collect();
    match words[..words.floor_char_boundary(MAX_BYTES)].trim_end_matches('-') {
        "" => "task".into(),
        slug => slug.into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn keeps_every_script() {
        for (title, expected) in [
            ("  Fix: the AUTH bug!! ", "fix-the-auth-bug"),
            ("認証バグを修正", "認証バグを修正"),
            ("cafe\u{301} हिन्दी", "café-हिन्दी"),
            ("🚀❤️", "task"),
            ("../../etc", "etc"),
        ] {
            assert_eq!(slug(title), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn is_always_a_safe_file_name(title in any::<String>(), times in 1..40usize) {
            let slug = slug(&title.repeat(times));
            prop_assert!(!slug.is_empty() && slug.len() <= MAX_BYTES);
            prop_assert!(!slug.starts_with('-') && !slug.ends_with('-'));
            prop_assert!(slug.chars().all(|c| !c.is_ascii() || c.is_ascii_alphanumeric() || c == '-'));
        }
    }
}
