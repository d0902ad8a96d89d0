//! Implements the `host` interface, through which a plugin reads files and runs programs.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek};
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use wasmtime::component::Resource;
use wasmtime::{Result, bail};

use super::api::host::{Context, Host, HostContext, ProgramOutput, Response, Scope, Task};
use super::{Answer, Call, answer, check_variable, getters, nothing_to_drop, project};
use crate::git::{Checkout, Git};
use crate::logging::OrLog;
use crate::plugin::manifest::Permission;
use crate::{config, http, process, storage};

/// The workspace as a plugin sees it.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Facts {
    pub title: String,
    pub slug: String,
    pub category: String,
    pub kind: String,
    pub path: PathBuf,
    pub launch_dir: String,
    pub agent: String,
    /// Variables that the agent has on top of ctask's own.
    pub env: BTreeMap<String, String>,
    /// The key of the workspace or schedule, under which plugins' state for it is saved. It is empty
    /// in any other directory.
    #[serde(default)]
    pub owner: String,
}

impl Facts {
    /// Returns the absolute path of the directory in which the agent starts.
    pub fn launch_path(&self) -> PathBuf {
        self.path.join(&self.launch_dir).components().collect()
    }
}

impl Host for Call {
    fn now(&mut self) -> Result<u64> {
        Ok(chrono::Utc::now().timestamp_millis().cast_unsigned())
    }

    fn log(&mut self, message: String) -> Result<()> {
        self.charge(message.len())?;
        self.logs.push(message);
        Ok(())
    }

    fn abort(&mut self, message: String) -> Result<()> {
        bail!("{}", message.replace(":\n", ": "))
    }
}

impl HostContext for Call {
    getters!(Context, facts: title -> String, slug -> String, category -> String, kind -> String);
    getters!(Context, facts: launch_dir -> String, agent -> String);
    nothing_to_drop!(Context);

    fn path(&mut self, _: Resource<Context>) -> Result<String> {
        Ok(self.input.facts.path.to_string_lossy().into())
    }

    fn main_checkout(&mut self, _: Resource<Context>) -> Result<Option<String>> {
        let facts = &self.input.facts;
        let dir = facts.path.join(&facts.launch_dir);
        let checkout = Checkout::containing(&dir).filter(|_| self.is_in_workspace());
        // Anyone can write a `.git` file, so the repository must know of the worktree too.
        let linked =
            checkout.filter(|own| own.is_linked() && own.linked_roots().contains(&own.root));
        Ok(linked.map(|own| own.repository_root().to_string_lossy().into()))
    }

    fn setting(&mut self, _: Resource<Context>, key: String) -> Result<Option<String>> {
        Ok(self.settings.text(&key))
    }

    fn setting_list(&mut self, _: Resource<Context>, key: String) -> Result<Vec<String>> {
        Ok(self.settings.list(&key))
    }

    fn setting_keys(&mut self, _: Resource<Context>) -> Result<Vec<String>> {
        Ok(self.settings.keys())
    }

    fn has_program(&mut self, _: Resource<Context>, name: String) -> Result<bool> {
        Ok(find_on_path(&name).is_some())
    }

    fn read_file(&mut self, _: Resource<Context>, path: String) -> Result<Answer<Vec<u8>>> {
        // The limit is a quarter of the plugin's memory, so that a huge file gives the plugin an
        // error to handle instead of crashing it.
        let read = |file: PathBuf| {
            storage::read_bytes(&file, self.limits.memory_mb << 18).map_err(|e| format!("{e:#}"))
        };
        Ok(self
            .locate_existing(&path)
            .and_then(read)
            .map(Option::unwrap_or_default))
    }

    fn read_part(
        &mut self,
        _: Resource<Context>,
        path: String,
        offset: u64,
        length: u32,
    ) -> Result<Answer<Vec<u8>>> {
        let length = u64::from(length).min(self.limits.memory_mb << 18);
        let read = |file: PathBuf| {
            read_part(&file, offset, length).map_err(|error| format!("{path}: {error}"))
        };
        Ok(self.locate_existing(&path).and_then(read))
    }

    fn list_dir(&mut self, _: Resource<Context>, path: String) -> Result<Answer<Vec<String>>> {
        Ok(self
            .locate_existing(&path)
            .and_then(|dir| list(&dir).map_err(|error| format!("{path}: {error}"))))
    }

