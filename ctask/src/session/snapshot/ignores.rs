//! Works out which of git's ignore rules apply in a directory.

use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::git::Checkout;

pub const IGNORE_FILE: &str = ".gitignore";

/// The ignore rules in force, of which the last to match decides.
#[derive(Clone, Default)]
pub struct Ignores(Vec<Arc<Gitignore>>);

impl Ignores {
    /// Returns the rules that apply at the top of a repository, or of a tree that is treated as
    /// one, before its own `.gitignore`.
    pub fn at_top(dir: &Path) -> Self {
        let mut ignores = Self::default();
        ignores.add(GitignoreBuilder::new(dir).build_global().0);
        let checkout = Checkout::containing(dir).filter(|checkout| checkout.root == dir);
        if let Some(git_dir) = checkout.and_then(|checkout| checkout.common_dir()) {
            ignores.add_file(dir, &git_dir.join("info/exclude"));
        }
        ignores
    }

    /// Returns the rules that a directory inherits from the repository around it.
    pub fn above(dir: &Path) -> Self {
        let top = Checkout::containing(dir).map_or_else(|| dir.into(), |checkout| checkout.root);
        let parents: Vec<_> = dir
            .ancestors()
            .skip(1)
            .take_while(|parent| parent.starts_with(&top))
            .collect();
        let mut ignores = Self::at_top(&top);
        parents
            .iter()
            .rev()
            .for_each(|parent| ignores.enter(parent));
        ignores
    }

    /// Adds a directory's own rules.
    pub fn enter(&mut self, dir: &Path) {
        self.add_file(dir, &dir.join(IGNORE_FILE));
    }

    fn add_file(&mut self, dir: &Path, file: &Path) {
        // Opening a pipe would block.
        if file.is_file() {
            let mut builder = GitignoreBuilder::new(dir);
            // A bad pattern is skipped, as git skips it.
            let _ = builder.add(file);
            self.add(builder.build().unwrap_or_else(|_| Gitignore::empty()));
        }
    }

    fn add(&mut self, rules: Gitignore) {
        self.0.extend((!rules.is_empty()).then(|| rules.into()));
    }

    pub fn covers(&self, path: &Path, is_dir: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|rules| rules.matched(path, is_dir));
        verdicts
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}
