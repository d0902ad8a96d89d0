//! Tests the secret scanner. Keys are assembled at run time, so that this file itself has no
//! findings.

use ctask_plugin::{Context, Session};

use crate::{finalize, ignore, scan};

const ASSIGNED: &str = "random value assigned to a secret's name";

fn random(length: usize) -> String {
    "q7Zr2LmV9xKd4TbW8nHc3PjY6sGf5RwE"
        .chars()
        .cycle()
        .take(length)
        .collect()
}

fn github_token() -> String {
    format!("ghp_{}", random(36))
}

fn kinds(text: &str) -> Vec<&'static str> {
    scan::findings(text.as_bytes())
        .map(|finding| finding.kind)
        .collect()
}

fn notes(context: Context, files: &[(&str, &[u8])]) -> Vec<String> {
    let session = Session {
        added: files.iter().map(|(path, _)| path.to_string()).collect(),
        ..Session::default()
    };
    let context = files.iter().fold(context, |context, (path, bytes)| {
        context.with_file(&format!("./{path}"), bytes)
    });
    context.finalize(&session, finalize).unwrap().notes()
}

#[test]
fn tokens_are_known_by_prefix_and_length() {
    for (prefix, length, kind) in [
        ("AKIA", 16, "AWS access key"),
        ("ghp_", 36, "GitHub token"),
        ("github_pat_", 82, "GitHub token"),
        ("glpat-", 20, "GitLab token"),
        ("sk-ant-api03-", 95, "Anthropic key"),
        ("sk-proj-", 156, "OpenAI key"),
        ("sk-", 48, "OpenAI key"),
        ("AIza", 35, "Google API key"),
        ("xoxb-", 50, "Slack token"),
        ("https://hooks.slack.com/services/", 44, "Slack webhook"),
        ("sk_live_", 24, "Stripe key"),
        ("npm_", 36, "npm token"),
        ("pypi-AgE", 900, "PyPI token"),
    ] {
        for before in ["", "token = \"", r"first\n", "${KEY:-", "鍵"] {
            assert_eq!(
                kinds(&format!("{before}{prefix}{}", random(length))),
                [kind],
                "{before}{prefix}"
            );
        }
        assert!(
            kinds(&format!("{prefix}{}", random(12))).is_empty(),
            "{prefix}"
        );
        assert!(
            kinds(&format!("{prefix}{}", "A".repeat(length))).is_empty(),
            "{prefix}"
        );
    }
}

#[test]
fn a_private_key_needs_key_material() {
    let header = ["-----BEGIN RSA", "PRIVATE KEY-----"].join(" ");
    for newline in ["\n", "\r\n", r"\n"] {
        assert_eq!(
            kinds(&format!("{header}{newline}{}", random(64))),
            ["private key"]
        );
    }
    assert!(
        kinds(&format!(
            "{header}\n...\n-----END RSA PRIVATE KEY-----\n{}",
            random(64)
        ))
        .is_empty()
    );
    assert!(kinds(&format!("-----BEGIN PUBLIC KEY-----\n{}", random(64))).is_empty());
}

#[test]
fn a_url_needs_a_real_password_and_host() {
    let url =
        |password: &str, host: &str| kinds(&format!("postgres://app:{password}@{host}:5432/app"));
    assert_eq!(url(&random(12), "db.internal"), ["password in a URL"]);
    for (password, host) in [
        ("${DB_KEY_2}", "db.internal"),
        ("password1", "db.internal"),
        (&random(12), "localhost"),
    ] {
        assert!(url(password, host).is_empty(), "{password}@{host}");
    }
}

#[test]
fn an_assignment_needs_a_secrets_name_and_a_random_literal() {
    let assign = |form: &str| kinds(&form.replace('…', &random(24)));
    for form in [
        "API_KEY=…==",
        "\"clientSecret\": \"…\",",
        "password: …\r\n",
        "env['TOKEN'] = '…'",
        "token := `…`",
    ] {
        assert_eq!(assign(form), [ASSIGNED], "{form}");
    }
    for form in [
        "checksum = '…'",
        "token = …()",
        "pageToken: '…'",
        "token = 'your-…'",
        "token = readOAuth2AccessValue",
    ] {
        assert!(assign(form).is_empty(), "{form}");
    }
}

#[test]
fn documented_examples_are_passed_over() {
    assert!(
        kinds("AKIAIOSFODNN7EXAMPLE\nsecret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY")
            .is_empty()
    );
}

#[test]
fn the_marker_allows_only_its_own_line() {
    let text = format!("{0} # secret-scan:allow\n\n{0} {0}\n", github_token());
    assert_eq!(
        notes(Context::new(), &[("a", text.as_bytes())]),
        ["a:3: GitHub token"]
    );
}

#[test]
fn utf16_is_text_and_other_files_with_nuls_are_not() {
    let wide: Vec<_> = format!("\u{feff}\n{}", github_token())
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let binary = format!("\0{}", github_token());
    assert_eq!(
        notes(
            Context::new(),
            &[("wide", &wide), ("binary", binary.as_bytes())]
        ),
        ["wide:2: GitHub token"]
    );
}

/// This test would take hours if scanning took quadratic time.
#[test]
fn one_huge_line_is_scanned_to_its_end() {
    for piece in ["a", "token=", "sk-", "a://b:", "BEGIN "] {
        let line = format!("{} {}", piece.repeat(500_000 / piece.len()), github_token());
        assert_eq!(kinds(&line), ["GitHub token"], "{piece}");
    }
}

#[test]
fn a_pattern_names_a_file_or_a_directory() {
    for pattern in [
        "tests",
        "./tests/",
        "tests/keys/a.pem",
        "*.pem",
        "*/keys",
        "t*/k*/a.*",
    ] {
        assert!(ignore::matches(pattern, "tests/keys/a.pem"), "{pattern}");
    }
    for pattern in ["", "test", "keys", "*.pe", "t*z*m"] {
        assert!(!ignore::matches(pattern, "tests/keys/a.pem"), "{pattern}");
    }
}

#[test]
fn findings_past_the_cap_are_counted() {
    let notes = notes(
        Context::new(),
        &[("a", format!("{}\n", github_token()).repeat(1500).as_bytes())],
    );
    assert_eq!(
        notes[99..],
        ["a:100: GitHub token", "further findings: 1400"]
    );
}

#[test]
fn running_short_of_time_keeps_the_findings_and_says_so() {
    let text = github_token() + &" ".repeat(100_000);
    let context = Context::new().with_setting("timeout_seconds", "0.001");
    let notes = notes(
        context,
        &[("a/deep", text.as_bytes()), ("top", text.as_bytes())],
    );
    assert_eq!(notes[0], "top:1: GitHub token");
    assert!(
        notes[1].starts_with("files not scanned for lack of time: 1, such as a/deep;"),
        "{notes:?}"
    );
}

#[test]
fn a_credential_is_found_once_wherever_the_parts_of_a_file_meet() {
    let token = ["gh", "p_aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hJ2lM4"].concat();
    for lines in (32_690..32_780).step_by(3) {
        let text = format!(
            "{}{token}\n{}",
            "a line.\n".repeat(lines),
            "b\n".repeat(999)
        );
        let found = notes(Context::new(), &[("log", text.as_bytes())]);
        assert_eq!(found.len(), 1, "{lines}");
        assert!(found[0].starts_with(&format!("log:{}: ", lines + 1)));
    }
}
