//! Keeps the model up to date at little cost. A job that finds nothing new rests for hundreds of
//! times as long as it took, so an idle dashboard is as cheap with a thousand workspaces or a huge
//! repository as with one small workspace.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::{DateTime, Utc};

use super::action::Action;
use super::job::Job;
use super::model::{Mode, Model};
use super::pane::{self, Content, Pane};
use crate::config::Config;
use crate::event::Event;
use crate::logging::OrLog;
use crate::ops::overview::measure::{Measure, measure};
use crate::ops::overview::row::{Row, State};
use crate::ops::overview::survey::{Pulse, Survey, survey};
use crate::ops::recall::search;
use crate::workspace::NOTES_FILE;
use crate::{event_log, text, ui};

/// How long a job rests: `factor` times as long as it took, kept within `bounds` in milliseconds.
struct Pace {
    factor: u32,
    bounds: [u64; 2],
}

const PULSE: Pace = Pace {
    factor: 500,
    bounds: [500, 2000],
};
const SURVEY: Pace = Pace {
    factor: 1000,
    bounds: [2000, 30_000],
};
const CHANGING_PANE: Pace = Pace {
    factor: 10,
    bounds: [250, 60_000],
};
const STILL_PANE: Pace = Pace {
    factor: 500,
    bounds: [1000, 600_000],
};
const STILL_SCREEN: Pace = Pace {
    factor: 500,
    bounds: [1000, 3000],
};
const BUSY_PANE: Pace = Pace {
    factor: 100,
    bounds: [2000, 60_000],
};
/// The rows in view share this pace and `QUIET_ROWS`, so that ten agents cost no more than one.
const BUSY_ROWS: Pace = Pace {
    factor: 500,
    bounds: [2000, 600_000],
};
const QUIET_ROWS: Pace = Pace {
    factor: 1000,
    bounds: [15_000, 3_600_000],
};

impl Pace {
    fn rest(&self, cost: Duration) -> Duration {
        let [least, most] = self.bounds.map(Duration::from_millis);
        (cost * self.factor).clamp(least, most)
    }
}

/// A row's state and time of last activity. While these stay the same, so does most of what is
/// known about the row.
type Phase = (State, Option<DateTime<Utc>>);

fn phase(row: &Row) -> Phase {
    (row.state, row.at)
}

pub struct Refresher {
    config: Arc<Config>,
    pulse: Job<Pulse>,
    last_pulse: Pulse,
    events: event_log::Reader,
    survey: Job<Result<Survey>>,
    measure: Job<(Arc<Row>, Measure)>,
    /// The phase in which each row was measured, and when that measure goes out of date.
    measured: HashMap<PathBuf, (Phase, Instant)>,
    pane: Job<Content>,
    /// The row, pane, phase and width for which the pane's content was last requested.
    loaded: Option<(PathBuf, Pane, Phase, u16)>,
    pane_rest: Duration,
    notes: Job<HashMap<PathBuf, String>>,
    was_filtering: bool,
    search: Job<(String, HashSet<String>)>,
    actions: Vec<Job<(Result<String>, Action)>>,
}

impl Refresher {
    pub fn new(config: Arc<Config>) -> Self {
        let mut pulse = Job::default();
        pulse.restart();
        Self {
            events: event_log::Reader::at_end(&config.dirs),
            config,
            pulse,
            last_pulse: Pulse::default(),
            survey: Job::default(),
            measure: Job::default(),
            measured: HashMap::new(),
            pane: Job::default(),
            loaded: None,
            pane_rest: Duration::ZERO,
            notes: Job::default(),
            was_filtering: false,
            search: Job::default(),
            actions: Vec::new(),
        }
    }

    pub fn refresh_all(&mut self) {
        self.survey.restart();
        self.pane.restart();
        self.measured.clear();
    }

