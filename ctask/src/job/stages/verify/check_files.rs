//! Tells, by name alone, which files a check consists of: the scripts that it runs, and tests.

use std::path::{Component, Path, PathBuf};

use crate::config::expand_home;
use crate::git::{Checkout, RepoPath};

/// The first argument of one of these that is not a flag is a script.
const INTERPRETERS: &str =
    ". source sh bash dash zsh fish pwsh python node ruby perl php deno bun tsx";
/// These run the command that follows them.
const WRAPPERS: &str = "env exec time timeout nice command uv poetry run ! { if then else do";
/// Each of these runs what a file in its directory says.
const TASK_RUNNERS: [(&str, &str); 3] = [
    ("make gmake", "GNUmakefile makefile Makefile"),
    ("just", "justfile Justfile .justfile"),
    ("npm pnpm yarn", "package.json"),
];

const TEST_DIRS: &str = "test tests spec specs __tests__ __snapshots__ testdata e2e";
/// A file is a test if its name has one of these words, as `test_a.py` and `a.spec.ts` do.
const TEST_WORDS: &str = "test tests spec conftest snap";

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// Returns the paths of the scripts that a shell command would run from `dir`. They need not exist.
pub fn scripts_in(command_line: &str, dir: &Path) -> Vec<PathBuf> {
    let mut dir = dir.to_path_buf();
    let mut scripts = Vec::new();
    for command in spell_plainly(command_line, &dir).split(['&', '|', ';', '(', ')', '\n']) {
        // A quoted command has been cut into its parts, each perhaps with half of the quotes.
        let words =
            shlex::split(command).or_else(|| shlex::split(&command.replace(['"', '\''], " ")));
        let words = words.unwrap_or_default();
        // A file that gets output is no script, but one that gives input may be.
        let words: Vec<_> = words
            .into_iter()
            .take_while(|word| word != ">")
            .filter(|word| word != "<")
            .collect();
        let is_prelude = |word: &&String| {
            is_among(word, WRAPPERS)
                || word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let words: Vec<_> = words
            .iter()
            .skip_while(is_prelude)
            .map(String::as_str)
            .collect();
        let [program, args @ ..] = &words[..] else {
            continue;
        };
        let name = program.rsplit('/').next().unwrap_or(program);
        let family = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' && name != ".");
        let operand = args
            .iter()
            .find(|arg| !arg.starts_with('-') && **arg != "run");
        let value_of = |flag| args.iter().skip_while(|arg| **arg != flag).nth(1);
        if *program == "cd" {
            dir = operand.map_or(dir.clone(), |target| resolve(&dir, target));
        } else if is_among(family, INTERPRETERS) {
            let is_inline = |arg: &&str| matches!(*arg, "-c" | "-ec" | "-lc");
            match operand {
                _ if args.first() == Some(&"-m") => {}
                Some(_) if args.iter().any(is_inline) => {
                    let inline: Vec<_> = args
                        .iter()
                        .copied()
                        .skip_while(|arg| arg.starts_with('-'))
                        .collect();
                    scripts.extend(scripts_in(&inline.join(" "), &dir));
                }
                operand => scripts.extend(operand.map(|script| resolve(&dir, script))),
            }
        } else if let Some((_, files)) = TASK_RUNNERS
            .iter()
            .find(|(runners, _)| is_among(name, runners))
        {
            let dir = value_of("-C").map_or(dir.clone(), |below| resolve(&dir, below));
            let files = files.split(' ').chain(value_of("-f").copied());
            scripts.extend(files.map(|file| resolve(&dir, file)));
        } else if program.contains('/') {
            scripts.push(resolve(&dir, program));
        }
    }
    scripts
}

/// Replaces the usual ways to name a directory, and sets redirections apart from the words around
/// them.
fn spell_plainly(command_line: &str, dir: &Path) -> String {
    let root = Checkout::containing(dir).map_or(dir.into(), |checkout| checkout.root);
    let way_up = "../".repeat(dir.components().count() - root.components().count()) + ".";
    let replacements = [
        ("$(git rev-parse --show-toplevel)", way_up.as_str()),
        ("`git rev-parse --show-toplevel`", way_up.as_str()),
        ("$(pwd)", "."),
        ("`pwd`", "."),
        ("${PWD}", "."),
        ("$PWD", "."),
        ("${HOME}", "~"),
        ("$HOME", "~"),
        (">", " > "),
        ("<", " < "),
    ];
    replacements
        .iter()
        .fold(command_line.into(), |line, (from, to)| {
            line.replace(from, to)
        })
}

/// Tells whether a new file would be read in place of another, as `GNUmakefile` is for `Makefile`.
pub fn shadows(new: &Path, other: &Path) -> bool {
    let is_in = |path: &Path, files| {
        path.file_name()
            .is_some_and(|name| is_among(&name.to_string_lossy(), files))
    };
    new != other
        && new.parent() == other.parent()
        && TASK_RUNNERS
            .iter()
            .any(|(_, files)| is_in(new, *files) && is_in(other, *files))
}

/// Joins a path to a directory, without asking the file system what `..` leads to.
fn resolve(dir: &Path, path: &str) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in dir.join(expand_home(path.as_ref())).components() {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
        }
    }
    resolved
}

pub fn is_test(path: &RepoPath) -> bool {
    let path = path.to_string();
    let (dirs, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let stem = name.split('.').next().unwrap_or(name);
    dirs.split('/')
        .any(|dir| is_among(&dir.to_lowercase(), TEST_DIRS))
        || name
            .split(['.', '_', '-'])
            .any(|word| is_among(&word.to_lowercase(), TEST_WORDS))
        || stem.ends_with("Test")
        || stem.ends_with("Tests")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_are_told_from_the_data_that_they_check() {
        for (command, expected) in [
            ("./check.sh a.txt", "/r/check.sh"),
            (
                "CI=1 timeout 60 bash -e 'my check.sh' && grep -q x a.txt",
                "/r/my check.sh",
            ),
            ("cd web && uv run python3.12 ../ci/run.py", "/r/ci/run.py"),
            ("sh -c 'true && . ./a; ./b'", "/r/a /r/b"),
            (
                "\"$PWD/a\">log 2>&1; sh < b; $(git rev-parse --show-toplevel)/c",
                "/r/a /r/b /r/c",
            ),
            ("(cd web; npm test)", "/r/web/package.json"),
            ("python -m pytest tests/a.py; cargo test; test -f out/a", ""),
        ] {
            let scripts = scripts_in(command, "/r".as_ref());
            let names: Vec<_> = scripts.iter().map(|path| path.to_string_lossy()).collect();
            assert_eq!(names.join(" "), expected, "{command}");
        }
    }

    #[test]
    fn tests_are_told_by_their_names() {
        let is_test = |path: &str| is_test(&RepoPath::from_bytes(path.as_bytes()));
        for path in [
            "tests/a.rs",
            "a/test_b.py",
            "b_test.go",
            "c.spec.ts",
            "src/FooTest.java",
        ] {
            assert!(is_test(path), "{path}");
        }
        for path in ["src/latest.rs", "contest/a.py", "inspect.js"] {
            assert!(!is_test(path), "{path}");
        }
    }
}
