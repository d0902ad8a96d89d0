//! Decides whose words may reach an agent. Anyone can write to a public repository's issues.

use ctask_plugin::Result;
use serde_json::Value;

use crate::api::{Forge, Kind, encoded};
use crate::json::{items, text, time};

impl Forge<'_> {
    pub fn trusts(&self, login: &str) -> Result<bool> {
        let named = self.context.setting_list("trust");
        if named
            .iter()
            .any(|name| name == "*" || name.eq_ignore_ascii_case(login))
        {
            return Ok(true);
        }
        if let Some(&known) = self.writers.borrow().get(login) {
            return Ok(known);
        }
        let is_writer = !login.is_empty() && self.is_collaborator(login)?;
        self.writers.borrow_mut().insert(login.into(), is_writer);
        Ok(is_writer)
    }

    fn is_collaborator(&self, login: &str) -> Result<bool> {
        self.require_token()?;
        if self.kind == Kind::GitHub {
            let answer =
                self.get_if_any(&format!("/collaborators/{}/permission", encoded(login)))?;
            return Ok(answer
                .is_some_and(|answer| matches!(text(&answer["permission"]), "write" | "admin")));
        }
        // Gitea tells only an administrator another user's permission, and overlooks teams then.
        if self.assignees.get().is_none() {
            let all = self.get("/assignees")?;
            self.assignees.get_or_init(|| items(&all).into());
        }
        Ok(self
            .assignees
            .get()
            .into_iter()
            .flatten()
            .any(|user| user["login"] == login))
    }

    /// Returns when a collaborator gave the issue one of these labels, if one did. That it has a
    /// label proves nothing, since a template can add one for anybody.
    pub fn labelled_at(&self, issue: &Value, labels: &[&str]) -> Result<Option<i64>> {
        let number = &issue["number"];
        let (history, actor) = match self.kind {
            Kind::GitHub => (self.list(&format!("/issues/{number}/events"))?, "actor"),
            Kind::Gitea => (
                items(&self.get(&format!("/issues/{number}/timeline"))?).into(),
                "user",
            ),
        };
        let is_addition = |event: &&Value| {
            event["event"] == "labeled" || event["type"] == "label" && event["body"] == "1"
        };
        for label in labels {
            let latest = history
                .iter()
                .filter(is_addition)
                .rfind(|event| text(&event["label"]["name"]).eq_ignore_ascii_case(label));
            if let Some(event) = latest
                && self.trusts(text(&event[actor]["login"]))?
            {
                return Ok(Some(time(&event["created_at"])));
            }
        }
        Ok(None)
    }
}
