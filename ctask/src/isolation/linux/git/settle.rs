//! Takes what was committed and staged inside into the real repository.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cap_std::fs::Dir;

use super::operation::Operation;
use super::staging::Staged;
use super::{Loan, refs};
use crate::git::Git;
use crate::isolation::Zone;
use crate::logging::OrLog;
use crate::storage::{self, Kind, Stamp};
use crate::text;

/// An agent that made more branches than this was not using them for work.
const KEPT_LIMIT: usize = 50;
const REASON: &str = "ctask: committed in isolation";

impl Loan {
    pub(super) fn git(&self) -> Git {
        Git::at(&self.checkout.root)
    }

    fn private_dir(&self, cell: &Path) -> Result<Dir> {
        let all = Dir::open_ambient_dir(cell.join("git"), cap_std::ambient_authority())?;
        all.open_dir(&self.place)
            .context("its git directory was removed")
    }

    /// If the user has committed meanwhile, their branch and their index must stay as they are.
    fn is_as_lent(&self) -> bool {
        self.git().commit_of(&self.own_ref).as_ref() == self.refs.get(&self.own_ref)
    }

    fn is_new_tip(&self, tip: &String) -> bool {
        self.refs.get(&self.own_ref) != Some(tip)
    }

    /// Moves the real branch on, while the work goes on inside. Returns whether it did.
    pub(super) fn follow(&mut self, cell: &Path) -> Result<bool> {
        let private = self.private_dir(cell)?;
        // A signer may need the terminal, which the agent has. An operation is taken over whole.
        let may_follow = !self.signs && !self.had_operation;
        let tip = refs::read_loose(&private, &self.own_ref);
        let Some(tip) = tip.filter(|tip| may_follow && self.is_new_tip(tip) && self.is_as_lent())
        else {
            return Ok(false);
        };
        let quarantine = self.quarantine(cell, &private)?;
        let before = self.staged_before(cell, &quarantine);
        self.admit(
            &quarantine,
            [&tip]
                .into_iter()
                .chain(before.iter().map(|staged| &staged.tree)),
        )?;
        self.take_large_files(&private)?;
        self.advance(&tip)?;
        self.stage(before.as_ref(), &Staged::of(&tip))?;
        self.followed_to = Some(tip);
        self.index_stamp = None;
        Ok(true)
    }

    pub(super) fn settle(&mut self, cell: &Path, notes: &mut Vec<String>) -> Result<()> {
        let private = self.private_dir(cell)?;
        if self.is_for_hook
            && let Some(message) = refs::read(&private, "COMMIT_EDITMSG")
        {
            storage::replace(
                &self.checkout.git_dir.join("COMMIT_EDITMSG"),
                Kind::Transient,
                message,
            )?;
        }
        let mut others = refs::read_all(&private);
        let operation = Operation::read(&private, &self.own_ref, others.get("HEAD"));
        let tip = others
            .remove(&self.own_ref)
            .filter(|tip| self.is_new_tip(tip));
        let known = BTreeSet::from_iter(self.refs.values().chain(&tip));
        others.retain(|name, id| !known.contains(id) && !name.starts_with("refs/remotes/"));
        let index = cell
            .join("git")
            .join(&self.place)
            .join("index")
            .symlink_metadata()
            .or_log();
        let has_staged = index.as_ref().map(Stamp::of) != self.index_stamp;
        let has_operation = !self.is_for_hook && (self.had_operation || !operation.is_empty());
        if tip.is_none() && others.is_empty() && !has_staged && !has_operation {
            return Ok(());
        }

        let quarantine = self.quarantine(cell, &private)?;
        let before = self.staged_before(cell, &quarantine);
        let staged =
            refs::read(&private, "index").and_then(|index| quarantine.read_index(&index).or_log());
        let staged = staged
            .or(tip.as_deref().map(Staged::of))
            .filter(|staged| Some(staged) != before.as_ref());
        let trees = staged
            .iter()
            .chain(before.iter().filter(|_| staged.is_some()));
        let objects = Vec::from_iter(trees.flat_map(Staged::objects));
        self.admit(
            &quarantine,
            tip.iter()
                .chain(&objects)
                .chain(others.values())
                .chain(&operation.commits),
        )?;
        // What was reset or amended away can then be found with `git fsck`, as it could outside.
        self.admit(&quarantine, &refs::visited(&private)).or_log();
        self.take_large_files(&private)?;

        if !self.is_as_lent() {
            others.extend(tip.map(|tip| (self.own_ref.clone(), tip)));
            return self.keep(&others, notes);
        }
        if let Some(tip) = tip {
            let signed = self.signed(&tip).unwrap_or_else(|error| {
                notes.push(format!(
                    "the commits that were made in isolation are not signed: {error:#}"
                ));
                tip.clone()
            });
            self.advance(&signed)?;
        }
        staged
            .iter()
            .try_for_each(|staged| self.stage(before.as_ref(), staged))?;
        if has_operation {
            self.take_over(&operation)?;
        }
        if operation.is_rebase() {
            others.remove("HEAD");
        }
        self.keep(&others, notes)
    }

