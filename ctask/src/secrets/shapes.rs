//! Masks whatever looks like a secret, in text that is to be kept for good.
//!
//! This errs towards masking. A word too many costs one search, and a word too few leaks a key.

use std::ops::Range;

use super::recognize::{SCHEMES, is_named_as_secret};

const MASK: &str = "********";
/// Keys that start with these may have no capitals, or nothing but capitals.
const PREFIXES: [&str; 14] = [
    "AGE-SECRET-KEY-",
    "AKIA",
    "ASIA",
    "dop_v1_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "npm_",
    "sk-",
    "sk_live_",
    "whsec_",
    "xox",
];
/// What follows these is all that it takes to post there.
const WEBHOOKS: [&str; 2] = ["hooks.slack.com/services/", "discord.com/api/webhooks/"];
const SHORTEST_KEY: usize = 20;
const SHORTEST_PASSWORD: usize = 6;
/// No rule looks further ahead than this, which keeps the time linear.
const LOOKAHEAD: usize = 512;

pub fn mask_shapes(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.find(is_in_word) {
        masked += &rest[..start];
        rest = &rest[start..];
        let word = &rest[..rest.find(|c| !is_in_word(c)).unwrap_or(rest.len())];
        let end = match secret_at(word, rest) {
            Some(secret) => {
                masked += &rest[..secret.start];
                masked += MASK;
                secret.end
            }
            None => {
                masked += word;
                word.len()
            }
        };
        rest = &rest[end..];
    }
    masked + rest
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '+')
}

/// Returns the place in `text` of a secret that `word`, which starts it, is or introduces.
fn secret_at(word: &str, text: &str) -> Option<Range<usize>> {
    let ahead = &text[..text.floor_char_boundary(word.len() + LOOKAHEAD)];
    if word == "-----BEGIN" && ahead.lines().next()?.contains("PRIVATE KEY") {
        return Some(0..text.find("-----END").unwrap_or(text.len()));
    }
    if is_key(word) {
        // The rest of a key in Base64, or of a JSON web token, comes after these.
        let goes_on = |c| is_in_word(c) || matches!(c, '/' | '=' | '.');
        return Some(0..text.find(|c| !goes_on(c)).unwrap_or(text.len()));
    }
    let after = &ahead[word.len()..];
    if let Some(secret) = known_form(ahead) {
        return Some(secret);
    }
    let secret = password_in_address(after).or_else(|| value_after(word, after))?;
    Some(secret.start + word.len()..secret.end + word.len())
}

fn is_key(word: &str) -> bool {
    if word.len() < SHORTEST_KEY {
        return false;
    }
    let has_prefix = PREFIXES.iter().any(|prefix| word.starts_with(prefix));
    let has = |kind: fn(&u8) -> bool| word.as_bytes().iter().any(kind);
    // A name changes from small letters to capitals or digits much less often than a key does.
    let class = |byte: &u8| (byte.is_ascii_lowercase(), byte.is_ascii_digit());
    let changes = word
        .as_bytes()
        .array_windows()
        .filter(|[a, b]| class(a) != class(b));
    let is_mixed = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    has_prefix && (has(u8::is_ascii_digit) || has(u8::is_ascii_uppercase))
        || is_mixed && changes.count() * 5 >= word.len() * 2
}

/// Finds a secret that only its program or its address gives away.
fn known_form(text: &str) -> Option<Range<usize>> {
    let after = |start: &str| text.strip_prefix(start);
    let value = if let Some(login) = after("-u ").or_else(|| after("--user ")) {
        let login = login.trim_start_matches(['"', '\'']);
        let (user, password) = login.split_once(':')?;
        // A container's user and group are written this way too.
        (user.chars().all(|c| is_in_word(c) || "@.".contains(c)) && user.parse::<u32>().is_err())
            .then_some(password)?
    } else if ["mysql", "mariadb"]
        .iter()
        .any(|program| text.starts_with(program))
    {
        let line = text.lines().next()?;
        &text[line.find(" -p")? + " -p".len()..]
    } else {
        WEBHOOKS.iter().find_map(|address| after(address))?
    };
    let value = value.trim_start_matches(['"', '\'']);
    let length = value
        .find(|c: char| c.is_whitespace() || "\"'`".contains(c))
        .unwrap_or(value.len());
    let start = text.len() - value.len();
    (length > 0).then_some(start..start + length)
}

