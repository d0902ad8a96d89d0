//! Finds the leftovers.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Kind, Leftover, Thing};
use crate::config::{Config, Dirs};
use crate::git::{Checkout, Git};
use crate::job::far::Posting;
use crate::job::{self, Job};
use crate::kept::{self, Content, Kept};
use crate::logging::OrLog;
use crate::ops::usage::{self, Dependents};
use crate::run::Control;
use crate::schedule::Store;
use crate::stray::Strays;
use crate::workspace::{self, Catalog, Scope, Workspace};
use crate::worktree::Worktree;
use crate::{event, storage, text};

/// Ctask 0.1.0 saved the user's edits under these refs.
const OLD_EDITS: &str = "refs/ctask/before/";

pub fn all(config: &Config) -> Result<Vec<Leftover>> {
    let dirs = &config.dirs;
    let mut found = Vec::new();
    let catalog = Catalog::load(config)?;
    let name_of = catalog.namer();
    for workspace in catalog.iter(Scope::All) {
        found.extend(merged_workspace(
            dirs,
            workspace,
            name_of(workspace).into(),
        )?);
    }
    found.extend(scheduled_worktrees(dirs)?);
    let controls = Control::everywhere(dirs);
    for control in controls
        .iter()
        .filter(|control| control.running().is_none())
    {
        found.extend(job_worktrees(control));
        found.extend(
            Posting::abandoned(dirs, &control.dir)?
                .into_iter()
                .map(far_try),
        );
    }
    for root in repositories(dirs, &controls, &found) {
        match refs_in(&root) {
            Ok(refs) => found.extend(refs),
            Err(error) => event::warn(error),
        }
    }
    let needed = edits_in_use(&controls);
    let unneeded = Kept::all(dirs)
        .into_iter()
        .filter(|kept| !needed.contains(&kept.dir));
    found.extend(unneeded.map(kept_files));
    found.extend(processes(dirs));
    make_names_unique(&mut found);
    Ok(found)
}

/// Returns the size of what is kept in the data directory. Unlike [`all`], this runs no git.
pub fn stored_bytes(dirs: &Dirs) -> u64 {
    let of_jobs = storage::entries_of(&job::runs_dir(dirs))
        .into_iter()
        .map(|dir| dir.join("worktrees"));
    let of_schedules = storage::entries_of(&dirs.data.join("scheduled"))
        .into_iter()
        .map(|dir| dir.join("worktree"));
    let places = of_jobs.chain(of_schedules).chain([kept::area(dirs)]);
    places
        .filter(|dir| dir.exists())
        .map(|dir| storage::size_of_tree(&dir))
        .sum()
}

/// A workspace is a leftover once it has had commits and they are all merged, with nothing
/// uncommitted.
fn merged_workspace(dirs: &Dirs, workspace: &Workspace, name: String) -> Result<Option<Leftover>> {
    let worktrees = workspace.worktrees(dirs)?;
    let has_had_commits = |worktree: &Worktree| {
        worktree
            .repository_git()
            .tip_of(&worktree.branch)
            .is_some_and(|tip| tip != worktree.base)
    };
    let is_merged = |worktree: &Worktree| {
        let is_on_its_branch =
            worktree.is_linked() && worktree.git().branch().as_ref() == Some(&worktree.branch);
        is_on_its_branch
            && worktree.unmerged_commits(&[]) == Some(0)
            && worktree.unsaved().has_only_ignored_files()
    };
    if !worktrees.iter().any(has_had_commits)
        || !worktrees.iter().all(is_merged)
        || !usage::users_of(dirs, workspace)?.is_empty()
    {
        return Ok(None);
    }
    if !Dependents::of(dirs, workspace, &worktrees)?.is_empty() {
        return Ok(None);
    }
    Ok(Some(Leftover {
        name,
        kind: Kind::Workspace,
        bytes: Some(storage::size_of_tree(&workspace.path)),
        path: workspace.path.clone(),
        description: workspace.metadata.title.clone(),
        is_merged: true,
        thing: Thing::Workspace(workspace.clone().into()),
    }))
}

