//! Takes what was committed and staged inside into the real repository.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cap_std::fs::Dir;
use tempfile::TempDir;

use super::{Loan, refs};
use crate::git::Git;
use crate::logging::OrLog;
use crate::storage::{self, Kind, Stamp};
use crate::text;

/// An agent that made more branches than this was not using them for work.
const KEPT_LIMIT: usize = 50;
const REASON: &str = "ctask: committed in isolation";

/// The objects that were made inside, linked into a directory where git can safely read them.
struct Quarantine {
    dir: TempDir,
    /// This git has them and the real ones, and writes only there.
    git: Git,
}

impl Loan {
    fn git(&self) -> Git {
        Git::at(&self.checkout.root)
    }

    fn private_dir(&self, cell: &Path) -> Result<Dir> {
        let all = Dir::open_ambient_dir(cell.join("git"), cap_std::ambient_authority())?;
        all.open_dir(&self.place)
            .context("its git directory was removed")
    }

    /// Moves the real branch on, while the work goes on inside. Returns whether it did.
    pub(super) fn follow(&mut self, cell: &Path) -> Result<bool> {
        let private = self.private_dir(cell)?;
        let tip = refs::read_loose(&private, &self.own_ref);
        // A signer may need the terminal, which the agent has.
        let Some(tip) = tip.filter(|tip| self.refs.get(&self.own_ref) != Some(tip) && !self.signs)
        else {
            return Ok(false);
        };
        if self.git().commit_of(&self.own_ref).as_ref() != self.refs.get(&self.own_ref) {
            return Ok(false);
        }
        self.admit(&self.quarantine(cell, &private)?, [&tip])?;
        self.take_large_files(&private)?;
        self.advance(&tip)?;
        self.stage(&tip)?;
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
        let known = BTreeSet::from_iter(self.refs.values().cloned());
        let mut others = refs::read_all(&private);
        let tip = others
            .remove(&self.own_ref)
            .filter(|tip| self.refs.get(&self.own_ref) != Some(tip));
        others.retain(|name, id| {
            !known.contains(id) && Some(&*id) != tip.as_ref() && !name.starts_with("refs/remotes/")
        });
        let index = cell
            .join("git")
            .join(&self.place)
            .join("index")
            .symlink_metadata()
            .or_log();
        let has_staged = index.as_ref().map(Stamp::of) != self.index_stamp;
        if tip.is_none() && others.is_empty() && !has_staged {
            return Ok(());
        }

        let quarantine = self.quarantine(cell, &private)?;
        let staged = quarantine.staged_tree(&private).or_log();
        let was_staged = || {
            quarantine
                .tree_of(&storage::read_bytes(&self.index, u64::MAX)?.context("there is no index")?)
        };
        let staged =
            staged.filter(|tree| tip.is_some() || was_staged().or_log().as_ref() != Some(tree));
        self.admit(
            &quarantine,
            tip.iter().chain(&staged).chain(others.values()),
        )?;
        self.take_large_files(&private)?;

        // If the user has committed meanwhile, their branch and their index stay as they are.
        let is_as_lent =
            self.git().commit_of(&self.own_ref).as_ref() == self.refs.get(&self.own_ref);
        match tip {
            Some(tip) if is_as_lent => {
                let signed = self.signed(&tip).unwrap_or_else(|error| {
                    notes.push(format!(
                        "the commits that were made in isolation are not signed: {error:#}"
                    ));
                    tip.clone()
                });
                self.advance(&signed)?;
                self.stage(staged.as_ref().unwrap_or(&signed))?;
            }
            Some(tip) => drop(others.insert(self.own_ref.clone(), tip)),
            None => staged
                .iter()
                .filter(|_| is_as_lent)
                .try_for_each(|tree| self.stage(tree))?,
        }
        self.keep(&others, notes)
    }

    fn quarantine(&self, cell: &Path, private: &Dir) -> Result<Quarantine> {
        let dir = tempfile::tempdir_in(cell)?;
        let objects = dir.path().join("objects");
        fs_err::create_dir_all(objects.join("info"))?;
        fs_err::write(
            objects.join("info/alternates"),
            self.checkout
                .common_dir
                .join("objects")
                .as_os_str()
                .as_encoded_bytes(),
        )?;
        let target = Dir::open_ambient_dir(dir.path(), cap_std::ambient_authority())?;
        let is_object = |path: &PathBuf| match path.extension() {
            Some(kind) => path.starts_with("objects/pack") && (kind == "pack" || kind == "idx"),
            None => path
                .parent()
                .and_then(Path::file_name)
                .is_some_and(|name| name.len() == 2),
        };
        for path in files_below(private, "objects".as_ref(), 2)
            .into_iter()
            .filter(is_object)
        {
            target.create_dir_all(path.with_file_name(""))?;
            private.hard_link(&path, &target, &path)?;
            // It may have been swapped for a link or a pipe since it was listed.
            ensure!(
                target.symlink_metadata(&path)?.is_file(),
                "{} is not a file",
                path.display()
            );
        }
        let git = self.git().with_env("GIT_OBJECT_DIRECTORY", objects);
        Ok(Quarantine { dir, git })
    }

