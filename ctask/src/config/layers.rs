//! Looks a setting up in the environment and then in config.toml. The setting `name` has the
//! variable `CTASK_NAME`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;
use toml::{Table, Value};

use super::expand_home;
use crate::{storage, text};

pub const FILE_LIMIT: u64 = 1 << 20;
const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Default,
    File,
    Environment,
}

/// A setting's value and where it came from.
#[derive(Serialize)]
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
    path: PathBuf,
    /// The keys that have not been asked for yet.
    file: Table,
    origins: Vec<Origin>,
}

impl Layers {
    pub fn read(path: PathBuf) -> Result<Self> {
        let text = storage::read_text(&path, FILE_LIMIT)?.unwrap_or_default();
        let parsed: Table = text.parse().map_err(|error: toml::de::Error| {
            // The library's own message is not used, because it quotes the line, which may hold a
            // secret.
            let line = text
                .bytes()
                .take(error.span().map_or(0, |span| span.start))
                .filter(|&byte| byte == b'\n')
                .count();
            anyhow!(
                "cannot parse {}, line {}: {}",
                path.display(),
                line + 1,
                error.message()
            )
        })?;
        let mut file = Table::new();
        for (key, value) in parsed {
            if file
                .insert(key.to_lowercase().replace('-', "_"), value)
                .is_some()
            {
                bail!(
                    "{}: \"{key}\" is set twice, in different spellings; keep one",
                    path.display()
                );
            }
        }
        if let Some(version) = file.remove("version") {
            let version = version
                .try_into()
                .with_context(|| format!("{}: bad version", path.display()))?;
            storage::check_version(version, VERSION, &path)?;
        }
        Ok(Self {
            path,
            file,
            origins: Vec::new(),
        })
    }

    /// Returns a setting's value and source, preferring the environment to the file. An empty value
    /// counts as unset.
    fn lookup(&mut self, key: &'static str) -> Result<Option<(String, Source)>> {
        let from_file = match self.file.remove(key) {
            None => None,
            Some(Value::String(text)) => Some(text),
            Some(Value::Boolean(switch)) => Some(switch.to_string()),
            Some(other) => bail!(
                "{}: {key} must be text in quotes, not {other}",
                self.path.display()
            ),
        };
        let from_environment = match std::env::var(variable(key)) {
            Err(std::env::VarError::NotPresent) => None,
            value => Some(value.with_context(|| format!("cannot use {}", variable(key)))?),
        };
        let layers = [
            (from_environment, Source::Environment),
            (from_file, Source::File),
        ];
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
        if let Some(value) = self.file.get_mut(key)
            && let Ok(items) = value.clone().try_into::<Vec<String>>()
        {
            *value = items.join("\n").into();
        }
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
            _ => format!("{key} in {}", self.path.display()),
        };
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        bail!(
            "{place} is \"{word}\"; it must be one of {}",
            names.join(", ")
        )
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
            self.path.with_file_name("").join(path)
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

    pub fn table(&mut self, key: &str) -> Result<Table> {
        match self.file.remove(key) {
            None => Ok(Table::new()),
            Some(Value::Table(table)) => Ok(table),
            Some(_) => bail!(
                "{}: {key} must be a table, as in [{key}.NAME]",
                self.path.display()
            ),
        }
    }

    /// Reads the `command` of each `[KEY.NAME]` table. Names are in lower case.
    pub fn commands(&mut self, key: &str) -> Result<BTreeMap<String, String>> {
        let mut commands = BTreeMap::new();
        for (name, value) in self.table(key)? {
            let fields: Vec<_> = value.as_table().into_iter().flatten().collect();
            let command = match fields[..] {
                [(field, command)] if field.eq_ignore_ascii_case("command") => command.as_str(),
                _ => None,
            };
            let command = command.filter(|line| !line.trim().is_empty());
            let command = command.with_context(|| {
                format!(
                    "{}: [{key}.{name}] must have one setting, as in command = \"claude --model haiku\"",
                    self.path.display()
                )
            })?;
            commands.insert(name.to_lowercase(), command.into());
        }
        Ok(commands)
    }

    pub fn unknown_keys(&self) -> Vec<String> {
        let describe = |key: &String| {
            let known = self
                .origins
                .iter()
                .map(|origin| origin.key)
                .chain(["agents", "plugins"]);
            let hint = text::did_you_mean(key.trim_start_matches("ctask_"), known);
            format!("{}: unknown setting \"{key}\"{hint}", self.path.display())
        };
        self.file.keys().map(describe).collect()
    }

    pub fn into_origins(self) -> Vec<Origin> {
        self.origins
    }
}