    fn advance(&mut self, tip: &str) -> Result<()> {
        let git = self.git().writing();
        let old = self.refs.get(&self.own_ref).map_or("", String::as_str);
        let tip_if_commit = format!("{tip}^{{commit}}");
        git.run([
            "update-ref",
            "--no-deref",
            "-m",
            REASON,
            &self.own_ref,
            &tip_if_commit,
            old,
        ])?;
        self.refs.insert(self.own_ref.clone(), tip.into());
        Ok(())
    }

    /// Makes the new commits again, with the signature that could not be had inside.
    fn signed(&self, tip: &str) -> Result<String> {
        if !self.signs {
            return Ok(tip.into());
        }
        let git = self.git();
        let revisions: String = self.refs.values().map(|id| format!("^{id}\n")).collect();
        let listed = git.pipe(
            [
                "rev-list",
                "--reverse",
                "--topo-order",
                "--parents",
                tip,
                "--stdin",
            ],
            revisions.as_bytes(),
        )?;
        let listed = String::from_utf8(listed)?;
        let mut remade = HashMap::<&str, String>::new();
        for line in listed.lines() {
            let (commit, parents) = line.split_once(' ').unwrap_or((line, ""));
            let parents = Vec::from_iter(
                parents
                    .split_whitespace()
                    .map(|old| remade.get(old).map_or(old, String::as_str)),
            );
            let new = git.commit_tree(&git.tree_of(commit)?, &parents, &git.text_of(commit)?)?;
            remade.insert(commit, new);
        }
        Ok(remade.remove(tip).unwrap_or(tip.into()))
    }

    /// No other ref of the user's moves, but what was committed to one inside is not lost.
    fn keep(&self, others: &refs::Refs, notes: &mut Vec<String>) -> Result<()> {
        ensure!(
            others.len() <= KEPT_LIMIT,
            "it has more than {KEPT_LIMIT} new branches"
        );
        let git = self.git();
        // `HEAD` comes last, since a branch that it is on has the better name.
        for (name, id) in others.iter().rev() {
            let is_kept =
                |commit: &String| git.is_on_a_branch(commit) || git.is_ancestor(commit, "HEAD");
            if let Some(commit) = git.commit_of(id).filter(|commit| !is_kept(commit)) {
                let name = name
                    .trim_start_matches("refs/")
                    .trim_start_matches("heads/");
                let label = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
                let branch = git.keep_on_branch(&commit, &format!("isolated-{label:.60}"))?;
                if let Some(zone) = Zone::around(&self.checkout.root)? {
                    zone.mark_branch(&self.checkout.common_dir, &branch)?;
                }
                notes.push(format!(
                    "what was committed to {} in isolation is on the branch {branch}",
                    text::shorten(name, 60)
                ));
            }
        }
        Ok(())
    }
}
