//! Reads a JSON object from another tracker. Reading a field removes it, so the fields that remain
//! are those that were not mapped.

use anyhow::{Context, Result, bail};
use chrono::NaiveDateTime;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::task::scalars::Time;

pub struct Record(pub Map<String, Value>);

impl Record {
    pub fn parse(json: &RawValue) -> Result<Self> {
        Self::new(serde_json::from_str(json.get())?)
    }

    pub fn new(value: Value) -> Result<Self> {
        match value {
            Value::Object(fields) => Ok(Self(fields)),
            other => bail!("expected an object, but found {}", kind(&other)),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    fn take<T>(&mut self, key: &str, convert: impl FnOnce(Value) -> Result<T>) -> Result<T> {
        convert(self.0.remove(key).unwrap_or_default()).with_context(|| format!("bad \"{key}\""))
    }

    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        self.take(key, text)
    }

    pub fn required(&mut self, key: &str) -> Result<String> {
        self.text(key)?
            .with_context(|| format!("\"{key}\" is missing or empty"))
    }

    /// Reads a list of words, or one comma-separated text as Taskwarrior wrote before 2.6.
    pub fn words(&mut self, key: &str) -> Result<Vec<String>> {
        self.take(key, |value| {
            let words = match value {
                Value::Array(words) => words,
                one => text(one)?
                    .iter()
                    .flat_map(|joined| joined.split(','))
                    .map(Value::from)
                    .collect(),
            };
            words
                .into_iter()
                .filter_map(|word| text(word).transpose())
                .collect()
        })
    }

    pub fn records(&mut self, key: &str) -> Result<Vec<Self>> {
        self.take(key, |value| match value {
            Value::Null => Ok(Vec::new()),
            Value::Array(records) => records.into_iter().map(Self::new).collect(),
            other => bail!("expected a list, but found {}", kind(&other)),
        })
    }

    pub fn time(&mut self, key: &str) -> Result<Option<Time>> {
        let parse = |text: String| match NaiveDateTime::parse_from_str(&text, "%Y%m%dT%H%M%SZ") {
            Ok(time) => Ok(Time(time.and_utc())),
            Err(_) => text.parse(),
        };
        self.take(key, |value| text(value)?.map(parse).transpose())
    }

    /// Reads these `(key, heading)` fields, and returns a paragraph for each one that is present.
    pub fn sections(&mut self, fields: &[(&str, &str)]) -> Result<Vec<String>> {
        let mut sections = Vec::new();
        for (key, heading) in fields {
            // Models sometimes write a list where the tracker expects prose.
            let lines = match self.0.get(*key) {
                Some(Value::Array(_)) => self.words(key)?,
                _ => Vec::from_iter(self.text(key)?),
            };
            sections
                .extend((!lines.is_empty()).then(|| format!("{heading}:\n{}", lines.join("\n"))));
        }
        Ok(sections)
    }

    /// Returns the keys that were never read and are not empty or false, apart from the tracker's
    /// own `bookkeeping` keys.
    pub fn unread<'a>(&'a self, bookkeeping: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let says_something = |value: &Value| match value {
            Value::Null => false,
            Value::Bool(is_set) => *is_set,
            Value::Number(_) => true,
            Value::String(text) => !text.is_empty(),
            Value::Array(list) => !list.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
        };
        let keys = self
            .0
            .iter()
            .filter(move |(_, value)| says_something(value))
            .map(|(key, _)| key.as_str());
        keys.filter(|key| !bookkeeping.contains(key))
    }
}

/// Converts a string or a number to text. Ids and priorities are numbers in some versions of a
/// tracker and text in others.
fn text(value: Value) -> Result<Option<String>> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.trim().to_string()).filter(|text| !text.is_empty())),
        // A spreadsheet or a script may write the id 1 as 1.0.
        Value::Number(number) if number.is_f64() => {
            Ok(number.as_f64().map(|number| number.to_string()))
        }
        Value::Number(number) => Ok(Some(number.to_string())),
        other => bail!("expected text, but found {}", kind(&other)),
    }
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}
