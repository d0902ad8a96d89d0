//! Parses the keys of `task.yaml` that ctask knows, leaving their values as text.

use std::fmt;

use anyhow::{Result, ensure};
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_yaml::Value;

/// The deepest nesting of brackets that is accepted, because the YAML parser's time is quadratic in
/// the depth.
pub const NESTING_LIMIT: usize = 10_000;

#[derive(Debug, Default, PartialEq)]
pub struct Fields {
    pub schema_version: Option<String>,
    pub id: Option<String>,
    pub slug: Option<String>,
    pub title: Option<String>,
    pub created_at: Option<String>,
    pub updated_at: Option<String>,
    pub status: Option<String>,
    pub category: Option<String>,
    pub kind: Option<String>,
    pub mode: Option<String>,
    pub launch_dir: Option<String>,
    pub agent: Value,
}

impl Fields {
    pub fn parse(yaml: &str) -> Result<Self> {
        let deepen = |depth: &mut usize, byte| {
            *depth = (*depth + usize::from(matches!(byte, b'[' | b'{')))
                .saturating_sub(usize::from(matches!(byte, b']' | b'}')));
            Some(*depth)
        };
        ensure!(
            yaml.bytes()
                .scan(0, deepen)
                .all(|depth| depth <= NESTING_LIMIT),
            "nested over {NESTING_LIMIT} deep"
        );
        Ok(serde_yaml::from_str(yaml)?)
    }

    fn slot(&mut self, key: &str) -> Option<&mut Option<String>> {
        Some(match key {
            "schema_version" => &mut self.schema_version,
            "id" => &mut self.id,
            "slug" => &mut self.slug,
            "title" => &mut self.title,
            "created_at" => &mut self.created_at,
            "updated_at" => &mut self.updated_at,
            "status" => &mut self.status,
            "category" => &mut self.category,
            "type" => &mut self.kind,
            "mode" => &mut self.mode,
            "launch_dir" => &mut self.launch_dir,
            _ => return None,
        })
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FieldsVisitor)
    }
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("lines of `key: value`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields, A::Error> {
        let mut fields = Fields::default();
        while let Some(key) = map.next_key::<String>()? {
            let key = key.to_lowercase();
            match fields.slot(&key) {
                Some(Some(_)) => {
                    return Err(de::Error::custom(format_args!("{key} is given twice")));
                }
                Some(slot) => *slot = map.next_value()?,
                None if key == "agent" => fields.agent = map.next_value()?,
                None => {
                    map.next_value::<IgnoredAny>()?;
                }
            }
        }
        Ok(fields)
    }
}
