//! Tries a plugin in a throwaway workspace.

use anyhow::Result;

use crate::config::Config;
use crate::event;
use crate::plugin::authoring::{HookTrial, Script, Trial};
use crate::plugin::{Facts, Plugins};
use crate::prompter::Prompter;
use crate::workspace::{Draft, Kind};

/// If the user agrees, the plugin may also use the permissions that reach outside that workspace.
pub fn try_plugin(
    config: &Config,
    mut trial: Trial,
    script: &Script,
    kind: Kind,
    user: &dyn Prompter,
) -> Result<Vec<HookTrial>> {
    let outside = trial.outside_permissions(script);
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
    let facts = Facts {
        agent: trial.name.clone(),
        ..new.workspace.facts()
    };
    trial.run(script, &facts, &mut new.files)
}