    fn exists(&mut self, _: Resource<Context>, path: String) -> Result<Answer<bool>> {
        Ok(self.locate(&path).map(|found| found.is_some()))
    }

    fn variable(&mut self, _: Resource<Context>, name: String) -> Result<Answer<Option<String>>> {
        Ok(self
            .require(&Permission::ReadVariable(name.clone()))
            .map(|()| self.lookup_variable(&name)))
    }

    fn run(
        &mut self,
        context: Resource<Context>,
        program: String,
        args: Vec<String>,
    ) -> Result<Answer<ProgramOutput>> {
        self.run_with(context, program, args, String::new(), Vec::new())
    }

    fn run_with(
        &mut self,
        _: Resource<Context>,
        program: String,
        args: Vec<String>,
        input: String,
        variables: Vec<(String, String)>,
    ) -> Result<Answer<ProgramOutput>> {
        for (name, value) in &variables {
            check_variable(name, value)?;
        }
        let output = self.run_program(&program, &args, &input, variables);
        self.check_deadline()?;
        Ok(output)
    }

    fn repository(&mut self, _: Resource<Context>) -> Result<Answer<Option<String>>> {
        Ok(self.ask_repository(|root| Some(root.to_string_lossy().into())))
    }

    fn branch(&mut self, _: Resource<Context>) -> Result<Answer<Option<String>>> {
        Ok(
            self.ask_repository(|root| {
                self.input.branch.clone().or_else(|| Git::at(root).branch())
            }),
        )
    }

    fn head(&mut self, _: Resource<Context>) -> Result<Answer<Option<String>>> {
        Ok(self.ask_repository(|root| match &self.input.branch {
            Some(branch) => Git::at(root).tip_of(branch),
            None => Git::at(root).commit_of("HEAD"),
        }))
    }

    fn remote_url(
        &mut self,
        _: Resource<Context>,
        remote: String,
    ) -> Result<Answer<Option<String>>> {
        Ok(self.ask_repository(|root| project::remote_url(root, &remote)))
    }

    fn tasks(&mut self, _: Resource<Context>) -> Result<Answer<Vec<Resource<Task>>>> {
        Ok(self.read_tasks())
    }

    fn fetch(
        &mut self,
        _: Resource<Context>,
        method: String,
        url: String,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
    ) -> Result<Answer<Response>> {
        self.count_request(body.len())?;
        let response = answer(self.send(method, &url, headers, body));
        self.check_deadline()?;
        Ok(response)
    }

    fn has_secret(&mut self, _: Resource<Context>, url: String) -> Result<bool> {
        Ok(http::parse_url(&url).is_ok_and(|url| !self.secrets_for(&url).is_empty()))
    }

    fn state(
        &mut self,
        _: Resource<Context>,
        scope: Scope,
        key: String,
    ) -> Result<Answer<Option<String>>> {
        Ok(self.read_state(scope, key))
    }

    fn state_keys(&mut self, _: Resource<Context>, scope: Scope) -> Result<Answer<Vec<String>>> {
        Ok(self.list_state(scope))
    }

    fn set_state(
        &mut self,
        _: Resource<Context>,
        scope: Scope,
        key: String,
        value: Option<String>,
    ) -> Result<Answer<()>> {
        self.charge(key.len())?;
        Ok(self.change_state(scope, key, value))
    }
}

impl Call {
    pub(super) fn lookup_variable(&self, name: &str) -> Option<String> {
        self.input
            .facts
            .env
            .get(name)
            .cloned()
            .or_else(|| std::env::var(name).or_log())
    }

