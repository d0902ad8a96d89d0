//! `ctask undo`: takes back a task, and the completed tasks that build on it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::config::Dirs;
use crate::git::{Git, RepoPath};
use crate::job::{Attempt, Attempts, Place};
use crate::logging::OrLog;
use crate::run::Control;
use crate::task::{Board, Edit, Id, Project, Status, Task};
use crate::worktree::land::{Reversal, Revert};
use crate::{session, text};

/// What undoing would do. Making it changes nothing.
pub struct Undo {
    /// The tasks, in the order in which they are taken back.
    pub tasks: Vec<Undone>,
    project: Project,
    place: Place,
    reversal: Option<Reversal>,
}

pub struct Undone {
    pub id: Id,
    pub title: String,
    /// The commits to revert, newest first.
    pub commits: Vec<Commit>,
    /// Other people's commits that came in while the task ran. They stay.
    pub spared: Vec<Commit>,
    /// The user's own edits that went into those commits, each with where a copy is kept.
    pub users_edits: Vec<(RepoPath, PathBuf)>,
    attempts: Vec<Attempt>,
}

pub struct Commit {
    pub hash: String,
    pub subject: String,
    /// How many commits lead up to it, which tells the later of two.
    depth: usize,
}

impl Undo {
    pub fn plan(dirs: &Dirs, place: &Place, id: Id) -> Result<Self> {
        let control = Control::of(dirs, place);
        ensure!(control.running().is_none(), control.refusal());
        let project = session::project_at(dirs, &place.site.launch_path(), None);
        let board = project.read()?;
        let mut tasks = Vec::new();
        for task in affected(&board, id)? {
            let mut attempts = Attempts::at_task(dirs, &project, task.uid)?;
            attempts.retain(|attempt| !attempt.is_undone);
            let branch = attempts.last().and_then(|last| {
                last.settings
                    .branch
                    .clone()
                    .filter(|_| !last.outcome.tally.commits.is_empty())
            });
            let undone = Undone::of(task, attempts, place.repository.as_deref())?;
            if let Some(branch) = branch.filter(|_| undone.commits.is_empty()) {
                anyhow::bail!(
                    "the work of {} is on {branch}; check that out first",
                    task.id
                );
            }
            tasks.push(undone);
        }
        ensure!(
            board.get(id)?.is_done() || !tasks[0].commits.is_empty(),
            "{id} is not completed, and none of its commits is on this branch, so there is nothing to undo"
        );
        tasks
            .sort_by_key(|task| std::cmp::Reverse(task.commits.first().map(|commit| commit.depth)));
        let reverts: Vec<_> = tasks.iter().filter_map(Undone::revert).collect();
        let root = place.repository.as_deref().filter(|_| !reverts.is_empty());
        let reversal = root.map(|root| Reversal::plan(root, &reverts)).transpose();
        Ok(Self {
            reversal: reversal.with_context(|| format!("cannot undo {id}"))?,
            tasks,
            project,
            place: place.clone(),
        })
    }

    /// Returns the new commits. If this is cut short, undoing again does the rest.
    pub fn carry_out(&mut self, dirs: &Dirs) -> Result<Vec<String>> {
        let clean_store = self.committed_store();
        let reverted = self
            .reversal
            .take()
            .map(|reversal| reversal.carry_out(dirs));
        let mut commits = reverted.transpose()?.unwrap_or_default();
        self.project.change(|board| {
            self.tasks
                .iter()
                .try_for_each(|task| withdraw(board, task.id))
        })?;
        let store = Attempts::open(dirs)?;
        for attempt in self.tasks.iter_mut().flat_map(|task| &mut task.attempts) {
            attempt.is_undone = true;
            store.save(attempt)?;
        }
        // Otherwise the branch would say that the tasks are done.
        if let Some((git, path)) = clean_store.filter(|_| !commits.is_empty()) {
            let ids: Vec<_> = self.tasks.iter().map(|task| task.id.to_string()).collect();
            let message = format!("Reopen {}\n", text::first_few(&ids, 8));
            commits.extend(git.commit_paths(&git.status()?, &[path].into(), &message, "undo")?);
        }
        Ok(commits)
    }

