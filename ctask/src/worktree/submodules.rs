//! A worktree's submodules. Each is a clone of its own, whose git directory goes when the worktree
//! does, so its new commits must first reach the user's copy of that submodule.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::Worktree;
use crate::git::{Checkout, Git, Pointer, RepoPath};
use crate::logging::OrLog;
use crate::{event, storage};

/// Commits in one of the worktree's submodules that no other repository is known to have.
pub struct SubmoduleCommits {
    /// This is its path, or its name if it is no longer checked out.
    pub name: String,
    git_dir: PathBuf,
    /// The git directory of the user's copy, which need not exist yet.
    home: PathBuf,
    tips: Vec<String>,
}

/// A submodule that `.gitmodules` declares.
struct Declared {
    name: String,
    path: RepoPath,
}

impl Worktree {
    /// Checks out each submodule that the user has, from their copy, so that no network is needed.
    pub fn clone_submodules(&self) -> Result<()> {
        clone_from_copies(&self.path, &self.repository)
    }

    pub(super) fn unsaved_submodule_commits(&self) -> Result<Vec<SubmoduleCommits>> {
        let (Some(own_dir), Some(users)) = (self.own_git_dir(), Checkout::at(&self.repository))
        else {
            return Ok(Vec::new());
        };
        let git_dirs = git_dirs_under(&own_dir.join("modules"));
        let checked_out = if git_dirs.is_empty() {
            Vec::new()
        } else {
            checked_out_under(&self.path)
        };
        let mut unsaved = Vec::new();
        for git_dir in git_dirs {
            let relative = git_dir.strip_prefix(&own_dir)?;
            let path = checked_out
                .iter()
                .find(|(_, dir)| *dir == git_dir)
                .map(|(path, _)| path);
            let copy = path.and_then(|path| Checkout::at(&path.under(&self.repository)));
            let home = copy.map_or_else(|| users.git_dir.join(relative), |copy| copy.git_dir);
            let name = path.map_or_else(|| relative.display().to_string(), RepoPath::to_string);
            let mut tips = unpublished_tips(&Git::in_git_dir(&git_dir))?;
            tips.retain(|tip| !is_held_in(&home, tip));
            if !tips.is_empty() {
                unsaved.push(SubmoduleCommits {
                    name,
                    git_dir,
                    home,
                    tips,
                });
            }
        }
        Ok(unsaved)
    }

    /// Makes sure that the user's repository has the commit of every pointer that `commits` set.
    /// Returns a note for each branch that this makes there.
    pub(super) fn deliver_pointers(&self, commits: &[String]) -> Result<Vec<String>> {
        let pointers = BTreeSet::from_iter(self.repository_git().pointers_set_by(commits)?);
        let mut notes = Vec::new();
        if !pointers.is_empty() && self.is_linked() {
            for submodule in self.unsaved_submodule_commits()? {
                notes.push(submodule.save(self.label())?);
            }
        }
        for pointer in pointers {
            notes.extend(self.deliver_pointer(&pointer)?);
        }
        Ok(notes)
    }

    fn deliver_pointer(&self, Pointer { path, new, .. }: &Pointer) -> Result<Option<String>> {
        let source = Checkout::at(&path.under(&self.path)).filter(|_| self.is_linked());
        let declared = declared_in(&self.path)
            .into_iter()
            .chain(declared_in(&self.repository))
            .find(|it| it.path == *path);
        let stored = || {
            Some(
                Checkout::at(&self.repository)?
                    .git_dir
                    .join("modules")
                    .join(&declared?.name),
            )
        };
        let home = Checkout::at(&path.under(&self.repository))
            .map(|copy| copy.git_dir)
            .or_else(stored);
        let has_it =
            |git_dir: &Path| git_dir.exists() && Git::in_git_dir(git_dir).commit_of(new).is_some();
        match (source.filter(|source| has_it(&source.git_dir)), home) {
            (_, Some(home)) if has_it(&home) => Ok(None),
            (Some(source), Some(home)) => {
                let commits = SubmoduleCommits {
                    name: path.to_string(),
                    git_dir: source.git_dir,
                    home,
                    tips: vec![new.clone()],
                };
                commits.save(self.label()).map(Some)
            }
            (Some(_), None) => bail!(super::land::Obstacle(format!(
                "{path} is a repository of its own, and its commit {new:.7} would be left behind"
            ))),
            (None, Some(home)) if home.exists() => bail!(super::land::Obstacle(format!(
                "the submodule {path} has no commit {new:.7}; fetch that into it first"
            ))),
            // Nobody here has the submodule, so its commit was not made here.
            (None, _) => Ok(None),
        }
    }
}

