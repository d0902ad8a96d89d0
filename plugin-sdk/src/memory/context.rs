//! In-memory versions of the workspace and session that a hook reads.

use std::collections::{BTreeMap, BTreeSet};

use super::{Actions, Checks, Event, FinalizePlan, LaunchPlan, Request, SeedPlan, getters};
use crate::{Outcome, ProgramOutput};

/// The workspace and the plugin's settings.
#[derive(Clone, Default)]
pub struct Context {
    pub title: String,
    pub slug: String,
    pub category: String,
    pub kind: String,
    pub path: String,
    pub launch_dir: String,
    pub main_checkout: Option<String>,
    pub agent: String,
    pub settings: BTreeMap<String, String>,
    pub files: BTreeMap<String, Vec<u8>>,
    pub variables: BTreeMap<String, String>,
    /// The output of each installed program, which is the same whatever its arguments.
    pub programs: BTreeMap<String, String>,
}

/// The methods that ctask provides.
impl Context {
    getters!(title: String, slug: String, category: String, kind: String, path: String);
    getters!(launch_dir: String, main_checkout: Option<String>, agent: String);

    pub fn setting(&self, key: &str) -> Option<String> {
        self.settings.get(key).cloned()
    }

    pub fn setting_list(&self, key: &str) -> Vec<String> {
        let text = self.setting(key).unwrap_or_default();
        text.split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(String::from)
            .collect()
    }

    pub fn setting_keys(&self) -> Vec<String> {
        self.settings.keys().cloned().collect()
    }

    pub fn has_program(&self, name: &str) -> bool {
        self.programs.contains_key(name)
    }

    pub fn read_file(&self, path: &str) -> Result<Vec<u8>, String> {
        self.files
            .get(path)
            .cloned()
            .ok_or_else(|| format!("{path}: no such file"))
    }

    pub fn read_part(&self, path: &str, offset: u64, length: u32) -> Result<Vec<u8>, String> {
        let bytes = self.read_file(path)?.into_iter();
        Ok(bytes.skip(offset as usize).take(length as usize).collect())
    }

    pub fn list_dir(&self, path: &str) -> Result<Vec<String>, String> {
        let prefix = if matches!(path, "" | ".") {
            String::new()
        } else {
            format!("{}/", path.trim_end_matches('/'))
        };
        let below = self
            .files
            .keys()
            .filter_map(|file| file.strip_prefix(&prefix));
        let names: BTreeSet<_> = below
            .filter_map(|rest| rest.split_inclusive('/').next())
            .collect();
        if names.is_empty() && !prefix.is_empty() {
            return Err(format!("{path}: no such directory"));
        }
        Ok(names.into_iter().map(String::from).collect())
    }

    pub fn exists(&self, path: &str) -> Result<bool, String> {
        Ok(self.files.contains_key(path) || self.list_dir(path).is_ok())
    }

    pub fn variable(&self, name: &str) -> Result<Option<String>, String> {
        Ok(self.variables.get(name).cloned())
    }

    pub fn run(&self, program: &str, _args: &[String]) -> Result<ProgramOutput, String> {
        let stdout = self
            .programs
            .get(program)
            .ok_or_else(|| format!("{program} is not installed"))?;
        Ok(ProgramOutput {
            code: 0,
            stdout: stdout.clone(),
            stderr: String::new(),
        })
    }
}

/// The methods that set up a test.
impl Context {
    /// Creates the context of an empty task workspace called `example`.
    pub fn new() -> Self {
        Self {
            title: "Example".into(),
            slug: "example".into(),
            category: "general".into(),
            kind: "task".into(),
            path: "/workspaces/example".into(),
            agent: "claude".into(),
            ..Self::default()
        }
    }

    pub fn with_title(self, title: &str) -> Self {
        Self {
            title: title.into(),
            ..self
        }
    }

    /// Turns the workspace into a project, whose agent starts in a subdirectory named after the
    /// slug.
    pub fn into_project(self) -> Self {
        Self {
            kind: "project".into(),
            category: "projects".into(),
            launch_dir: self.slug.clone(),
            ..self
        }
    }

    pub fn with_setting(mut self, key: &str, value: &str) -> Self {
        self.settings.insert(key.into(), value.into());
        self
    }

    pub fn with_file(mut self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        self.files.insert(path.into(), contents.as_ref().into());
        self
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    pub fn with_program(mut self, name: &str, stdout: &str) -> Self {
        self.programs.insert(name.into(), stdout.into());
        self
    }
}

/// The methods that run a hook and return its plan or its error.
impl Context {
    pub fn seed<O: Outcome>(
        &self,
        hook: impl Fn(&Self, &SeedPlan) -> O,
    ) -> Result<SeedPlan, String> {
        fill(SeedPlan::new(&self.launch_dir), |plan| hook(self, plan))
    }

    pub fn pre_launch<O: Outcome>(
        &self,
        hook: impl Fn(&Self, &LaunchPlan) -> O,
    ) -> Result<LaunchPlan, String> {
        fill(LaunchPlan::default(), |plan| hook(self, plan))
    }

    pub fn finalize<O: Outcome>(
        &self,
        session: &Session,
        hook: impl Fn(&Self, &Session, &FinalizePlan) -> O,
    ) -> Result<FinalizePlan, String> {
        fill(FinalizePlan::default(), |plan| hook(self, session, plan))
    }

    pub fn check<O: Outcome>(&self, hook: impl Fn(&Self, &Checks) -> O) -> Result<Checks, String> {
        fill(Checks::default(), |checks| hook(self, checks))
    }

    pub fn step<O: Outcome>(
        &self,
        request: &Request,
        event: &Event,
        hook: impl Fn(&Self, &Request, &Event, &Actions) -> O,
    ) -> Result<Actions, String> {
        fill(Actions::after(event), |actions| {
            hook(self, request, event, actions)
        })
    }
}

fn fill<P, O: Outcome>(plan: P, hook: impl FnOnce(&P) -> O) -> Result<P, String> {
    hook(&plan).into_result()?;
    Ok(plan)
}

/// A session that has ended.
#[derive(Clone, Default)]
pub struct Session {
    pub id: String,
    pub exit_code: Option<i32>,
    pub added: Vec<String>,
    pub modified: Vec<String>,
    pub deleted: Vec<String>,
    pub is_review: bool,
    pub commit_messages: String,
}

impl Session {
    getters!(id: String, exit_code: Option<i32>, added: Vec<String>, modified: Vec<String>, deleted: Vec<String>);
    getters!(is_review: bool, commit_messages: String);
}
