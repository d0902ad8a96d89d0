//! Parses files of `NAME=VALUE` lines. Unlike the usual libraries, this parser never expands `$`,
//! which would corrupt a key, and its errors never quote a line, which would leak one.

use std::path::Path;

use anyhow::{Context, Result};

use crate::storage;

const FILE_LIMIT: u64 = 1 << 20;

pub fn read(path: &Path) -> Result<Vec<(String, String)>> {
    let text = storage::read_text(path, FILE_LIMIT)?;
    let text = text.with_context(|| format!("the env file {} does not exist", path.display()))?;
    parse(&text).with_context(|| format!("cannot use {}", path.display()))
}

fn parse(text: &str) -> Result<Vec<(String, String)>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut rest = text.trim_start();
    let mut variables = Vec::new();
    while !rest.is_empty() {
        if rest.starts_with('#') {
            rest = split_line(rest).1;
        } else {
            let number = || text[..text.len() - rest.len()].matches('\n').count() + 1;
            let (name, value, after) = assignment(rest).with_context(|| {
                format!(
                    "line {} is not NAME=VALUE, or its quotes do not match",
                    number()
                )
            })?;
            variables.push((name.into(), value));
            rest = after;
        }
        rest = rest.trim_start();
    }
    Ok(variables)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// Parses one assignment, and returns its name, its value and the lines that follow it.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let (name, rest) = text
        .strip_prefix("export")
        .filter(|rest| rest.starts_with([' ', '\t']))
        .unwrap_or(text)
        .split_once('=')?;
    let name = name.trim_matches([' ', '\t']);
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let start = rest.trim_start_matches([' ', '\t']);
    let (value, after) = match start.chars().next() {
        Some(quote @ ('\'' | '`')) => start[1..]
            .split_once(quote)
            .map(|(value, after)| (value.into(), after))?,
        Some('"') => double_quoted(&start[1..])?,
        _ => {
            let line = split_line(rest).0;
            let end = [" #", "\t#"]
                .iter()
                .filter_map(|comment| line.find(comment))
                .min()
                .unwrap_or(line.len());
            (line[..end].trim().into(), &rest[end..])
        }
    };
    let (trailing, after) = split_line(after);
    let is_whole = trailing.trim().is_empty() || trailing.trim().starts_with('#');
    (is_name && is_whole && !value.contains('\0')).then_some((name, value, after))
}

fn double_quoted(text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '"' => return Some((value, chars.as_str())),
            '\\' => match chars.next()? {
                'n' => value.push('\n'),
                'r' => value.push('\r'),
                escaped @ ('"' | '\\' | '$') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            plain => value.push(plain),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn it_reads_files_as_people_write_them() {
        let text = "# keys\r\n\r\nexport A = x$y#z # note\r\nB='two\r\nlines' # note\r\n  C=\"a\\n\\\"b\"\r\nD= # none\nexport\tE=`it's \"so\"`";
        let expected = [
            ("A", "x$y#z"),
            ("B", "two\nlines"),
            ("C", "a\n\"b"),
            ("D", ""),
            ("E", "it's \"so\""),
        ];
        assert_eq!(
            parse(text).unwrap(),
            expected.map(|(name, value)| (name.to_string(), value.to_string()))
        );
    }

    #[test]
    fn an_error_names_the_line_without_quoting_it() {
        for line in [
            "hunter2",
            "A='hunter2",
            "A=\"hunter\"2",
            "1A=hunter2",
            "=hunter2",
        ] {
            let error = parse(&format!("B=1\n\n{line}\nC=2"))
                .unwrap_err()
                .to_string();
            assert!(
                error.starts_with("line 3 ") && !error.contains("hunter"),
                "{line}: {error}"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_value_can_be_quoted(value in "[aé \t\n'\"\\\\$#=]{0,12}") {
            let quoted = value.replace('\\', "\\\\").replace('"', "\\\"");
            prop_assert_eq!(parse(&format!("A=\"{quoted}\"\n")).unwrap(), [("A".to_string(), value)]);
        }

        #[test]
        fn what_it_accepts_can_be_set(text in "(export |[Aé1_ \t\r\n'\"\\\\#=\0]){0,16}") {
            for (name, value) in parse(&text).unwrap_or_default() {
                prop_assert!(!name.is_empty() && !name.contains(['=', '\0', '\n']) && !value.contains('\0'));
            }
        }
    }
}
