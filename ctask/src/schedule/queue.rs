//! Queues runs for the clock, for an event, or at the user's request.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use rusqlite::params;

use super::run::Trigger;
use super::{Run, RunId, Schedule, Status, Store, Work};
use crate::logging::OrLog;
use crate::{event, process, text};

/// The largest event payload, which matches GitHub's own limit.
pub const PAYLOAD_LIMIT: usize = 25 << 20;
const EVENT_ID_CHARS: usize = 500;
const QUEUE_LIMIT: usize = 10_000;
const SKIPS_KEPT: u32 = 10;
/// After a smaller step back, planning again would only run an occurrence twice.
const CLOCK_SLACK: TimeDelta = TimeDelta::minutes(10);
const WAITING_RUNS_END: Duration = Duration::from_secs(5);

const COUNT_UNFINISHED: &str =
    "SELECT count(*) FROM runs INDEXED BY runs_unfinished WHERE NOT finished AND schedule = ?";

pub struct Event {
    pub trigger: String,
    pub id: String,
    pub payload: Option<String>,
}

/// Returns one entry for each run of an occurrence: one per agent, or a single `None` for a
/// command.
fn agents_of(schedule: &Schedule) -> Vec<Option<String>> {
    match &schedule.work {
        Work::Agent(work) => work.agents.iter().cloned().map(Some).collect(),
        Work::Command { .. } => vec![None],
    }
}

fn find_trigger<'a>(schedule: &'a Schedule, name: &str) -> Result<&'a String> {
    let triggers = &schedule.triggers;
    let found = triggers
        .iter()
        .find(|known| text::fold(known) == text::fold(name));
    found.with_context(|| {
        let known = if triggers.is_empty() {
            "none".into()
        } else {
            triggers.join(", ")
        };
        format!(
            "\"{}\" has no trigger called \"{name}\"; it has {known}",
            schedule.name
        )
    })
}

impl Store {
    fn enqueue(&self, schedule: &Schedule, mut run: Run) -> Result<Vec<Run>> {
        let agents = if run.status == Status::Queued {
            agents_of(schedule)
        } else {
            vec![None]
        };
        run.schedule_id = schedule.id.clone();
        run.queued_at = Utc::now();
        let add = |agent| {
            run.agent = agent;
            self.add_run(&mut run).map(|()| run.clone())
        };
        agents.into_iter().map(add).collect()
    }

    /// Queues the schedules that are due. A schedule gets one occurrence however many times it has
    /// missed, and that is skipped if the previous one is still queued. Returns an event for each
    /// schedule that has begun to skip.
    pub(super) fn queue_due(&self, now: DateTime<Utc>) -> Result<Vec<event::Event>> {
        let mut skips = Vec::new();
        let unfinished = self.unfinished()?;
        for mut schedule in self.due(now)? {
            let mut run = Run {
                trigger: Trigger::Schedule,
                scheduled_for: schedule.next_run_at,
                ..Run::default()
            };
            let is_waiting_its_turn = |other: &&Run| {
                other.schedule_id == schedule.id
                    && other.status == Status::Queued
                    && other.trigger == Trigger::Schedule
            };
            if let Some(earlier) = unfinished.iter().find(is_waiting_its_turn) {
                let reason = format!("{} was still queued", earlier.id);
                if !self.has_skipped(&schedule, &reason)? {
                    skips.push(event::Event::ScheduleSkipping {
                        schedule: schedule.event_ref(),
                        queued: earlier.id.to_string(),
                    });
                }
                run.end(Status::Skipped, Some(reason));
                self.forget_old_skips(&schedule)?;
            }
            // One schedule's trouble must not stop the clock for the others.
            schedule.next_run_at = schedule
                .timing
                .next_after(now, &schedule.timezone)
                .unwrap_or_else(|error| {
                    run.end(
                        Status::Failed,
                        Some(format!(
                            "{error:#}; the schedule has stopped until it is updated"
                        )),
                    );
                    None
                });
            self.enqueue(&schedule, run)?;
            self.save(&schedule)?;
        }
        Ok(skips)
    }

    /// Plans again what was planned while the clock was ahead, or nothing would run until the real
    /// time had caught up.
    pub(super) fn follow_clock_back(&self, now: DateTime<Utc>) -> Result<()> {
        let later = now + CLOCK_SLACK;
        if self.planned_after(later)?.is_empty() {
            return Ok(());
        }
        self.database.write(|| {
            // For a schedule that has not been created yet, it is this clock that is wrong.
            for mut schedule in self
                .planned_after(later)?
                .into_iter()
                .filter(|it| it.created_at <= now)
            {
                let next = schedule
                    .timing
                    .next_after(now, &schedule.timezone)
                    .or_log()
                    .flatten();
                schedule.next_run_at = schedule
                    .next_run_at
                    .map(|planned| planned.min(next.unwrap_or(planned)));
                self.save(&schedule)?;
            }
            Ok(())
        })
    }

    fn has_skipped(&self, schedule: &Schedule, reason: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM runs WHERE schedule = ? AND record ->> 'reason' = ? LIMIT 1";
        Ok(self
            .database
            .value::<u32>(sql, [&schedule.id, reason])?
            .is_some())
    }

