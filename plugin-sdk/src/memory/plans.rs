//! Plans that remember what a hook put in them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

#[derive(Debug, Default)]
struct Files(RefCell<BTreeMap<String, Vec<u8>>>);

impl Files {
    fn add(&self, path: &str, bytes: &[u8]) {
        self.0
            .borrow_mut()
            .entry(path.into())
            .or_default()
            .extend(bytes);
    }

    fn text(&self, path: &str) -> Option<String> {
        self.0
            .borrow()
            .get(path)
            .map(|bytes| String::from_utf8_lossy(bytes).into())
    }
}

/// The files of a new workspace.
#[derive(Debug, Default)]
pub struct SeedPlan {
    launch_dir: String,
    in_launch_dir: Cell<bool>,
    pub title: RefCell<Option<String>>,
    pub branch: RefCell<Option<String>>,
    pub prompt: RefCell<Option<String>>,
    pub stop_reason: RefCell<Option<String>>,
    files: Files,
}

impl SeedPlan {
    pub(super) fn new(launch_dir: &str) -> Self {
        Self {
            launch_dir: launch_dir.into(),
            ..Self::default()
        }
    }

    pub fn enter_launch_dir(&self) {
        self.in_launch_dir.set(!self.launch_dir.is_empty());
    }

    pub fn add_file(&self, path: &str, text: &str) {
        self.add_binary(path, text.as_bytes());
    }

    pub fn add_binary(&self, path: &str, bytes: &[u8]) {
        if self.in_launch_dir.get() {
            self.files
                .add(&format!("{}/{path}", self.launch_dir), bytes);
        } else {
            self.files.add(path, bytes);
        }
    }

    pub fn add_executable(&self, path: &str, text: &str) {
        self.add_file(path, text);
    }

    pub fn append(&self, path: &str, text: &str) {
        self.add_file(path, text);
    }

    pub fn set_title(&self, title: &str) {
        self.title.replace(Some(title.into()));
    }

    pub fn set_branch(&self, name: &str) {
        self.branch.replace(Some(name.into()));
    }

    pub fn set_prompt(&self, text: &str) {
        self.prompt.replace(Some(text.into()));
    }

    pub fn stop(&self, reason: &str) {
        self.stop_reason.replace(Some(reason.into()));
    }

    /// Returns what was added or appended at a path relative to the workspace, for a test to check.
    pub fn file(&self, path: &str) -> Option<String> {
        self.files.text(path)
    }

    /// Returns every path in the plan in sorted order, for a test to check.
    pub fn paths(&self) -> Vec<String> {
        self.files.0.borrow().keys().cloned().collect()
    }
}

/// Changes to how the agent starts. Tests read the fields.
#[derive(Debug, Default)]
pub struct LaunchPlan {
    pub env: RefCell<BTreeMap<String, String>>,
    pub args: RefCell<Vec<String>>,
    pub context: RefCell<Vec<String>>,
    pub wrapper: RefCell<Vec<String>>,
    pub refusal: RefCell<Option<String>>,
}

impl LaunchPlan {
    pub fn set_env(&self, name: &str, value: &str) {
        self.env.borrow_mut().insert(name.into(), value.into());
    }

    pub fn add_arg(&self, arg: &str) {
        self.args.borrow_mut().push(arg.into());
    }

    pub fn add_context(&self, text: &str) {
        self.context.borrow_mut().push(text.into());
    }

    pub fn wrap(&self, command: &[String]) {
        self.wrapper.borrow_mut().extend_from_slice(command);
    }

    pub fn refuse(&self, reason: &str) {
        self.refusal.replace(Some(reason.into()));
    }
}

/// The notes and files to add after a session.
#[derive(Debug, Default)]
pub struct FinalizePlan {
    notes: RefCell<Vec<String>>,
    hold: RefCell<Option<String>>,
    files: Files,
}

impl FinalizePlan {
    pub fn note(&self, text: &str) {
        self.notes.borrow_mut().push(text.into());
    }

    pub fn add_file(&self, path: &str, text: &str) {
        self.files.add(path, text.as_bytes());
    }

    pub fn append(&self, path: &str, text: &str) {
        self.add_file(path, text);
    }

    pub fn hold(&self, reason: &str) {
        self.hold.replace(Some(reason.into()));
    }

    /// Returns the reason why the commit is held, if it is, for a test to check.
    pub fn held(&self) -> Option<String> {
        self.hold.borrow().clone()
    }

    /// Returns the notes in the order that they were added, for a test to check.
    pub fn notes(&self) -> Vec<String> {
        self.notes.borrow().clone()
    }

    /// Returns what was added or appended at a path, for a test to check.
    pub fn file(&self, path: &str) -> Option<String> {
        self.files.text(path)
    }
}

/// Rows for `ctask doctor`.
#[derive(Debug, Default)]
pub struct Checks(RefCell<Vec<String>>);

impl Checks {
    pub fn ok(&self, message: &str) {
        self.0.borrow_mut().push(format!("[PASS] {message}"));
    }

    pub fn info(&self, message: &str) {
        self.0.borrow_mut().push(format!("[INFO] {message}"));
    }

    pub fn fail(&self, message: &str, fix: &str) {
        self.0
            .borrow_mut()
            .push(format!("[FAIL] {message} (fix: {fix})"));
    }

    /// Returns the rows, such as `[PASS] message`, for a test to check.
    pub fn rows(&self) -> Vec<String> {
        self.0.borrow().clone()
    }
}
