//! Finds every workspace, and the one that a query means.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use chrono::NaiveDate;
use rayon::prelude::*;

use super::{METADATA_FILE, Metadata, Workspace, slug, spare};
use crate::config::{Config, Dirs};
use crate::{event, text};

/// Fewer workspaces than this are read on one thread, because starting threads would cost more than
/// it saves.
const PARALLEL_FROM: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Active,
    Archived,
    All,
}

impl Scope {
    pub fn with_archived(all: bool) -> Self {
        if all { Self::All } else { Self::Active }
    }

    fn includes(self, workspace: &Workspace) -> bool {
        self == Self::All || workspace.is_archived() == (self == Self::Archived)
    }
}

#[derive(Default)]
pub struct Catalog {
    /// The workspaces, with the most recently updated first.
    workspaces: Vec<Workspace>,
    /// An error message for each workspace that could not be read.
    pub damaged: Vec<String>,
}

/// A directory that may be a workspace.
struct Candidate {
    path: PathBuf,
    label: String,
}

impl Candidate {
    /// Reads the workspace, or returns `None` if the directory is not one.
    fn read(self, dirs: &Dirs) -> Option<Result<Workspace>> {
        let Self { path, label } = self;
        let spare = || Metadata::read(&spare::stand_in(dirs, &path)?).transpose();
        match Metadata::read(&path).transpose().or_else(spare)? {
            Ok(metadata) => Some(Ok(Workspace {
                path,
                label,
                metadata,
            })),
            // Other tools have files called task.yaml too, so report the error only if the
            // directory is named like a workspace.
            Err(error) => has_dated_name(&label).then_some(Err(error)),
        }
    }
}

impl Catalog {
    /// Loads every workspace, skipping each damaged one with a warning.
    pub fn load(config: &Config) -> Result<Self> {
        let catalog = Self::load_quietly(config)?;
        catalog.damaged.iter().for_each(|why| {
            event::warn(format_args!(
                "skipping a workspace: {}",
                text::one_line(why)
            ))
        });
        Ok(catalog)
    }

    pub fn load_quietly(config: &Config) -> Result<Self> {
        let mut catalog = Self::default();
        let mut candidates = catalog.list_root(&config.root)?;
        if let Some(project_root) = &config.project_root {
            candidates.extend(catalog.list_root(project_root)?);
            // One root may be inside the other, so remove duplicates.
            candidates.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
            candidates.dedup_by(|a, b| a.path == b.path);
        }
        let read = |candidate: Candidate| candidate.read(&config.dirs);
        let results: Vec<_> = if candidates.len() < PARALLEL_FROM {
            candidates.into_iter().filter_map(read).collect()
        } else {
            candidates.into_par_iter().filter_map(read).collect()
        };
        for result in results {
            match result {
                Ok(workspace) => catalog.workspaces.push(workspace),
                Err(error) => catalog.damaged.push(format!("{error:#}")),
            }
        }
        catalog.workspaces.sort_unstable_by(|a, b| {
            (b.metadata.updated_at, &b.label).cmp(&(a.metadata.updated_at, &a.label))
        });
        catalog.damaged.sort();
        Ok(catalog)
    }

