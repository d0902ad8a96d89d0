//! Finds which of the check's files a task has changed, and what they were before.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use ignore::gitignore::GitignoreBuilder;
use tempfile::TempDir;

use super::check_files::{is_test, scripts_in, shadows};
use crate::git::{Git, RepoPath};
use crate::job::Job;
use crate::job::baseline::{Changes, fingerprint};
use crate::job::stages::Worker;
use crate::job::swap::StandIn;
use crate::job::{Baseline, Place};
use crate::logging::OrLog;
use crate::{storage, text};

/// A larger file is a program that was built, and not a script.
const SCRIPT_LIMIT: u64 = 256 << 10;

pub struct Originals {
    /// The check's scripts, and the files that `protect` names.
    pub protected: Vec<StandIn>,
    /// The tests that were there before the task.
    pub tests: Vec<StandIn>,
    /// Changed scripts outside the place. Others may be using those, so they get no stand-in.
    pub changed_elsewhere: Vec<PathBuf>,
    root: PathBuf,
    scratch: Option<TempDir>,
}

/// Returns the text of each script that the check runs in a place.
pub fn note_scripts(script: &str, place: &Place) -> BTreeMap<PathBuf, String> {
    let scripts = scripts_in(script, &place.site.launch_path()).into_iter();
    scripts
        .filter_map(|path| Some((path.clone(), read_script(&path)?)))
        .collect()
}

fn read_script(path: &Path) -> Option<String> {
    String::from_utf8(storage::read_bytes(path, SCRIPT_LIMIT).or_log()??).or_log()
}

/// Returns stand-ins for the paths of a checkout as a commit has them, written under `dir`.
pub fn stand_ins_from(
    root: &Path,
    commit: &str,
    paths: &BTreeSet<RepoPath>,
    dir: &Path,
) -> Result<Vec<StandIn>> {
    Git::at(root).export_from(commit, paths, dir)?;
    let stand_in = |path: &RepoPath| StandIn {
        file: path.under(root),
        version: path.under(dir),
    };
    Ok(paths.iter().map(stand_in).collect())
}

impl Worker<'_> {
    pub(super) fn find_originals(
        &self,
        script: &str,
        changes: Option<&Changes>,
    ) -> Result<Originals> {
        let root = self
            .place
            .repository
            .as_deref()
            .unwrap_or(self.place.site.dir());
        let mut originals = Originals {
            protected: Vec::new(),
            tests: Vec::new(),
            changed_elsewhere: Vec::new(),
            root: root.into(),
            scratch: None,
        };
        if let Some((baseline, changes)) = self.job.baseline.as_ref().zip(changes) {
            let scripts = scripts_in(script, &self.place.site.launch_path());
            originals.add_changes(baseline, changes, &scripts, &self.run.settings.protect)?;
            // Only a job in the checkout has the work of earlier attempts under its baseline.
            for commit in self
                .job
                .earlier
                .iter()
                .flat_map(|earlier| &earlier.commits)
                .rev()
            {
                originals.add_tests_changed_by(commit).or_log();
            }
        }
        for (file, text) in &self.job.protection.scripts {
            originals.add_script(file, text)?;
        }
        let differs = |it: &StandIn| fingerprint(&it.file) != fingerprint(&it.version);
        originals.protected.retain(differs);
        originals.tests.retain(differs);
        Ok(originals)
    }
}

impl Originals {
    pub fn paths_of(&self, stand_ins: &[StandIn]) -> BTreeSet<RepoPath> {
        let relative = |it: &StandIn| {
            RepoPath::new(
                it.file
                    .strip_prefix(&self.root)
                    .or_log()
                    .unwrap_or(&it.file),
            )
        };
        stand_ins.iter().map(relative).collect()
    }

    pub fn names_of(&self, stand_ins: &[StandIn]) -> String {
        let names: Vec<_> = self
            .paths_of(stand_ins)
            .iter()
            .map(ToString::to_string)
            .collect();
        text::first_few(&names, 10)
    }