/// Finds the password in `://user:password@host`.
fn password_in_address(after: &str) -> Option<Range<usize>> {
    let authority = after.strip_prefix("://")?.split(['/', ' ', '\n']).next()?;
    let login = &authority[..authority.rfind('@')?];
    let start = "://".len();
    // A token often stands in for the user's name.
    let as_token = (login.len() >= SHORTEST_KEY).then_some(0);
    let skipped = login.find(':').map(|colon| colon + 1).or(as_token)?;
    Some(start + skipped..start + login.len())
}

/// Finds the value in `NAME=value`, `"name": "value"`, `--name value` and `Bearer value`.
fn value_after(name: &str, after: &str) -> Option<Range<usize>> {
    let value = after.trim_start_matches([' ', '"', '\'', '=', ':', '\\', '>']);
    let gap = &after[..after.len() - value.len()];
    let is_scheme = SCHEMES.iter().any(|scheme| scheme.trim_end() == name);
    let is_given = gap == ">"
        || gap.contains(['=', ':']) && !gap.contains("::")
        || name.starts_with("--")
        || is_scheme;
    if !is_given || gap.is_empty() || SCHEMES.iter().any(|scheme| value.starts_with(scheme)) {
        return None;
    }
    let quote = gap.chars().next_back().filter(|c| matches!(c, '"' | '\''));
    // The quotes are escaped where JSON stands within a command.
    let closing = if gap == ">" {
        '<'
    } else if gap.contains('\\') {
        '\\'
    } else {
        '\n'
    };
    let ends = |c: char| {
        c == '\n'
            || c == closing
            || quote.map_or(c.is_whitespace() || "\"'`".contains(c), |quote| c == quote)
    };
    let value = &value[..value.find(ends).unwrap_or(value.len())];
    // In code and in prose, what follows such a name is mostly another name.
    let is_literal = quote.is_some()
        || matches!(gap, "=" | ">")
        || name.starts_with("--")
        || value.contains(|c: char| c.is_ascii_digit());
    let is_secret = value.len() >= SHORTEST_PASSWORD
        && is_literal
        && (is_scheme || is_named_as_secret(&name.replace('-', "_"), value));
    is_secret.then_some(gap.len()..gap.len() + value.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn secrets_go_and_the_words_around_them_stay() {
        let key = ["sk-ant-", "api03-", &"ab12".repeat(8)].concat();
        let pem = ["-----BEGIN RSA PRIVATE", " KEY-----\nbody\n"].concat();
        for (before, secret, after) in [
            ("use ", key.as_str(), " now"),
            ("it is ", "q7ZpK2mVx9LwR4tYb8NcJ3/dFg+h==", " here"),
            ("export DB_PASSWORD=", "tigerlily", " && make"),
            ("{\"apiKey\": \"", "tiger lily", "\"}"),
            ("mysql --password ", "tigerlily", " db"),
            ("-H 'Authorization: Bearer ", "tiger1lily", "' url"),
            ("postgres://app:", "t!g@r", "@db/app"),
            ("curl -u admin:", "tigerlily", " url"),
            ("mysql -uroot -p", "tigerlily", " db"),
            (r#"-d "{\"password\":\""#, "tigerlily", r#"\"}""#),
            ("https://", "0123456789abcdef01234567", "@example.com/a"),
            ("https://hooks.slack.com/services/", "T1/B2/abc", " is it"),
            ("<password>", "tigerlily", "</password>"),
            ("", &pem, "-----END"),
        ] {
            let masked = mask_shapes(&[before, secret, after].concat());
            assert_eq!(masked, [before, MASK, after].concat());
        }
    }

    #[test]
    fn ordinary_code_and_prose_stay() {
        for text in [
            "let token = read_token(); key: String, Token::Identifier",
            "AbstractSingletonProxyFactoryBean src/components/UserProfileCard2.tsx",
            "commit 2ba16d6c0ffee2ba16d6c0ffee2ba16d6c0ffee1 https://example.com:8080/a",
            "docker run -u 1000:1000 app; git push -u origin main; mysql -p db; ssh://git@example.com",
            "Basic authentication needs a password: something long. 認証トークン",
        ] {
            assert_eq!(mask_shapes(text), text);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_setting_is_masked_whatever_comes_before(before in "[a-zé日\"':=/@ -]{0,40}") {
            let masked = mask_shapes(&format!("{before}\nAPI_TOKEN=tigerlily"));
            prop_assert!(masked.ends_with("API_TOKEN=********"));
        }
    }
}