    pub fn run_unseen(&mut self, action: Action) {
        let mut job = Job::default();
        job.start(move || (action.run_unseen(), action));
        self.actions.push(job);
    }

    /// Returns how long the dashboard can wait for input before a job needs attention.
    pub fn patience(&self) -> Duration {
        let own = [
            self.pulse.patience(),
            self.survey.patience(),
            self.measure.patience(),
            self.pane.patience(),
            self.notes.patience(),
            self.search.patience(),
        ];
        own.into_iter()
            .chain(self.actions.iter().map(Job::patience))
            .flatten()
            .min()
            .unwrap_or_default()
    }

    /// Reloads the pane if what it should show has changed. The old content is dropped if it
    /// belongs to another row or pane.
    fn follow_selection(&mut self, model: &mut Model) {
        let wanted = model.selected().map(|row| {
            (
                row.key.clone(),
                model.pane(),
                phase(row),
                model.pane_size.width,
            )
        });
        if wanted == self.loaded {
            return;
        }
        if !wanted
            .as_ref()
            .zip(self.loaded.as_ref())
            .is_some_and(|(new, old)| new.0 == old.0 && new.1 == old.1)
        {
            model.content = None;
            model.scroll = 0;
        }
        self.pane.restart();
        self.loaded = wanted;
        self.pane_rest = Duration::ZERO;
    }

    pub fn start_what_is_due(&mut self, model: &mut Model) {
        self.follow_selection(model);
        let shared = || Arc::clone(&self.config);
        if self.pulse.is_due() {
            let config = shared();
            let watched = watched_dirs(&self.config, model);
            self.pulse
                .start(move || Pulse::take(&config.dirs, &watched));
        }
        if self.survey.is_due() {
            let config = shared();
            let view = model.view;
            self.survey.start(move || survey(&config, view));
        }
        if self.pane.is_due() {
            let config = shared();
            let pane = model.pane();
            let row = model.selected().cloned();
            let columns = model.pane_size.width.into();
            self.pane.start(move || {
                row.map(|row| pane.load(&config, &row, columns))
                    .unwrap_or_default()
            });
        }
        let is_stale = |row: &&Arc<Row>| {
            self.measured
                .get(&row.key)
                .is_none_or(|(then, until)| *then != phase(row) || *until <= Instant::now())
        };
        // The row whose measure expired first goes next, so that slow and busy rows cannot starve
        // the others.
        let stale = model.rows_in_view().iter().filter(is_stale);
        let next = stale.min_by_key(|row| self.measured.get(&row.key).map(|(_, until)| *until));
        if let Some(row) = next.filter(|_| self.measure.is_free()).cloned() {
            let config = shared();
            self.measure
                .start(move || (Arc::clone(&row), measure(&config, &row)));
        }
        let is_filtering = matches!(model.mode, Mode::Filtering) || !model.filter.text.is_empty();
        if is_filtering && !std::mem::replace(&mut self.was_filtering, true) {
            let dirs: Vec<_> = model
                .rows()
                .filter_map(|row| row.dir())
                .map(PathBuf::from)
                .collect();
            let read = |dir: PathBuf| {
                (
                    dir.clone(),
                    text::fold(&pane::start_of(&dir.join(NOTES_FILE))),
                )
            };
            self.notes
                .start(move || dirs.into_iter().map(read).collect());
        }
        self.was_filtering = is_filtering;
        let words = &model.filter.text;
        if !words.is_empty() && *words != model.said.0 && self.search.is_free() {
            let (config, words) = (shared(), words.clone());
            self.search.start(move || {
                let places = search::places_with(&config, &words).or_log();
                (words, places.unwrap_or_default())
            });
        }
    }

