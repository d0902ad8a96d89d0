//! Holds everything that the dashboard knows, and what the user has selected.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anstyle::Style;
use ratatui::layout::Size;

use super::action::{Action, Draft};
use super::comments::Comment;
use super::diff::Place;
use super::pane::{Content, Pane};
use crate::ops::overview::measure::Measure;
use crate::ops::overview::row::{Row, State, View};
use crate::ops::overview::survey::Survey;
use crate::tui::{Cursor, Field};
use crate::{text, ui};

#[derive(Default)]
pub struct Model {
    pub view: View,
    /// All the rows of the view, or `None` until the view has been surveyed.
    pub rows: Option<Vec<Arc<Row>>>,
    /// The directories that hold the workspaces.
    pub categories: Vec<PathBuf>,
    /// The rows that pass the filter.
    pub shown: Vec<Arc<Row>>,
    pub cursor: Cursor,
    /// The part of `shown` that was last drawn.
    pub in_view: Range<usize>,
    /// The key of a row to select once the next survey has found it.
    pub to_select: Option<PathBuf>,
    pub filter: Field,
    pub shows_archived: bool,
    /// Each workspace's notes, passed through `text::fold` for matching. They are read only while
    /// there is a filter.
    pub notes: HashMap<PathBuf, String>,
    /// The filter that was last searched for, and the places whose conversations have it.
    pub said: (String, HashSet<String>),
    pub measures: HashMap<PathBuf, Measure>,

    pane: usize,
    /// The pane's content, or `None` until it has been loaded.
    pub content: Option<Content>,
    /// How many lines the pane is scrolled: down from the content's start, or up from its end if it
    /// is shown from the end.
    pub scroll: usize,
    pub pane_size: Size,
    pub is_zoomed: bool,
    /// The line of the diff that is chosen for a comment.
    pub diff_cursor: usize,
    /// The comments that have not been sent, by their row's key.
    pub comments: HashMap<PathBuf, Vec<Comment>>,
    /// The messages that have not been taken, by the query that names their agent.
    pub replies: HashMap<OsString, String>,

    pub mode: Mode,
    pub message: Option<(Style, String)>,
    pub trouble: Option<String>,
}

#[derive(Default)]
pub enum Mode {
    #[default]
    Browsing,
    Filtering,
    Help,
    /// The user is being asked to confirm an action. The action is fixed when the question is
    /// asked, since the list may change before the answer.
    Confirming(String, Action),
    /// The user is being asked whether to quit with unsent comments.
    Leaving,
    /// The keys move among the lines of the diff.
    Reviewing,
    Typing(Entry, Field),
}

/// What the user is typing.
pub enum Entry {
    Title,
    /// The repository for a new workspace with this title.
    Repository(String),
    /// A message for the agent that this query names.
    Reply(OsString),
    /// The message with which this merge commits any uncommitted work.
    CommitMessage(Action),
    /// A comment on the diff of the row with this key.
    Comment(PathBuf, Place),
}

impl Entry {
    pub fn label(&self) -> &'static str {
        match self {
            Self::Title => " Title: ",
            Self::Repository(_) => " Repository (empty for none): ",
            Self::Reply(_) => " Message: ",
            Self::CommitMessage(_) => " Merge, with this commit message (esc cancels): ",
            Self::Comment(..) => " Comment: ",
        }
    }
}

impl Model {
    pub fn selected(&self) -> Option<&Arc<Row>> {
        self.shown.get(self.cursor.at)
    }

    pub fn rows(&self) -> impl Iterator<Item = &Arc<Row>> {
        self.rows.iter().flatten()
    }

    pub fn rows_in_view(&self) -> &[Arc<Row>] {
        self.shown.get(self.in_view.clone()).unwrap_or_default()
    }

    pub fn pane(&self) -> Pane {
        Pane::all_of(self.view)[self.pane]
    }

    pub fn turn_pane(&mut self, steps: isize) {
        let count = Pane::all_of(self.view).len().cast_signed();
        self.pane = (self.pane.cast_signed() + steps)
            .rem_euclid(count)
            .cast_unsigned();
    }

    /// Forgets what has been sent.
    pub fn forget(&mut self, draft: Draft) {
        match draft {
            Draft::Reply(query) => drop(self.replies.remove(&query)),
            Draft::Comments(key, sent) => {
                let comments = self.comments.entry(key).or_default();
                comments.retain(|comment| !sent.contains(comment));
            }
        }
    }

    pub fn set_view(&mut self, view: View) {
        *self = Self {
            view,
            shows_archived: self.shows_archived,
            comments: std::mem::take(&mut self.comments),
            replies: std::mem::take(&mut self.replies),
            ..Self::default()
        };
    }

    pub fn set_rows(
        &mut self,
        Survey {
            rows,
            categories,
            trouble,
        }: Survey,
    ) {
        self.categories = categories;
        self.rows = Some(rows.into_iter().map(Arc::new).collect());
        self.trouble = trouble;
        let wanted = self.to_select.take();
        self.show(wanted.or_else(|| self.selected_key()));
    }

    /// Filters the rows again. The selection stays on the same row, even if that row moves.
    pub fn apply_filter(&mut self) {
        self.show(self.selected_key());
    }

    fn selected_key(&self) -> Option<PathBuf> {
        self.selected().map(|row| row.key.clone())
    }

    fn show(&mut self, selected: Option<PathBuf>) {
        let filter = text::fold(&self.filter.text);
        let passes = |row: &&Arc<Row>| {
            let mut words = filter.split_whitespace().peekable();
            let label = || row.workspace().map_or("", |workspace| &workspace.label);
            let names = words
                .peek()
                .map(|_| text::fold(&format!("{} {}", row.title, label())))
                .unwrap_or_default();
            let has = |word| {
                names.contains(word)
                    || self
                        .notes
                        .get(&row.key)
                        .is_some_and(|notes| notes.contains(word))
            };
            let (searched, places) = &self.said;
            let was_said = || *searched == self.filter.text && places.contains(row.place());
            (self.shows_archived || row.state != State::Archived) && (words.all(has) || was_said())
        };
        self.shown = self.rows().filter(passes).cloned().collect();
        let found =
            selected.and_then(|key| self.shown.iter().position(|row| row.key.as_os_str() == key));
        self.cursor.at = found.unwrap_or(self.cursor.at);
        self.cursor.move_by(0, self.shown.len());
    }

    pub fn tell(&mut self, result: anyhow::Result<String>) {
        let (style, said) = result.map_or_else(
            |error| (ui::BAD, format!("{error:#}")),
            |said| (ui::GOOD, said),
        );
        self.message = Some((style, said.lines().next().unwrap_or_default().into()));
    }
}
