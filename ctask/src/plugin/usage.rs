//! Parses the usage line by which a plugin declares a command. The parsing of arguments, the help
//! and the completion all come from it.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

/// Every command of a plugin's has these.
const OWN_FLAGS: [&str; 5] = ["--help", "--json", "--compact", "--dry-run", "--set"];

#[derive(Debug, PartialEq)]
pub struct Usage {
    /// The command, and perhaps a subcommand.
    pub words: Vec<String>,
    pub parameters: Vec<Parameter>,
}

#[derive(Debug, PartialEq)]
pub struct Parameter {
    /// Such as `NUMBER` or `--label`.
    pub name: String,
    pub form: Form,
    pub is_required: bool,
}

#[derive(Debug, PartialEq)]
pub enum Form {
    Value,
    Values,
    Switch,
    /// A flag with a value of this name.
    Option(String),
}

impl Usage {
    pub fn parse(line: &str) -> Result<Self> {
        let all: Vec<_> = line.split_whitespace().collect();
        let (words, rest) = all.split_at(all.iter().take_while(|word| is_plain(word)).count());
        ensure!(
            matches!(words.len(), 1 | 2),
            "it must start with one or two words in lower case"
        );
        ensure!(!words.contains(&"help"), "`help` is ctask's own word");
        let parameters = rest
            .iter()
            .map(|word| Parameter::parse(word))
            .collect::<Result<Vec<_>>>()?;

        let mut names = BTreeSet::from(OWN_FLAGS);
        for parameter in &parameters {
            ensure!(names.insert(&parameter.name), "{} is taken", parameter.name);
        }
        let values: Vec<_> = parameters
            .iter()
            .filter(|it| matches!(it.form, Form::Value | Form::Values))
            .collect();
        for pair in values.windows(2) {
            let is_clear =
                pair[0].form == Form::Value && (pair[0].is_required || !pair[1].is_required);
            ensure!(is_clear, "{} cannot follow {}", pair[1].name, pair[0].name);
        }
        Ok(Self {
            words: words.iter().map(ToString::to_string).collect(),
            parameters,
        })
    }
}

impl Parameter {
    fn parse(word: &str) -> Result<Self> {
        let bracketed = word
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        let inner = bracketed.unwrap_or(word);
        let is_flag = |name: &str| name.strip_prefix("--").is_some_and(is_plain);
        let (name, form) = match (inner.split_once('='), inner.strip_suffix("...")) {
            (Some((flag, value)), _) if is_flag(flag) && is_value(value) => {
                (flag, Form::Option(value.into()))
            }
            (None, Some(name)) if is_value(name) => (name, Form::Values),
            _ if is_value(inner) => (inner, Form::Value),
            _ if is_flag(inner) && bracketed.is_some() => (inner, Form::Switch),
            _ => {
                bail!("{word} is not like VALUE, [VALUE], [VALUE...], --option=VALUE or [--switch]")
            }
        };
        Ok(Self {
            name: name.into(),
            form,
            is_required: bracketed.is_none(),
        })
    }
}

fn is_plain(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

fn is_value(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_uppercase() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read() {
        let usage = Usage::parse("issue sync A [B...] --label=NAME [--draft]").unwrap();
        assert_eq!(usage.words, ["issue", "sync"]);
        let parameters: Vec<_> = usage
            .parameters
            .iter()
            .map(|it| (&*it.name, &it.form, it.is_required))
            .collect();
        let option = Form::Option("NAME".into());
        assert_eq!(
            parameters,
            [
                ("A", &Form::Value, true),
                ("B", &Form::Values, false),
                ("--label", &option, true),
                ("--draft", &Form::Switch, false)
            ]
        );
    }

    #[test]
    fn what_could_not_be_parsed_later_is_refused() {
        for line in [
            "",
            "A",
            "a b c",
            "a help",
            "a [A] B",
            "a A... B",
            "a A A",
            "a [--json]",
            "a --switch",
            "a [-x]",
        ] {
            assert!(Usage::parse(line).is_err(), "{line}");
        }
    }
}
