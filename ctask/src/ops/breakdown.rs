//! Has an agent, read-only, break a specification into a graph of tasks.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::enter::EnterOptions;
use crate::config::{Config, Dirs};
use crate::git::{Git, RepoPath};
use crate::job::Place;
use crate::kept::{About, Content, Kept};
use crate::logging::OrLog;
use crate::plugin::Plugins;
use crate::process::signals;
use crate::prompter::Prompter;
use crate::session::{self, AgentMode, AgentSpec, Ending, Mode, Options, Record, Spec};
use crate::task::{PROPOSAL_FORMAT, Proposal};
use crate::{event, storage, text};

const SPECIFICATION_LIMIT: u64 = 1 << 20;
const TRIES: usize = 2;

/// Returns the agent's proposal, which has been checked. Nothing is added.
pub fn propose(
    config: &Config,
    file: &Path,
    entering: &EnterOptions,
    user: &dyn Prompter,
) -> Result<Proposal> {
    let specification = storage::read_text(file, SPECIFICATION_LIMIT)?
        .with_context(|| format!("there is no {}", file.display()))?;
    ensure!(
        !specification.trim().is_empty(),
        "{} is empty",
        file.display()
    );
    let (place, workspace) = Place::find(config, None)?;
    let config = &place.config(config, user)?;
    let command = super::run::agent_for(config, workspace.as_ref(), entering, user)?;
    let mut agent = entering.agent_spec(config, &command)?;
    let mut plugins =
        Plugins::discover(config, &entering.plugins, Some(&place.site.facts.category))?;
    session::require_agent(
        config,
        &plugins,
        &agent.command[0],
        place.isolation()?.as_ref(),
    )?;
    plugins.ask_for_grants(&agent.adapter_name(), user)?;
    // A program with no adapter cannot be made read-only, but its edits are noticed.
    agent.mode = plugins
        .adapter(&agent.adapter_name())?
        .map(|_| AgentMode::Plan);

    let _edits = place
        .repository
        .as_ref()
        .filter(|_| agent.mode.is_none())
        .map(|root| Edits::copy(&config.dirs, root))
        .transpose()?;
    let mut complaint = String::new();
    for tries in 1..=TRIES {
        event::note(format_args!(
            "{} is reading {}",
            agent.name(),
            file.display()
        ));
        let prompt = Some(request(&specification) + &complaint);
        let spec = Spec {
            site: place.site.clone(),
            agent: Some(AgentSpec {
                prompt,
                ..agent.clone()
            }),
            mode: Mode::Headless,
            plugins: entering.plugins.clone(),
            force: true,
        };
        let (Ending::Recorded { record, .. } | Ending::Untouched(record)) =
            session::run(config, &plugins, &spec, Options::default())?;
        signals::check()?;
        check_session(&record, agent.mode.is_some())?;
        let answer = record.essence.report.as_deref().unwrap_or_default();
        let plan = || Proposal::parse(record.account.plan.as_deref().unwrap_or(answer));
        match Proposal::parse(answer).or_else(|error| plan().map_err(|_| error)) {
            Ok(proposal) => return Ok(proposal),
            Err(error) if tries < TRIES => {
                event::note(format_args!("asking again, because {error:#}"));
                complaint = format!("\n\nAn earlier answer was refused, because {error:#}.");
            }
            Err(error) => {
                complaint = format!(
                    "{error:#}; to read it, run: ctask session show {}",
                    record.id
                )
            }
        }
    }
    bail!("no task was added, because the agent's answer cannot be used: {complaint}")
}

/// Copies of the user's uncommitted files. Any whose original has changed by the end is kept.
struct Edits {
    root: PathBuf,
    kept: Kept,
    paths: Vec<RepoPath>,
}

impl Edits {
    fn copy(dirs: &Dirs, root: &Path) -> Result<Self> {
        let mut paths: Vec<_> = Git::at(root).status()?.dirty.into_keys().collect();
        paths.retain(|path| {
            path.under(root)
                .symlink_metadata()
                .is_ok_and(|found| found.is_file())
        });
        let kept = Kept::named(dirs, "breakdown", uuid::Uuid::new_v4());
        for path in &paths {
            let copy = path.under(&kept.dir);
            copy.parent().map(storage::create_private_dir).transpose()?;
            fs_err::copy(path.under(root), copy)?;
        }
        Ok(Self {
            root: root.into(),
            kept,
            paths,
        })
    }
}

impl Drop for Edits {
    fn drop(&mut self) {
        let hash = |dir: &Path, path: &RepoPath| storage::sha256_of_file(&path.under(dir)).or_log();
        if self
            .paths
            .iter()
            .all(|path| hash(&self.root, path) == hash(&self.kept.dir, path))
        {
            self.kept.remove().or_log();
            return;
        }
        let about = About::new(
            Content::Files,
            "your uncommitted files from before a breakdown".into(),
            &self.root,
        );
        self.kept.describe(&about).unwrap_or_else(event::warn);
        event::warn(format_args!(
            "your uncommitted files have changed; they are kept as they were in {}",
            self.kept.shown_path()
        ));
    }
}

/// What changes while a read-only agent runs is somebody else's doing.
fn check_session(record: &Record, is_read_only: bool) -> Result<()> {
    if let Some(failure) = record.failure().or_else(|| record.interruption()) {
        bail!(
            "no task was added, because {} failed: {failure}",
            record.agent
        );
    }
    if let Some(question) = &record.account.question {
        bail!(
            "no task was added, because {} asks: {question}",
            record.agent
        );
    }
    let changed = [
        &record.files_added[..],
        &record.files_modified,
        &record.files_deleted,
    ]
    .concat();
    ensure!(
        is_read_only || changed.is_empty(),
        "no task was added, because {} changed {}",
        record.agent,
        text::first_few(&changed, 10)
    );
    Ok(())
}

fn request(specification: &str) -> String {
    let quoted: String = specification
        .lines()
        .map(|line| format!("    {line}\n"))
        .collect();
    format!(
        "Break the specification below into tasks for coding agents. Read the code as you need to, but change \
         nothing, and do not add the tasks yourself. Each task should fit one session and leave the project working. \
         Make a task wait only for those that it needs, so that the others can run in parallel.\n\n{quoted}\n\
         {PROPOSAL_FORMAT}\n\nKeep the whole answer under 18,000 characters."
    )
}