    fn forget_old_skips(&self, schedule: &Schedule) -> Result<()> {
        let sql = "DELETE FROM runs WHERE id IN (
            SELECT id FROM runs WHERE schedule = ? AND record ->> 'status' = 'skipped' ORDER BY id DESC LIMIT -1 OFFSET ?
        )";
        self.database
            .execute(sql, params![schedule.id, SKIPS_KEPT - 1])
            .map(drop)
    }

    /// Queues the schedule at the user's request. `within` is the session that the request came
    /// from.
    pub fn queue_by_hand(&self, name: &str, within: Option<String>) -> Result<Vec<Run>> {
        self.database.write(|| {
            self.enqueue(
                &self.find(name)?,
                Run {
                    within,
                    ..Run::default()
                },
            )
        })
    }

    /// Queues the runs for an event, or returns none if the event has come before. Event ids are
    /// stored for ever, separately from the history of runs.
    pub fn queue_event(&self, name: &str, event: Event) -> Result<Vec<Run>> {
        text::check_name("an event's id", &event.id, EVENT_ID_CHARS)?;
        let payload = event.payload.as_deref().unwrap_or("{}");
        serde_json::from_str::<serde::de::IgnoredAny>(payload)
            .context("the payload is not valid JSON")?;
        self.database.write(|| {
            let schedule = self.find(name)?;
            let trigger = find_trigger(&schedule, &event.trigger)?;
            let key = [&schedule.id, &text::fold(trigger), &event.id];
            if self
                .database
                .execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?)", key)?
                == 0
            {
                return Ok(Vec::new());
            }
            let queued = self
                .database
                .value::<u32>(COUNT_UNFINISHED, [&schedule.id])?
                .unwrap_or_default() as usize;
            ensure!(
                queued < QUEUE_LIMIT,
                "\"{}\" already has {queued} runs queued; send the event again later",
                schedule.name
            );
            let trigger_name = Some(trigger.clone());
            let event_id = Some(event.id.clone());
            let runs = self.enqueue(
                &schedule,
                Run {
                    trigger: Trigger::Event,
                    trigger_name,
                    event_id,
                    ..Run::default()
                },
            )?;
            for run in &runs {
                self.database.execute(
                    "INSERT INTO payloads VALUES (?, ?)",
                    params![run.id.0, payload],
                )?;
            }
            Ok(runs)
        })
    }

    pub(super) fn payload(&self, run: RunId) -> Result<Option<String>> {
        self.database
            .value("SELECT json FROM payloads WHERE run = ?", [run.0])
    }

    /// Changes a schedule and adjusts its queued runs, so that they follow the new definition.
    pub fn update(
        &self,
        name: &str,
        change: impl FnOnce(&mut Schedule) -> Result<()>,
    ) -> Result<Schedule> {
        self.change(name, |schedule| {
            let before = agents_of(schedule);
            change(schedule)?;
            let agents = agents_of(schedule);
            let queued = self.queued(schedule)?;
            let mut occurrences = queued
                .chunk_by(|a, b| a.occurrence == b.occurrence)
                .filter(|_| agents != before);
            occurrences.try_for_each(|runs| self.reassign(runs, &agents))
        })
    }

    fn reassign(&self, runs: &[Run], agents: &[Option<String>]) -> Result<()> {
        for (place, agent) in agents.iter().enumerate() {
            let mut run = Run {
                agent: agent.clone(),
                ..runs.get(place).unwrap_or(&runs[0]).clone()
            };
            if place < runs.len() {
                self.save_run(&run)?;
            } else {
                self.add_run(&mut run)?;
                let copy = "INSERT INTO payloads SELECT ?, json FROM payloads WHERE run = ?";
                self.database.execute(copy, [run.id.0, runs[0].id.0])?;
            }
        }
        runs.iter()
            .skip(agents.len())
            .try_for_each(|run| self.skip(run, "the schedule no longer has its agent"))
    }

    /// Returns the schedule's queued runs, with the runs of each occurrence next to each other.
    fn queued(&self, schedule: &Schedule) -> Result<Vec<Run>> {
        let mut runs = self.unfinished()?;
        runs.retain(|run| run.schedule_id == schedule.id && run.status == Status::Queued);
        runs.sort_by_key(|run| run.occurrence.0);
        Ok(runs)
    }

    fn skip(&self, run: &Run, why: &str) -> Result<()> {
        let mut run = run.clone();
        run.end(Status::Skipped, Some(why.into()));
        self.save_run(&run)
    }

    /// Deletes a schedule and skips its queued and waiting runs. Runs that have begun continue, and
    /// the schedule's history and memory are kept.
    pub fn delete(&self, name: &str) -> Result<Schedule> {
        let deleted = self.change(name, |schedule| {
            schedule.deleted_at = Some(Utc::now());
            self.queued(schedule)?
                .iter()
                .try_for_each(|run| self.skip(run, "the schedule was deleted"))
        })?;
        // A run that is waiting for its place notices by itself.
        let is_waiting = |run: &Run| run.schedule_id == deleted.id && run.waits_for_place();
        process::poll(WAITING_RUNS_END, || {
            !super::tick::settle_orphans(self).is_ok_and(|runs| runs.iter().any(is_waiting))
        });
        crate::plugin::forget_state_of(&self.dirs, &deleted.state_owner()).or_log();
        super::prune::prune(self, &deleted).map(|()| deleted)
    }
}
