//! Takes over a merge or a rebase that was left half done inside, so that ctask and the user see it
//! as they would any other. Only what names commits and messages is taken, and never a command.

use anyhow::Result;
use cap_std::fs::Dir;

use super::{Loan, refs};
use crate::storage::{self, Kind};

pub const REBASE: &str = "rebase-merge";
/// All that git keeps about an operation. It is lent as it is.
pub const STATE: [&str; 11] = [
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_MODE",
    "MERGE_AUTOSTASH",
    "SQUASH_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "REBASE_HEAD",
    "sequencer",
    "rebase-apply",
    REBASE,
];
/// These files hold only commits.
const COMMITS: &str = "MERGE_HEAD MERGE_AUTOSTASH CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD rebase-merge/onto \
    rebase-merge/orig-head rebase-merge/stopped-sha rebase-merge/amend rebase-merge/autostash";
/// These hold only words or numbers.
const WORDS: &str = "MERGE_MSG MERGE_MODE SQUASH_MSG rebase-merge/message rebase-merge/author-script \
    rebase-merge/msgnum rebase-merge/end rebase-merge/interactive";
const PLANS: &str = "rebase-merge/git-rebase-todo rebase-merge/done";
const STEPS: [&str; 6] = ["pick", "reword", "edit", "squash", "fixup", "drop"];

#[derive(Default)]
pub struct Operation {
    files: Vec<(&'static str, String)>,
    pub commits: Vec<String>,
    /// For a rebase, the commit that it has got to.
    detached_at: Option<String>,
}

impl Operation {
    pub fn read(private: &Dir, own_ref: &str, head: Option<&String>) -> Self {
        let mut operation = Self::default();
        let existing = |names: &'static str| {
            names
                .split_whitespace()
                .filter_map(|name| Some((name, refs::read_text(private, name)?)))
        };
        for (name, text) in existing(COMMITS) {
            let commits = Vec::from_iter(text.lines().filter_map(refs::as_id));
            operation.files.push((name, commits.join("\n") + "\n"));
            operation.commits.extend(commits);
        }
        for (name, text) in existing(PLANS) {
            let steps = text.lines().filter_map(|line| {
                let mut words = line.split(' ');
                Some((
                    words.next().filter(|step| STEPS.contains(step))?,
                    refs::as_id(words.next()?)?,
                ))
            });
            let (lines, commits): (String, Vec<_>) = steps
                .map(|(step, commit)| (format!("{step} {commit}\n"), commit))
                .unzip();
            operation.files.push((name, lines));
            operation.commits.extend(commits);
        }
        operation.files.extend(existing(WORDS));
        if let Some((name, branch)) = existing("rebase-merge/head-name").next() {
            // Its end must move no other branch.
            let branch = if branch.trim() == own_ref {
                own_ref
            } else {
                "detached HEAD"
            };
            operation.files.push((name, format!("{branch}\n")));
            operation.detached_at = head.cloned();
            operation.commits.extend(head.cloned());
        }
        operation
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn is_rebase(&self) -> bool {
        self.detached_at.is_some()
    }
}

impl Loan {
    /// Puts the real checkout in the middle of this operation, and of no other.
    pub(super) fn take_over(&self, operation: &Operation) -> Result<()> {
        let git_dir = &self.checkout.git_dir;
        let git = self.git().writing();
        let was_rebasing = git_dir.join(REBASE).exists();
        for name in STATE {
            storage::remove_any(&git_dir.join(name))?;
        }
        for (name, text) in &operation.files {
            fs_err::create_dir_all(git_dir.join(name).with_file_name(""))?;
            storage::replace(&git_dir.join(name), Kind::Transient, text)?;
        }
        match &operation.detached_at {
            Some(commit) => git
                .run([
                    "update-ref",
                    "--no-deref",
                    "-m",
                    "rebase: in isolation",
                    "HEAD",
                    commit,
                ])
                .map(drop),
            None if was_rebasing && self.own_ref != "HEAD" => {
                git.run(["symbolic-ref", "HEAD", &self.own_ref]).map(drop)
            }
            None => Ok(()),
        }
    }
}
