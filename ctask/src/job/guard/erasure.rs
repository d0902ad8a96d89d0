//! Tells what git did to a file of the queue from what the user did. Git leaves the file missing,
//! or as some commit has it. The user leaves something new.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use crate::git::{Checkout, Git, RepoPath};
use crate::logging::OrLog;
use crate::storage;
use crate::todo::{self, Todo};

/// A file that git has rewound is looked for among this many of its latest versions.
const VERSIONS_COMPARED: &str = "--max-count=20";

#[derive(Debug, PartialEq)]
pub enum Erasure {
    Whole,
    /// This text has been added to TODO.md since git erased it.
    WithAdded(String),
}

impl Erasure {
    /// `copy` is the file as it should be, unless the user has changed it.
    pub fn find(
        file: &Path,
        copy: &Path,
        head: Option<&str>,
        is_todo: bool,
    ) -> Result<Option<Self>> {
        let Some(now) = storage::read_bytes(file, u64::MAX)? else {
            return Ok(Some(Self::Whole));
        };
        let before = fs_err::read(copy)?;
        if now == before {
            return Ok(None);
        }
        let versions = versions_in_git(file, head).or_log().unwrap_or_default();
        if versions.contains(&now) {
            return Ok(Some(Self::Whole));
        } else if !is_todo {
            return Ok(None);
        }
        let decode = |bytes| storage::decode(bytes, file).or_log();
        let versions: Vec<_> = versions.into_iter().filter_map(decode).collect();
        let texts = decode(now).zip(decode(before));
        Ok(texts
            .and_then(|(now, before)| added_after_erasure(&now, &before, &versions))
            .map(Self::WithAdded))
    }
}

fn versions_in_git(file: &Path, head: Option<&str>) -> Result<Vec<Vec<u8>>> {
    let Some(checkout) = Checkout::containing(file) else {
        return Ok(Vec::new());
    };
    let git = Git::at(&checkout.root).with_env("GIT_LITERAL_PATHSPECS", "1");
    let path = RepoPath::new(file.strip_prefix(&checkout.root)?);
    // If the file is older than the last commit, the user edited it and then committed that.
    let written = |path: &Path| path.metadata().and_then(|found| found.modified()).or_log();
    let is_newer = written(file) > written(&checkout.git_dir.join("COMMIT_EDITMSG"));
    let tips: Vec<_> = head.into_iter().chain(is_newer.then_some("HEAD")).collect();
    if tips.is_empty() {
        return Ok(Vec::new());
    }
    let name = path.to_string();
    let mut sources = git.lines(
        [
            &["rev-list", "--ignore-missing", VERSIONS_COMPARED],
            &tips[..],
            &["--", &name],
        ]
        .concat(),
    )?;
    // This stands for the index.
    sources.extend(is_newer.then(String::new));
    Ok(sources
        .iter()
        .filter_map(|source| git.file_at(source, &path))
        .collect())
}

/// An agent may tidy up with git and then note a follow-up. Returns the new text if that is what
/// `now` looks like, and `None` if it looks like an edit of `before`.
fn added_after_erasure(now: &str, before: &str, versions: &[String]) -> Option<String> {
    let tasks_of = |document: &str| HashSet::<Todo>::from_iter(todo::tasks_in(document));
    let queued = tasks_of(before);
    let present = tasks_of(now);
    let committed: HashSet<_> = versions
        .iter()
        .flat_map(|version| tasks_of(version))
        .collect();
    let base = versions
        .iter()
        .filter(|version| now.starts_with(*version))
        .max_by_key(|version| version.len());
    let added = &now[base.map_or(0, String::len)..];

    let has_revived = present
        .iter()
        .any(|task| committed.contains(task) && !queued.contains(task));
    // One of the queued tasks is the one that is running, which need not be protected.
    let has_lost = queued.len() > 1 && !queued.is_subset(&present);
    let old_lines: HashSet<_> = before.lines().collect();
    let is_all_new = tasks_of(added).is_disjoint(&queued)
        && added
            .lines()
            .any(|line| !line.trim().is_empty() && !old_lines.contains(line));
    // Changing a word in each task is an edit too.
    let has_old_title = todo::tasks_in(added)
        .iter()
        .any(|task| queued.iter().any(|old| old.title == task.title));
    let was_erased = has_revived || has_lost && is_all_new && !has_old_title;
    if !was_erased {
        return None;
    }
    let added = todo::without(added, |task| {
        queued.contains(task) || committed.contains(task)
    });
    let is_title_line =
        |line: &&str| !line.starts_with("## ") && old_lines.contains(line.trim_end());
    Some(
        added
            .split_inclusive('\n')
            .skip_while(is_title_line)
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_is_told_from_an_addition_to_an_erased_file() {
        let committed = ["# Plan\n## Old\n## One\n".to_string()];
        let before = "# Plan\n## One\n## Two\n## Three\n";
        let cases = [
            ("# Plan\n## One\n## Three\n", None),
            ("# Plan\n## One\n## Three\n## Four\n", None),
            ("# Plan\n", None),
            ("", None),
            ("# Plan\n## One\nnow\n## Two\nnow\n## Three\nnow\n", None),
            ("## Four\n", Some("## Four\n")),
            ("# Plan\n## Old\n## One\n## Four\n", Some("## Four\n")),
            ("# Plan\n## Old\n## Four\n## One\n", Some("## Four\n")),
        ];
        for (now, added) in cases {
            assert_eq!(
                added_after_erasure(now, before, &committed).as_deref(),
                added,
                "{now:?}"
            );
        }
    }
}
