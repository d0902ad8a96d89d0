//! Tells whether a path is one that a pattern such as `.env`, `db/migrations` or `~/.ssh` means.

use ctask_plugin::Context;
use wildmatch::WildMatch;

use crate::shell::program_name;

pub struct Places {
    home: String,
    workspace: Vec<String>,
    launch_dir: String,
}

impl Places {
    pub fn of(context: &Context) -> Self {
        let home = ["HOME", "USERPROFILE"]
            .into_iter()
            .find_map(|name| context.variable(name).ok()?);
        Self {
            home: home.unwrap_or_default(),
            workspace: parts(&context.path()),
            launch_dir: format!("{}/{}", context.path(), context.launch_dir()),
        }
    }

    /// Returns each word of the commands as an absolute path, since any of them may be one.
    pub fn named_by(&self, commands: &[Vec<String>], directory: &str) -> Vec<String> {
        let mut directory = directory.to_string();
        let mut paths = Vec::new();
        for words in commands {
            // The other parts are for `--file=PATH`, git's `COMMIT:PATH` and curl's `@PATH`.
            let names = words.iter().flat_map(|word| {
                [
                    Some(word.as_str()),
                    word.split_once(['=', ':']).map(|(_, rest)| rest),
                    word.rsplit_once('@').map(|(_, rest)| rest),
                ]
            });
            paths.extend(names.flatten().map(|name| self.absolute(name, &directory)));
            if let [program, target] = &words[..]
                && program == "cd"
            {
                directory = self.absolute(target, &directory);
            }
        }
        paths
    }

    /// Tells whether a command removes or moves a directory that holds what the pattern names.
    pub fn takes_away(&self, pattern: &str, words: &[String], directory: &str) -> bool {
        let Some(at) = words
            .iter()
            .take(2)
            .position(|word| matches!(program_name(word), "rm" | "mv"))
        else {
            return false;
        };
        let mut operands =
            Vec::from_iter(words[at + 1..].iter().filter(|word| !word.starts_with('-')));
        if program_name(&words[at]) == "mv" {
            operands.pop();
        }
        // What is left of the pattern, below each directory that it names, is put after the operand.
        let is_named = |at: usize| !matches!(&pattern[..at], "" | "." | "**");
        let cuts = pattern.match_indices('/').map(|(at, _)| at);
        let mut rests = cuts.filter(|&at| is_named(at)).map(|at| &pattern[at..]);
        rests.any(|rest| {
            let whole = |operand: &&String| {
                format!(
                    "{}{rest}",
                    self.absolute(operand.trim_end_matches("/*"), directory)
                )
            };
            operands
                .iter()
                .map(whole)
                .any(|path| self.matches(pattern, &path))
        })
    }

    fn absolute(&self, path: &str, directory: &str) -> String {
        let in_home = ["~", "$HOME", "${HOME}"]
            .iter()
            .find_map(|home| path.strip_prefix(home));
        match in_home {
            Some(rest) => format!("{}{rest}", self.home),
            None if is_absolute(path) => path.into(),
            None => format!("{directory}/{path}"),
        }
    }

    /// A pattern covers all that is below what it names. A relative one applies at any depth.
    pub fn matches(&self, pattern: &str, path: &str) -> bool {
        let path = parts(path);
        if is_absolute(pattern)
            || pattern.starts_with(['~', '$'])
            || pattern.starts_with("./")
            || pattern.starts_with("../")
        {
            return starts_with(&path, &parts(&self.absolute(pattern, &self.launch_dir)));
        }
        // The directories that hold the workspace may be called anything.
        let own = path.strip_prefix(&self.workspace[..]).unwrap_or(&path);
        let pattern = parts(pattern);
        !pattern.is_empty() && (0..own.len()).any(|start| starts_with(&own[start..], &pattern))
    }
}

fn is_absolute(path: &str) -> bool {
    path.starts_with('/')
        || path
            .get(1..3)
            .is_some_and(|rest| rest == ":/" || rest == ":\\")
}

/// Letter case is ignored, as it is by the usual file systems of macOS and Windows.
fn parts(path: &str) -> Vec<String> {
    let mut parts = Vec::new();
    for part in path.trim().to_lowercase().split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part.to_string()),
        }
    }
    parts
}

fn starts_with(path: &[String], pattern: &[String]) -> bool {
    match (pattern, path) {
        ([], _) => true,
        ([any, rest @ ..], _) if any == "**" => {
            (0..=path.len()).any(|skipped| starts_with(&path[skipped..], rest))
        }
        ([wanted, rest @ ..], [name, below @ ..]) => {
            is_named(wanted, name) && starts_with(below, rest)
        }
        (_, []) => false,
    }
}

/// The name may itself be a pattern, as in `cat .env*`. One that starts with a wildcard is too
/// common to mean any file in particular.
fn is_named(wanted: &str, name: &str) -> bool {
    WildMatch::new(wanted).matches(name)
        || name.find(['*', '?']) > Some(1) && WildMatch::new(name).matches(wanted)
}
