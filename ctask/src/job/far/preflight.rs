//! Finds what would keep jobs from running on other machines, before any is sent.

use anyhow::{Context, Result, bail, ensure};

use super::connection::Connection;
use super::messages::{ToFar, ToNear};
use super::{Away, fleet};
use crate::config::Config;
use crate::git::Git;
use crate::job::{Place, Settings};
use crate::logging::OrLog;
use crate::plugin::Plugins;
use crate::remote::{Host, Target, Trouble};
use crate::secrets;

/// `programs` are the agents that the run would start. A host that does not answer is left out.
pub fn preflight(
    config: &Config,
    place: &Place,
    settings: &Settings,
    plugins: &Plugins,
    mut programs: Vec<String>,
) -> Result<()> {
    let Some(away) = &settings.away else {
        return Ok(());
    };
    let root = place
        .repository
        .as_ref()
        .context("--on needs a git repository")?;
    ensure!(
        !settings.no_commit,
        "--on brings the work back as commits, so it cannot go with --no-commit"
    );
    check_repository(&Git::at(root))?;
    if let Some(policy) = plugins
        .policies()?
        .iter()
        .find(|policy| !policy.is_bundled())
    {
        bail!(
            "your {0} plugin's policy cannot be enforced on another machine; to do without, pass --set {0}.enabled=false",
            policy.name
        );
    }
    secrets::learn(away.variables()?);
    if matches!(away.isolation, crate::isolation::Choice::Container { .. }) {
        programs.clear();
    }
    programs.push("git".into());
    check_targets(config, away, &programs)
}

/// Only the repository's own objects are sent.
fn check_repository(git: &Git) -> Result<()> {
    let modules = git.run(["ls-tree", "--name-only", "HEAD", ".gitmodules"])?;
    ensure!(
        modules.is_empty(),
        "--on cannot take a repository with submodules"
    );
    let pattern = "^[^#].*[[:space:]]filter=[^[:space:]]+";
    // This fails if there is no match.
    let found = git
        .run([
            "grep",
            "-h",
            "-o",
            "-E",
            pattern,
            "HEAD",
            "--",
            "*.gitattributes",
        ])
        .or_log();
    match found
        .as_deref()
        .and_then(|lines| lines.lines().next()?.rsplit("filter=").next())
    {
        Some("lfs") => bail!("--on cannot take a repository that uses Git LFS"),
        Some(filter) => bail!("--on cannot take a repository whose files need the {filter} filter"),
        None => Ok(()),
    }
}

/// A pod's version is known only once it runs, but still before its agent does.
fn check_targets(config: &Config, away: &Away, programs: &[String]) -> Result<()> {
    let check = |target: &Target| match target {
        Target::Ssh(host) => probe(config, host, programs),
        Target::Kubernetes(_) => away.workload(config, "").map(drop),
    };
    let answers: Vec<_> = std::thread::scope(|scope| {
        let asking = Vec::from_iter(
            away.targets
                .iter()
                .map(|(target, _)| scope.spawn(move || check(target))),
        );
        asking
            .into_iter()
            .map(|thread| thread.join().expect("asking does not panic"))
            .collect()
    });
    let mut problems = Vec::new();
    for ((target, _), answer) in away.targets.iter().zip(answers) {
        match answer {
            Err(error) if matches!(error.downcast_ref(), Some(Trouble::Unreachable(_))) => {
                fleet::drop_target(target, &error)
            }
            Err(error)
                if error.to_string().contains("ctask is")
                    && let Target::Ssh(host) = target =>
            {
                problems.push(format!(
                    "{target}: {error}; run: ctask remote upgrade {host}"
                ))
            }
            Err(error) => problems.push(format!("{target}: {error:#}")),
            Ok(()) => {}
        }
    }
    ensure!(
        problems.is_empty(),
        "cannot start the run:\n  {}",
        problems.join("\n  ")
    );
    ensure!(
        !away
            .targets
            .iter()
            .all(|(target, _)| fleet::is_dropped(target)),
        "none of the machines can be reached"
    );
    Ok(())
}

fn probe(config: &Config, host: &Host, programs: &[String]) -> Result<()> {
    let mut connection = Connection::through(config, host.job_command())?;
    connection.link.send(&ToFar::Probe(programs.into()))?;
    match connection.next()? {
        ToNear::Missing(missing) if missing.is_empty() => Ok(()),
        ToNear::Missing(missing) => bail!(
            "{} is not installed there",
            crate::text::one_line(&missing.join(" and "))
        ),
        _ => bail!("it sent a message out of turn"),
    }
}

pub(super) fn is_reachable(config: &Config, target: &Target) -> bool {
    match target {
        Target::Ssh(host) => probe(config, host, &[]).or_log().is_some(),
        Target::Kubernetes(namespace) => namespace.pod_state("none").or_log().is_some(),
    }
}
