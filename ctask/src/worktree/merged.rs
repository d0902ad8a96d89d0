//! Tells which of a branch's commits are merged, by ancestry or by content.

use std::collections::HashSet;
use std::ffi::OsString;

use anyhow::Result;

use super::Worktree;
use crate::git::{Git, RepoPath};
use crate::logging::OrLog;

/// This trailer names the last commit that went into a squashed or replayed one. If that commit is
/// undone, the proof goes with it.
pub const SQUASH_TRAILER: &str = "Ctask-Squashed";
/// A squash that was made elsewhere is looked for among this many of the branch's latest commits.
const SQUASHES_TRIED: usize = 20;
/// Beyond this many paths, naming them to git costs more than it saves.
const PATHS_NAMED: usize = 200;

impl Worktree {
    /// Tells whether work was committed on the branch, and all of that is in its base branch or in
    /// that one's upstream.
    pub fn is_merged(&self) -> bool {
        let git = self.repository_git();
        let history = git.reflog(&format!("refs/heads/{}", self.branch));
        let has_work = history
            .iter()
            .any(|(_, action)| action.starts_with("commit"));
        let Some(tip) = git
            .tip_of(&self.branch)
            .filter(|tip| has_work && *tip != self.base)
        else {
            return false;
        };
        let targets = self.targets().all();
        targets.iter().any(|target| git.is_ancestor(&tip, target))
            || self.last_merged(&tip, &targets) == Some(tip)
    }

    /// Returns how many of the branch's commits no lasting branch has, or `None` if that cannot be
    /// told.
    ///
    /// Another of ctask's branches is not lasting, since it may be deleted next. The exceptions are
    /// the base branch and those in `also_lasting`.
    pub fn unmerged_commits(&self, also_lasting: &[String]) -> Option<usize> {
        if !self.has_repository() {
            return None;
        }
        let git = self.repository_git();
        let name = format!("refs/heads/{}", self.branch);
        let refs = git
            .lines([
                "for-each-ref",
                "--format=%(refname) %(objectname)",
                "refs/heads/",
                "refs/tags/",
                "refs/remotes/",
            ])
            .or_log()?;
        let refs: Vec<_> = refs
            .iter()
            .filter_map(|line| line.split_once(' '))
            .collect();
        let Some((_, tip)) = refs.iter().find(|(other, _)| *other == name) else {
            return Some(0);
        };

        let has_plain_ctask = refs.iter().any(|(other, _)| *other == "refs/heads/ctask");
        let is_lasting = |other: &str| match other.strip_prefix("refs/heads/") {
            Some(branch) if branch == self.branch => false,
            Some(branch)
                if self
                    .base_branch
                    .iter()
                    .chain(also_lasting)
                    .any(|named| named == branch) =>
            {
                true
            }
            Some(branch) => !branch.starts_with(if has_plain_ctask { "ctask-" } else { "ctask/" }),
            // The branch's own copy on a remote goes when its pull request is closed.
            None => !other.ends_with(&format!("/{}", self.branch)),
        };
        let mut holders: Vec<String> = refs
            .iter()
            .filter(|(other, _)| is_lasting(other))
            .map(|(_, id)| id.to_string())
            .collect();
        let targets = self.targets().all();
        holders.extend(targets.iter().cloned());
        if git.commits_beyond(tip, &holders).or_log()?.is_empty() {
            return Some(0);
        }
        // A tag on a squash that has been undone does not make the work merged.
        let branches = refs
            .iter()
            .filter(|(other, _)| is_lasting(other) && !other.starts_with("refs/tags/"));
        let branches: Vec<_> = branches.map(|(_, id)| id.to_string()).collect();
        let named = self.last_named_as_squashed(tip, &branches);
        let by_content = self.last_merged(tip, &targets);
        holders.extend(named.into_iter().chain(by_content));
        Some(git.commits_beyond(tip, &holders).or_log()?.len())
    }