    /// Applies the results of finished jobs to the model. Returns whether there is anything new to
    /// draw.
    pub fn collect(&mut self, model: &mut Model) -> bool {
        let mut has_changed = false;
        if let Some((pulse, cost)) = self.pulse.answer() {
            self.pulse.due_in(PULSE.rest(cost));
            if pulse != self.last_pulse {
                self.survey.due_in(Duration::ZERO);
            }
            self.last_pulse = pulse;
            has_changed |= self.collect_events(model);
        }
        if let Some((survey, cost)) = self.survey.answer() {
            self.survey.due_in(SURVEY.rest(cost));
            survey
                .map(|survey| model.set_rows(survey))
                .unwrap_or_else(|error| model.trouble = Some(format!("{error:#}")));
            has_changed = true;
        }
        if let Some(((row, measure), cost)) = self.measure.answer() {
            let alike = model
                .rows_in_view()
                .iter()
                .filter(|other| other.state.is_busy() == row.state.is_busy());
            let rest = if row.state.is_busy() {
                BUSY_ROWS
            } else {
                QUIET_ROWS
            }
            .rest(cost * alike.map(|_| 1).sum());
            self.measured
                .insert(row.key.clone(), (phase(&row), Instant::now() + rest));
            has_changed |= model
                .measures
                .insert(row.key.clone(), measure.clone())
                .unwrap_or_default()
                != measure;
        }
        if let Some((notes, _)) = self.notes.answer() {
            model.notes = notes;
            model.apply_filter();
            has_changed = true;
        }
        if let Some((said, _)) = self.search.answer() {
            model.said = said;
            model.apply_filter();
            has_changed = true;
        }
        let finished = self
            .actions
            .iter_mut()
            .enumerate()
            .find_map(|(index, job)| Some((index, job.answer()?.0)));
        if let Some((index, (result, action))) = finished {
            self.actions.remove(index);
            if let Some(draft) = action.draft.filter(|_| result.is_ok()) {
                model.forget(draft);
            }
            model.tell(result);
            self.refresh_all();
            has_changed = true;
        }
        self.follow_selection(model);
        self.collect_pane(model) || has_changed
    }

    /// Reads new events, and returns whether the footer has a new message. Any event may have
    /// changed a row, so it triggers a survey. The end of a task is also shown in the footer.
    fn collect_events(&mut self, model: &mut Model) -> bool {
        let mut has_news = false;
        for logged in self.events.read_new().or_log().unwrap_or_default() {
            self.survey.due_in(Duration::ZERO);
            let style = match logged.event {
                Event::TaskCompleted(_) => ui::GOOD,
                Event::TaskFailed(_) | Event::TaskNeedsInput(_) => ui::BAD,
                _ => continue,
            };
            model.message = Some((style, logged.event.describe()));
            has_news = true;
        }
        has_news
    }

    fn collect_pane(&mut self, model: &mut Model) -> bool {
        let Some((content, cost)) = self.pane.answer() else {
            return false;
        };
        let has_changed = model.content.as_ref() != Some(&content);
        let longest = match model.selected().map(|row| row.state) {
            Some(state) if state.is_live() && model.pane() == Pane::Screen => STILL_SCREEN,
            Some(state) if state.is_busy() => BUSY_PANE,
            _ => STILL_PANE,
        };
        self.pane_rest = if has_changed {
            CHANGING_PANE.rest(cost)
        } else {
            longest.rest(cost).min(self.pane_rest * 2)
        };
        self.pane
            .due_in(self.pane_rest.max(CHANGING_PANE.rest(cost)));
        model.content = Some(content);
        has_changed
    }
}

/// Returns the directories that change when a workspace is created or deleted, or when a workspace
/// in view is archived.
fn watched_dirs(config: &Config, model: &Model) -> Vec<PathBuf> {
    let roots = [&config.root]
        .into_iter()
        .chain(&config.project_root)
        .map(PathBuf::as_path);
    let in_view = model.rows_in_view().iter().filter_map(|row| row.dir());
    roots
        .chain(model.categories.iter().map(PathBuf::as_path))
        .chain(in_view)
        .map(PathBuf::from)
        .collect()
}
