//! Pushes a branch for a plugin, once the user's guards have seen all that would leave the machine.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::scene::Scene;
use crate::git::Checkout;
use crate::git::Git;
use crate::isolation::Zone;
use crate::job::Job;
use crate::plugin::{Ended, Facts, Plugins};
use crate::{event, secrets};

pub fn push(scene: &Scene, remote: &str, text: &str) -> Result<()> {
    let (root, branch) = scene.branch()?;
    let git = Git::at(&root);
    ensure!(
        git.lines(["remote"])?.iter().any(|known| known == remote),
        "the repository has no remote called {remote}"
    );
    let is_held = |worktree| Job::is_held_in(&scene.config.dirs, worktree);
    ensure!(
        !scene.worktree.as_ref().is_some_and(is_held),
        "nothing was pushed, because the work on {branch} is held, as its run said; put that right first"
    );
    // An agent may commit meanwhile, so it is this commit that is pushed, and not the branch.
    let tip = git
        .tip_of(&branch)
        .with_context(|| format!("{branch} has no commit"))?;
    let commits = git.lines([
        "rev-list",
        "--reverse",
        &tip,
        "--not",
        &format!("--remotes={remote}"),
        "--",
    ])?;

    let mut plugins = Plugins::discover(
        &scene.config,
        &scene.plugins,
        Some(&scene.site.facts.category),
    )?;
    plugins.is_dry_run = scene.is_dry_run;
    let facts = Facts {
        path: root.clone(),
        launch_dir: String::new(),
        ..scene.site.facts.clone()
    };
    // A key that a later commit takes out again would still be pushed, so each is reviewed.
    for commit in &commits {
        let scratch = tempfile::tempdir()?;
        review(&plugins, &facts, exhibit(&git, commit, scratch.path())?)
            .with_context(|| format!("nothing was pushed, because of commit {commit:.7}"))?;
    }
    let description = Ended {
        is_review: true,
        commit_messages: text.into(),
        ..Ended::default()
    };
    review(&plugins, &facts, description)
        .context("nothing was pushed, because of the text that goes with the commits")?;

    if git.branch().as_ref() == Some(&branch)
        && !git
            .run(["status", "--porcelain", "--untracked-files=normal"])?
            .is_empty()
    {
        event::warn("there are uncommitted changes, which are not pushed");
    }
    if scene.is_dry_run {
        event::note(format_args!("would push {branch} to {remote}"));
        return Ok(());
    }
    // The user's settings could otherwise push tags and submodules that nobody has reviewed.
    let arguments = [
        "push",
        "--quiet",
        "--no-follow-tags",
        "--recurse-submodules=check",
        "--",
        remote,
        &format!("{tip}:refs/heads/{branch}"),
    ];
    // For isolated work the hook must be the user's own copy, since it runs outside.
    let checkout =
        Checkout::containing(git.dir()).filter(|found| Zone::policy_at(&found.root).is_some());
    let git = git.in_dir(&checkout.map_or(git.dir().into(), |found| found.repository_root()));
    event::with_progress("pushing", || git.with_hooks().run(arguments)).map(drop)
}

/// Writes the files that a commit adds or changes under `dir`, and describes them for the guards.
fn exhibit(git: &Git, commit: &str, dir: &Path) -> Result<Ended> {
    let versions = git.versions_in(commit)?;
    if !versions.is_empty() {
        git.export(&versions, dir)?;
    }
    let contents = versions
        .iter()
        .map(|version| (version.path.to_string(), version.path.under(dir)));
    Ok(Ended {
        is_review: true,
        modified: versions
            .iter()
            .map(|version| version.path.to_string())
            .collect(),
        contents: contents.collect(),
        commit_messages: git.run([
            "log",
            "-1",
            "--no-show-signature",
            "--format=%B",
            commit,
            "--",
        ])?,
        ..Ended::default()
    })
}

fn review(plugins: &Plugins, facts: &Facts, exhibit: Ended) -> Result<()> {
    let known = secrets::known();
    let mut found = known.find_in(exhibit.commit_messages.as_bytes())?;
    for file in exhibit.contents.values().filter(|_| !known.is_empty()) {
        found.extend(known.find_in(fs_err::File::open(file)?)?);
    }
    if let Some(variable) = found.first() {
        bail!("it holds the value of {variable}");
    }
    let holds = plugins.review(facts, exhibit).holds;
    ensure!(holds.is_empty(), "{}", holds.join("; "));
    Ok(())
}
