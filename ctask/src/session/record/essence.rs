//! Summarizes a session's conversations in bounded space, however long they were.

use serde::{Deserialize, Serialize};

use crate::text;

/// How many of the earliest requests are kept. They say what the work is, while the latest ones say
/// where it stands.
const FIRST_REQUESTS: usize = 3;
const LAST_REQUESTS: usize = 12;
const REQUEST_CHARS: usize = 2000;
pub const REPORT_CHARS: usize = 20_000;
const ITEMS: usize = 100;
const ITEM_CHARS: usize = 300;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Essence {
    pub asked: Vec<String>,
    /// How many requests from the middle were left out.
    pub asked_omitted: usize,
    pub report: Option<String>,
    /// The unfinished items of the agent's own checklist.
    pub todos: Vec<Todo>,
    pub tasks_added: Vec<String>,
    /// What earlier sessions asked and reported in a conversation that this one reopened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier: Option<Box<Essence>>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Todo {
    id: String,
    pub text: String,
}

impl Essence {
    pub fn had_conversation(&self) -> bool {
        !self.asked.is_empty() || self.report.is_some()
    }

    pub fn ask(&mut self, request: &str) {
        if request.trim().is_empty() {
            return;
        }
        if self.asked.len() == FIRST_REQUESTS + LAST_REQUESTS {
            self.asked.remove(FIRST_REQUESTS);
            self.asked_omitted += 1;
        }
        self.asked
            .push(text::shorten(request.trim(), REQUEST_CHARS).into());
    }

    pub fn report(&mut self, report: &str) {
        if !report.trim().is_empty() {
            // The last line may be a verdict or a question.
            self.report = Some(text::shorten_middle(report.trim(), REPORT_CHARS).into());
        }
    }

    pub fn set_todo(&mut self, id: &str, text: &str, done: bool) {
        let todo = Todo {
            id: text::shorten(id, ITEM_CHARS).into(),
            text: text::shorten(text, ITEM_CHARS).into(),
        };
        match self.todos.iter().position(|known| known.id == todo.id) {
            Some(at) if done => {
                self.todos.remove(at);
            }
            _ if done || text.is_empty() => {}
            Some(at) => self.todos[at] = todo,
            None => push_bounded(&mut self.todos, todo),
        }
    }

    pub fn add_task(&mut self, title: &str) {
        push_bounded(
            &mut self.tasks_added,
            text::shorten(title, ITEM_CHARS).into(),
        );
    }

    /// Returns the essence that a session starts from when it reopens this conversation. The
    /// checklist carries over, and the requests and report move to `earlier`.
    pub fn continued(mut self) -> Self {
        let mut earlier = self.earlier.take().unwrap_or_default();
        let todos = std::mem::take(&mut self.todos);
        earlier.extend(Self {
            tasks_added: Vec::new(),
            ..self
        });
        Self {
            todos,
            earlier: Some(earlier),
            ..Self::default()
        }
    }

    /// Adds a later conversation.
    pub fn extend(&mut self, later: Self) {
        later.asked.iter().for_each(|request| self.ask(request));
        self.asked_omitted += later.asked_omitted;
        self.report = later.report.or(self.report.take());
        later
            .todos
            .into_iter()
            .for_each(|todo| push_bounded(&mut self.todos, todo));
        later
            .tasks_added
            .iter()
            .for_each(|title| self.add_task(title));
    }
}

/// Adds an item, dropping the oldest one if the list is full.
fn push_bounded<T>(items: &mut Vec<T>, item: T) {
    if items.len() == ITEMS {
        items.remove(0);
    }
    items.push(item);
}
