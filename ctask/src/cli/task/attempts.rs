//! Shows the attempts that runs have made at a task.

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::job::{Attempt, Verdict};
use crate::text;
use crate::ui::{self, Table};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptJson<'a> {
    run: &'a str,
    ended_at: DateTime<Utc>,
    result: Verdict,
    reason: Option<&'a str>,
    caveats: &'a [String],
    agent: Option<&'a str>,
    ran_on: Option<&'a str>,
    commits: &'a [String],
    branch: Option<&'a str>,
    sessions: &'a [String],
    seconds: i64,
    cost_usd: Option<f64>,
    undone: bool,
}

impl<'a> AttemptJson<'a> {
    pub fn new(attempt: &'a Attempt) -> Self {
        let tally = &attempt.outcome.tally;
        Self {
            run: &attempt.run,
            ended_at: attempt.ended_at,
            result: attempt.outcome.verdict,
            reason: attempt.outcome.error.as_deref(),
            caveats: &tally.caveats,
            agent: tally.agent.as_deref(),
            ran_on: tally.ran_on.as_deref(),
            commits: &tally.commits,
            branch: attempt.kept.as_ref().map(|kept| kept.branch.as_str()),
            sessions: &tally.sessions,
            seconds: tally.seconds,
            cost_usd: tally.cost.cost_usd,
            undone: attempt.is_undone,
        }
    }
}

pub fn describe(attempts: &[Attempt]) -> String {
    let mut shown = String::new();
    for (attempt, number) in attempts.iter().zip(1..) {
        let outcome = &attempt.outcome;
        let tally = &outcome.tally;
        let style = if outcome.verdict.is_success() {
            ui::GOOD
        } else {
            ui::BAD
        };
        shown += &format!(
            "\nAttempt {number}: {}{}, {}, after {}\n",
            ui::paint(style, outcome.verdict.name()),
            if attempt.is_undone { " and undone" } else { "" },
            text::local_time(attempt.ended_at),
            text::duration(tally.seconds)
        );
        let reason = outcome
            .error
            .as_deref()
            .unwrap_or_default()
            .replace('\n', " ");
        let branch = attempt.kept.as_ref().map(|kept| kept.branch.clone());
        let rows = [
            ("  Reason:", text::shorten_middle(&reason, 300).into()),
            ("  Caveat:", tally.caveats.join("; ")),
            ("  Agent:", tally.agent.clone().unwrap_or_default()),
            ("  Ran on:", tally.ran_on.clone().unwrap_or_default()),
            ("  Cost:", tally.cost.describe().unwrap_or_default()),
            ("  Commits:", tally.commits.join(", ")),
            ("  Branch:", branch.unwrap_or_default()),
            ("  Sessions:", tally.sessions.join(", ")),
        ];
        let mut table = Table::default();
        for (name, value) in rows.iter().filter(|(_, value)| !value.is_empty()) {
            table.row([*name, value]);
        }
        shown += &table.render();
    }
    shown
}
