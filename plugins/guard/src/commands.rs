//! Tells whether a simple command is one that a pattern such as `git push --force` means.

use wildmatch::WildMatch;

use crate::shell::{self, program_name};

/// After one of these, any later word may be the program that is really run.
const WRAPPERS: [&str; 26] = [
    "sudo", "doas", "env", "command", "exec", "nohup", "nice", "time", "timeout", "xargs", "find",
    "watch", "setsid", "stdbuf", "npx", "uv", "poetry", "bundle", "if", "then", "else", "elif",
    "while", "do", "!", "{",
];

pub fn matches(pattern: &str, words: &[String]) -> bool {
    let patterns = shell::commands(pattern);
    let Some((program, wanted)) = patterns.first().and_then(|pattern| pattern.split_first()) else {
        return false;
    };
    let first = words
        .iter()
        .position(|word| !word.contains('='))
        .unwrap_or_default();
    let is_wrapped = WRAPPERS.contains(&program_name(&words[first]));
    let last = if is_wrapped { words.len() } else { first + 1 };
    (first..last).any(|at| {
        let name = program_name(&words[at]);
        let usual =
            |words: &[String]| Vec::from_iter(words.iter().map(|word| usual_spelling(name, word)));
        fits(program_name(program), name)
            && (has_arguments(wanted, &words[at + 1..])
                || has_arguments(&usual(wanted), &usual(&words[at + 1..])))
    })
}

/// Gives the flags that patterns name most often one spelling.
fn usual_spelling(program: &str, word: &str) -> String {
    match word {
        "--force" | "--force*" => "-f".into(),
        "--recursive" => "-r".into(),
        _ if program == "rm" && word.starts_with('-') => word.replace('R', "r"),
        _ => word.into(),
    }
}

fn fits(pattern: &str, word: &str) -> bool {
    WildMatch::new(pattern).matches(word)
}

/// Flags may be anywhere, and the other words must come in order.
fn has_arguments(wanted: &[String], given: &[String]) -> bool {
    let (flags, operands): (Vec<_>, Vec<_>) = wanted
        .iter()
        .filter(|word| *word != "*")
        .partition(|word| word.starts_with('-'));
    let subcommand = wanted
        .first()
        .filter(|word| word.chars().all(char::is_alphabetic));
    let mut rest = given.iter();
    flags.iter().all(|flag| has_flag(flag, given))
        && subcommand.is_none_or(|name| is_subcommand(name, given))
        && operands
            .iter()
            .all(|operand| rest.any(|word| fits(operand, word)))
}

/// Only flags and their values come before it, so that `git push` does not mean `git stash push`.
fn is_subcommand(name: &str, given: &[String]) -> bool {
    let mut may_be_value = false;
    for word in given {
        let is_flag = word.starts_with(['-', '+']);
        if word == name {
            return true;
        } else if !is_flag && !may_be_value {
            return false;
        }
        may_be_value = is_flag;
    }
    false
}

fn has_flag(flag: &str, given: &[String]) -> bool {
    let is_short = |word: &str| word.starts_with('-') && !word.starts_with("--");
    let has_letter = |letter| {
        given
            .iter()
            .any(|word| is_short(word) && word.contains(letter))
    };
    let is_named = given
        .iter()
        .any(|word| fits(flag, word) || fits(flag, word.split('=').next().unwrap_or(word)));
    is_named || is_short(flag) && flag.chars().all(has_letter)
}
