//! The `ctask pr` commands.

use std::hash::{DefaultHasher, Hash, Hasher};

use ctask_plugin::{CommandPlan, Invocation, Result, Scope};
use serde_json::{Value, json};

use crate::api::{Forge, Kind, encoded};
use crate::description::{self, fenced};
use crate::feedback::Outcome;
use crate::issue;
use crate::json::{author, text};

const TITLE_CHARS: usize = 240;
const CHECK_CHARS: usize = 8000;

impl Forge<'_> {
    fn branch(&self) -> Result<String> {
        Ok(self.context.branch()?.ok_or("no branch is checked out")?)
    }

    fn open_pull(&self, branch: &str) -> Result<Option<Value>> {
        let filter = match self.kind {
            Kind::GitHub => format!(
                "&head={}",
                encoded(&format!("{}:{branch}", self.origin.owner()))
            ),
            Kind::Gitea => String::new(),
        };
        // Somebody's fork may have a branch of the same name.
        let is_ours = |pull: &Value| {
            pull["head"]["ref"] == branch
                && text(&pull["head"]["repo"]["full_name"])
                    .eq_ignore_ascii_case(&self.origin.repository)
        };
        Ok(self
            .list(&format!("/pulls?state=open{filter}"))?
            .into_iter()
            .find(is_ours))
    }

    fn own_pull(&self) -> Result<Value> {
        let branch = self.branch()?;
        if let Some(pull) = self.open_pull(&branch)? {
            return Ok(pull);
        }
        self.check_none_before(&branch)?;
        Err(format!("{branch} has no open pull request; `ctask pr` opens one").into())
    }

    /// Returns where the number of this work's pull request is saved. A workspace's branch may be
    /// renamed.
    fn memos(&self, branch: &str) -> [(Scope, String); 2] {
        let key = format!("pull {}", self.upstream.repository);
        [
            (Scope::Plugin, format!("{key} {branch}")),
            (Scope::Workspace, key),
        ]
    }

    /// Fails if a new pull request would repeat the one that this work has had.
    fn check_none_before(&self, branch: &str) -> Result {
        let saved = |(scope, key): (Scope, String)| self.context.state(scope, &key).ok()?;
        let Some(number) = self.memos(branch).into_iter().find_map(saved) else {
            return Ok(());
        };
        let pull = self
            .get_if_any(&format!("/pulls/{number}"))?
            .unwrap_or_default();
        let is_same_commit = self
            .context
            .head()?
            .is_some_and(|head| pull["head"]["sha"] == head);
        let complaint = match text(&pull["state"]) {
            "open" => format!(
                "is open under the name {}; rename the branch back, or close that",
                text(&pull["head"]["ref"])
            ),
            "closed" if is_same_commit && pull["merged"] == true => {
                "has been merged, and there is no new commit".into()
            }
            "closed" if is_same_commit => {
                "has been closed; reopen it, or commit something new".into()
            }
            _ => return Ok(()),
        };
        Err(format!("this work's pull request, #{number}, {complaint}").into())
    }
}