    /// Returns where the base branch and its upstream are now.
    pub(super) fn targets(&self) -> Targets {
        let git = self.repository_git();
        let Some(branch) = &self.base_branch else {
            let is_detached = git.branch().is_none();
            return Targets {
                head: is_detached.then(|| git.commit_of("HEAD")).flatten(),
                upstream: None,
            };
        };
        let name = format!("refs/heads/{branch}");
        let found = git
            .run([
                "for-each-ref",
                "--format=%(refname) %(objectname) %(upstream)",
                &name,
            ])
            .or_log()
            .unwrap_or_default();
        match found
            .lines()
            .next()
            .unwrap_or_default()
            .split(' ')
            .collect::<Vec<_>>()[..]
        {
            [exact, head, upstream] if exact == name => {
                let upstream = Some(upstream)
                    .filter(|name| !name.is_empty())
                    .and_then(|name| git.commit_of(name));
                Targets {
                    head: Some(head.into()),
                    upstream: upstream.filter(|upstream| upstream != head),
                }
            }
            _ => Targets::default(),
        }
    }

    /// Returns the newest commit up to `tip` whose work one of `targets` has under another hash.
    pub(super) fn last_merged(&self, tip: &str, targets: &[String]) -> Option<String> {
        let amended = self.amended_away(targets);
        let named = self.last_named_as_squashed(tip, &[targets, &amended].concat());
        let named = self
            .last_held_by(tip, &amended, targets, named.as_ref())
            .or(named);
        if named.as_deref() == Some(tip) {
            return named;
        }
        let git = self.repository_git();
        let by_content = |target| {
            last_merged_by_content(&git, tip, target, &self.base, named.as_ref()).or_log()?
        };
        let found: Vec<_> = targets.iter().filter_map(by_content).collect();
        let newest = found
            .iter()
            .find(|commit| found.iter().all(|other| git.is_ancestor(other, commit)));
        newest.cloned().or(named)
    }

    /// Returns the commits that the user has amended on the base branch since the worktree was
    /// made, and whose new versions are still there. What they had merged stays merged.
    fn amended_away(&self, targets: &[String]) -> Vec<String> {
        let git = self.repository_git();
        let history = self
            .base_branch
            .as_ref()
            .map(|branch| git.reflog(&format!("refs/heads/{branch}")));
        let history = history.unwrap_or_default();
        let mut amended = Vec::new();
        for ((new, action), (old, _)) in history.iter().zip(history.iter().skip(1)) {
            let stands = || {
                amended.contains(new) || targets.iter().any(|target| git.is_ancestor(new, target))
            };
            if *old == self.base || *new == self.base {
                break;
            } else if action.starts_with("commit (amend)") && stands() {
                amended.push(old.clone());
            }
        }
        amended
    }

    /// Returns the newest commit up to `tip` that only `holders` have, if it is newer than `known`.
    fn last_held_by(
        &self,
        tip: &str,
        holders: &[String],
        targets: &[String],
        known: Option<&String>,
    ) -> Option<String> {
        holders.first()?;
        let git = self.repository_git();
        let others = || targets.iter().chain([&self.base]).chain(known);
        let unheld = git.commits_beyond(tip, others().chain(holders)).or_log()?;
        let own = ["rev-list", "--first-parent", tip, "--not"]
            .into_iter()
            .chain(others().map(String::as_str));
        git.lines(own)
            .or_log()?
            .into_iter()
            .find(|commit| !unheld.contains(commit))
    }

    fn last_named_as_squashed(&self, tip: &str, targets: &[String]) -> Option<String> {
        let git = self.repository_git();
        let prefix = format!("{SQUASH_TRAILER}: ");
        let log = [
            "rev-list",
            "--fixed-strings",
            "--grep",
            &prefix,
            "--format=%B",
            "--stdin",
            "--not",
            &self.base,
            "--",
        ];
        let messages = git
            .pipe(log, (targets.join("\n") + "\n").as_bytes())
            .or_log()?;
        let messages = String::from_utf8_lossy(&messages);
        let named: HashSet<_> = messages
            .lines()
            .filter_map(|line| line.strip_prefix(&prefix))
            .collect();
        if named.is_empty() {
            return None;
        }
        let own = git.commits_beyond(tip, [&self.base]).or_log()?;
        own.into_iter()
            .rfind(|commit| named.contains(commit.as_str()))
    }
}

#[derive(Default)]
pub(super) struct Targets {
    pub head: Option<String>,
    pub upstream: Option<String>,
}

impl Targets {
    pub fn all(&self) -> Vec<String> {
        self.head.iter().chain(&self.upstream).cloned().collect()
    }
}

