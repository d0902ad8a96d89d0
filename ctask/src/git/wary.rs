//! Keeps git, run outside, from running anything that an isolated program could have written.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};

use anyhow::Result;

use super::Git;
use crate::logging::OrLog;
use crate::storage::fence::{self, Fence};
use crate::{process, text};

/// This directory, among isolation's own files, has hooks that run the real ones inside.
pub const HOOKS_DIR: &str = "hooks";
/// This file, beside it, gives [`TRIPWIRE`] its usual value.
pub const KNOWN_FILE: &str = "known.gitconfig";
/// Git reads this setting before it looks at any file, and stops if it is no boolean. It reaches
/// the git that git starts for a nested repository, which no check of ours could.
pub const TRIPWIRE: &str = "pack.useSparse";
pub(super) const REFUSAL: &str =
    "this repository was made in isolation, so ctask does not run git in it";

const COUNT_VARIABLE: &str = "GIT_CONFIG_COUNT";
/// Holds the user's own count, for a ctask that git starts.
const OWN_COUNT_VARIABLE: &str = "CTASK_GIT_CONFIG_COUNT";
/// These run no file of the repository's, and need its real git directory.
const SELF_CONTAINED: [&str; 3] = ["git-lfs", "git-crypt", "ctask"];
/// Git fills these in, quoted, in a filter's or a merge driver's command.
const PLACEHOLDERS: [&str; 9] = ["%f", "%O", "%A", "%B", "%L", "%P", "%S", "%X", "%Y"];

pub type Settings = Vec<(String, String)>;

/// The directory of the last fence whose work this process has taken out.
static DISTRUSTED: Mutex<Option<PathBuf>> = Mutex::new(None);

/// Makes this process wary in every checkout. Work that was isolated at `root` is about to reach the
/// user's own, where it could be a hook.
pub fn distrust(root: &Path) -> Result<()> {
    *DISTRUSTED.lock().unwrap_or_else(PoisonError::into_inner) = Some(fence::dir_of(root)?);
    Ok(())
}

/// The same if `path` is isolated now.
pub fn distrust_work_of(path: &Path) -> Result<()> {
    Fence::around(path)?.map_or(Ok(()), |fence| distrust(&fence.root))
}

/// Takes our settings out of the environment that a hook or a filter has inherited.
///
/// # Safety
///
/// The process must have only one thread.
pub(super) unsafe fn forget_inherited() {
    if let Some(count) = std::env::var_os(OWN_COUNT_VARIABLE) {
        // SAFETY: the caller has only one thread.
        unsafe {
            std::env::set_var(COUNT_VARIABLE, count);
            std::env::remove_var(OWN_COUNT_VARIABLE);
        }
    }
}

impl Git {
    /// Returns every setting that holds here, in the order in which git reads them.
    pub fn settings(&self) -> Result<Settings> {
        let listed = self.run(["config", "--list", "-z"])?;
        let parse = |entry: &str| {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            (key.into(), value.into())
        };
        Ok(listed.split_terminator('\0').map(parse).collect())
    }

    pub(super) fn add_precautions(&self, command: &mut Command) -> Result<()> {
        let fence = Fence::around(&self.dir)?;
        let own = fence
            .as_ref()
            .map(|fence| fence::dir_of(&fence.root))
            .transpose()?;
        let distrusted = || {
            DISTRUSTED
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .clone()
        };
        let Some(fence_dir) = own.or_else(distrusted) else {
            return Ok(());
        };
        let state = fence::state_dir()?;
        let in_state = |name: &str| state.join(name).to_string_lossy().into_owned();
        let mut settings = vec![
            ("core.hooksPath".into(), in_state(HOOKS_DIR)),
            ("core.fsmonitor".into(), "false".into()),
        ];
        for (key, value) in self.commands_in_settings() {
            // Git would give it a file that is not to be seen inside.
            let is_viewer = key.ends_with(".textconv");
            let value = if is_viewer {
                "cat".into()
            } else {
                run_inside(&fence_dir, &value)?
            };
            settings.push((key, value));
        }
        if let Some(checkouts) = fence.and_then(|fence| fence.checkouts) {
            settings.push((TRIPWIRE.into(), REFUSAL.into()));
            for checkout in checkouts {
                let dir = literal_pattern(&checkout.common_dir);
                for pattern in [format!("{dir}/"), dir] {
                    settings.push((
                        format!("includeIf.gitdir:{pattern}.path"),
                        in_state(KNOWN_FILE),
                    ));
                }
            }
        }
        add_settings(command, settings);
        Ok(())
    }

    /// Returns the settings whose commands git runs on a checkout's files. They are the user's, but
    /// may name a script in the checkout.
    fn commands_in_settings(&self) -> Settings {
        static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Settings>>> = LazyLock::new(Mutex::default);
        let find = || {
            let mut settings = self.settings().or_log().unwrap_or_default();
            settings.retain(|(key, value)| is_command(key) && !is_self_contained(value));
            settings
        };
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(self.dir.clone()).or_insert_with(find).clone()
    }
}

fn is_command(key: &str) -> bool {
    let section = key.split('.').next().unwrap_or_default();
    let name = key.rsplit('.').next().unwrap_or_default();
    matches!(
        (section, name),
        ("filter", "clean" | "smudge" | "process")
            | ("diff", "textconv" | "command" | "external")
            | ("merge", "driver")
            | ("hook", "command")
    )
}

fn is_self_contained(command: &str) -> bool {
    let program = process::split_command(command)
        .or_log()
        .map(|words| process::program_name(&words[0]));
    program.is_none_or(|name| SELF_CONTAINED.contains(&name.as_str()))
        && !command.contains([';', '&', '|'])
}

/// Returns a command that runs `script` in isolation. What git fills in becomes the script's
/// arguments, since a file's name must not become part of its text.
fn run_inside(fence_dir: &Path, script: &str) -> Result<String> {
    let used = Vec::from_iter(
        PLACEHOLDERS
            .into_iter()
            .filter(|name| script.contains(name)),
    );
    let mut script = script.to_string();
    for (number, name) in (1..).zip(&used) {
        script = script.replace(name, &format!("\"${number}\""));
    }
    let words = [
        process::own_path()?,
        "__filter".into(),
        fence_dir.to_string_lossy().into(),
        script,
    ];
    Ok(format!("{} {}", text::command_line(&words), used.join(" ")))
}

fn literal_pattern(path: &Path) -> String {
    let mut pattern = String::new();
    for character in path.to_string_lossy().chars() {
        pattern.extend(matches!(character, '*' | '?' | '[' | '\\').then_some('\\'));
        pattern.push(character);
    }
    pattern
}

/// The settings go in the environment, after any that the user has there.
fn add_settings(command: &mut Command, settings: Settings) {
    let own = std::env::var(COUNT_VARIABLE).or_log();
    let own = own.and_then(|count| count.parse().or_log()).unwrap_or(0);
    command.env(OWN_COUNT_VARIABLE, own.to_string());
    command.env(COUNT_VARIABLE, (own + settings.len()).to_string());
    for (number, (key, value)) in (own..).zip(settings) {
        command.env(format!("GIT_CONFIG_KEY_{number}"), key);
        command.env(format!("GIT_CONFIG_VALUE_{number}"), value);
    }
}
