//! Keeps count of what a day, a run and a task have spent, across all of a user's processes.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use chrono::Local;
use serde::{Deserialize, Serialize};

use super::{Cost, Dollars};
use crate::config::Dirs;
use crate::logging::OrLog;
use crate::storage::{self, Kind, Lock};

const VERSION: u32 = 1;
/// A pot that nothing has been put in for this long is removed.
const KEPT_FOR: Duration = Duration::from_hours(90 * 24);

/// The name of a running total.
#[derive(Clone, Deserialize, Serialize)]
pub struct Pot(String);

#[derive(Default, Deserialize, Serialize)]
struct Spent {
    dollars: f64,
    /// A model with no price that has been used, so that the dollars are too few.
    unpriced: Option<String>,
    /// Another machine keeps the budgets, and has said why no more may be spent.
    #[serde(default)]
    closed: Option<String>,
}

impl Pot {
    pub fn today() -> Self {
        Self(format!("day-{}", Local::now().date_naive()))
    }

    pub fn of_run(id: &str) -> Self {
        Self(format!("run-{id}"))
    }

    pub fn of_task(subject: &str) -> Self {
        Self(format!("task-{:.16}", storage::sha256(subject)))
    }

    /// The amount is negative when an agent's own price replaces a higher estimate.
    pub fn add(&self, dirs: &Dirs, dollars: f64, unpriced: Option<&str>) -> Result<()> {
        self.change(dirs, |spent| {
            spent.dollars += dollars;
            spent.unpriced = unpriced.map(String::from).or(spent.unpriced.take());
        })
    }

    pub fn close(&self, dirs: &Dirs, reason: String) -> Result<()> {
        self.change(dirs, |spent| spent.closed = Some(reason))
    }

    fn change(&self, dirs: &Dirs, change: impl FnOnce(&mut Spent)) -> Result<()> {
        storage::create_private_dir(&dir(dirs))?;
        let _turn = Lock::acquire(&dir(dirs).with_extension("lock"), &dir(dirs))?;
        if !Self::today().path(dirs).exists() {
            remove_old(dirs);
        }
        let mut spent = self.spent(dirs);
        change(&mut spent);
        storage::write_json(&self.path(dirs), Kind::Record, VERSION, &spent)
    }

    /// A pot does not know whose prices its dollars are, so they count as an estimate.
    pub fn cost(&self, dirs: &Dirs) -> Option<Cost> {
        let spent = self.path(dirs).exists().then(|| self.spent(dirs))?;
        Some(Cost {
            cost_usd: Some(spent.dollars).filter(|&dollars| dollars > 0.0),
            is_estimate: true,
            has_unpriced: spent.unpriced.is_some(),
        })
    }

    pub fn empty(&self, dirs: &Dirs) -> Result<()> {
        storage::remove_file(&self.path(dirs))
    }

    fn spent(&self, dirs: &Dirs) -> Spent {
        storage::read_json(&self.path(dirs), VERSION)
            .or_log()
            .flatten()
            .unwrap_or_default()
    }

    fn path(&self, dirs: &Dirs) -> PathBuf {
        dir(dirs).join(format!("{}.json", self.0))
    }
}

fn dir(dirs: &Dirs) -> PathBuf {
    dirs.data.join("spending")
}

fn remove_old(dirs: &Dirs) {
    let age = |path: &PathBuf| {
        path.metadata()
            .or_log()?
            .modified()
            .or_log()?
            .elapsed()
            .or_log()
    };
    for path in storage::entries_of(&dir(dirs)) {
        if age(&path).is_some_and(|age| age > KEPT_FOR) {
            storage::remove_file(&path).or_log();
        }
    }
}

/// The limits that hold for a run, or for one of its jobs.
#[derive(Clone)]
pub struct Budgets {
    pub daily: Option<f64>,
    pub run: (Pot, Option<f64>),
    pub task: Option<(Pot, f64)>,
}

/// Why no more may be spent.
#[derive(Clone, Debug, PartialEq)]
pub struct OverBudget(pub String);

impl Budgets {
    pub fn has_any(&self) -> bool {
        self.daily.is_some() || self.run.1.is_some() || self.task.is_some()
    }

    pub fn check(&self, dirs: &Dirs) -> Result<(), OverBudget> {
        if !self.has_any() {
            return Ok(());
        }
        let run = self.run.0.spent(dirs);
        let unpriced = run.unpriced.as_deref().map(OverBudget::unpriced);
        let is_spent = |limit: &Limit| limit.pot.spent(dirs).dollars >= limit.dollars;
        let spent = || self.limits().find(is_spent).map(Limit::spent);
        run.closed
            .map(OverBudget)
            .or(unpriced)
            .or_else(spent)
            .map_or(Ok(()), Err)
    }

    /// Returns the dollars that the tightest limit still allows, and what to say once they are spent.
    pub fn left(&self, dirs: &Dirs) -> Option<(f64, OverBudget)> {
        let left = |limit: Limit| (limit.dollars - limit.pot.spent(dirs).dollars, limit.spent());
        self.limits().map(left).min_by(|a, b| a.0.total_cmp(&b.0))
    }

    fn limits(&self) -> impl Iterator<Item = Limit> {
        let (run, for_run) = &self.run;
        let all = [
            (
                "today's",
                "daily_budget",
                self.daily.map(|dollars| (Pot::today(), dollars)),
            ),
            (
                "the run's",
                "--budget",
                for_run.map(|dollars| (run.clone(), dollars)),
            ),
            ("the task's", "--task-budget", self.task.clone()),
        ];
        let set = |(whose, setting, limit): (_, _, Option<_>)| {
            limit.map(|(pot, dollars)| Limit {
                whose,
                setting,
                pot,
                dollars,
            })
        };
        all.into_iter().filter_map(set)
    }
}

struct Limit {
    whose: &'static str,
    setting: &'static str,
    pot: Pot,
    dollars: f64,
}

impl Limit {
    fn spent(self) -> OverBudget {
        let Self {
            whose,
            setting,
            dollars,
            ..
        } = self;
        OverBudget(format!(
            "{whose} budget of {} is spent; see {setting}",
            Dollars(dollars)
        ))
    }
}

impl OverBudget {
    pub fn of_run(dollars: f64) -> Self {
        Limit {
            whose: "the run's",
            setting: "--budget",
            pot: Pot::today(),
            dollars,
        }
        .spent()
    }

    pub fn unpriced(model: &str) -> Self {
        Self(format!(
            "the model \"{model}\" has no price, so a budget cannot be kept; give it one under [prices] in config.toml"
        ))
    }
}

impl fmt::Display for OverBudget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for OverBudget {}
