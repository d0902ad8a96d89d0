//! Tries a plugin in a throwaway workspace.

use std::path::Path;

use anyhow::Result;

use crate::config::Config;
use crate::event;
use crate::plugin::authoring::{self, HookTrial, Trial};
use crate::plugin::{Facts, Override, Plugins};
use crate::prompter::Prompter;
use crate::workspace::{Draft, Kind};

/// If the user agrees, the plugin may also use the permissions that reach outside that workspace.
pub fn try_plugin(
    config: &Config,
    path: &Path,
    kind: Kind,
    overrides: &[Override],
    user: &dyn Prompter,
) -> Result<Vec<HookTrial>> {
    let mut trial = Trial::load(config, &authoring::built_file(path)?, overrides)?;
    let outside = trial.outside_permissions();
    if !outside.is_empty() {
        let wants: String = outside
            .iter()
            .map(|permission| format!("\n    - {}", permission.explain()))
            .collect();
        event::note(format_args!(
            "beyond the throwaway workspace, {} wants to:{wants}",
            trial.name
        ));
        if !user.confirm("Allow that for this test?") {
            event::warn("testing without those permissions; pass --yes to allow them");
            trial.withhold(&outside);
        }
    }
    let scratch = tempfile::tempdir()?;
    let draft = Draft::new(config, Some("Plugin test"), kind, None, &config.agent)?;
    let (mut new, _) = draft.check_uncommitted_work(
        config,
        &Plugins::none(&config.dirs)?,
        &dunce::canonicalize(scratch.path())?,
    )?;
    Ok(trial.run(
        &Facts {
            agent: trial.name.clone(),
            ..new.workspace.facts()
        },
        &mut new.files,
    ))
}
