//! Reads an issue for an agent, and makes a workspace from one.

use ctask_plugin::{CommandPlan, Invocation, Result, Scope};
use serde_json::{Value, json};

use crate::api::{Forge, Kind, encoded};
use crate::description::fenced;
use crate::json::{author, items, text};

const BRANCH_WORDS: usize = 5;

impl Forge<'_> {
    /// Returns the open issues, with the label if one is given, oldest first.
    pub fn open_issues(&self, label: Option<&str>, more_filters: &str) -> Result<Vec<Value>> {
        let kind = if self.kind == Kind::Gitea {
            "&type=issues"
        } else {
            ""
        };
        let filter = label
            .map(|label| format!("&labels={}", encoded(label)))
            .unwrap_or_default();
        let mut issues = self.list(&format!("/issues?state=open{kind}{filter}{more_filters}"))?;
        // GitHub mixes in pull requests, and Gitea ignores a label that it does not know.
        issues.retain(|issue| {
            issue["pull_request"].is_null() && label.is_none_or(|label| has_label(issue, label))
        });
        issues.sort_by_key(|issue| issue["number"].as_u64());
        issues.dedup_by_key(|issue| issue["number"].as_u64());
        Ok(issues)
    }

    /// Returns the author and the text of each comment that may reach an agent.
    pub fn trusted_comments(&self, issue: &Value) -> Result<Vec<(String, String)>> {
        let mut trusted = Vec::new();
        for comment in self.list(&format!("/issues/{}/comments", issue["number"]))? {
            if self.trusts(author(&comment))? {
                trusted.push((author(&comment).into(), text(&comment["body"]).into()));
            }
        }
        Ok(trusted)
    }
}

fn labels(issue: &Value) -> Vec<&str> {
    items(&issue["labels"])
        .iter()
        .map(|label| label.as_str().unwrap_or(text(&label["name"])))
        .collect()
}

pub fn has_label(issue: &Value, wanted: &str) -> bool {
    labels(issue)
        .iter()
        .any(|label| label.eq_ignore_ascii_case(wanted))
}

/// Returns an issue's text without HTML comments, which whoever labelled it could not see.
pub fn visible_body(issue: &Value) -> String {
    let mut pieces = text(&issue["body"]).split("<!--");
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.filter_map(|piece| Some(piece.split_once("-->")?.1));
    [first]
        .into_iter()
        .chain(rest)
        .collect::<String>()
        .replace("\r\n", "\n")
}

fn branch_key(forge: &Forge, branch: &str) -> String {
    format!(
        "issue of {}/{} {branch}",
        forge.upstream.host, forge.upstream.repository
    )
}

/// Returns the number of the issue that a branch was made for.
pub fn of_branch(forge: &Forge, branch: &str) -> Result<Option<String>> {
    Ok(forge
        .context
        .state(Scope::Plugin, &branch_key(forge, branch))?)
}

pub fn start(forge: &Forge, invocation: &Invocation, plan: &CommandPlan) -> Result {
    let given = invocation.value("NUMBER").unwrap_or_default();
    let number: u64 = given
        .trim_start_matches('#')
        .parse()
        .map_err(|_| format!("\"{given}\" is not an issue's number"))?;
    // This tells a repository that cannot be read from an issue that is not there.
    forge.get("")?;
    let issue = forge
        .get_if_any(&format!("/issues/{number}"))?
        .ok_or(format!("there is no issue #{number}"))?;
    if !issue["pull_request"].is_null() {
        return Err(format!("#{number} is a pull request, not an issue").into());
    }
    let author = author(&issue);
    if !forge.trusts(author)? && forge.labelled_at(&issue, &labels(&issue))?.is_none() {
        return Err(format!("#{number} is by {author}, who is no collaborator, and none has labelled it; once you have read it, label it, or pass --set forge.trust={author}").into());
    }
    if issue["state"] != "open" {
        plan.note(&format!("#{number} is closed"));
    }

    let title = text(&issue["title"]);
    let mut parts = vec![
        format!("Issue #{number}, {}", text(&issue["html_url"])),
        fenced(&format!("{title}\n\n{}", visible_body(&issue))),
    ];
    parts.extend(
        forge
            .trusted_comments(&issue)?
            .iter()
            .map(|(author, body)| format!("{author} commented:\n{}", fenced(body))),
    );
    let notes = parts.join("\n\n");
    let prompt = format!("Resolve this issue. Commit your changes, and do not push.\n\n{notes}");
    let branch = branch_name(number, title);
    plan.create_workspace(
        title,
        Some(&branch),
        &notes,
        (!invocation.has("--no-launch")).then_some(&prompt),
    );
    plan.set_json(
        &json!({"number": number, "url": issue["html_url"], "branch": branch}).to_string(),
    );
    Ok(forge.context.set_state(
        Scope::Plugin,
        &branch_key(forge, &branch),
        Some(&number.to_string()),
    )?)
}

fn branch_name(number: u64, title: &str) -> String {
    let title = title.to_lowercase();
    let words = title
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let words: String = words
        .take(BRANCH_WORDS)
        .map(|word| format!("-{word:.20}"))
        .collect();
    format!("issue-{number}{words}")
}
