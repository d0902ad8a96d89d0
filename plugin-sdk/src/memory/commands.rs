//! In-memory versions of what a plugin's command reads and does.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::{Session, getters};

/// The command as the user gave it.
#[derive(Default)]
pub struct Invocation {
    pub name: String,
    pub arguments: BTreeMap<String, Vec<String>>,
    pub is_dry_run: bool,
    pub input: String,
    pub base_branch: Option<String>,
    pub commits: Vec<String>,
    pub sessions: Vec<Session>,
    /// The remotes that have been pushed to.
    pub pushed: RefCell<Vec<String>>,
}

impl Invocation {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// Gives a parameter a value, for a test. That of a switch does not matter.
    pub fn with(mut self, parameter: &str, value: &str) -> Self {
        self.arguments
            .entry(parameter.into())
            .or_default()
            .push(value.into());
        self
    }

    getters!(name: String, is_dry_run: bool);

    pub fn value(&self, parameter: &str) -> Option<String> {
        self.values(parameter).pop()
    }

    pub fn values(&self, parameter: &str) -> Vec<String> {
        self.arguments.get(parameter).cloned().unwrap_or_default()
    }

    pub fn has(&self, parameter: &str) -> bool {
        self.arguments.contains_key(parameter)
    }

    pub fn input(&self) -> Result<String, String> {
        Ok(self.input.clone())
    }

    pub fn base_branch(&self) -> Result<Option<String>, String> {
        Ok(self.base_branch.clone())
    }

    pub fn commits(&self, _base: &str) -> Result<Vec<String>, String> {
        Ok(self.commits.clone())
    }

    pub fn sessions(&self) -> Result<Vec<Session>, String> {
        Ok(self.sessions.clone())
    }

    pub fn push(&self, remote: &str, _text: &str) -> Result<(), String> {
        self.pushed.borrow_mut().push(remote.into());
        Ok(())
    }
}

/// What a command prints and wants done. Tests read the fields.
#[derive(Debug, Default)]
pub struct CommandPlan {
    pub output: RefCell<String>,
    pub json: RefCell<Option<String>>,
    pub notes: RefCell<Vec<String>>,
    pub exit_code: Cell<u8>,
    /// Each change in words, such as `t1 status: completed`.
    pub changes: RefCell<Vec<String>>,
}

impl CommandPlan {
    pub fn print(&self, line: &str) {
        self.output.borrow_mut().extend([line, "\n"]);
    }

    pub fn set_json(&self, json: &str) {
        self.json.replace(Some(json.into()));
    }

    pub fn note(&self, text: &str) {
        self.notes.borrow_mut().push(text.into());
    }

    pub fn set_exit_code(&self, code: u8) {
        self.exit_code.set(code);
    }

    pub fn add_task(&self, text: &str, _origin: Option<&str>) -> String {
        let name = format!("new-{}", self.changes.borrow().len() + 1);
        self.change_task(&name, "text", text);
        name
    }

    pub fn change_task(&self, task: &str, field: &str, value: &str) {
        self.changes
            .borrow_mut()
            .push(format!("{task} {field}: {value}"));
    }

    pub fn create_workspace(
        &self,
        title: &str,
        _branch: Option<&str>,
        _notes: &str,
        _prompt: Option<&str>,
    ) {
        self.changes
            .borrow_mut()
            .push(format!("workspace: {title}"));
    }

    pub fn send_message(&self, _query: Option<&str>, text: &str) {
        self.changes.borrow_mut().push(format!("message: {text}"));
    }
}
