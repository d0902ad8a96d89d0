//! Reads `task.yaml` leniently, and changes it without disturbing the rest of its contents.

use std::path::Path;

use anyhow::{Context, Result};
use chrono::{DateTime, SecondsFormat, Utc};
use serde_yaml::{Mapping, Value};

use super::fields::Fields;
use super::{AgentCommand, METADATA_FILE};
use crate::dates;
use crate::storage::{self, Locks};

const VERSION: u32 = 1;
const FILE_LIMIT: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Active,
    Archived,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Task,
    Project,
}

impl Status {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Metadata {
    pub id: String,
    pub slug: String,
    pub title: String,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub status: Status,
    pub category: String,
    pub kind: Kind,
    pub mode: String,
    pub agent: AgentCommand,
    /// The directory in which sessions start, relative to the workspace. It is empty for the
    /// workspace itself.
    pub launch_dir: String,
}

impl Metadata {
    /// Reads a workspace's `task.yaml`, or returns `None` if the directory has none.
    pub fn read(workspace: &Path) -> Result<Option<Self>> {
        let path = workspace.join(METADATA_FILE);
        storage::read_text(&path, FILE_LIMIT)?
            .map(|yaml| Self::parse(&yaml, &path))
            .transpose()
    }

    fn parse(yaml: &str, path: &Path) -> Result<Self> {
        let failed = || format!("cannot parse {}", path.display());
        let fields = Fields::parse(yaml).with_context(failed)?;
        if let Some(version) = &fields.schema_version {
            storage::check_version(
                version
                    .parse()
                    .context("bad schema_version")
                    .with_context(failed)?,
                VERSION,
                path,
            )?;
        }
        Self::from_fields(fields).with_context(failed)
    }

    fn from_fields(fields: Fields) -> Result<Self> {
        let slug = fields
            .slug
            .filter(|slug| !slug.is_empty())
            .context("it has no slug")?;
        let created_at = time("created_at", fields.created_at)?;
        let updated_at = time("updated_at", fields.updated_at)?;
        let created_at = created_at.or(updated_at).context("it has no created_at")?;
        Ok(Self {
            id: fields.id.unwrap_or_default(),
            title: fields.title.unwrap_or_else(|| slug.clone()),
            slug,
            created_at,
            updated_at: updated_at.unwrap_or(created_at),
            status: one_of(
                "status",
                fields.status,
                [Status::Active, Status::Archived],
                Status::name,
            )?,
            category: fields.category.unwrap_or_default(),
            kind: one_of("type", fields.kind, [Kind::Task, Kind::Project], Kind::name)?,
            mode: fields.mode.unwrap_or_else(|| "local".into()),
            agent: AgentCommand::from_yaml(fields.agent)?,
            launch_dir: fields.launch_dir.unwrap_or_default(),
        })
    }

