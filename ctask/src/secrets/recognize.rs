//! Tells a secret from an ordinary setting, by its variable's name or by its value.

use std::path::Path;

use percent_encoding::percent_decode_str;

/// A name that contains one of these is a secret's.
const SECRET_PARTS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "WEBHOOK"];
/// A value that is a plain word is a secret only if a word of the name ends with one of these.
const SECRET_ENDINGS: [&str; 8] = [
    "KEY",
    "TOKEN",
    "SECRET",
    "PASS",
    "PASSWD",
    "PASSWORD",
    "PASSPHRASE",
    "CREDENTIALS",
];
/// These count only as whole words of a name, since `PATH` and `AUTHOR` contain them too.
const SECRET_WORDS: [&str; 7] = [
    "PAT",
    "PW",
    "PWD",
    "AUTH",
    "AUTHORIZATION",
    "COOKIE",
    "SALT",
];
/// In a header, the credential comes after one of these.
pub(super) const SCHEMES: [&str; 3] = ["Bearer ", "Basic ", "Token "];
/// Masking a shorter value would garble ordinary words.
const SHORTEST: usize = 8;
/// No word or version number has this many letters and digits in a row.
const RANDOM_LENGTH: usize = 16;

/// Returns each text that would give the variable's secret away. There are none if it has no
/// secret.
pub fn secrets_in(name: &str, value: &str) -> Vec<String> {
    let path = Path::new(value);
    if path.is_absolute() && path.exists() {
        return Vec::new();
    }
    let passwords = passwords_in(value);
    let random: Vec<_> = value
        .split(is_separator)
        .filter(|word| looks_random(word))
        .collect();
    if !is_named_as_secret(name, value) && passwords.is_empty() && random.is_empty() {
        return Vec::new();
    }
    // The first and last lines of a PEM key are the same for everyone.
    let lines = value.lines().filter(|line| !line.starts_with("-----"));
    // A password that is also the user's or the database's name is a word like `postgres`.
    let passwords = passwords
        .into_iter()
        .filter(|word| value.matches(word).count() == 1);
    let decode = |word| percent_decode_str(word).decode_utf8_lossy().into_owned();
    let decoded: Vec<_> = passwords.clone().map(decode).collect();
    let after_scheme = SCHEMES
        .iter()
        .find_map(|scheme| value.split_once(scheme))
        .map(|(_, token)| token);
    let parts = passwords
        .chain(decoded.iter().map(String::as_str))
        .chain(after_scheme)
        .chain(random);
    let texts = lines
        .chain(parts)
        .map(str::trim)
        .filter(|text| text.len() >= SHORTEST);
    texts
        .flat_map(|text| [text.into(), as_in_json(text)])
        .collect()
}

pub fn is_secret(name: &str, value: &str) -> bool {
    !secrets_in(name, value).is_empty()
}

pub(super) fn is_named_as_secret(name: &str, value: &str) -> bool {
    let is_plain_word = value.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_secret_word = |word: &str| {
        // `KEYCLOAK_REALM=production` has such a part by chance.
        let is_by_chance = is_plain_word
            && !SECRET_ENDINGS
                .iter()
                .any(|ending| word.trim_end_matches(char::is_numeric).ends_with(ending));
        SECRET_WORDS.contains(&word)
            || SECRET_PARTS.iter().any(|part| word.contains(part)) && !is_by_chance
    };
    name.to_uppercase().split('_').any(is_secret_word)
}

/// Finds the passwords in `scheme://user:password@host`, and in settings like `Password=word;`.
fn passwords_in<'a>(value: &'a str) -> Vec<&'a str> {
    let in_url = |word: &'a str| {
        // A proxy's address often has no scheme.
        let address = word.split_once("://").map_or(word, |(_, address)| address);
        let (login, _) = address.rsplit_once('@')?;
        Some(login.split_once(':')?.1)
    };
    let in_setting = |setting: &'a str| {
        let (name, word) = setting.split_once('=')?;
        is_named_as_secret(name, word).then_some(word)
    };
    let urls = value.split_whitespace().filter_map(in_url);
    let settings = value.split([';', '&', '?', ' ']).filter_map(in_setting);
    urls.chain(settings)
        .filter(|word| !word.is_empty())
        .collect()
}

fn is_separator(c: char) -> bool {
    !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_' | '+')
}

fn looks_random(word: &str) -> bool {
    let is_random = |run: &str| {
        let has = |kind: fn(&u8) -> bool| run.as_bytes().iter().any(kind);
        let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
        let has_mixed_case = has(u8::is_ascii_lowercase) && capitals * 3 >= run.len();
        let has_digits = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
        run.len() >= RANDOM_LENGTH && (has_digits || has_mixed_case)
    };
    word.split(['-', '_']).any(is_random) || uuid::Uuid::try_parse(word).is_ok()
}

/// Agents' events are JSON, in which quotes and backslashes are escaped.
fn as_in_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_told_by_its_name_or_its_value() {
        for (name, value, part) in [
            ("api_key", "0123456789", "0123456789"),
            ("GH_PAT", "plain-words-only", "plain-words-only"),
            (
                "DATABASE_URL",
                "postgres://app:tiger-lily@db/app",
                "tiger-lily",
            ),
            ("http_proxy", "me:tiger%40lily@proxy:3128", "tiger@lily"),
            ("AUTH_HEADER", "Bearer tiger-lily", "tiger-lily"),
            ("DB_PASSWORD", "tigerlily", "tigerlily"),
            ("CACHE", "redis://:abc@cache", "redis://:abc@cache"),
            ("DB", "Server=db;Password=tiger-lily;", "tiger-lily"),
            (
                "ALERTS",
                "https://example.com/a1b2c3d4e5f6g7h8i9",
                "a1b2c3d4e5f6g7h8i9",
            ),
            ("PASSWORD", r#"say "open" \now"#, r#"say \"open\" \\now"#),
        ] {
            assert!(secrets_in(name, value).contains(&part.into()), "{name}");
        }
    }

    #[test]
    fn ordinary_settings_are_not_secrets() {
        for (name, value) in [
            ("NODE_ENV", "production"),
            ("KEYCLOAK_REALM", "production"),
            ("REMOTE", "git@example.com:team/app.git"),
            ("MODEL", "claude-sonnet-4-5-20250929"),
            ("API_URL", "https://api.example.com:8443/v1?page=2"),
            ("GIT_AUTHOR_NAME", "Release Automation"),
            ("PYTHONPATH", "/opt/application/lib"),
            ("KEY_DIRECTORY", env!("CARGO_MANIFEST_DIR")),
        ] {
            assert_eq!(secrets_in(name, value), [""; 0], "{name}");
        }
        let url = "postgres://postgres:postgres@db";
        assert!(!secrets_in("DATABASE_URL", url).contains(&"postgres".into()));
    }
}