    /// Copies what these objects need into the real repository. Git works out each one's name
    /// afresh, refuses a malformed one, and never replaces one that it has.
    fn admit<'a>(
        &'a self,
        quarantine: &Quarantine,
        wanted: impl IntoIterator<Item = &'a String>,
    ) -> Result<()> {
        let mut revisions: String = wanted.into_iter().map(|id| format!("{id}\n")).collect();
        if revisions.is_empty() {
            return Ok(());
        }
        let known = BTreeSet::from_iter(self.refs.values());
        revisions.extend(known.iter().map(|id| format!("^{id}\n")));
        let pack = [
            "pack-objects",
            "--revs",
            "--local",
            "--quiet",
            "--stdout",
            "--window=0",
        ];
        let pack = quarantine.git.pipe(pack, revisions.as_bytes())?;
        self.git()
            .writing()
            .pipe(["unpack-objects", "--strict", "-q"], &pack)?;
        self.git()
            .pipe(
                ["rev-list", "--objects", "--quiet", "--stdin"],
                revisions.as_bytes(),
            )
            .map(drop)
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
        if self.checkout.git_dir.join("MERGE_HEAD").exists() {
            git.run(["merge", "--quit"])?;
        }
        Ok(())
    }

    /// Makes the real index hold a tree, and changes no file.
    fn stage(&self, tree: &str) -> Result<()> {
        let git = self.git().writing().with_env("GIT_INDEX_FILE", &self.index);
        git.run([
            "read-tree",
            "--no-recurse-submodules",
            "--reset",
            "-i",
            tree,
        ])
        .map(drop)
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
                notes.push(format!(
                    "what was committed to {} in isolation is on the branch {branch}",
                    text::shorten(name, 60)
                ));
            }
        }
        Ok(())
    }

    /// Takes the files that Git LFS has stored inside, each under the name that its contents give.
    fn take_large_files(&self, private: &Dir) -> Result<()> {
        for path in files_below(private, "lfs/objects".as_ref(), 3) {
            let name = path
                .file_name()
                .and_then(|name| refs::as_id(name.to_str()?));
            let store = self.checkout.common_dir.join("lfs/objects");
            let Some((real, name)) =
                name.map(|name| (store.join(&name[..2]).join(&name[2..4]).join(&name), name))
            else {
                continue;
            };
            if !real.exists() {
                fs_err::create_dir_all(real.with_file_name(""))?;
                let mut copy = tempfile::NamedTempFile::new_in(&store)?;
                std::io::copy(&mut private.open(&path)?, &mut copy)?;
                if storage::sha256_of_file(copy.path())? == name {
                    copy.persist(real)?;
                }
            }
        }
        Ok(())
    }
}

impl Quarantine {
    /// An index can name any path, so only the tree that it holds is taken, once that is checked.
    fn staged_tree(&self, private: &Dir) -> Result<String> {
        self.tree_of(&refs::read(private, "index").context("there is no index")?)
    }

    fn tree_of(&self, index: &[u8]) -> Result<String> {
        let copy = self.dir.path().join("index");
        fs_err::write(&copy, index)?;
        // An index with no time has no entry that is too new to trust, so git reads no file for it.
        std::fs::File::open(&copy)?.set_modified(std::time::UNIX_EPOCH)?;
        self.git
            .with_env("GIT_INDEX_FILE", copy)
            .run(["write-tree"])
    }
}

/// Lists the regular files that are `depth` levels below a directory.
fn files_below(top: &Dir, dir: &Path, depth: usize) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in top.read_dir(dir).into_iter().flatten().flatten() {
        let path = dir.join(entry.file_name());
        match entry.file_type() {
            Ok(kind) if depth > 1 && kind.is_dir() => {
                files.extend(files_below(top, &path, depth - 1))
            }
            Ok(kind) if depth == 1 && kind.is_file() => files.push(path),
            _ => {}
        }
    }
    files
}
