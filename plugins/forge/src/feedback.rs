//! Reads what a pull request has been told: its checks, its reviews and their comments.

use ctask_plugin::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::{Forge, Kind};
use crate::json::{author, items, text, time};

const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 50, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved path line comments(first: 100) { nodes { author { login } body } } }
    }
  } }
}";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    Pending,
    Skipped,
}

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub state: Outcome,
    pub summary: String,
    pub url: String,
    #[serde(skip)]
    pub time: i64,
}

#[derive(Serialize)]
pub struct Review {
    pub id: u64,
    pub author: String,
    /// `approved`, `changes_requested` or `commented`.
    pub state: &'static str,
    pub body: String,
    #[serde(skip)]
    pub time: i64,
}

#[derive(Serialize)]
pub struct Comment {
    pub author: String,
    pub path: String,
    pub line: Option<u64>,
    pub body: String,
}

impl Forge<'_> {
    pub fn checks(&self, pull: &Value) -> Result<Vec<Check>> {
        let commit = text(&pull["head"]["sha"]);
        let mut checks: Vec<_> = self
            .list_under(&format!("/commits/{commit}/status"), "/statuses")?
            .iter()
            .map(from_status)
            .collect();
        if self.kind == Kind::GitHub {
            checks.extend(
                self.list_under(&format!("/commits/{commit}/check-runs"), "/check_runs")?
                    .iter()
                    .map(from_check_run),
            );
        }
        Ok(checks)
    }

    /// Returns the reviews that stand, oldest first. A reviewer's verdict replaces all that they
    /// said before it.
    pub fn reviews(&self, pull: &Value) -> Result<Vec<Review>> {
        let mut reviews = Vec::<Review>::new();
        for review in self.list(&format!("/pulls/{}/reviews", pull["number"]))? {
            let state = match text(&review["state"]) {
                _ if review["dismissed"] == true => continue,
                "APPROVED" => "approved",
                "CHANGES_REQUESTED" | "REQUEST_CHANGES" => "changes_requested",
                "COMMENTED" | "COMMENT" => "commented",
                _ => continue,
            };
            reviews.retain(|earlier| state == "commented" || earlier.author != author(&review));
            reviews.push(Review {
                id: review["id"].as_u64().unwrap_or_default(),
                author: author(&review).into(),
                state,
                body: text(&review["body"]).into(),
                time: time(&review["submitted_at"]),
            });
        }
        Ok(reviews)
    }

    pub fn unresolved_comments(&self, pull: &Value) -> Result<Vec<Comment>> {
        match self.kind {
            Kind::GitHub => self.unresolved_on_github(pull),
            Kind::Gitea => self.unresolved_on_gitea(pull),
        }
    }

    /// Only GraphQL says whether a thread is resolved.
    fn unresolved_on_github(&self, pull: &Value) -> Result<Vec<Comment>> {
        let (owner, name) = self.upstream.repository.split_once('/').unwrap_or_default();
        let mut variables = json!({"owner": owner, "name": name, "number": pull["number"]});
        let mut comments = Vec::new();
        loop {
            let data = self.graphql(THREADS, &variables)?;
            let page = &data["repository"]["pullRequest"]["reviewThreads"];
            for thread in items(&page["nodes"])
                .iter()
                .filter(|thread| thread["isResolved"] == false)
            {
                comments.extend(items(&thread["comments"]["nodes"]).iter().map(|comment| {
                    Comment {
                        author: text(&comment["author"]["login"]).into(),
                        path: text(&thread["path"]).into(),
                        line: thread["line"].as_u64(),
                        body: text(&comment["body"]).into(),
                    }
                }));
            }
            if page["pageInfo"]["hasNextPage"] != true {
                return Ok(comments);
            }
            variables["after"] = page["pageInfo"]["endCursor"].clone();
        }
    }

    /// A thread is the comments on one line, and it is the first that is marked as resolved.
    fn unresolved_on_gitea(&self, pull: &Value) -> Result<Vec<Comment>> {
        let reviews = format!("/pulls/{}/reviews", pull["number"]);
        let mut all = Vec::new();
        for review in self
            .list(&reviews)?
            .iter()
            .filter(|review| review["state"] != "PENDING" && review["comments_count"] != 0)
        {
            all.extend_from_slice(items(
                &self.get(&format!("{reviews}/{}/comments", review["id"]))?,
            ));
        }
        all.sort_by_key(|comment| comment["id"].as_u64());
        let is_open = |comment: &&Value| {
            let is_same_line = |other: &&Value| {
                ["path", "position", "original_position"]
                    .iter()
                    .all(|key| other[key] == comment[key])
            };
            all.iter()
                .find(is_same_line)
                .is_some_and(|first| first["resolver"].is_null())
        };
        let convert = |comment: &Value| Comment {
            author: author(comment).into(),
            path: text(&comment["path"]).into(),
            line: comment["position"]
                .as_u64()
                .max(comment["original_position"].as_u64()),
            body: text(&comment["body"]).into(),
        };
        Ok(all.iter().filter(is_open).map(convert).collect())
    }
}

fn from_status(status: &Value) -> Check {
    let state = match status["status"].as_str().unwrap_or(text(&status["state"])) {
        "success" | "warning" => Outcome::Passed,
        "failure" | "error" => Outcome::Failed,
        "skipped" => Outcome::Skipped,
        _ => Outcome::Pending,
    };
    Check {
        name: text(&status["context"]).into(),
        state,
        summary: text(&status["description"]).into(),
        url: text(&status["target_url"]).into(),
        time: time(&status["updated_at"]),
    }
}

fn from_check_run(run: &Value) -> Check {
    let state = match text(&run["conclusion"]) {
        "" => Outcome::Pending,
        "success" => Outcome::Passed,
        "neutral" | "skipped" | "cancelled" => Outcome::Skipped,
        _ => Outcome::Failed,
    };
    let output = ["title", "summary", "text"]
        .map(|key| text(&run["output"][key]))
        .join("\n");
    Check {
        name: text(&run["name"]).into(),
        state,
        summary: output.trim().into(),
        url: text(&run["html_url"]).into(),
        time: time(&run["completed_at"]),
    }
}