    fn run_program(
        &self,
        program: &str,
        args: &[String],
        input: &str,
        variables: Vec<(String, String)>,
    ) -> Answer<ProgramOutput> {
        self.require(&Permission::Run(program.into()))?;
        let mut command =
            Command::new(find_on_path(program).ok_or(format!("{program} is not installed"))?);
        if self.is_in_workspace() {
            command.current_dir(self.input.facts.path.join(&self.input.facts.launch_dir));
        }
        command.args(args).envs(variables);
        let output = process::capture_with_input(
            &mut self.confine(command)?,
            input,
            self.deadline,
            self.limits.output_mb << 20,
        );
        let output = output.map_err(|error| format!("cannot run {program}: {error:#}"))?;
        Ok(ProgramOutput {
            code: output.code,
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }

    pub(super) fn is_in_workspace(&self) -> bool {
        self.input.facts.path.is_absolute()
    }

    fn locate_existing(&self, path: &str) -> Answer<PathBuf> {
        self.locate(path)?.ok_or(format!("{path} does not exist"))
    }

    /// Resolves a path that the plugin may read to its real location. Returns `None` if nothing is
    /// there.
    fn locate(&self, path: &str) -> Answer<Option<PathBuf>> {
        let reviewed = self
            .input
            .ended
            .contents
            .get(path.strip_prefix("./").unwrap_or(path));
        if reviewed.is_some() && self.permissions.contains(&Permission::ReadWorkspace) {
            return Ok(reviewed.cloned());
        }
        let wanted = self
            .expand(path)
            .ok_or(format!("{path} starts with a variable that is not set"))?;
        if wanted.components().any(|part| part == Component::ParentDir) {
            return Err(format!("{path} has `..` in it"));
        }
        let root = if wanted.has_root() || path.starts_with(['~', '$']) {
            let named = self
                .permissions
                .iter()
                .filter_map(|permission| match permission {
                    Permission::ReadPath(named) => {
                        self.expand(named).filter(|root| root.is_absolute())
                    }
                    _ => None,
                });
            let named = named.chain(self.input.request.isolated_home.clone());
            // The longest match wins, because a link that a permission names exactly is allowed to
            // lead anywhere.
            let root = named
                .filter(|root| wanted.starts_with(root))
                .max_by_key(|root| root.as_os_str().len());
            root.ok_or(format!(
                "needs the `read-path` permission for {path}, which it did not declare"
            ))?
        } else if self.is_in_workspace() {
            self.require(&Permission::ReadWorkspace)?;
            self.input.facts.path.clone()
        } else {
            return Err("this hook has no workspace".into());
        };
        match dunce::canonicalize(root.join(wanted)) {
            Ok(real) if dunce::canonicalize(root).is_ok_and(|root| real.starts_with(root)) => {
                Ok(Some(real))
            }
            Ok(_) => Err(format!(
                "{path} leads through a link to a place that it may not read"
            )),
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                Ok(None)
            }
            Err(error) => Err(format!("{path}: {error}")),
        }
    }

    /// Expands a leading `~` or `$VARIABLE`. Only variables that a permission names are looked up.
    fn expand(&self, path: &str) -> Option<PathBuf> {
        let Some(after_dollar) = path.strip_prefix('$') else {
            return Some(config::expand_home(path.as_ref()));
        };
        let (name, rest) = after_dollar.split_once('/').unwrap_or((after_dollar, ""));
        let names_it = |permission: &Permission| matches!(permission, Permission::ReadPath(named) if named.split('/').next() == Some(&format!("${name}")));
        let value = self
            .lookup_variable(name)
            .filter(|_| self.permissions.iter().any(names_it))?;
        // Joining a part that has a root, as `$NOTES//etc` has, would replace the variable's value.
        let is_below =
            |part: &Component| !matches!(part, Component::RootDir | Component::Prefix(_));
        let below = Path::new(rest).components().filter(is_below);
        Some(Path::new(&value).components().chain(below).collect())
    }
}

/// Finds a program by its bare name. A path is refused, because it would let any plugin probe the
/// file system.
fn find_on_path(name: &str) -> Option<PathBuf> {
    if name.contains(['/', '\\', ':']) {
        None
    } else {
        process::find_program(name)
    }
}

fn read_part(path: &Path, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    let (mut file, _) = storage::open_regular(path)?;
    file.seek(io::SeekFrom::Start(offset))?;
    let mut part = Vec::new();
    file.take(length).read_to_end(&mut part)?;
    Ok(part)
}

fn list(dir: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in dir.read_dir()? {
        let entry = entry?;
        names.push(format!(
            "{}{}",
            entry.file_name().display(),
            if entry.file_type()?.is_dir() { "/" } else { "" }
        ));
    }
    names.sort();
    Ok(names)
}