fn scheduled_worktrees(dirs: &Dirs) -> Result<Vec<Leftover>> {
    let Some(store) = Store::existing(dirs)? else {
        return Ok(Vec::new());
    };
    let mut found = Vec::new();
    for run in store
        .history(None, usize::MAX)?
        .into_iter()
        .filter(|run| run.status.is_finished())
    {
        let Some(worktree) = run.worktree.clone() else {
            continue;
        };
        let whose = format!(
            "a run of {}",
            store.find_even_if_deleted(&run.schedule_id)?.name
        );
        found.push(of_worktree(
            &worktree,
            run.id.to_string(),
            &whose,
            Thing::ScheduledWorktree(run.into()),
        ));
    }
    Ok(found)
}

fn far_try(posting: Posting) -> Leftover {
    Leftover {
        name: posting.name.clone(),
        kind: Kind::Job,
        bytes: None,
        path: posting.repository.clone(),
        description: format!(
            "a try at {} on {}; its work comes here as a branch",
            posting.task, posting.target
        ),
        is_merged: false,
        thing: Thing::FarTry(posting.into()),
    }
}

fn job_worktrees(control: &Control) -> Vec<Leftover> {
    let Some(repository) = &control.place.repository else {
        return Vec::new();
    };
    let jobs = Job::unfinished(&control.dir).or_log().unwrap_or_default();
    let describe = |path: PathBuf| {
        let job = jobs
            .iter()
            .find(|job| job.worktree().is_some_and(|worktree| worktree.path == path));
        let worktree = job.and_then(Job::worktree).cloned().unwrap_or_else(|| {
            let branch = Checkout::at(&path).and_then(|_| Git::at(&path).branch());
            // Whatever else the agent checked out is not ctask's to delete.
            let branch =
                branch.filter(|branch| branch.starts_with(Git::at(repository).branch_prefix()));
            Worktree::of_branch(repository, &branch.unwrap_or_default(), Some(path.clone()))
        });
        let whose = job.map_or("an earlier task".into(), |job| {
            format!("\"{}\", which the next run carries on", job.title())
        });
        let name = if worktree.branch.is_empty() {
            worktree.name()
        } else {
            worktree.label().into()
        };
        let thing = Thing::JobWorktree {
            control: control.clone().into(),
            worktree: worktree.clone().into(),
        };
        let leftover = of_worktree(&worktree, name, &whose, thing);
        Leftover {
            is_merged: leftover.is_merged && job.is_none(),
            ..leftover
        }
    };
    storage::entries_of(&control.dir.join("worktrees"))
        .into_iter()
        .map(describe)
        .collect()
}

fn of_worktree(worktree: &Worktree, name: String, whose: &str, thing: Thing) -> Leftover {
    let unsaved = worktree.unsaved();
    let mut holds = unsaved.describe();
    holds.extend(
        unsaved
            .branch_commits
            .filter(|&commits| commits > 0)
            .map(|commits| text::count(commits, "unmerged commit")),
    );
    holds.insert(0, format!("of {whose}"));
    Leftover {
        name,
        kind: Kind::Worktree,
        bytes: Some(storage::size_of_tree(&worktree.path)),
        path: worktree.path.clone(),
        description: holds.join("; "),
        is_merged: unsaved.is_empty(),
        thing,
    }
}

/// Returns one checkout of each repository that ctask has worked in, or that the user is in.
fn repositories(dirs: &Dirs, controls: &[Control], found: &[Leftover]) -> Vec<PathBuf> {
    let here = std::env::current_dir()
        .or_log()
        .and_then(|dir| Checkout::containing(&dir));
    let mut roots = Vec::from_iter(here.map(|checkout| checkout.root));
    roots.extend(
        controls
            .iter()
            .filter_map(|control| control.place.repository.clone()),
    );
    roots.extend(
        workspace::recorded_worktrees(dirs)
            .into_iter()
            .flat_map(|(_, worktrees)| worktrees)
            .map(|it| it.repository),
    );
    roots.extend(
        found
            .iter()
            .filter(|leftover| leftover.kind == Kind::Worktree)
            .map(|leftover| leftover.path.clone()),
    );
    roots.extend(kept::remembered_repositories(dirs));
    let mut by_repository = BTreeMap::new();
    for checkout in roots.iter().filter_map(|root| Checkout::at(root)) {
        if let Some(common) = checkout.common_dir() {
            by_repository
                .entry(common)
                .or_insert_with(|| checkout.main_root().unwrap_or(checkout.root));
        }
    }
    by_repository.into_values().collect()
}

