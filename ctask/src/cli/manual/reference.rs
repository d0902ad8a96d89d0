//! Keeps the manual true to the command line: generates docs/commands.md, and parses every example.

use std::path::{Path, PathBuf};

use clap::{Arg, Command, Parser};

use super::{Cli, every_command};

const INTRODUCTION: &str = "# Commands\n\nThis page is generated from `--help`, as the pages of `ctask man` are. `--json` \
    works on every command that reports something, and `--compact` on those that print tasks. Data goes to stdout, and \
    status and errors to stderr.\n";

fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn row(arg: &Arg) -> String {
    let short = arg
        .get_short()
        .map(|short| format!("-{short}, "))
        .unwrap_or_default();
    let mut help = arg
        .get_help()
        .map(ToString::to_string)
        .unwrap_or_default()
        .replace('|', r"\|");
    let choices: Vec<_> = arg
        .get_possible_values()
        .iter()
        .map(|value| value.get_name().to_string())
        .collect();
    let default = arg
        .get_default_values()
        .first()
        .filter(|_| arg.get_action().takes_values());
    help.extend((!choices.is_empty()).then(|| format!(" [{}]", choices.join(", "))));
    help.extend(default.map(|value| format!(" [default: {}]", value.display())));
    format!("| `{short}{arg}` | {} |\n", help.trim())
}

fn section(command: &mut Command) -> String {
    let usage = command.render_usage().to_string().replace("Usage: ", "");
    let is_own = |arg: &&Arg| {
        !arg.is_hide_set() && !["help", "json", "compact"].contains(&arg.get_id().as_str())
    };
    let rows: String = command.get_arguments().filter(is_own).map(row).collect();
    let table = if rows.is_empty() {
        rows
    } else {
        format!("\n| Argument | Meaning |\n|---|---|\n{rows}")
    };
    let name = command.get_bin_name().unwrap_or_default();
    let level = "#".repeat(name.split(' ').count());
    format!(
        "\n{level} {name}\n\n{}.\n\n```text\n{usage}\n```\n{table}",
        command.get_about().unwrap_or_default()
    )
}

#[test]
fn the_reference_is_current() {
    let sections: String = every_command().iter_mut().skip(1).map(section).collect();
    let path = project().join("docs/commands.md");
    let expected = format!("{INTRODUCTION}{sections}");
    if std::env::var_os("CTASK_TEST_UPDATE").is_some() {
        fs_err::write(&path, &expected).unwrap();
    }
    let is_current = fs_err::read_to_string(path).unwrap() == expected;
    assert!(
        is_current,
        "docs/commands.md is out of date; run: CTASK_TEST_UPDATE=1 cargo test --lib reference"
    );
}

#[test]
fn every_example_parses() {
    let mut pages = crate::storage::entries_of(&project().join("docs"));
    pages.retain(|path| path.is_file() && path.extension().is_some_and(|kind| kind == "md"));
    let mut examples = 0;
    for page in pages.iter().chain([&project().join("README.md")]) {
        let text = fs_err::read_to_string(page).unwrap().replace("\\\n", "");
        let blocks = text
            .split("```sh\n")
            .skip(1)
            .filter_map(|rest| rest.split("```").next());
        for line in blocks
            .flat_map(str::lines)
            .filter(|line| line.starts_with("ctask "))
            // These are a plugin's commands, and its own tests run them.
            .filter(|line| !matches!(line.split(' ').nth(1), Some("pr" | "issue")))
        {
            let words = shlex::split(line).unwrap_or_else(|| panic!("{line}"));
            let words = words
                .iter()
                .take_while(|word| !word.starts_with(['|', '&', '>', '<']));
            Cli::try_parse_from(words)
                .map(drop)
                .unwrap_or_else(|error| panic!("{}: {line}\n{error}", page.display()));
            examples += 1;
        }
    }
    assert!(examples > 20);
}
