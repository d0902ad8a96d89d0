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
        storage::create_private_dir(&dir(dirs))?;
        let _turn = Lock::acquire(&dir(dirs).with_extension("lock"), &dir(dirs))?;
        if !Self::today().path(dirs).exists() {
            remove_old(dirs);
        }
        let mut spent = self.spent(dirs);
        spent.dollars += dollars;
        spent.unpriced = unpriced.map(String::from).or(spent.unpriced);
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
        let (run, run_limit) = &self.run;
        if let Some(model) = run.spent(dirs).unpriced {
            return Err(OverBudget::unpriced(&model));
        }
        let limits = [
            (
                "today's",
                "daily_budget",
                self.daily.map(|limit| (Pot::today(), limit)),
            ),
            (
                "the run's",
                "--budget",
                run_limit.map(|limit| (run.clone(), limit)),
            ),
            ("the task's", "--task-budget", self.task.clone()),
        ];
        for (whose, setting, limit) in limits {
            if let Some((pot, limit)) = limit
                && pot.spent(dirs).dollars >= limit
            {
                let limit = Dollars(limit);
                return Err(OverBudget(format!(
                    "{whose} budget of {limit} is spent; see {setting}"
                )));
            }
        }
        Ok(())
    }
}

impl OverBudget {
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