/// Returns ctask's branches that no worktree has, and the edits that 0.1.0 saved as refs.
fn refs_in(root: &Path) -> Result<Vec<Leftover>> {
    let git = Git::at(root);
    let branches = format!("refs/heads/{}*", git.branch_prefix());
    let format = "--format=%(refname) %(objectname) %(if)%(worktreepath)%(then)used%(else)free%(end) %(subject)";
    let mut found = Vec::new();
    for line in git.lines(["for-each-ref", format, &branches, OLD_EDITS])? {
        let [name, commit, "free", subject] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        let size = git.run([
            "rev-list",
            "--disk-usage",
            "--objects",
            commit,
            "--not",
            "HEAD",
            "--",
        ]);
        let place = text::short_path(root);
        let mut leftover = Leftover {
            name: name.into(),
            kind: Kind::Edits,
            bytes: size.or_log().and_then(|size| size.parse().or_log()),
            path: root.into(),
            description: format!("your edits in {place} before a run"),
            is_merged: false,
            thing: Thing::Ref {
                name: name.into(),
                commit: commit.into(),
            },
        };
        if let Some(branch) = name.strip_prefix("refs/heads/") {
            let unmerged = Worktree::of_branch(root, branch, None).unmerged_commits(&[]);
            let count = unmerged
                .filter(|&commits| commits > 0)
                .map(|commits| format!(", {}", text::count(commits, "unmerged commit")));
            leftover.name = branch.into();
            leftover.kind = Kind::Branch;
            leftover.description = format!("in {place}{}: {subject}", count.unwrap_or_default());
            // A detached HEAD holds its commits only until the user leaves it.
            leftover.is_merged = unmerged == Some(0) && git.branch().is_some();
        }
        found.push(leftover);
    }
    Ok(found)
}

/// A running task may yet wipe the user's edits, which are then put back from these directories.
fn edits_in_use(controls: &[Control]) -> Vec<PathBuf> {
    let running = controls
        .iter()
        .filter(|control| control.running().is_some());
    let jobs = running
        .filter_map(|control| Job::unfinished(&control.dir).or_log())
        .flatten();
    jobs.filter_map(|job| Some(job.baseline?.saved_dir()?.into()))
        .collect()
}

fn kept_files(kept: Kept) -> Leftover {
    let about = kept.about();
    let is_edits = about
        .as_ref()
        .is_some_and(|about| about.content == Content::Edits);
    let description =
        about.map(|about| format!("{}, {}", about.description, text::local_time(about.kept_at)));
    Leftover {
        name: kept.name.clone(),
        kind: if is_edits { Kind::Edits } else { Kind::Files },
        bytes: Some(storage::size_of_tree(&kept.dir)),
        path: kept.dir.clone(),
        description: description.unwrap_or_else(|| "left by a command that was interrupted".into()),
        is_merged: false,
        thing: Thing::Kept(kept),
    }
}

fn processes(dirs: &Dirs) -> Vec<Leftover> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for strays in Strays::select(dirs, |_| true) {
        for stray in strays
            .processes()
            .into_iter()
            .filter(|stray| seen.insert(stray.identity.pid))
        {
            found.push(Leftover {
                name: stray.identity.pid.to_string(),
                kind: Kind::Process,
                bytes: None,
                path: strays.dir.clone(),
                description: format!(
                    "{}, left running in {}",
                    stray.name,
                    text::short_path(&strays.dir)
                ),
                is_merged: false,
                thing: Thing::Process(stray.identity),
            });
        }
    }
    found
}

/// Two repositories can have a branch of one name. Each then gets a suffix that stands for its
/// path, and the plain name means neither.
fn make_names_unique(found: &mut [Leftover]) {
    let mut uses = BTreeMap::<String, usize>::new();
    found
        .iter()
        .for_each(|leftover| *uses.entry(leftover.name.clone()).or_default() += 1);
    for leftover in found.iter_mut().filter(|leftover| uses[&leftover.name] > 1) {
        leftover.name += &format!("@{:.6}", storage::path_key(&leftover.path));
    }
}
