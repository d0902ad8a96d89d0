//! `ctask merge`: lands the work of a workspace, a scheduled run or a kept branch.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::assignment;
use super::merge_check::MergeCheck;
use super::source::Source;
use crate::config::Config;
use crate::git::{Checkout, RepoPath, Status};
use crate::job::Job;
use crate::prompter::Prompter;
use crate::worktree::land::{Conflict, Landing, Method, Plan, Proposal, is_store};
use crate::worktree::{Work, Worktree};
use crate::{event, text};

pub struct MergeOptions {
    pub squash: bool,
    /// The message with which to commit uncommitted work first.
    pub commit: Option<String>,
    /// A branch to merge into, instead of the base branch.
    pub into: Option<String>,
    pub accept_held: bool,
    /// Whether to run the repository's check on the merged result first.
    pub verify: bool,
}

pub type Resolver<'a> = dyn Fn(&Worktree) -> Result<()> + 'a;

/// The work conflicts with its base branch. The text says what to do.
#[derive(Debug)]
struct Unmergeable(String);

impl fmt::Display for Unmergeable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unmergeable {}

pub struct Merged {
    pub repository: PathBuf,
    pub branch: String,
    pub into: String,
    pub commits: usize,
    /// Where `into` is now.
    pub head: String,
}

/// Returns what was merged, which leaves out the repositories that had nothing new. Every
/// repository is checked before any is changed.
/// `resolve` is given each worktree that conflicts.
pub fn merge(
    config: &Config,
    source: &Source,
    options: &MergeOptions,
    resolve: Option<&Resolver>,
    user: &dyn Prompter,
) -> Result<Vec<Merged>> {
    let dirs = &config.dirs;
    if let Some(id) = source.unfinished_run {
        bail!("run {id} has not ended; wait for it, or run: ctask schedule stop {id}");
    }
    if let Some(held) = source
        .worktrees
        .iter()
        .find(|worktree| !options.accept_held && Job::is_held_in(dirs, worktree))
    {
        bail!(
            "the work on {} is held, as its run said; put that right, and then retry its task or pass --accept-held, with --commit MESSAGE for what is uncommitted",
            held.branch
        );
    }
    let mut worktrees = source.worktrees.clone();
    for worktree in &mut worktrees {
        if options.into.is_some() && options.into != worktree.base_branch {
            worktree.base_branch.clone_from(&options.into);
            worktree.began_on_base_branch = false;
        }
    }
    let mut checks = HashMap::new();
    for worktree in worktrees.iter().filter(|_| options.verify) {
        let check = MergeCheck::of(config, worktree, user)?;
        checks.extend(check.map(|check| (&worktree.repository, check)));
    }
    let subject = options.commit.as_ref().unwrap_or(&source.title);
    let method = if options.squash {
        Method::Squash(subject.clone())
    } else {
        Method::Merge
    };
    if let Some(resolve) = resolve {
        commit_work(&worktrees, options, None)?;
        // This comes before the lock is taken, since an agent may take minutes.
        let conflicts = |worktree: &&Worktree| {
            plan_committed_work(worktree, &method).is_err_and(|error| error.is::<Unmergeable>())
        };
        worktrees.iter().filter(conflicts).try_for_each(resolve)?;
    }
    let landing = Landing::begin(dirs, &worktrees)?;
    commit_work(&worktrees, options, Some(&method))?;
    let plans = for_each(&worktrees, |worktree| {
        plan_committed_work(worktree, &method)
    })?;
    for plan in &plans {
        if let Some(check) = checks.get_mut(&plan.worktree.repository) {
            check
                .run(plan.worktree, &plan.preview()?)
                .context("nothing was merged")?;
        }
    }
    let mut merged = Vec::<Merged>::new();
    for plan in plans {
        let worktree = plan.worktree;
        // The branch may have moved since the check.
        let approve = |proposal: &Proposal| {
            if let Some(check) = checks.get_mut(&worktree.repository) {
                check.run(worktree, &proposal.commit)?;
            }
            Ok(proposal.commit.clone())
        };
        let landed = landing
            .land(plan, approve)
            .with_context(|| match merged.last() {
                None => "nothing was merged".into(),
                Some(last) => format!(
                    "merged only up to {}; merge again for the rest",
                    last.repository.display()
                ),
            })?;
        landed
            .notes
            .iter()
            .for_each(|note| event::note(format_args!("note: {note}")));
        merged.push(Merged {
            repository: worktree.repository.clone(),
            branch: worktree.branch.clone(),
            into: worktree.base_branch.clone().unwrap_or_default(),
            commits: landed.commits,
            head: landed.after,
        });
    }
    if let Some(workspace) = &source.workspace {
        let complete = if merged.is_empty() {
            assignment::complete_if_merged
        } else {
            assignment::complete
        };
        complete(dirs, workspace).unwrap_or_else(event::warn);
    }
    Ok(merged)
}