pub fn publish(forge: &Forge, invocation: &Invocation, plan: &CommandPlan) -> Result {
    forge.require_token()?;
    let context = forge.context;
    let branch = forge.branch()?;
    let existing = forge.open_pull(&branch)?;
    if existing.is_none() {
        forge.check_none_before(&branch)?;
    }
    let default = text(&forge.get("")?["default_branch"]).to_string();
    let base = match &existing {
        Some(pull) => text(&pull["base"]["ref"]).into(),
        None => invocation
            .value("--base")
            .or(invocation.base_branch()?)
            .unwrap_or(default.clone()),
    };
    if forge.origin == forge.upstream && (branch == base || branch == default) {
        return Err(format!(
            "{branch} is what pull requests are merged into; put the work on a branch of its own"
        )
        .into());
    }
    let commits = invocation
        .commits(&format!("{}/{base}", forge.upstream.name))
        .map_err(|error| format!("{error}, or name another branch with --base"))?;
    let first = commits.first().ok_or(format!(
        "{branch} has no commit that {base} lacks; commit the work first"
    ))?;
    let title = Some(context.title())
        .filter(|title| !title.is_empty())
        .unwrap_or(first.clone());
    let title: String = title.chars().take(TITLE_CHARS).collect();
    let private = Vec::from_iter(context.repository()?.into_iter().chain([context.path()]));
    let body = description::compose(
        &invocation.sessions()?,
        &commits,
        issue::of_branch(forge, &branch)?,
        &private,
    )?;

    invocation.push(&forge.origin.name, &format!("{title}\n{body}"))?;
    if invocation.is_dry_run() {
        plan.print(&format!("{title}\n\n{body}"));
        plan.set_json(
            &json!({"title": title, "body": body, "branch": branch, "base": base}).to_string(),
        );
        return Ok(());
    }
    let pull = match &existing {
        Some(pull) => update(forge, pull, &body),
        None => create(
            forge,
            json!({"title": title, "body": body, "head": branch, "base": base}),
            invocation.has("--draft"),
        ),
    };
    let pull = pull.map_err(|error| format!("the branch is pushed, but {error}"))?;
    for (scope, key) in forge.memos(&branch) {
        // One of these fails outside a workspace.
        context
            .set_state(scope, &key, Some(&pull["number"].to_string()))
            .ok();
    }
    if existing.is_some() && (invocation.has("--draft") || invocation.has("--base")) {
        plan.note("--draft and --base only apply to a new pull request");
    }
    plan.note(&format!(
        "{} pull request #{}",
        if existing.is_some() {
            "updated"
        } else {
            "opened"
        },
        pull["number"]
    ));
    plan.print(text(&pull["html_url"]));
    plan.set_json(&json!({"number": pull["number"], "url": pull["html_url"], "branch": branch, "base": base, "created": existing.is_none()}).to_string());
    Ok(())
}

fn create(forge: &Forge, mut request: Value, is_draft: bool) -> Result<Value> {
    if forge.origin != forge.upstream {
        request["head"] = format!("{}:{}", forge.origin.owner(), text(&request["head"])).into();
    }
    match forge.kind {
        Kind::GitHub => request["draft"] = is_draft.into(),
        Kind::Gitea if is_draft => {
            request["title"] = format!("WIP: {}", text(&request["title"])).into()
        }
        Kind::Gitea => {}
    }
    forge.send("POST", "/pulls", &request)
}

fn update(forge: &Forge, pull: &Value, generated: &str) -> Result<Value> {
    let body = description::renewed(text(&pull["body"]), generated);
    if pull["body"] == body {
        return Ok(pull.clone());
    }
    forge.send(
        "PATCH",
        &format!("/pulls/{}", pull["number"]),
        &json!({"body": body}),
    )
}

pub fn status(forge: &Forge, plan: &CommandPlan) -> Result {
    let pull = forge.own_pull()?;
    let checks = forge.checks(&pull)?;
    let reviews = forge.reviews(&pull)?;
    let comments = forge.unresolved_comments(&pull)?;
    let is_draft = pull["draft"] == true;
    let is_current = forge
        .context
        .head()?
        .is_some_and(|head| pull["head"]["sha"] == head);

    plan.print(&format!(
        "#{} {}{}",
        pull["number"],
        text(&pull["title"]),
        if is_draft { " (draft)" } else { "" }
    ));
    plan.print(text(&pull["html_url"]));
    if !is_current {
        plan.print("Its last commit is not this branch's.");
    }
    plan.print(if checks.is_empty() {
        "Checks: none"
    } else {
        "Checks:"
    });
    for check in &checks {
        let summary = check.summary.lines().next().unwrap_or_default();
        plan.print(
            format!(
                "  {:7}  {}  {summary}",
                text(&json!(check.state)),
                check.name
            )
            .trim_end(),
        );
    }
    plan.print(if reviews.is_empty() {
        "Reviews: none"
    } else {
        "Reviews:"
    });
    for review in &reviews {
        plan.print(&format!(
            "  {}: {}",
            review.author,
            review.state.replace('_', " ")
        ));
    }
    plan.print(&format!("Unresolved comments: {}", comments.len()));
    // An agent may run this command, so it shows nobody's words.
    let reviews: Vec<_> = reviews
        .iter()
        .map(|review| json!({"author": review.author, "state": review.state}))
        .collect();
    let status = json!({
        "number": pull["number"], "url": pull["html_url"], "title": pull["title"], "draft": is_draft, "is_current": is_current,
        "checks": checks, "reviews": reviews, "unresolved_comments": comments.len(),
    });
    plan.set_json(&status.to_string());
    Ok(())
}

