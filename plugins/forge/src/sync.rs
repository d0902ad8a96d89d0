//! The `ctask issue sync` command, which keeps labelled issues and their tasks in step.
//!
//! It remembers how each issue stood the last time, which tells it which side has changed.

use std::collections::BTreeMap;

use ctask_plugin::{CommandPlan, Invocation, Result, Scope, Task};
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::Forge;
use crate::issue::{has_label, visible_body};
use crate::json::{author, text};
use crate::pull::fingerprint;

/// The issue was last seen closed, or without the label. Otherwise its text's fingerprint is saved.
const GONE: &str = "gone";

/// The numbers of the issues that each thing happened to.
#[derive(Default, Serialize)]
struct Summary {
    added: Vec<u64>,
    updated: Vec<u64>,
    completed: Vec<u64>,
    archived: Vec<u64>,
    reopened: Vec<u64>,
    closed: Vec<u64>,
    left_out: Vec<u64>,
}

struct Sync<'a> {
    forge: &'a Forge<'a>,
    plan: &'a CommandPlan,
    label: String,
    is_dry_run: bool,
    summary: Summary,
}

pub fn sync(forge: &Forge, invocation: &Invocation, plan: &CommandPlan) -> Result {
    let label = invocation.value("--label").unwrap_or_default();
    let mut sync = Sync {
        forge,
        plan,
        label,
        is_dry_run: invocation.is_dry_run(),
        summary: Summary::default(),
    };
    let prefix = sync.origin("");
    let numbered = |task: Task| {
        Some((
            task.origin()?.strip_prefix(&prefix)?.parse::<u64>().ok()?,
            task,
        ))
    };
    let mut tasks: BTreeMap<_, _> = forge
        .context
        .tasks()?
        .into_iter()
        .filter_map(numbered)
        .collect();
    for issue in forge.open_issues(Some(&sync.label), "")? {
        let number = issue["number"].as_u64().unwrap_or_default();
        match tasks.remove(&number) {
            Some(task) => sync.follow_open(number, &issue, &task)?,
            None => sync.add(number, &issue)?,
        }
    }
    let tag = sync.label.to_lowercase();
    for (number, task) in tasks.iter().filter(|(_, task)| task.tags().contains(&tag)) {
        sync.follow_missing(*number, task)?;
    }
    sync.report();
    Ok(())
}

fn task_text(issue: &Value) -> String {
    format!(
        "{}\n{}\n\nThis is issue #{}: {}",
        text(&issue["title"]),
        visible_body(issue).trim(),
        issue["number"],
        text(&issue["html_url"])
    )
}

impl Sync<'_> {
    fn origin(&self, number: impl std::fmt::Display) -> String {
        let upstream = &self.forge.upstream;
        format!(
            "{}/{}#{number}",
            upstream.host,
            upstream.repository.to_lowercase()
        )
    }

    fn last_seen(&self, number: u64) -> Result<Option<String>> {
        Ok(self
            .forge
            .context
            .state(Scope::Plugin, &self.origin(number))?)
    }

    fn remember(&self, number: u64, seen: &str) -> Result {
        Ok(self
            .forge
            .context
            .set_state(Scope::Plugin, &self.origin(number), Some(seen))?)
    }

    /// A stranger's own issue counts only if it was a collaborator who labelled it.
    fn is_admitted(&self, issue: &Value) -> Result<bool> {
        Ok(self.forge.trusts(author(issue))?
            || self.forge.labelled_at(issue, &[&self.label])?.is_some())
    }

    fn add(&mut self, number: u64, issue: &Value) -> Result {
        if !self.is_admitted(issue)? {
            self.summary.left_out.push(number);
            return Ok(());
        }
        let text = task_text(issue);
        let task = self.plan.add_task(&text, Some(&self.origin(number)));
        self.plan.change_task(&task, "tag", &self.label);
        self.summary.added.push(number);
        self.remember(number, &fingerprint(&text))
    }

    fn follow_open(&mut self, number: u64, issue: &Value, task: &Task) -> Result {
        let text = task_text(issue);
        let last_seen = self.last_seen(number)?;
        if !task.tags().contains(&self.label.to_lowercase()) && self.is_admitted(issue)? {
            self.plan.change_task(&task.id(), "tag", &self.label);
        }
        let is_finished = matches!(task.status().as_str(), "completed" | "archived");
        match last_seen.as_deref() {
            Some(GONE) if is_finished && self.is_admitted(issue)? => {
                self.plan.change_task(&task.id(), "status", "open");
                self.summary.reopened.push(number);
            }
            // Which side has changed is not known, or the issue's author reopened it on their own.
            Some(GONE) | None if is_finished => return Ok(()),
            Some(_) if task.status() == "completed" => return self.close(number),
            // A stranger could write anything once their issue has been labelled.
            Some(seen) if seen != fingerprint(&text) && self.forge.trusts(author(issue))? => {
                self.plan.change_task(&task.id(), "text", &text);
                self.summary.updated.push(number);
            }
            _ => {}
        }
        self.remember(number, &fingerprint(&text))
    }

    fn close(&mut self, number: u64) -> Result {
        if !self.is_dry_run {
            self.forge.send(
                "PATCH",
                &format!("/issues/{number}"),
                &json!({"state": "closed"}),
            )?;
        }
        self.summary.closed.push(number);
        self.remember(number, GONE)
    }

    /// Follows an issue that has been closed or deleted, or has lost the label.
    fn follow_missing(&mut self, number: u64, task: &Task) -> Result {
        let status = task.status();
        // Somebody is at work on it, or the user has reopened the task since.
        if status == "progress" || self.last_seen(number)?.as_deref() == Some(GONE) {
            return Ok(());
        }
        if matches!(status.as_str(), "open" | "deferred") {
            let issue = self
                .forge
                .get_if_any(&format!("/issues/{number}"))?
                .unwrap_or_default();
            // It may be kept in step under another label too.
            if issue["state"] == "open" && task.tags().iter().any(|tag| has_label(&issue, tag)) {
                return Ok(());
            }
            let is_done = issue["state"] == "closed" && issue["state_reason"] != "not_planned";
            let (status, list) = if is_done {
                ("completed", &mut self.summary.completed)
            } else {
                ("archived", &mut self.summary.archived)
            };
            list.push(number);
            self.plan.change_task(&task.id(), "status", status);
        }
        self.remember(number, GONE)
    }

    fn report(&self) {
        let Summary {
            added,
            updated,
            completed,
            archived,
            reopened,
            closed,
            left_out,
        } = &self.summary;
        let lines = [
            ("Added tasks for", added),
            ("Updated the tasks of", updated),
            ("Completed the tasks of", completed),
            ("Archived the tasks of", archived),
            ("Reopened the tasks of", reopened),
            ("Closed, since their tasks are completed:", closed),
            (
                "Left out, since no collaborator wrote or labelled them:",
                left_out,
            ),
        ];
        if self.is_dry_run {
            self.plan
                .print("This is a dry run. A real one would report:");
        }
        for (words, numbers) in lines.iter().filter(|(_, numbers)| !numbers.is_empty()) {
            let numbers: Vec<_> = numbers.iter().map(|number| format!("#{number}")).collect();
            self.plan.print(&format!("{words} {}", numbers.join(", ")));
        }
        if lines.iter().all(|(_, numbers)| numbers.is_empty()) {
            self.plan.print("Nothing has changed.");
        }
        self.plan.set_json(&json!(self.summary).to_string());
    }
}
