//! Implements the `manifest` resource, through which a plugin says who it is and what it wants.

use wasmtime::component::Resource;
use wasmtime::{Result, bail, ensure};

use super::api::plans::{HostManifest, Manifest};
use super::network::parse_secret_header;
use super::{Call, nothing_to_drop};
use crate::plugin::manifest::{FROM_SETTING, Permission};
use crate::plugin::usage::Usage;
use crate::plugin::words::message;
use crate::{http, text};

const COMMAND_LIMIT: usize = 50;

impl Call {
    fn want(&mut self, permission: Permission) -> Result<()> {
        let words = permission.to_string();
        ensure!(
            message(&words) == words,
            "wants a permission that cannot be shown: {words}"
        );
        self.plan.manifest.permissions.insert(permission);
        ensure!(
            self.plan.manifest.permissions.len() <= 32,
            "wants more permissions than anyone could review"
        );
        Ok(())
    }
}

/// The consent line shows an origin as it is declared, so it must have no other reading.
fn check_origin(origin: &str) -> Result<()> {
    let is_exact = http::parse_url(origin).is_ok_and(|url| http::origin(&url) == origin);
    ensure!(
        is_exact || origin.starts_with(FROM_SETTING),
        "\"{origin}\" is not an origin such as https://example.com, nor {FROM_SETTING}KEY"
    );
    Ok(())
}

impl HostManifest for Call {
    nothing_to_drop!(Manifest);

    fn identify(
        &mut self,
        _: Resource<Manifest>,
        name: String,
        version: String,
        description: String,
    ) -> Result<()> {
        let manifest = &mut self.plan.manifest;
        manifest.name = message(&name);
        manifest.version = message(&text::shorten(&version, 40));
        manifest.description = message(&text::shorten(&description, 200));
        Ok(())
    }

    fn read_workspace(&mut self, _: Resource<Manifest>) -> Result<()> {
        self.want(Permission::ReadWorkspace)
    }

    fn read_path(&mut self, _: Resource<Manifest>, path: String) -> Result<()> {
        self.want(Permission::ReadPath(path))
    }

    fn read_variable(&mut self, _: Resource<Manifest>, name: String) -> Result<()> {
        self.want(Permission::ReadVariable(name))
    }

    fn project_files(&mut self, _: Resource<Manifest>, paths: String) -> Result<()> {
        self.charge(paths.len())?;
        for path in paths.split_whitespace() {
            let is_inside = path
                .split(['/', '\\', ':'])
                .all(|part| !matches!(part, "" | ".." | ".git"));
            ensure!(
                is_inside && path != ".",
                "\"{path}\" is not a plain path inside a repository"
            );
            self.plan.manifest.project_files.insert(path.into());
        }
        Ok(())
    }

    fn keep_variables(&mut self, _: Resource<Manifest>, names: String) -> Result<()> {
        self.charge(names.len())?;
        self.plan
            .manifest
            .variables
            .extend(names.split_whitespace().map(String::from));
        Ok(())
    }

    fn run(&mut self, _: Resource<Manifest>, program: String) -> Result<()> {
        self.want(Permission::Run(program))
    }

    fn write(&mut self, _: Resource<Manifest>) -> Result<()> {
        self.want(Permission::Write)
    }

    fn launch(&mut self, _: Resource<Manifest>) -> Result<()> {
        self.want(Permission::Launch)
    }

    fn read_project(&mut self, _: Resource<Manifest>) -> Result<()> {
        self.want(Permission::ReadProject)
    }

    fn read_sessions(&mut self, _: Resource<Manifest>) -> Result<()> {
        self.want(Permission::ReadSessions)
    }

    fn state(&mut self, _: Resource<Manifest>) -> Result<()> {
        self.want(Permission::State)
    }

    fn steer_new(&mut self, _: Resource<Manifest>) -> Result<()> {
        self.want(Permission::SteerNew)
    }

    fn change_tasks(&mut self, _: Resource<Manifest>) -> Result<()> {
        self.want(Permission::ChangeTasks)
    }

    fn create_workspace(&mut self, _: Resource<Manifest>) -> Result<()> {
        self.want(Permission::CreateWorkspace)
    }

    fn send_message(&mut self, _: Resource<Manifest>) -> Result<()> {
        self.want(Permission::SendMessage)
    }

    fn push(&mut self, _: Resource<Manifest>) -> Result<()> {
        self.want(Permission::Push)
    }

    fn http(&mut self, _: Resource<Manifest>, origin: String) -> Result<()> {
        check_origin(&origin)?;
        self.want(Permission::Http(origin))
    }

    fn secret_header(
        &mut self,
        _: Resource<Manifest>,
        origin: String,
        header: String,
    ) -> Result<()> {
        check_origin(&origin)?;
        ensure!(
            parse_secret_header(&header).is_some(),
            "\"{header}\" is not like `Authorization: Bearer $TOKEN`"
        );
        self.want(Permission::SecretHeader { origin, header })
    }

    fn command(&mut self, _: Resource<Manifest>, line: String, summary: String) -> Result<()> {
        self.charge(line.len())?;
        let usage = match Usage::parse(&line) {
            Ok(usage) => usage,
            Err(error) => bail!("the usage line \"{line}\": {error}"),
        };
        let commands = &mut self.plan.manifest.commands;
        let is_same = |(other, _): &(String, String)| {
            Usage::parse(other).is_ok_and(|other| other.words == usage.words)
        };
        ensure!(
            !commands.iter().any(is_same),
            "declares `{}` twice",
            usage.words.join(" ")
        );
        ensure!(
            commands.len() < COMMAND_LIMIT,
            "declares more than {COMMAND_LIMIT} commands"
        );
        commands.push((line, message(&text::shorten(&summary, 200))));
        self.want(Permission::Command(usage.words[0].clone()))
    }

    fn observe(&mut self, _: Resource<Manifest>, kinds: String) -> Result<()> {
        self.want(Permission::Observe(kinds))
    }

    fn trigger(&mut self, _: Resource<Manifest>, name: String) -> Result<()> {
        self.want(Permission::Trigger(name))
    }
}