pub fn fix(forge: &Forge, invocation: &Invocation, plan: &CommandPlan) -> Result {
    let pull = forge.own_pull()?;
    let (points, strangers) = points_to_fix(forge, &pull)?;
    if !strangers.is_empty() {
        plan.note(&format!("left out what was written by {}; only collaborators and those in trust under [plugins.forge] are passed on", strangers.join(", ")));
    }
    let key = format!("sent {}", pull["number"]);
    let sent = forge
        .context
        .state(Scope::Workspace, &key)
        .ok()
        .flatten()
        .filter(|_| !invocation.has("--again"))
        .unwrap_or_default();
    let new: Vec<_> = points
        .iter()
        .filter(|point| !sent.contains(&fingerprint(point)))
        .map(String::as_str)
        .collect();
    plan.set_json(&json!({"number": pull["number"], "sent": new.len(), "sent_before": points.len() - new.len()}).to_string());
    if new.is_empty() {
        plan.print(if points.is_empty() {
            "There is nothing to fix."
        } else {
            "The agent has been sent all of it already; --again sends it again."
        });
        return Ok(());
    }
    plan.send_message(
        None,
        &format!(
            "Pull request #{} needs these put right. Commit your changes, and do not push.\n\n{}",
            pull["number"],
            new.join("\n\n")
        ),
    );
    plan.print(&format!(
        "Sent the agent {} to fix. Once it has committed, `ctask pr` pushes.",
        if new.len() == 1 {
            "1 point".into()
        } else {
            format!("{} points", new.len())
        }
    ));
    // Outside a workspace this fails, and so does the message, with a better explanation.
    forge
        .context
        .set_state(
            Scope::Workspace,
            &key,
            Some(
                &points
                    .iter()
                    .map(|point| fingerprint(point))
                    .collect::<String>(),
            ),
        )
        .ok();
    Ok(())
}

/// Returns a paragraph for each point, and the logins of those whose points were left out.
fn points_to_fix(forge: &Forge, pull: &Value) -> Result<(Vec<String>, Vec<String>)> {
    let mut points = Vec::new();
    for check in forge
        .checks(pull)?
        .iter()
        .filter(|check| check.state == Outcome::Failed)
    {
        let summary: String = check.summary.chars().take(CHECK_CHARS).collect();
        points.push(format!(
            "A check failed at commit {:.7}:\n{}",
            text(&pull["head"]["sha"]),
            fenced(&format!("{}\n{summary}\n{}", check.name, check.url))
        ));
    }
    let reviews = forge
        .reviews(pull)?
        .into_iter()
        .filter(|review| review.state != "approved" && !review.body.trim().is_empty());
    let reviews = reviews.map(|review| (review.author, "in a review".into(), review.body));
    let comments = forge.unresolved_comments(pull)?.into_iter().map(|comment| {
        let line = comment
            .line
            .map(|line| format!(":{line}"))
            .unwrap_or_default();
        (
            comment.author,
            format!("at {}{line}", comment.path),
            comment.body,
        )
    });
    let conversation = forge.list(&format!("/issues/{}/comments", pull["number"]))?;
    let remarks = conversation.iter().map(|remark| {
        (
            author(remark).into(),
            "in the conversation".into(),
            text(&remark["body"]).into(),
        )
    });
    let mut strangers = Vec::new();
    for (author, place, body) in reviews.chain(comments).chain(remarks) {
        if forge.trusts(&author)? {
            points.push(format!("{author} wrote {place}:\n{}", fenced(&body)));
        } else if !strangers.contains(&author) {
            strangers.push(author);
        }
    }
    Ok((points, strangers))
}

pub fn fingerprint(text: &str) -> String {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    format!("{:016x} ", hasher.finish())
}
