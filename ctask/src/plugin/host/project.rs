//! Lets a plugin read the repository and the tasks of the place where its hook runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use url::Url;
use wasmtime::Result;
use wasmtime::component::Resource;

use super::api::host::{HostTask, Task as Handle};
use super::{Answer, Call, answer, nothing_to_drop};
use crate::git::{Checkout, Git};
use crate::logging::OrLog;
use crate::plugin::manifest::Permission;
use crate::process;
use crate::task::{Actor, Project, Task};

impl Call {
    fn project_dir(&self) -> Option<PathBuf> {
        let own = self
            .is_in_workspace()
            .then(|| self.input.facts.launch_path());
        self.input.work_dir.clone().or(own)
    }

    pub(super) fn ask_repository(
        &self,
        ask: impl FnOnce(&Path) -> Option<String>,
    ) -> Answer<Option<String>> {
        self.require(&Permission::ReadProject)?;
        let checkout = self
            .project_dir()
            .and_then(|dir| Checkout::containing(&dir));
        // A repository that merely contains the workspace, as one of dotfiles may, is not its own.
        let own = checkout.filter(|checkout| {
            self.input.work_dir.is_some() || checkout.root.starts_with(&self.input.facts.path)
        });
        Ok(own.and_then(|checkout| ask(&checkout.root)))
    }

    pub(super) fn read_tasks(&mut self) -> Answer<Vec<Resource<Handle>>> {
        self.require(&Permission::ReadProject)?;
        if let Some((dir, (_, dirs))) = self.project_dir().zip(self.input.home.as_ref())
            && self.tasks.is_empty()
        {
            // Only a change depends on who is asking, and on whose claims still stand.
            let reader = Actor {
                user: process::username(),
                host: process::hostname(),
                session: None,
                run: None,
                is_running: Arc::new(|_| true),
            };
            self.tasks = answer(Project::at(dirs, &dir, reader).read())?
                .tasks()
                .to_vec();
        }
        Ok((0..)
            .take(self.tasks.len())
            .map(Resource::new_own)
            .collect())
    }

    fn task(&self, handle: &Resource<Handle>) -> &Task {
        &self.tasks[handle.rep() as usize]
    }
}

pub(super) fn remote_url(root: &Path, remote: &str) -> Option<String> {
    let address = Git::at(root)
        .run(["config", "--get", &format!("remote.{remote}.url")])
        .or_log()?;
    match Url::parse(&address) {
        // The user's name is often a token too.
        Ok(mut url) if url.scheme().starts_with("http") => url
            .set_password(None)
            .and(url.set_username(""))
            .is_ok()
            .then(|| url.into()),
        _ => Some(address),
    }
}

impl HostTask for Call {
    nothing_to_drop!(Handle);

    fn id(&mut self, handle: Resource<Handle>) -> Result<String> {
        Ok(self.task(&handle).id.to_string())
    }

    fn title(&mut self, handle: Resource<Handle>) -> Result<String> {
        Ok(self.task(&handle).title.clone())
    }

    fn description(&mut self, handle: Resource<Handle>) -> Result<String> {
        Ok(self.task(&handle).description.clone().unwrap_or_default())
    }

    fn status(&mut self, handle: Resource<Handle>) -> Result<String> {
        Ok(self.task(&handle).status.to_string())
    }

    fn priority(&mut self, handle: Resource<Handle>) -> Result<String> {
        Ok(self.task(&handle).priority.to_string())
    }

    fn tags(&mut self, handle: Resource<Handle>) -> Result<Vec<String>> {
        Ok(self.task(&handle).tags.clone())
    }

    fn blocked_by(&mut self, handle: Resource<Handle>) -> Result<Vec<String>> {
        Ok(self
            .task(&handle)
            .blocked_by
            .iter()
            .map(ToString::to_string)
            .collect())
    }

    fn origin(&mut self, handle: Resource<Handle>) -> Result<Option<String>> {
        Ok(self.task(&handle).origin().map(String::from))
    }
}
