//! A repository's own settings, in `.ctask.toml`. They are commands that a clone or an agent may
//! have written, so they count only once the user has approved them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::file::SettingsFile;
use super::{Config, Dirs};
use crate::git::Checkout;
use crate::prompter::Prompter;
use crate::storage::{self, Kind};
use crate::text;

pub const FILE: &str = ".ctask.toml";
const FILE_LIMIT: u64 = 64 << 10;
const VERSION: u32 = 1;
const KEYS: [&str; 11] = [
    "verify",
    "allow",
    "protect",
    "setup_command",
    "teardown_command",
    "agent",
    "agents",
    "branch_prefix",
    "isolation",
    "image",
    "sandbox",
];

/// What the user last approved in a checkout. The text is kept to show later changes against.
#[derive(Deserialize, Serialize)]
struct Approval {
    checkout: String,
    sha256: String,
    text: String,
}

/// A checkout's settings as they are, and as the user last approved them. A missing file counts as
/// an empty one, so removing it is a change too.
pub struct RepositorySettings {
    root: PathBuf,
    pub text: String,
    approved: String,
}

impl RepositorySettings {
    pub fn read(dirs: &Dirs, root: &Path) -> Result<Self> {
        let text = storage::read_text(&root.join(FILE), FILE_LIMIT)?.unwrap_or_default();
        Ok(Self {
            root: root.into(),
            // Git may check the same file out with either line ending.
            text: text.replace("\r\n", "\n"),
            approved: approved_text(dirs, root)?,
        })
    }

    pub fn path(&self) -> PathBuf {
        self.root.join(FILE)
    }

    pub fn is_trusted(&self) -> bool {
        self.text == self.approved
    }

    /// Tells whether a word is in the file, either now or as it was approved.
    pub fn has_ever_had(&self, word: &str) -> bool {
        [&self.text, &self.approved]
            .iter()
            .any(|text| text.to_lowercase().contains(word))
    }

    /// Returns what there is to approve: the whole file, with any changes marked.
    pub fn describe(&self) -> String {
        let path = text::short_path(&self.path());
        if self.approved.is_empty() || self.is_trusted() {
            return format!("{path} has:\n\n{}\n", self.text.trim_end());
        }
        let difference = similar::TextDiff::from_lines(&self.approved, &self.text);
        let lines: String = difference
            .iter_all_changes()
            .map(|line| format!("{} {}\n", line.tag(), line.value().trim_end_matches('\n')))
            .collect();
        format!("{path} has changed since you trusted it:\n\n{lines}")
    }

    /// Fails if the file could not be used.
    pub fn check(&self, dirs: &Dirs) -> Result<()> {
        load(dirs, &self.root, &self.text).map(drop)
    }

    pub fn approve(&self, dirs: &Dirs) -> Result<()> {
        let approval = Approval {
            checkout: self.root.to_string_lossy().into(),
            sha256: storage::sha256(&self.text),
            text: self.text.clone(),
        };
        storage::create_private_dir(&dirs.config.join("trust"))?;
        storage::write_json(
            &approval_path(dirs, &self.root),
            Kind::Record,
            VERSION,
            &approval,
        )
    }

    fn ask(&self, dirs: &Dirs, user: &dyn Prompter) -> Result<()> {
        self.check(dirs)?;
        if user.confirm(&format!(
            "{}\nTrust it, and let ctask run its commands?",
            self.describe()
        )) {
            return self.approve(dirs);
        }
        let state = if self.approved.is_empty() {
            "is not trusted yet"
        } else if self.path().exists() {
            "has changed since you trusted it"
        } else {
            "has been removed since you trusted it"
        };
        bail!(
            "{} {state}; to look at it and go on, run: ctask trust {}",
            text::short_path(&self.path()),
            text::command_line(&[self.root.to_string_lossy()])
        )
    }
}

impl Config {
    /// Returns the settings that hold in one of the user's checkouts. If its file is new or has
    /// changed, the user is asked, and anything but yes is an error.
    pub fn in_checkout(&self, root: &Path, user: &dyn Prompter) -> Result<Self> {
        let settings = RepositorySettings::read(&self.dirs, root)?;
        if !settings.is_trusted() {
            settings.ask(&self.dirs, user)?;
        }
        load(&self.dirs, root, &settings.text)
    }

    /// Returns a checkout's settings as the user last approved them. This is for clearing up, which
    /// must go on whatever has happened to the file.
    pub fn as_last_trusted(dirs: &Dirs, root: &Path) -> Result<Self> {
        load(dirs, root, &approved_text(dirs, root)?)
    }
}

fn load(dirs: &Dirs, root: &Path, text: &str) -> Result<Config> {
    let file = SettingsFile::parse(root.join(FILE), text)?;
    // This is no mere warning, since a misspelt `verify` would skip the check.
    let unknown = file.unknown_keys(&KEYS);
    ensure!(
        unknown.is_empty(),
        "{}\n  A repository can set {}.",
        unknown.join("\n"),
        KEYS.join(", ")
    );
    Config::load_with(dirs.clone(), file)
}

/// A linked worktree with no approval of its own has that of the main checkout.
fn approved_text(dirs: &Dirs, root: &Path) -> Result<String> {
    let read = |root: &Path| storage::read_json::<Approval>(&approval_path(dirs, root), VERSION);
    let main = || Checkout::at(root)?.main_root();
    let approval = match read(root)? {
        None if let Some(main) = main() => read(&main)?,
        own => own,
    };
    let intact = approval.filter(|approval| approval.sha256 == storage::sha256(&approval.text));
    Ok(intact.map(|approval| approval.text).unwrap_or_default())
}

fn approval_path(dirs: &Dirs, root: &Path) -> PathBuf {
    dirs.config
        .join("trust")
        .join(storage::path_key(root) + ".json")
}
