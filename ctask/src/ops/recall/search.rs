//! Searches conversations, tasks, notes and memory together.
//!
//! Only conversations are in the index. The rest are small and are edited by hand, so they are read
//! as they are now.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::{DateTime, Utc};

use crate::config::Config;
use crate::index::{Kind, Query, Scope, Snippet, Source};
use crate::logging::OrLog;
use crate::memory::{Memory, Owner};
use crate::secrets::Secrets;
use crate::session;
use crate::workspace::{self, Catalog, NOTES_FILE, Workspace};
use crate::{storage, text};

const NOTES_LIMIT: u64 = 16 << 20;
/// A hit from today counts for this much more than an old one, and half as much after a month.
const FRESHNESS: f64 = 0.3;

#[derive(Default)]
pub struct Filter {
    pub project: Project,
    /// Only conversations have an agent.
    pub agent: Option<String>,
    pub since: DateTime<Utc>,
    pub limit: usize,
}

#[derive(Default)]
pub enum Project {
    #[default]
    Any,
    /// Any of these workspaces and repositories.
    Among(Vec<PathBuf>),
    /// Any whose directory has this name.
    Named(String),
}

pub struct Hit {
    pub kind: Kind,
    /// The id of the session, the conversation or the task, or the name of the document.
    pub id: String,
    /// The workspace, the repository or the schedule that it belongs to.
    pub place: String,
    pub time: Option<DateTime<Utc>>,
    /// Only a hit in a conversation has one.
    pub source: Option<Source>,
    pub snippet: Snippet,
    pub score: f64,
}

impl Hit {
    /// Says in one line what it is, and where and when it is from.
    pub fn details(&self) -> String {
        let source = self.source.as_ref();
        let place = source
            .and_then(|source| source.task.clone())
            .unwrap_or(self.place.clone());
        let parts = [
            Some(<&str>::from(self.kind).into()),
            source.map(|source| source.agent.clone()),
            Some(place).filter(|place| !place.is_empty()),
            self.time.map(text::local_time),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(" · ")
    }
}

/// A text that matches, which becomes a hit if it is among the best.
struct Found {
    kind: Kind,
    id: String,
    place: String,
    time: Option<DateTime<Utc>>,
    source: Option<Source>,
    text: String,
    score: f64,
}

impl Project {
    fn has_any(&self, projects: &[PathBuf]) -> bool {
        let mut each = projects.iter();
        match self {
            Self::Any => true,
            Self::Among(wanted) => each.any(|project| wanted.contains(project)),
            Self::Named(name) => each
                .filter_map(|project| project.file_name())
                .any(|own| own.eq_ignore_ascii_case(name)),
        }
    }
}

/// Returns the best hits first, and at most one for each conversation.
pub fn search(config: &Config, query: &Query, filter: &Filter) -> Result<Vec<Hit>> {
    let index = super::open(config)?;
    let wants = |source: &Source| {
        let is_agents = filter
            .agent
            .as_ref()
            .is_none_or(|agent| agent.eq_ignore_ascii_case(&source.agent));
        is_agents && filter.project.has_any(&source.projects)
    };
    let scope = Scope {
        since: filter.since.timestamp_millis(),
        wants: &wants,
    };
    let mut search = Search {
        config,
        query,
        filter,
        found: Vec::new(),
    };
    for it in index.search(query, &scope, filter.limit)? {
        search.found.push(Found {
            kind: it.kind,
            id: it.source.name.clone(),
            place: it.source.workspace.clone(),
            time: DateTime::from_timestamp_millis(it.time),
            source: Some(it.source),
            text: it.text,
            score: it.score,
        });
    }
    if filter.agent.is_none() {
        search.add_documents(index.projects()?)?;
    }
    Ok(search.best())
}

/// Returns the workspaces, directories and schedules in whose conversations the words were said.
pub fn places_with(config: &Config, words: &str) -> Result<HashSet<String>> {
    let scope = Scope {
        since: 0,
        wants: &|_| true,
    };
    let matches = super::open(config)?.search(&Query::parse(words)?, &scope, usize::MAX)?;
    let places = matches
        .into_iter()
        .flat_map(|it| it.source.schedule.into_iter().chain([it.source.workspace]));
    Ok(places.collect())
}

struct Search<'a> {
    config: &'a Config,
    query: &'a Query,
    filter: &'a Filter,
    found: Vec<Found>,
}

