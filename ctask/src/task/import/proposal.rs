//! Reads the task graph that an agent proposes. An import mends what it can, but a proposal with any
//! fault is refused whole, since the agent can be asked again.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::batch::{Batch, Item};
use super::record::Record;
use crate::logging::OrLog;
use crate::task::Priority;
use crate::task::project::Project;
use crate::task::scalars::Id;
use crate::text;

/// This tells the agent how to answer.
pub const PROPOSAL_FORMAT: &str = r#"End your answer with the tasks as JSON, in this form:

{"tasks": [{"id": "a", "title": "One line", "description": "What to do, and how to tell that it is done", "blockedBy": []}, {"id": "b", "title": "...", "description": "...", "blockedBy": ["a"]}]}"#;
const TASK_LIMIT: usize = 500;
/// Only this many places in an answer are tried as the start of its JSON.
const STARTS_TRIED: usize = 2000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Proposed {
    pub id: String,
    pub title: String,
    pub description: Option<String>,
    pub blocked_by: Vec<String>,
    priority: Option<String>,
    tags: Vec<String>,
}

/// The tasks, each after those that it waits for.
pub struct Proposal(pub Vec<Proposed>);

impl Proposal {
    pub fn parse(answer: &str) -> Result<Self> {
        let list = find_list(answer).context("it has no list of tasks as JSON")?;
        ensure!(
            (1..=TASK_LIMIT).contains(&list.len()),
            "it must have from 1 to {TASK_LIMIT} tasks"
        );
        let read =
            |(number, value)| read_task(number, value).with_context(|| format!("in task {number}"));
        let tasks = (1..).zip(list).map(read).collect::<Result<Vec<_>>>()?;
        let mut ids = HashSet::new();
        for task in &tasks {
            ensure!(
                ids.insert(&task.id),
                "two tasks have the id \"{}\"",
                task.id
            );
        }
        for task in &tasks {
            if let Some(unknown) = task.blocked_by.iter().find(|id| !ids.contains(id)) {
                anyhow::bail!(
                    "\"{}\" is blocked by \"{unknown}\", which is not among the tasks",
                    task.id
                );
            }
        }
        let proposal = in_order(tasks).map(Self)?;
        proposal.batch("").map(|_| proposal)
    }

    fn batch(&self, source: &str) -> Result<Batch> {
        let mut batch = Batch::new("a breakdown");
        for task in &self.0 {
            batch.add(Item {
                key: task.id.clone(),
                distinction: format!("{source} {}", task.title),
                title: task.title.clone(),
                paragraphs: task
                    .description
                    .iter()
                    .cloned()
                    .chain([format!("The specification is {source}.")])
                    .collect(),
                priority: task.priority.clone(),
                tags: task.tags.clone(),
                blockers: task.blocked_by.clone(),
                ..Item::default()
            })?;
        }
        Ok(batch)
    }

    /// Adds the tasks in one write, and returns their ids. `source` names the specification.
    pub fn add_to(&self, project: &Project, source: &str) -> Result<Vec<Id>> {
        Ok(super::add(project, self.batch(source)?)?.added)
    }
}

/// Returns the last list of tasks, since an agent may show a draft first.
fn find_list(answer: &str) -> Option<Vec<Value>> {
    let is_task = |value: &Value| value.get("title").is_some();
    let starts = answer.rmatch_indices('[').take(STARTS_TRIED);
    starts
        .filter_map(|(at, _)| {
            let mut reader = serde_json::Deserializer::from_str(&answer[at..]);
            Vec::<Value>::deserialize(&mut reader).or_log()
        })
        .find(|list| list.iter().any(is_task))
}

fn read_task(number: usize, value: Value) -> Result<Proposed> {
    let mut record = Record::new(value)?;
    let mut blocked_by = Vec::new();
    for key in [
        "blockedBy",
        "blocked_by",
        "dependsOn",
        "depends_on",
        "dependencies",
    ] {
        blocked_by.extend(record.words(key)?);
    }
    let priority = record.text("priority")?;
    priority
        .iter()
        .try_for_each(|word| word.parse::<Priority>().map(drop))?;
    Ok(Proposed {
        id: record.text("id")?.unwrap_or(number.to_string()),
        title: record.required("title")?,
        description: record.text("description")?,
        tags: record.words("tags")?,
        blocked_by,
        priority,
    })
}

fn in_order(mut waiting: Vec<Proposed>) -> Result<Vec<Proposed>> {
    let mut ordered = Vec::<Proposed>::new();
    let mut placed = HashSet::new();
    while !waiting.is_empty() {
        let free = waiting
            .iter()
            .position(|task| task.blocked_by.iter().all(|id| placed.contains(id)));
        let free = free.with_context(|| {
            let ids: Vec<_> = waiting.iter().map(|task| &task.id).collect();
            format!(
                "its blockers form a cycle, among {}",
                text::first_few(&ids, 10)
            )
        })?;
        placed.insert(waiting[free].id.clone());
        ordered.push(waiting.remove(free));
    }
    Ok(ordered)
}
