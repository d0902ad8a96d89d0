//! Finds the issues, reviews and failed checks that start a schedule's runs.

use chrono::{DateTime, SecondsFormat};
use ctask_plugin::{Poll, Result, Scope};
use serde_json::{Value, json};

use crate::api::{Forge, encoded};
use crate::feedback::Outcome;
use crate::issue::visible_body;
use crate::json::{author, text, time};

const POLLED_AT: &str = "polled at";
/// Each poll looks back this many seconds before the last, since the server's clock may differ.
/// Finding an event twice does no harm.
const OVERLAP: i64 = 10 * 60;
/// A check can end this long after the push, and does not count as a change to the pull request.
const LONGEST_CHECK: i64 = 24 * 60 * 60;

pub fn look(forge: &Forge, poll: &Poll) -> Result {
    let now = ctask_plugin::now() / 1000;
    let since = (poll.since() / 1000).cast_signed();
    let polled_at = forge
        .context
        .state(Scope::Workspace, POLLED_AT)?
        .and_then(|time| time.parse().ok())
        .unwrap_or(since);
    let wants = |trigger: &str| poll.triggers().iter().any(|wanted| wanted == trigger);
    if wants("issue") {
        find_issues(forge, poll, since, since.max(polled_at - OVERLAP))?;
    }
    if wants("review") || wants("check-failed") {
        for pull in forge.list("/pulls?state=open")? {
            // A stranger chooses their pull request's title, and what its checks print.
            if time(&pull["updated_at"]) < polled_at - LONGEST_CHECK
                || !forge.trusts(author(&pull))?
            {
                continue;
            }
            if wants("review") && time(&pull["updated_at"]) >= polled_at - OVERLAP {
                find_reviews(forge, poll, since, &pull)?;
            }
            if wants("check-failed") {
                find_failures(forge, poll, since, &pull)?;
            }
        }
    }
    Ok(forge
        .context
        .set_state(Scope::Workspace, POLLED_AT, Some(&now.to_string()))?)
}

fn find_issues(forge: &Forge, poll: &Poll, since: i64, changed_since: i64) -> Result {
    let label = forge.context.setting("label");
    let start = DateTime::from_timestamp(changed_since, 0)
        .unwrap_or_default()
        .to_rfc3339_opts(SecondsFormat::Secs, true);
    for issue in forge.open_issues(label.as_deref(), &format!("&since={}", encoded(&start)))? {
        let admitted_at = match &label {
            Some(label) => forge.labelled_at(&issue, &[label])?,
            None => forge
                .trusts(author(&issue))?
                .then(|| time(&issue["created_at"])),
        };
        if admitted_at >= Some(since) {
            let comments = forge.trusted_comments(&issue)?.into_iter();
            let comments: Vec<_> = comments
                .map(|(author, body)| json!({"author": author, "body": body}))
                .collect();
            let payload = json!({
                "number": issue["number"], "url": issue["html_url"], "title": issue["title"], "author": author(&issue),
                "body": visible_body(&issue), "comments": comments,
            });
            poll.emit("issue", &issue["number"].to_string(), &payload.to_string());
        }
    }
    Ok(())
}

fn find_reviews(forge: &Forge, poll: &Poll, since: i64, pull: &Value) -> Result {
    for review in forge.reviews(pull)? {
        if review.time >= since && review.state != "approved" && forge.trusts(&review.author)? {
            let mut comments = forge.unresolved_comments(pull)?;
            comments.retain(|comment| comment.author == review.author);
            let payload =
                json!({"pull_request": outline(pull), "review": review, "comments": comments});
            poll.emit("review", &review.id.to_string(), &payload.to_string());
        }
    }
    Ok(())
}

/// A commit gives one event, however many of its checks fail, and only once none is pending.
fn find_failures(forge: &Forge, poll: &Poll, since: i64, pull: &Value) -> Result {
    let mut checks = forge.checks(pull)?;
    let is_over = checks.iter().all(|check| check.state != Outcome::Pending);
    checks.retain(|check| check.state == Outcome::Failed);
    if is_over && checks.iter().any(|check| check.time >= since) {
        poll.emit(
            "check-failed",
            text(&pull["head"]["sha"]),
            &json!({"pull_request": outline(pull), "checks": checks}).to_string(),
        );
    }
    Ok(())
}

fn outline(pull: &Value) -> Value {
    json!({"number": pull["number"], "url": pull["html_url"], "title": pull["title"], "branch": pull["head"]["ref"], "commit": pull["head"]["sha"]})
}