/// Applies `--commit`. With a method, it first checks that the work could be merged that way.
fn commit_work(
    worktrees: &[Worktree],
    options: &MergeOptions,
    method: Option<&Method>,
) -> Result<()> {
    let Some(message) = &options.commit else {
        return Ok(());
    };
    for (worktree, status) in for_each(worktrees, |worktree| {
        check_uncommitted_work(worktree, method)
    })? {
        let paths: BTreeSet<_> = status.dirty.keys().cloned().collect();
        worktree
            .git()
            .commit_paths(&status, &paths, message, worktree.label())?;
    }
    Ok(())
}

fn for_each<'a, T>(
    worktrees: &'a [Worktree],
    step: impl Fn(&'a Worktree) -> Result<Option<T>>,
) -> Result<Vec<T>> {
    let explained = |worktree: &'a Worktree| {
        step(worktree).with_context(|| {
            format!(
                "cannot merge {} in {}",
                worktree.branch,
                worktree.repository.display()
            )
        })
    };
    worktrees
        .iter()
        .map(explained)
        .filter_map(Result::transpose)
        .collect()
}

/// Checks that the uncommitted work could be merged. Returns the worktree's status if it has any.
fn check_uncommitted_work<'a>(
    worktree: &'a Worktree,
    method: Option<&Method>,
) -> Result<Option<(&'a Worktree, Status)>> {
    let work = work_on_its_branch(worktree)?;
    let Some(status) = work
        .status
        .as_ref()
        .filter(|status| !status.dirty.is_empty())
    else {
        let planned = method.map(|method| plan(worktree, &work, &work.tip, method));
        return planned.transpose().map(|_| None);
    };
    let is_busy = status.has_conflicts
        || Checkout::at(&worktree.path).is_some_and(|own| own.is_mid_operation());
    ensure!(
        !is_busy,
        "{} is in the middle of a merge or rebase; finish or abort that",
        worktree.path.display()
    );
    if let Some(nested) = work.uncommitted().find(|path| path.is_repository()) {
        bail!(
            "{} is a repository of its own, whose files git would leave out; move or ignore it",
            RepoPath::listing([nested])
        );
    }
    if let Some(method) = method {
        let (git, _scratch) = worktree.git().with_scratch_index()?;
        git.run(["add", "--all", "--sparse"])?;
        let trial = git.as_if_after(&git.run(["write-tree"])?, &[&work.tip])?;
        plan(worktree, &work, &trial, method)?;
    }
    Ok(work.status.map(|status| (worktree, status)))
}

/// Returns `None` if there is nothing to merge.
fn plan_committed_work<'a>(worktree: &'a Worktree, method: &Method) -> Result<Option<Plan<'a>>> {
    let work = work_on_its_branch(worktree)?;
    let (stores, others): (Vec<_>, Vec<_>) = work.uncommitted().partition(|path| is_store(path));
    ensure!(
        others.is_empty(),
        "it has uncommitted work in {}; to include it, pass --commit MESSAGE",
        RepoPath::listing(others)
    );
    if !stores.is_empty() {
        event::note(format_args!(
            "note: the worktree's own edits to {} stay there, uncommitted",
            RepoPath::listing(stores)
        ));
    }
    plan(worktree, &work, &work.tip, method)
}

fn plan<'a>(
    worktree: &'a Worktree,
    work: &Work,
    tip: &str,
    method: &Method,
) -> Result<Option<Plan<'a>>> {
    let into = worktree
        .base_branch
        .as_ref()
        .context("it began on no local branch; name one with --into")?;
    ensure!(
        *into != worktree.branch,
        "that is the branch to merge into; name another with --into"
    );
    let git = worktree.repository_git();
    if work.fork == tip {
        ensure!(
            git.tip_of(into).is_some(),
            "there is no branch {into}; name one with --into"
        );
        return Ok(None);
    }
    let plan = Plan::make(worktree, tip, method.clone(), &git).map_err(|error| {
        let Some(Conflict(paths)) = error.downcast_ref() else {
            return error;
        };
        let place = work.status.as_ref().map(|status| {
            let first = if status.dirty.is_empty() { "" } else { "commit the work, " };
            format!("pass --resolve to have the agent mend that, or in {}, {first}", text::short_path(&worktree.path))
        });
        let advice = format!(
            "it conflicts with {into} in {}; {}merge {into} into it and resolve that, then try again",
            RepoPath::listing(paths),
            place.unwrap_or_default()
        );
        Unmergeable(advice).into()
    })?;
    Ok((!plan.is_empty()).then_some(plan))
}

/// Whatever else the agent has checked out may be somebody else's work.
fn work_on_its_branch(worktree: &Worktree) -> Result<Work> {
    let work = worktree.work()?;
    if let Some(status) = work
        .status
        .as_ref()
        .filter(|status| status.branch.as_ref() != Some(&worktree.branch))
    {
        let other = status.branch.as_deref().unwrap_or("no branch");
        bail!(
            "{} is on {other}; switch it back, or merge with git",
            worktree.path.display()
        );
    }
    Ok(work)
}