impl Search<'_> {
    fn add_documents(&mut self, mut roots: Vec<PathBuf>) -> Result<()> {
        let dirs = &self.config.dirs;
        let wanted = &self.filter.project;
        roots.extend(
            session::project_here(dirs)
                .or_log()
                .map(|project| project.root),
        );
        if let Project::Among(projects) = wanted {
            roots.extend(projects.iter().cloned());
        }
        roots.retain(|root| wanted.has_any(std::slice::from_ref(root)));
        let mut owners: Vec<_> = roots.iter().map(|root| Owner::project(root)).collect();
        for workspace in Catalog::load_quietly(self.config)?.iter(workspace::Scope::All) {
            if matches!(wanted, Project::Any)
                || wanted.has_any(&session::projects_around(dirs, &workspace.path))
            {
                self.add_notes(workspace);
                roots.push(workspace.path.clone());
                owners.push(Owner::workspace(workspace.basename(), &workspace.key()));
            }
        }
        for root in BTreeSet::from_iter(roots) {
            self.add_tasks(&root);
        }
        let memory = Memory::of(dirs);
        for entry in memory.list(None)? {
            if matches!(wanted, Project::Any) || owners.contains(&entry.owner) {
                let text = memory.read(&entry.owner, &entry.name)?.text;
                self.add(
                    Kind::Memory,
                    &entry.name,
                    &entry.owner.0,
                    entry.updated_at,
                    text,
                );
            }
        }
        Ok(())
    }

    fn add_notes(&mut self, workspace: &Workspace) {
        let path = workspace.path.join(NOTES_FILE);
        if let Some(text) = storage::read_text(&path, NOTES_LIMIT).or_log().flatten() {
            let time = path.metadata().and_then(|file| file.modified()).or_log();
            self.add(
                Kind::Note,
                NOTES_FILE,
                &workspace.label,
                time.map(Into::into),
                text,
            );
        }
    }

    /// A store that cannot be read is reported by the commands that use it.
    fn add_tasks(&mut self, root: &Path) {
        let has_store = root.join(crate::task::STORE).exists();
        let board = has_store.then(|| session::project_at(&self.config.dirs, root, None).read());
        let place = text::short_path(root);
        for task in board
            .and_then(OrLog::or_log)
            .iter()
            .flat_map(|board| board.tasks())
        {
            let parts = [
                Some(&task.title),
                task.description.as_ref(),
                task.overview.as_ref(),
            ];
            let text = Vec::from_iter(parts.into_iter().flatten().map(String::as_str)).join("\n");
            let time = task.updated_at.or(task.created_at).map(|time| time.0);
            self.add(Kind::Task, &task.id.to_string(), &place, time, text);
        }
    }

    fn add(
        &mut self,
        kind: Kind,
        id: &str,
        place: &str,
        time: Option<DateTime<Utc>>,
        text: String,
    ) {
        let is_recent = time.unwrap_or_default() >= self.filter.since;
        if let Some(score) = self.query.score(&text).filter(|_| is_recent) {
            let score = score * kind.weight();
            self.found.push(Found {
                kind,
                id: id.into(),
                place: place.into(),
                time,
                source: None,
                text,
                score,
            });
        }
    }

    fn best(mut self) -> Vec<Hit> {
        let now = Utc::now();
        for found in &mut self.found {
            let months = (now - found.time.unwrap_or_default()).num_days().max(0) as f64 / 30.0;
            found.score *= 1.0 + FRESHNESS / (1.0 + months);
        }
        self.found.sort_by(|a, b| {
            b.score
                .total_cmp(&a.score)
                .then((b.time, &a.id).cmp(&(a.time, &b.id)))
        });
        self.found.truncate(self.filter.limit);
        let secrets = std::sync::LazyLock::new(|| Secrets::in_reach([]));
        let hit = |found: Found| {
            // What is in the index has been masked already.
            let text = if found.source.is_some() {
                found.text
            } else {
                secrets.scrub(&found.text)
            };
            let Found {
                kind,
                id,
                place,
                time,
                source,
                score,
                ..
            } = found;
            Hit {
                kind,
                id,
                place,
                time,
                source,
                snippet: self.query.snippet(&text),
                score,
            }
        };
        std::mem::take(&mut self.found)
            .into_iter()
            .map(hit)
            .collect()
    }
}