impl SubmoduleCommits {
    /// Puts the commits on branches of the user's copy, and returns a note that names those.
    pub fn save(&self, branch_name: &str) -> Result<String> {
        let home = Git::in_git_dir(&self.home);
        let is_new = !self.home.join("objects").is_dir();
        if is_new {
            // `git submodule update --init` takes up a git directory that it finds there.
            storage::create_private_dir(&self.home)?;
            Git::at(&self.home)
                .writing()
                .run(["init", "--quiet", "--bare"])?;
            home.writing().run(["config", "core.bare", "false"])?;
            if let Some(url) = origin_of(&self.git_dir) {
                home.writing()
                    .run(["remote", "add", "--", "origin", &url])?;
            }
        }
        let mut branches = Vec::new();
        for tip in self.tips.iter().filter(|tip| !is_held_in(&self.home, tip)) {
            fetch(&home, &self.git_dir, tip)?;
            branches.push(home.keep_on_branch(tip, branch_name)?);
        }
        if is_new {
            home.writing()
                .run(["update-ref", "--no-deref", "HEAD", &self.tips[0]])?;
        }
        Ok(format!(
            "the new commits of the submodule {} are on its branch {}",
            self.name,
            branches.join(" and ")
        ))
    }
}

/// Moves the submodules of the checkout at `root` along with it, from the commit `old` to `new`.
/// Missing commits come from the checkout at `source`. Returns the submodules that stay behind.
pub(super) fn follow_pointers(
    root: &Path,
    source: &Path,
    old: &str,
    new: &str,
) -> Result<Vec<RepoPath>> {
    let mut behind = Vec::new();
    for Pointer { path, old, new } in Git::at(root).pointers_between(old, new)? {
        let dir = path.under(root);
        let git = Git::at(&dir);
        let head = Checkout::at(&dir).and_then(|_| git.commit_of("HEAD"));
        if head.as_ref() == Some(&new) || head.is_none() && old.is_some() {
            continue;
        }
        if let Some(copy) =
            Checkout::at(&path.under(source)).filter(|_| head.is_some() && source != root)
        {
            fetch(&git, &copy.git_dir, &new).or_log();
        }
        // One that the user has moved themselves is left where it is.
        let head = head.filter(|head| Some(head) == old.as_ref() && git.is_ancestor(head, &new));
        match head.filter(|head| git.fast_forward(head, &new).or_log().is_some()) {
            Some(head) => {
                let inner = follow_pointers(&dir, &path.under(source), &head, &new)?;
                behind.extend(inner.iter().map(|inner| path.child(inner)));
            }
            None => behind.push(path),
        }
    }
    Ok(behind)
}

fn clone_from_copies(root: &Path, users_root: &Path) -> Result<()> {
    for Declared { name, path } in declared_in(root) {
        let dir = path.under(root);
        let Some(copy) = Checkout::at(&path.under(users_root)).filter(|_| dir.is_dir()) else {
            continue;
        };
        let Some(commit) = Git::at(root)
            .run(["rev-parse", "--verify", &format!("HEAD:{path}")])
            .or_log()
        else {
            continue;
        };
        let git_dir = Checkout::at(root)
            .context("the worktree is gone")?
            .git_dir
            .join("modules")
            .join(name);
        if let Err(error) = clone_one(&copy.git_dir, &git_dir, &dir, &commit) {
            event::warn(format_args!(
                "the submodule {path} is not checked out in the worktree: {error:#}"
            ));
            // No agent has been here yet, and half a clone would look like work.
            storage::remove_tree(&git_dir)?;
            storage::remove_tree(&dir)?;
            fs_err::create_dir(&dir)?;
            continue;
        }
        clone_from_copies(&dir, &copy.root)?;
    }
    Ok(())
}

fn clone_one(copy: &Path, git_dir: &Path, dir: &Path, commit: &str) -> Result<()> {
    // An earlier set-up may have got this far.
    if Checkout::at(dir).is_none() {
        storage::remove_tree(git_dir)?;
        fs_err::create_dir_all(git_dir.parent().unwrap_or(git_dir))?;
        let clone = [
            "-c",
            "protocol.file.allow=always",
            "clone",
            "--quiet",
            "--no-checkout",
            "--origin=origin",
            "--separate-git-dir",
        ];
        let places = [
            git_dir.as_os_str(),
            "--".as_ref(),
            copy.as_os_str(),
            ".".as_ref(),
        ];
        Git::at(dir)
            .with_hooks()
            .run(clone.map(OsStr::new).into_iter().chain(places))?;
    }
    let git = Git::at(dir);
    if git.commit_of(commit).is_none() {
        fetch(&git, copy, commit)?;
    }
    git.with_hooks().run([
        "checkout",
        "--quiet",
        "--no-recurse-submodules",
        "--detach",
        commit,
    ])?;
    if let Some(url) = origin_of(copy) {
        git.writing().run(["config", "remote.origin.url", &url])?;
    }
    Ok(())
}

