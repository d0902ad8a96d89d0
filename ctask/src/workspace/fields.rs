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
        if let Some(fields) = Self::parse_flat(yaml) {
            return Ok(fields);
        }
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

    /// Parses a file that has only `key: simple text` lines, as ctask writes them. With a thousand
    /// workspaces, the full parser would take longer than reading the files.
    fn parse_flat(yaml: &str) -> Option<Self> {
        let mut fields = Self::default();
        for line in yaml.lines() {
            let (key, value) = line.split_once(": ")?;
            let value = simple_scalar(value)?;
            match key {
                "agent" if fields.agent.is_null() => fields.agent = value.into(),
                _ if fields.slot(key)?.replace(value.into()).is_some() => return None,
                _ => {}
            }
        }
        Some(fields).filter(|fields| fields.agent.as_str().is_some_and(is_always_text))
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

/// Returns a scalar's text, or `None` if it has escapes, a comment or other YAML syntax in it.
fn simple_scalar(value: &str) -> Option<&str> {
    if value.contains(|c: char| {
        c.is_control()
            || matches!(
                c,
                '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
            )
    }) {
        return None;
    }
    if let Some(quoted) = value
        .strip_prefix('\'')
        .and_then(|rest| rest.strip_suffix('\''))
    {
        return Some(quoted).filter(|text| !text.contains('\''));
    }
    let has_syntax = value
        .as_bytes()
        .windows(2)
        .any(|pair| pair == b": " || pair == b" #")
        || value.ends_with([':', ' ']);
    let is_plain = value.starts_with(char::is_alphanumeric)
        && !has_syntax
        && !value.eq_ignore_ascii_case("null");
    is_plain.then_some(value)
}

/// Tells whether YAML is sure to read the value as text rather than as a number or a boolean.
fn is_always_text(value: &str) -> bool {
    value.starts_with(char::is_alphabetic)
        && !["true", "false"]
            .iter()
            .any(|word| word.eq_ignore_ascii_case(value))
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_ordinary_file_takes_the_short_way() {
        assert!(
            Fields::parse_flat("title: 'a: b'\ncreated_at: 2027-01-02T10:00:00Z\nagent: claude\n")
                .is_some()
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, ..crate::testing::seeded() })]

        #[test]
        fn the_short_way_agrees_with_the_yaml_parser(
            title in r#"(a|1|é|null|true|[ :#'"\[\]{},&*!|>~?%@`.\\-]|\t|\r|\u{85}|\u{a0}|\nslug: ){0,6}"#,
            agent in "a|a b|1|True|'null'|e3",
        ) {
            let yaml = format!("title: {title}\nagent: {agent}\n");
            if let Some(fields) = Fields::parse_flat(&yaml) {
                prop_assert_eq!(fields, serde_yaml::from_str(&yaml).unwrap());
            }
        }
    }
}