/// Finds the work of a pull request that was squashed or rebased elsewhere, by comparing patches.
/// `known` is a commit that is merged already.
fn last_merged_by_content(
    git: &Git,
    tip: &str,
    target: &String,
    base: &String,
    known: Option<&String>,
) -> Result<Option<String>> {
    let others = || [target, base].into_iter().chain(known);
    let fork = git.run(
        ["merge-base", tip]
            .into_iter()
            .chain(others().map(String::as_str)),
    )?;
    if fork == tip || fork == *target {
        return Ok(None);
    }
    let own = git.commits_beyond(tip, others())?;
    let paths = git.paths([
        "log",
        "-z",
        "--format=",
        "--name-only",
        "--no-renames",
        "--no-show-signature",
        tip,
        "--not",
        &fork,
        "--",
    ])?;
    let theirs = commits_touching(git, target, &fork, &paths)?;
    if paths.is_empty() || theirs.is_empty() {
        return Ok(None);
    }
    let their_patches: HashSet<_> = patch_ids(git, &theirs)?
        .into_iter()
        .map(|(patch, _)| patch)
        .collect();
    let matching = |comparisons: &[String]| -> Result<HashSet<String>> {
        let patches = patch_ids(git, comparisons)?.into_iter();
        Ok(patches
            .filter(|(patch, _)| their_patches.contains(patch))
            .map(|(_, commit)| commit)
            .collect())
    };

    let since_fork: Vec<_> = own
        .iter()
        .rev()
        .take(SQUASHES_TRIED)
        .map(|commit| format!("{commit} {fork}"))
        .collect();
    let squashed = matching(&since_fork)?;
    let rebased = matching(&own)?;
    let squashed_count = own
        .iter()
        .rposition(|commit| squashed.contains(commit))
        .map_or(0, |index| index + 1);
    let merged_count = squashed_count
        + own[squashed_count..]
            .iter()
            .take_while(|commit| rebased.contains(*commit))
            .count();
    if merged_count == own.len() {
        return Ok(Some(tip.into()));
    }
    let by_patch = own[..merged_count].last();
    let changes_something =
        |commit: &str| Ok::<_, anyhow::Error>(git.tree_of(commit)? != git.tree_of(&fork)?);
    let is_contained = |commit: &str| {
        Ok::<_, anyhow::Error>(
            adds_nothing(git, commit, target, &fork)? && changes_something(commit)?,
        )
    };
    if !is_contained(tip)? {
        return Ok(by_patch.cloned());
    }
    // A later commit may take back part of what was merged, and that adds nothing to the fork
    // either.
    for earlier in own.iter().rev().skip(1).take(SQUASHES_TRIED) {
        if !adds_nothing(git, tip, target, earlier)?
            && (by_patch == Some(earlier) || is_contained(earlier)?)
        {
            return Ok(Some(earlier.clone()));
        }
    }
    Ok(Some(tip.into()))
}

/// Tells whether `target` already has all the changes from `since` to `tip`.
fn adds_nothing(git: &Git, tip: &str, target: &str, since: &str) -> Result<bool> {
    let merged = git.merge_trees(&git.as_if_after(target, &[target, since])?, tip)?;
    Ok(merged.conflicts.is_empty() && merged.tree == git.tree_of(target)?)
}

fn commits_touching(git: &Git, tip: &str, fork: &str, paths: &[RepoPath]) -> Result<Vec<String>> {
    let list = [
        "rev-list",
        "--no-merges",
        "--full-history",
        "--max-count=1000",
        tip,
        "--not",
        fork,
        "--",
    ];
    let mut args = list.map(OsString::from).to_vec();
    if paths.len() <= PATHS_NAMED {
        args.extend(paths.iter().map(|path| path.as_path().as_os_str().into()));
    }
    git.with_env("GIT_LITERAL_PATHSPECS", "1").lines(args)
}

/// Each comparison is a commit, and perhaps another to take for its parent. Returns the id of each
/// patch with its commit. Two patches have the same id if they make the same changes.
fn patch_ids(git: &Git, comparisons: &[String]) -> Result<Vec<(String, String)>> {
    let diff = [
        "diff-tree",
        "--patch",
        "--full-index",
        "--no-renames",
        "--ignore-submodules=none",
        "--stdin",
    ];
    let patches = git.pipe(diff, (comparisons.join("\n") + "\n").as_bytes())?;
    // By default a change of white space alone would not count.
    let ids = String::from_utf8(git.pipe(["patch-id", "--verbatim"], &patches)?)?;
    let pairs = ids.lines().filter_map(|line| line.split_once(' '));
    Ok(pairs
        .map(|(patch, commit)| (patch.into(), commit.into()))
        .collect())
}
