//! Tries a plugin in a throwaway workspace.

use std::path::Path;

use anyhow::Result;

use crate::config::Config;
use crate::plugin::authoring::{self, HookTrial, Trial};
use crate::plugin::{Facts, Override, Plugins};
use crate::ui;
use crate::workspace::{Draft, Kind};

/// With `yes`, the plugin may also use the permissions that reach outside that workspace.
pub fn try_plugin(
    config: &Config,
    path: &Path,
    kind: Kind,
    overrides: &[Override],
    yes: bool,
) -> Result<Vec<HookTrial>> {
    let mut trial = Trial::load(config, &authoring::built_file(path)?, overrides)?;
    let outside = trial.outside_permissions();
    if !outside.is_empty() && !yes {
        let wants: String = outside.iter().map(|permission| format!("\n    - {}", permission.explain())).collect();
        ui::status(format_args!("beyond the throwaway workspace, {} wants to:{wants}", trial.name));
        if !ui::confirm("Allow that for this test?") {
            ui::warn("testing without those permissions; pass --yes to allow them");
            trial.withhold(&outside);
        }
    }
    let scratch = tempfile::tempdir()?;
    let draft = Draft::new(config, Some("Plugin test"), kind, None, &config.agent)?;
    let (mut new, _) = draft.rehearse(config, &Plugins::none(&config.dirs)?, &dunce::canonicalize(scratch.path())?)?;
    Ok(trial.run(&Facts { agent: trial.name.clone(), ..new.workspace.facts() }, &mut new.files))
}
