//! Reads a plugin's settings from its table in config.toml, with any `--set` values on top.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use toml::Value;

use crate::logging::OrLog;

/// A setting from the command line, written as `NAME.KEY=VALUE`.
#[derive(Clone, Deserialize, Serialize)]
pub struct Override {
    pub plugin: String,
    key: String,
    value: String,
}

impl FromStr for Override {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text
            .split_once('=')
            .and_then(|(path, value)| Some((path.split_once('.')?, value)));
        let ((plugin, key), value) =
            parts.ok_or("write it as NAME.KEY=VALUE, such as starter.lang=rust")?;
        Ok(Self {
            plugin: super::words::normal_name(plugin),
            key: key.into(),
            value: value.into(),
        })
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct Limits {
    pub timeout_seconds: f64,
    pub memory_mb: u64,
    pub output_mb: u64,
    pub state_mb: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout_seconds: 5.0,
            memory_mb: 128,
            output_mb: 16,
            state_mb: 1,
        }
    }
}

/// The keys that ctask itself reads, whatever the plugin.
const OWN_KEYS: [&str; 6] = [
    "enabled",
    "categories",
    "timeout_seconds",
    "memory_mb",
    "output_mb",
    "state_mb",
];
/// The default deadline of a hook that no session waits for, and that may make many requests.
const BACKGROUND_SECONDS: f64 = 120.0;

impl Limits {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs_f64(self.timeout_seconds)
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Settings(BTreeMap<String, Setting>);

#[derive(Clone, Deserialize, Serialize)]
#[serde(untagged)]
enum Setting {
    Text(String),
    List(Vec<String>),
}

impl Settings {
    pub fn new<'a>(table: Option<&Value>, overrides: impl Iterator<Item = &'a Override>) -> Self {
        let mut settings = Self::default();
        for (key, value) in table.and_then(Value::as_table).into_iter().flatten() {
            settings.insert(key.clone(), value);
        }
        settings
            .0
            .extend(overrides.map(|set| (set.key.clone(), Setting::Text(set.value.clone()))));
        settings
    }

    fn insert(&mut self, key: String, value: &Value) {
        let text = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), String::from)
        };
        match value {
            Value::Table(table) => table
                .iter()
                .for_each(|(inner, value)| self.insert(format!("{key}.{inner}"), value)),
            Value::Array(items) => {
                self.0
                    .insert(key, Setting::List(items.iter().map(text).collect()));
            }
            scalar => {
                self.0.insert(key, Setting::Text(text(scalar)));
            }
        }
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.0.get(key).map(|setting| match setting {
            Setting::Text(text) => text.clone(),
            Setting::List(items) => items.join(","),
        })
    }

    pub fn list(&self, key: &str) -> Vec<String> {
        match self.0.get(key) {
            None => Vec::new(),
            Some(Setting::List(items)) => items.clone(),
            Some(Setting::Text(text)) => text
                .split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .map(String::from)
                .collect(),
        }
    }

    pub fn keys(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    pub fn is_enabled(&self) -> bool {
        !self
            .text("enabled")
            .is_some_and(|value| value.eq_ignore_ascii_case("false"))
    }

    pub fn applies_to(&self, category: &str) -> bool {
        let same = |listed: &String| crate::text::fold(listed) == crate::text::fold(category);
        !self.0.contains_key("categories") || self.list("categories").iter().any(same)
    }

    /// Tells whether there is any setting for the plugin itself to read.
    pub fn has_any_for_plugin(&self) -> bool {
        self.0.keys().any(|key| !OWN_KEYS.contains(&key.as_str()))
    }

    pub fn limits(&self) -> Result<Limits> {
        self.limits_over(Limits::default())
    }

    pub fn background_limits(&self) -> Result<Limits> {
        self.limits_over(Limits {
            timeout_seconds: BACKGROUND_SECONDS,
            ..Limits::default()
        })
    }

    fn limits_over(&self, default: Limits) -> Result<Limits> {
        Ok(Limits {
            state_mb: self
                .number("state_mb", default.state_mb as f64, 64.0)?
                .ceil() as u64,
            timeout_seconds: self.number("timeout_seconds", default.timeout_seconds, 86_400.0)?,
            memory_mb: self
                .number("memory_mb", default.memory_mb as f64, 4096.0)?
                .ceil() as u64,
            output_mb: self
                .number("output_mb", default.output_mb as f64, 4096.0)?
                .ceil() as u64,
        })
    }

    fn number(&self, key: &str, default: f64, max: f64) -> Result<f64> {
        let Some(text) = self.text(key) else {
            return Ok(default);
        };
        let number: f64 = text
            .parse()
            .or_log()
            .with_context(|| format!("its setting {key} is not a number"))?;
        if number > 0.0 && number <= max {
            Ok(number)
        } else {
            bail!("its setting {key} must be above 0, up to {max}")
        }
    }
}