    /// Lists the possible workspaces in a root. They sit directly in it, or one level down in a
    /// category.
    fn list_root(&mut self, root: &Path) -> Result<Vec<Candidate>> {
        let root = match fs_err::canonicalize(root) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            root => root?,
        };
        let mut candidates = Vec::new();
        for top in subdirectories(dunce::simplified(&root), "")? {
            if top.path.join(METADATA_FILE).exists() {
                candidates.push(top);
                continue;
            }
            match subdirectories(&top.path, &format!("{}/", top.label)) {
                Ok(inner) => candidates.extend(inner),
                Err(_) if !top.path.is_dir() || top.label == "lost+found" => {}
                Err(error) => self.damaged.push(error.to_string()),
            }
        }
        Ok(candidates)
    }

    pub fn iter(&self, scope: Scope) -> impl Iterator<Item = &Workspace> {
        self.workspaces
            .iter()
            .filter(move |workspace| scope.includes(workspace))
    }

    /// Returns a function that gives a workspace its shortest name that no other has, counting
    /// archived workspaces too.
    pub fn namer<'a>(&'a self) -> impl Fn(&'a Workspace) -> std::borrow::Cow<'a, str> {
        let mut uses = HashMap::<_, usize>::with_capacity(self.workspaces.len());
        self.workspaces
            .iter()
            .for_each(|workspace| *uses.entry(workspace.basename()).or_default() += 1);
        move |workspace| {
            let shares_label = |other: &&Workspace| other.label == workspace.label;
            if uses[workspace.basename()] == 1 {
                workspace.basename().into()
            } else if workspace.label.contains('/')
                && self.workspaces.iter().filter(shares_label).count() == 1
            {
                workspace.label.as_str().into()
            } else {
                workspace.path.to_string_lossy()
            }
        }
    }

    /// Fails unless every query names one workspace. One that is named twice is returned once.
    pub fn resolve_each(&self, queries: &[String], scope: Scope) -> Result<Vec<Workspace>> {
        let mut found = Vec::<Workspace>::new();
        for query in queries {
            let workspace = self.resolve(query, scope)?;
            if !found.iter().any(|known| known.path == workspace.path) {
                found.push(workspace.clone());
            }
        }
        Ok(found)
    }

    /// Returns the workspaces that match the query. The rules are tried from strictest to loosest,
    /// and the first that matches anything decides.
    pub fn matches(&self, query: &str, scope: Scope) -> Vec<&Workspace> {
        if query.trim().is_empty() {
            return Vec::new();
        }
        let name = query.trim_end_matches('/');
        let folded = text::fold(query);
        let words = slug::words(query);
        let rules: [&dyn Fn(&Workspace) -> bool; 5] = [
            &|workspace| {
                workspace.basename() == name
                    || workspace.label == name
                    || workspace.path.as_os_str() == name
            },
            &|workspace| workspace.metadata.slug == query,
            &|workspace| text::fold(&workspace.metadata.slug).contains(&folded),
            &|workspace| text::fold(&workspace.metadata.title).contains(&folded),
            &|workspace| {
                query.contains(' ') && !words.is_empty() && workspace.metadata.slug.contains(&words)
            },
        ];
        let mut found = rules.iter().map(|rule| {
            self.iter(scope)
                .filter(|workspace| rule(workspace))
                .collect::<Vec<_>>()
        });
        found
            .find(|matches| !matches.is_empty())
            .unwrap_or_default()
    }

    pub fn resolve(&self, query: &str, scope: Scope) -> Result<&Workspace> {
        let shown = text::one_line(query);
        match self.matches(query, scope)[..] {
            [only] => Ok(only),
            [] if self.matches(query, Scope::All).is_empty() => {
                bail!("No workspace matches \"{shown}\".")
            }
            [] => bail!(
                "No workspace matches \"{shown}\". An archived one does: see `ctask list --all`."
            ),
            ref several => {
                let lines: String = several
                    .iter()
                    .map(|found| format!("\n  {}", text::one_line(&found.label)))
                    .collect();
                bail!("Multiple workspaces match \"{shown}\":{lines}\nUse one of these names.")
            }
        }
    }
}

fn subdirectories(dir: &Path, prefix: &str) -> std::io::Result<Vec<Candidate>> {
    let mut found = Vec::new();
    for entry in fs_err::read_dir(dir)? {
        let entry = entry?;
        let name = entry.file_name();
        if !entry.file_type()?.is_file() && !name.as_encoded_bytes().starts_with(b".") {
            found.push(Candidate {
                path: dir.join(&name),
                label: [prefix, &name.to_string_lossy()].concat(),
            });
        }
    }
    Ok(found)
}

pub(super) fn has_dated_name(label: &str) -> bool {
    let date = label
        .rsplit('/')
        .next()
        .and_then(|name| name.split_once('_'));
    date.is_some_and(|(date, _)| date.parse::<NaiveDate>().is_ok())
}
