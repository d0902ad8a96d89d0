//! Describes a tool and its parameters. Schemas are written by hand because agents pay for every
//! byte of them in every request.

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::Server;
use crate::text;

/// Gemini CLI adds these parameters to every tool for its own use, and passes them on.
const CLIENTS_OWN: [&str; 1] = ["wait_for_previous"];

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    /// Each parameter's name and type. A name that ends in `!` marks a required parameter.
    pub parameters: &'static [(&'static str, Type)],
    pub run: fn(&Server, &Arguments) -> Result<String>,
}

#[derive(Clone, Copy)]
pub enum Type {
    Text,
    Texts,
    Number,
    Switch,
    OneOf(&'static [&'static str]),
}

impl Tool {
    pub fn schema(&self) -> Map<String, Value> {
        let property = |(name, kind): &(&str, Type)| {
            let schema = match kind {
                Type::Text => json!({"type": "string"}),
                Type::Texts => json!({"type": "array", "items": {"type": "string"}}),
                Type::Number => json!({"type": "integer"}),
                Type::Switch => json!({"type": "boolean"}),
                Type::OneOf(words) => json!({"type": "string", "description": words.join("|")}),
            };
            (name.trim_end_matches('!').to_string(), schema)
        };
        let required: Vec<_> = self
            .parameters
            .iter()
            .filter_map(|(name, _)| name.strip_suffix('!'))
            .collect();
        let mut schema = Map::from_iter([
            ("type".into(), "object".into()),
            (
                "properties".into(),
                self.parameters.iter().map(property).collect(),
            ),
        ]);
        schema.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
        schema
    }

    /// Runs the tool. A misspelt parameter is refused, since ignoring it would lose what the agent
    /// meant.
    pub fn call(&self, server: &Server, arguments: Map<String, Value>) -> Result<String> {
        let names = || {
            self.parameters
                .iter()
                .map(|(name, _)| name.trim_end_matches('!'))
        };
        if let Some(unknown) = arguments
            .keys()
            .filter(|key| !CLIENTS_OWN.contains(&key.as_str()))
            .find(|key| !names().any(|name| name == *key))
        {
            bail!(
                "{} has no parameter \"{unknown}\"{}",
                self.name,
                text::did_you_mean(unknown, names())
            );
        }
        (self.run)(server, &Arguments(arguments))
    }
}

pub struct Arguments(Map<String, Value>);

impl Arguments {
    pub fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.0.get(name).map_or(Ok(None), |value| {
            serde::Deserialize::deserialize(value).with_context(|| format!("bad {name}"))
        })
    }

    pub fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.optional(name)?
            .with_context(|| format!("{name} is required"))
    }

    pub fn or_default<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        Ok(self.optional(name)?.unwrap_or_default())
    }
}