    fn add_changes(
        &mut self,
        baseline: &Baseline,
        changes: &Changes,
        scripts: &[PathBuf],
        patterns: &[String],
    ) -> Result<()> {
        let mut matcher = GitignoreBuilder::new(&self.root);
        for pattern in patterns {
            matcher.add_line(None, pattern)?;
        }
        let matcher = matcher.build()?;
        let is_named = |file: &Path| matcher.matched_path_or_any_parents(file, false).is_ignore();
        let root = self.root.clone();
        let real_scripts: Vec<_> = scripts
            .iter()
            .filter_map(|script| dunce::canonicalize(script).or_log())
            .collect();
        let is_script = |file: &PathBuf| scripts.contains(file) || real_scripts.contains(file);
        let mut paths: BTreeSet<_> = changes
            .uncommitted
            .union(&changes.committed)
            .cloned()
            .collect();
        paths.retain(|path| {
            let file = path.under(&root);
            // A directory here is a submodule, whose files git lists apart.
            (is_script(&file) || is_named(&file) || is_test(path))
                && (file.is_symlink() || !file.is_dir())
        });
        if paths.is_empty() {
            return Ok(());
        }
        let empty = || baseline.git().run(["mktree"]);
        let base = baseline.first_head.clone().map_or_else(empty, Ok)?;
        let dir = self.scratch_path("base")?;
        for (path, mut stand_in) in paths
            .iter()
            .zip(stand_ins_from(&root, &base, &paths, &dir)?)
        {
            // The user had edited it before the task began.
            if let Some(saved) = baseline
                .saved_dir()
                .filter(|_| baseline.edits.contains_key(path))
            {
                stand_in.version = path.under(saved);
            }
            let is_new = stand_in.version.symlink_metadata().is_err();
            // A task may be asked to write the check, but not to add a file that `protect` names.
            let replaces_script = || {
                scripts
                    .iter()
                    .any(|other| shadows(&stand_in.file, other) && other.exists())
            };
            if is_named(&stand_in.file)
                || is_script(&stand_in.file) && (!is_new || replaces_script())
            {
                self.protected.push(stand_in);
            } else if !is_new {
                self.tests.push(stand_in);
            }
        }
        Ok(())
    }

    fn add_tests_changed_by(&mut self, commit: &str) -> Result<()> {
        let parent = format!("{commit}^");
        let changed = Git::at(&self.root).changed_between(&parent, commit, "MDT")?;
        let tests: BTreeSet<_> = changed.into_iter().filter(is_test).collect();
        if !tests.is_empty() {
            let dir = self.scratch_path(commit)?;
            let older = stand_ins_from(&self.root, &parent, &tests, &dir)?;
            self.tests
                .retain(|known| !older.iter().any(|it| it.file == known.file));
            self.tests.extend(older);
        }
        Ok(())
    }

    /// Adds a script whose change git does not show.
    fn add_script(&mut self, file: &Path, text: &str) -> Result<()> {
        let is_known = self.protected.iter().any(|known| known.file == file);
        if is_known || read_script(file).as_deref() == Some(text) {
            return Ok(());
        }
        if !file.starts_with(&self.root) {
            self.changed_elsewhere.push(file.into());
            return Ok(());
        }
        let version = self.scratch_path(&storage::path_key(file))?;
        fs_err::write(&version, text)?;
        if let Some(present) = file.metadata().or_log() {
            fs_err::set_permissions(&version, present.permissions())?;
        }
        self.protected.push(StandIn {
            file: file.into(),
            version,
        });
        Ok(())
    }

    fn scratch_path(&mut self, name: &str) -> Result<PathBuf> {
        let scratch = self.scratch.take().map_or_else(tempfile::tempdir, Ok)?;
        Ok(self.scratch.insert(scratch).path().join(name))
    }
}

impl Job {
    /// Returns a script of the check that the job was held for, and that still has its changes.
    pub fn rigged_script(&self) -> Option<&Path> {
        let mut scripts = self
            .protection
            .scripts
            .iter()
            .filter(|_| self.protection.rigging.is_some());
        Some(
            scripts
                .find(|(path, text)| read_script(path).as_ref() != Some(text))?
                .0,
        )
    }
}