    pub fn to_yaml(&self) -> Result<String> {
        let created_at = timestamp(self.created_at);
        let updated_at = timestamp(self.updated_at);
        let pairs = [
            ("id", &*self.id),
            ("slug", &self.slug),
            ("title", &self.title),
            ("created_at", &created_at),
            ("updated_at", &updated_at),
            ("status", self.status.name()),
            ("category", &self.category),
            ("type", self.kind.name()),
            ("mode", &self.mode),
            ("agent", &self.agent.line),
            ("launch_dir", &self.launch_dir),
        ];
        let present = pairs.into_iter().filter(|(_, value)| !value.is_empty());
        let mut mapping = Mapping::from_iter([("schema_version".into(), VERSION.into())]);
        mapping.extend(present.map(|(key, value)| (key.into(), value.into())));
        Ok(serde_yaml::to_string(&mapping)?)
    }
}

/// Sets `updated_at`, and the status if one is given.
pub fn update(
    workspace: &Path,
    locks: &Locks,
    change: impl FnOnce(&mut Metadata),
) -> Result<Metadata> {
    let path = workspace.join(METADATA_FILE);
    let mut updated = None;
    locks.rewrite(&path, storage::Kind::Record, FILE_LIMIT, |yaml| {
        let yaml = yaml.with_context(|| format!("{} is gone", path.display()))?;
        let old = Metadata::parse(&yaml, &path)?;
        let new = updated.insert(Metadata {
            updated_at: now(),
            ..old
        });
        change(new);
        rewrite(&yaml, new, &path)
    })?;
    updated.context("nothing was written")
}

/// Updates the `updated_at`, `status` and `mode` lines in place, which keeps comments and layout. If an
/// unusual layout makes the result read back wrongly, the file is written anew with all its keys.
fn rewrite(yaml: &str, new: &Metadata, path: &Path) -> Result<String> {
    let mut changes = vec![
        ("updated_at", timestamp(new.updated_at)),
        ("status", new.status.name().into()),
    ];
    if Metadata::parse(yaml, path)?.mode != new.mode {
        changes.push(("mode", new.mode.clone()));
    }
    let edited = changes.iter().fold(yaml.to_string(), |yaml, (key, value)| {
        set_line(&yaml, key, value)
    });
    if Metadata::parse(&edited, path).is_ok_and(|read_back| read_back == *new) {
        return Ok(edited);
    }
    let mut mapping: Mapping =
        serde_yaml::from_str(yaml).with_context(|| format!("cannot parse {}", path.display()))?;
    for (key, value) in changes {
        mapping.retain(|old, _| {
            old.as_str()
                .is_none_or(|old| old == key || !old.eq_ignore_ascii_case(key))
        });
        mapping.insert(key.into(), Value::String(value));
    }
    Ok(serde_yaml::to_string(&mapping)?)
}

fn set_line(yaml: &str, key: &str, value: &str) -> String {
    let is_it = |line: &&str| {
        line.split_once(':')
            .is_some_and(|(name, _)| name.eq_ignore_ascii_case(key))
    };
    let Some(old) = yaml.lines().find(is_it) else {
        return format!("{}\n{key}: {value}\n", yaml.trim_end_matches('\n'));
    };
    let start = old.as_ptr().addr() - yaml.as_ptr().addr();
    let end = start + old.find(" #").unwrap_or(old.len());
    format!("{}{key}: {value}{}", &yaml[..start], &yaml[end..])
}

/// Returns the current time to the microsecond, so that two commands in one second keep their
/// order.
pub fn now() -> DateTime<Utc> {
    chrono::SubsecRound::trunc_subsecs(Utc::now(), 6)
}

fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Micros, true)
}

/// Parses the time under `key`. A time with no zone is in UTC, as in YAML.
fn time(key: &str, text: Option<String>) -> Result<Option<DateTime<Utc>>> {
    text.map(|text| {
        dates::parse_time(&text, &jiff::tz::TimeZone::UTC).with_context(|| format!("bad {key}"))
    })
    .transpose()
}

/// Returns the choice that `text` names, or the first choice if `text` is missing or empty.
fn one_of<T: Copy>(
    key: &str,
    text: Option<String>,
    choices: [T; 2],
    name: fn(T) -> &'static str,
) -> Result<T> {
    let Some(text) = text.filter(|text| !text.is_empty()) else {
        return Ok(choices[0]);
    };
    let found = choices
        .into_iter()
        .find(|&choice| name(choice).eq_ignore_ascii_case(text.trim()));
    found.with_context(|| {
        format!(
            "{key} is \"{text}\", not {} or {}",
            name(choices[0]),
            name(choices[1])
        )
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(yaml: &str) -> Result<Metadata> {
        Metadata::parse(yaml, Path::new("task.yaml"))
    }

    #[test]
    fn an_update_keeps_comments_and_unknown_keys() {
        let old = "# mine\r\nslug: a\r\nStatus: active # why\r\nupdated_at: 2027-01-02\r\ncreated_at: 2027-01-02\r\nx: [1]\r\n";
        let new = Metadata {
            status: Status::Archived,
            ..parse(old).unwrap()
        };
        let expected = old.replace("Status: active", "status: archived").replacen(
            "01-02",
            "01-02T00:00:00.000000Z",
            1,
        );
        assert_eq!(rewrite(old, &new, Path::new("")).unwrap(), expected);
    }

    #[test]
    fn an_update_copes_with_any_layout() {
        let old = "{slug: a, created_at: 2027-01-02, x: 1}";
        let new = Metadata {
            status: Status::Archived,
            ..parse(old).unwrap()
        };
        let yaml = rewrite(old, &new, Path::new("")).unwrap();
        assert_eq!((parse(&yaml).unwrap(), yaml.contains("x: 1")), (new, true));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_title_comes_back(title in r#"(?s)(.|[\[{'"\n :#-]|status: x){1,20}"#) {
            let metadata = Metadata { title, ..parse("slug: a\ncreated_at: 2027-01-02").unwrap() };
            prop_assert_eq!(parse(&metadata.to_yaml().unwrap()).unwrap(), metadata);
        }
    }
}