fn fetch(into: &Git, from: &Path, commit: &str) -> Result<()> {
    // The second version of the protocol lets any commit be asked for by its hash.
    let settings = [
        "-c",
        "protocol.file.allow=always",
        "-c",
        "protocol.version=2",
    ];
    let fetch = [
        "fetch",
        "--quiet",
        "--no-tags",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
        "--update-shallow",
        "--",
    ];
    let args = settings.into_iter().chain(fetch).map(OsStr::new);
    into.with_hooks()
        .run(args.chain([from.as_os_str(), commit.as_ref()]))
        .map(drop)
}

fn origin_of(git_dir: &Path) -> Option<String> {
    Git::in_git_dir(git_dir)
        .run(["config", "remote.origin.url"])
        .or_log()
}

/// Returns what HEAD, the branches, the tags and the stash hold beyond the remotes' branches.
fn unpublished_tips(git: &Git) -> Result<Vec<String>> {
    let mut tips = Vec::from_iter(git.commit_of("HEAD"));
    tips.extend(git.lines(["rev-list", "--no-walk", "--exclude=refs/remotes/*", "--all"])?);
    tips.extend(
        git.reflog("refs/stash")
            .into_iter()
            .map(|(commit, _)| commit),
    );
    let beyond = git.pipe(
        ["rev-list", "--stdin", "--not", "--remotes"],
        (tips.join("\n") + "\n").as_bytes(),
    )?;
    let beyond = String::from_utf8(beyond)?;
    let mut unpublished: BTreeSet<_> = beyond.lines().collect();
    tips.retain(|tip| unpublished.remove(tip.as_str()));
    Ok(tips)
}

fn is_held_in(git_dir: &Path, commit: &str) -> bool {
    let beyond =
        || Git::in_git_dir(git_dir).run(["rev-list", "-1", commit, "--not", "--all", "--"]);
    git_dir.exists() && beyond().or_log().is_some_and(|commits| commits.is_empty())
}

fn declared_in(root: &Path) -> Vec<Declared> {
    if !root.is_absolute() || !root.join(".gitmodules").is_file() {
        return Vec::new();
    }
    let args = [
        "config",
        "--file",
        ".gitmodules",
        "-z",
        "--get-regexp",
        r"^submodule\..*\.path$",
    ];
    let settings = Git::at(root).run(args).or_log().unwrap_or_default();
    // The file may come from anyone, and its names become paths.
    let stays_inside = |path: &str| {
        Path::new(path)
            .components()
            .all(|part| matches!(part, std::path::Component::Normal(_)))
    };
    let parse = |setting: &str| {
        let (key, path) = setting.split_once('\n')?;
        let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
        let is_safe = [name, path]
            .into_iter()
            .all(|text| !text.is_empty() && stays_inside(text));
        is_safe.then(|| Declared {
            name: name.into(),
            path: RepoPath::from(path.to_string()),
        })
    };
    settings.split('\0').filter_map(parse).collect()
}

/// Returns the path and the real git directory of each submodule that is checked out, at any depth.
fn checked_out_under(root: &Path) -> Vec<(RepoPath, PathBuf)> {
    let mut found = Vec::new();
    for Declared { path, .. } in declared_in(root) {
        let dir = path.under(root);
        let Some(git_dir) = Checkout::at(&dir)
            .filter(|_| !dir.is_symlink())
            .and_then(|it| it.common_dir())
        else {
            continue;
        };
        found.extend(
            checked_out_under(&dir)
                .into_iter()
                .map(|(inner, git_dir)| (path.child(&inner), git_dir)),
        );
        found.push((path, git_dir));
    }
    found
}

/// A submodule's name may have slashes in it, and its own submodules are below its git directory.
fn git_dirs_under(dir: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in storage::entries_of(dir)
        .into_iter()
        .filter(|entry| !entry.is_symlink())
    {
        if entry.join("HEAD").is_file() && entry.join("objects").is_dir() {
            let inner = git_dirs_under(&entry.join("modules"));
            found.push(entry);
            found.extend(inner);
        } else {
            found.extend(git_dirs_under(&entry));
        }
    }
    found
}
