//! Parses a file of settings: the user's, or a repository's.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use toml::{Table, Value};

use crate::{storage, text};

pub const FILE_LIMIT: u64 = 1 << 20;
const VERSION: u32 = 1;

#[derive(Default)]
pub struct SettingsFile {
    pub path: PathBuf,
    /// The keys that have not been asked for yet.
    table: Table,
}

impl SettingsFile {
    pub fn parse(path: PathBuf, text: &str) -> Result<Self> {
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
        let mut table = Table::new();
        for (key, value) in parsed {
            if table
                .insert(key.to_lowercase().replace('-', "_"), value)
                .is_some()
            {
                bail!(
                    "{}: \"{key}\" is set twice, in different spellings; keep one",
                    path.display()
                );
            }
        }
        if let Some(version) = table.remove("version") {
            let version = version
                .try_into()
                .with_context(|| format!("{}: bad version", path.display()))?;
            storage::check_version(version, VERSION, &path)?;
        }
        Ok(Self { path, table })
    }

    pub fn has(&self, key: &str) -> bool {
        self.table.contains_key(key)
    }

    pub fn take_text(&mut self, key: &str) -> Result<Option<String>> {
        match self.table.remove(key) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(Value::Boolean(switch)) => Ok(Some(switch.to_string())),
            Some(other) => bail!(
                "{}: {key} must be text in quotes, not {other}",
                self.path.display()
            ),
        }
    }

    /// Turns a list into text with one item on each line, as a variable would give it.
    pub fn join_list(&mut self, key: &str) {
        if let Some(value) = self.table.get_mut(key)
            && let Ok(items) = value.clone().try_into::<Vec<String>>()
        {
            *value = items.join("\n").into();
        }
    }

    /// Turns a number into text, as a variable would give it.
    pub fn quote_number(&mut self, key: &str) {
        if let Some(value @ (Value::Integer(_) | Value::Float(_))) = self.table.get_mut(key) {
            *value = value.to_string().into();
        }
    }

    pub fn take_table(&mut self, key: &str) -> Result<Table> {
        match self.table.remove(key) {
            None => Ok(Table::new()),
            Some(Value::Table(table)) => Ok(table),
            Some(_) => bail!(
                "{}: {key} must be a table, as in [{key}.NAME]",
                self.path.display()
            ),
        }
    }

    /// Reads the `command` of each `[KEY.NAME]` table. Names are in lower case.
    pub fn take_commands(&mut self, key: &str) -> Result<BTreeMap<String, String>> {
        let mut commands = BTreeMap::new();
        for (name, value) in self.take_table(key)? {
            let fields: Vec<_> = value.as_table().into_iter().flatten().collect();
            let field = |wanted: &str| {
                fields
                    .iter()
                    .find(|(field, _)| field.eq_ignore_ascii_case(wanted))?
                    .1
                    .as_str()
            };
            let adapter = field("adapter");
            let is_all = fields.len() == 1 + usize::from(adapter.is_some());
            let command = field("command").filter(|line| is_all && !line.trim().is_empty());
            let command = command.with_context(|| {
                format!(
                    "{}: [{key}.{name}] takes a command, as in command = \"claude --model haiku\", and perhaps an adapter",
                    self.path.display()
                )
            })?;
            commands.insert(name.to_lowercase(), super::with_adapter(command, adapter));
        }
        Ok(commands)
    }

    /// Returns a message for each key that is left and is not among the `known` ones.
    pub fn unknown_keys(&self, known: &[&str]) -> Vec<String> {
        let describe = |key: &String| {
            let hint = text::did_you_mean(key.trim_start_matches("ctask_"), known.iter().copied());
            format!("{}: unknown setting \"{key}\"{hint}", self.path.display())
        };
        let unknown = self
            .table
            .keys()
            .filter(|key| !known.contains(&key.as_str()));
        unknown.map(describe).collect()
    }
}