    /// Returns the task store's path if git tracks it and it has no uncommitted changes.
    fn committed_store(&self) -> Option<(Git, RepoPath)> {
        let root = self.place.repository.as_ref()?;
        let git = Git::at(root);
        let path = RepoPath::new(self.project.path().strip_prefix(root).or_log()?);
        let is_clean =
            git.file_at("HEAD", &path)? == std::fs::read(self.project.path()).or_log()?;
        is_clean.then_some((git, path))
    }
}

/// Returns the task, and then the completed tasks that depend on it.
fn affected(board: &Board, id: Id) -> Result<Vec<&Task>> {
    let mut tasks = vec![board.get(id)?];
    tasks.extend(board.dependents(id));
    for task in &tasks {
        ensure!(
            board.rival_claim(task).is_none(),
            "{} is in progress; let it end, or reopen it, before you undo {id}",
            task.id
        );
    }
    tasks.retain(|task| task.id == id || task.is_done());
    Ok(tasks)
}

fn withdraw(board: &mut Board, id: Id) -> Result<()> {
    let edit = Edit {
        overview: Some(String::new()),
        ..Edit::default()
    };
    board.edit(id, edit)?;
    if board.get(id)?.status == Status::Deferred {
        Ok(())
    } else {
        board.reopen(id)
    }
}

impl Undone {
    fn of(task: &Task, attempts: Vec<Attempt>, root: Option<&Path>) -> Result<Self> {
        let mut undone = Self {
            id: task.id,
            title: task.title.clone(),
            commits: Vec::new(),
            spared: Vec::new(),
            users_edits: Vec::new(),
            attempts,
        };
        let Some(git) = root.map(Git::at) else {
            return Ok(undone);
        };
        let mut hashes = BTreeSet::new();
        for attempt in &undone.attempts {
            hashes.extend(
                attempt
                    .commits_on_branch(&git)
                    .with_context(|| format!("cannot undo {}", task.id))?,
            );
        }
        let user = git.run(["var", "GIT_COMMITTER_IDENT"])?;
        for hash in hashes {
            let format = "--format=%P%n<%ce>%n%s%n%b";
            let shown = git.run(["log", "-1", "--no-show-signature", format, &hash, "--"])?;
            let mut lines = shown.lines();
            let [parents, committer, subject] = [(); 3].map(|()| lines.next().unwrap_or_default());
            let is_own = user.contains(committer)
                || undone
                    .attempts
                    .iter()
                    .any(|attempt| shown.contains(&attempt.key));
            let commit = Commit {
                subject: subject.into(),
                depth: git.run(["rev-list", "--count", &hash, "--"])?.parse()?,
                hash,
            };
            // A merge only brings in other commits, and those are listed themselves.
            match (parents.contains(' '), is_own) {
                (true, _) => {}
                (false, true) => undone.commits.push(commit),
                (false, false) => undone.spared.push(commit),
            }
        }
        undone
            .commits
            .sort_by_key(|commit| std::cmp::Reverse(commit.depth));
        for (edited, saved) in undone
            .attempts
            .iter()
            .filter_map(|attempt| attempt.users_edits.as_ref())
        {
            for commit in &undone.commits {
                let changed = git.paths([
                    "diff-tree",
                    "-r",
                    "-z",
                    "--root",
                    "--name-only",
                    "--no-commit-id",
                    &commit.hash,
                ])?;
                let shared = changed.into_iter().filter(|path| edited.contains(path));
                undone
                    .users_edits
                    .extend(shared.map(|path| (path, saved.clone())));
            }
        }
        Ok(undone)
    }

    fn revert(&self) -> Option<Revert> {
        let commits: Vec<_> = self
            .commits
            .iter()
            .map(|commit| commit.hash.clone())
            .collect();
        let reverted: String = commits
            .iter()
            .map(|hash| format!("This reverts commit {hash}.\n"))
            .collect();
        let message = format!(
            "Revert {} \"{}\"\n\n{reverted}",
            self.id,
            text::one_line(&self.title)
        );
        (!commits.is_empty()).then_some(Revert { message, commits })
    }
}
