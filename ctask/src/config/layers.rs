//! Looks a setting up in the environment, then in the repository's file, and then in the user's.
//! The setting `name` has the variable `CTASK_NAME`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::file::SettingsFile;
use super::{Widening, expand_home};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Default,
    File,
    Repository,
    Environment,
}

/// A setting's value and where it came from.
#[derive(Clone, Serialize)]
pub struct Origin {
    pub key: &'static str,
    pub value: Option<String>,
    pub source: Source,
}

impl Origin {
    pub fn variable(&self) -> String {
        variable(self.key)
    }
}

fn variable(key: &str) -> String {
    format!("CTASK_{}", key.to_uppercase())
}

pub struct Layers {
    pub user: SettingsFile,
    repository: SettingsFile,
    origins: Vec<Origin>,
}

impl Layers {
    pub fn new(user: SettingsFile, repository: SettingsFile) -> Self {
        Self {
            user,
            repository,
            origins: Vec::new(),
        }
    }

    /// Returns a setting's value and source. An empty value counts as unset, except that a
    /// repository can use one to turn off the user's.
    fn lookup(&mut self, key: &'static str) -> Result<Option<(String, Source)>> {
        let from_user = self.user.take_text(key)?;
        let from_file = match self.repository.take_text(key)? {
            Some(text) => (Some(text), Source::Repository),
            None => (from_user, Source::File),
        };
        let from_environment = match std::env::var(variable(key)) {
            Err(std::env::VarError::NotPresent) => None,
            value => Some(value.with_context(|| format!("cannot use {}", variable(key)))?),
        };
        let layers = [(from_environment, Source::Environment), from_file];
        Ok(layers
            .into_iter()
            .find_map(|(value, source)| Some((value.filter(|text| !text.is_empty())?, source))))
    }

    fn note(&mut self, key: &'static str, value: Option<String>, source: Source) {
        self.origins.push(Origin { key, value, source });
    }

    pub fn text(&mut self, key: &'static str, default: &str) -> Result<String> {
        let (value, source) = self
            .lookup(key)?
            .unwrap_or((default.into(), Source::Default));
        self.note(key, Some(value.clone()), source);
        Ok(value)
    }

    pub fn optional_text(&mut self, key: &'static str) -> Result<Option<String>> {
        let (value, source) = self.lookup(key)?.unzip();
        self.note(key, value.clone(), source.unwrap_or(Source::Default));
        Ok(value)
    }

    /// Reads a setting that is a list. An environment variable gives one item per line.
    pub fn list(&mut self, key: &'static str) -> Result<Vec<String>> {
        self.user.join_list(key);
        self.repository.join_list(key);
        Ok(self
            .optional_text(key)?
            .iter()
            .flat_map(|text| text.lines())
            .map(String::from)
            .collect())
    }

    /// Reads a setting that must be one of `choices`, in any letter case. The first choice is the
    /// default.
    pub fn choice<T: Copy>(&mut self, key: &'static str, choices: &[(&str, T)]) -> Result<T> {
        let word = self.text(key, choices[0].0)?;
        if let Some((_, value)) = choices
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(word.trim()))
        {
            return Ok(*value);
        }
        let place = match self.origins.last() {
            Some(Origin {
                source: Source::Environment,
                ..
            }) => variable(key),
            Some(Origin {
                source: Source::Repository,
                ..
            }) => format!("{key} in {}", self.repository.path.display()),
            _ => format!("{key} in {}", self.user.path.display()),
        };
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        bail!(
            "{place} is \"{word}\"; it must be one of {}",
            names.join(", ")
        )
    }

    pub fn dollars(&mut self, key: &'static str) -> Result<Option<f64>> {
        self.user.quote_number(key);
        let amount = self
            .optional_text(key)?
            .map(|text| super::parse_dollars(&text));
        amount
            .transpose()
            .with_context(|| format!("cannot use {key}"))
    }

    pub fn switch(&mut self, key: &'static str, default: bool) -> Result<bool> {
        let mut choices = [("true", true), ("false", false), ("1", true), ("0", false)];
        choices.swap(0, usize::from(!default));
        self.choice(key, &choices)
    }

    /// Reads a setting that is a path. A relative path starts at the current directory if it comes
    /// from a variable, and at the file's directory if it comes from config.toml.
    pub fn optional_path(&mut self, key: &'static str) -> Result<Option<PathBuf>> {
        let Some((text, source)) = self.lookup(key)? else {
            self.note(key, None, Source::Default);
            return Ok(None);
        };
        let path = expand_home(text.as_ref());
        let path = if source == Source::File {
            self.user.path.with_file_name("").join(path)
        } else {
            path
        };
        let path: PathBuf = std::path::absolute(path)?.components().collect();
        self.note(key, Some(path.display().to_string()), source);
        Ok(Some(path))
    }

    pub fn path(&mut self, key: &'static str, default: PathBuf) -> Result<PathBuf> {
        let path = self.optional_path(key)?.unwrap_or(default);
        if let Some(origin) = self.origins.last_mut() {
            origin.value = Some(path.display().to_string());
        }
        Ok(path)
    }

    /// Reads the `command` of each `[KEY.NAME]` table. A repository's beats the user's of that name.
    pub fn commands(&mut self, key: &str) -> Result<BTreeMap<String, String>> {
        let mut commands = self.user.take_commands(key)?;
        commands.extend(self.repository.take_commands(key)?);
        Ok(commands)
    }

    /// Reads the `[sandbox]` table. A repository's adds to the user's.
    pub fn widening(&mut self) -> Result<Widening> {
        let mut widening = Widening::default();
        widening.add(&mut self.user)?;
        widening.add(&mut self.repository)?;
        Ok(widening)
    }

    /// Reads a list whose items must be among `choices`. Unless it is set, it has them all.
    pub fn choices(&mut self, key: &'static str, choices: &[&str]) -> Result<Vec<String>> {
        let is_set = self.user.has(key);
        let lines = self.list(key)?;
        if lines.is_empty() && !is_set {
            return Ok(choices.iter().map(ToString::to_string).collect());
        }
        let words = lines.iter().flat_map(|line| line.split(','));
        let mut chosen: Vec<_> = words.map(|word| word.trim().to_lowercase()).collect();
        chosen.retain(|word| word != "none");
        if let Some(other) = chosen.iter().find(|word| !choices.contains(&word.as_str())) {
            bail!(
                "{key} has \"{other}\"; it takes {} or none",
                choices.join(", ")
            );
        }
        Ok(chosen)
    }

    pub fn unknown_keys(&self) -> Vec<String> {
        let asked = self.origins.iter().map(|origin| origin.key);
        self.user.unknown_keys(&Vec::from_iter(
            asked.chain(["agents", "plugins", "prices", "sandbox"]),
        ))
    }

    pub fn into_origins(self) -> Vec<Origin> {
        self.origins
    }
}
