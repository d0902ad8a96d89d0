//! In-memory versions of the workspace and the tasks that a hook reads.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::{
    Actions, Checks, CommandPlan, Event, FinalizePlan, Invocation, LaunchPlan, Request, SeedPlan,
    Session, getters,
};
use crate::{Outcome, ProgramOutput, Response, Scope};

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
    pub repository: Option<String>,
    pub branch: Option<String>,
    pub head: Option<String>,
    pub remotes: BTreeMap<String, String>,
    pub tasks: Vec<Task>,
    /// The response to the addresses that start with each key. The longest that fits counts.
    pub responses: BTreeMap<String, Response>,
    /// The method, address and body of each request so far.
    pub requests: RefCell<Vec<(String, String, String)>>,
    pub has_secret: bool,
    pub state: RefCell<BTreeMap<(Scope, String), String>>,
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

    pub fn run_with(
        &self,
        program: &str,
        args: &[String],
        _input: &str,
        _variables: &[(String, String)],
    ) -> Result<ProgramOutput, String> {
        self.run(program, args)
    }

    pub fn repository(&self) -> Result<Option<String>, String> {
        Ok(self.repository.clone())
    }

    pub fn branch(&self) -> Result<Option<String>, String> {
        Ok(self.branch.clone())
    }

    pub fn head(&self) -> Result<Option<String>, String> {
        Ok(self.head.clone())
    }

    pub fn remote_url(&self, remote: &str) -> Result<Option<String>, String> {
        Ok(self.remotes.get(remote).cloned())
    }

    pub fn tasks(&self) -> Result<Vec<Task>, String> {
        Ok(self.tasks.clone())
    }

    pub fn fetch(
        &self,
        method: &str,
        url: &str,
        _headers: &[(String, String)],
        body: &[u8],
    ) -> Result<Response, String> {
        self.requests.borrow_mut().push((
            method.into(),
            url.into(),
            String::from_utf8_lossy(body).into(),
        ));
        let (_, response) = self
            .responses
            .iter()
            .rfind(|(start, _)| url.starts_with(*start))
            .ok_or(format!("no response for {url}"))?;
        Ok(response.clone())
    }

    pub fn has_secret(&self, _url: &str) -> bool {
        self.has_secret
    }

    pub fn state(&self, scope: Scope, key: &str) -> Result<Option<String>, String> {
        Ok(self.state.borrow().get(&(scope, key.into())).cloned())
    }

    pub fn state_keys(&self, scope: Scope) -> Result<Vec<String>, String> {
        let state = self.state.borrow();
        Ok(state
            .keys()
            .filter(|(owner, _)| *owner == scope)
            .map(|(_, key)| key.clone())
            .collect())
    }

    pub fn set_state(&self, scope: Scope, key: &str, value: Option<&str>) -> Result<(), String> {
        let mut state = self.state.borrow_mut();
        match value {
            Some(value) => state.insert((scope, key.into()), value.into()),
            None => state.remove(&(scope, key.into())),
        };
        Ok(())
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

    /// Answers the requests whose address starts with `url`.
    pub fn with_response(mut self, url: &str, status: u16, body: &str) -> Self {
        self.responses.insert(
            url.into(),
            Response {
                status,
                headers: Vec::new(),
                body: body.into(),
            },
        );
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

    pub fn command<O: Outcome>(
        &self,
        invocation: &Invocation,
        hook: impl Fn(&Self, &Invocation, &CommandPlan) -> O,
    ) -> Result<CommandPlan, String> {
        fill(CommandPlan::default(), |plan| hook(self, invocation, plan))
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

#[derive(Clone, Default)]
pub struct Task {
    pub id: String,
    pub title: String,
    pub description: String,
    pub status: String,
    pub priority: String,
    pub tags: Vec<String>,
    pub blocked_by: Vec<String>,
    pub origin: Option<String>,
}

impl Task {
    getters!(id: String, title: String, description: String, status: String, priority: String);
    getters!(tags: Vec<String>, blocked_by: Vec<String>, origin: Option<String>);
}
