//! Imports ralph's `prd.json`.

use anyhow::Result;

use super::Format;
use super::batch::{Batch, Item};
use super::record::Record;
use crate::logging::OrLog;

pub const FORMAT: Format = Format {
    name: "ralph",
    recognises: |record| record.has("userStories"),
    read,
};

/// Ralph does one story at a time, by priority, and later stories build on earlier ones. So each
/// waits for the one before it, unless the file says what depends on what.
fn read(mut record: Record, batch: &mut Batch) -> Result<()> {
    let feature = [record.text("project")?, record.text("branchName")?]
        .map(Option::unwrap_or_default)
        .join(" ");
    let mut stories = record.records("userStories")?;
    let has_links = stories.iter().any(|story| story.has("dependsOn"));
    let rank = |story: &Record| {
        let priority = story.0.get("priority")?;
        priority
            .as_f64()
            .or_else(|| priority.as_str()?.trim().parse().or_log())
    };
    for story in stories.iter().filter(|story| rank(story).is_none()) {
        // The order is all that ralph has, so a guess would put the work in the wrong order.
        if let Some(priority) = story
            .0
            .get("priority")
            .filter(|priority| !priority.is_null())
        {
            anyhow::bail!("a story's priority must be a number, not {priority}");
        }
    }
    stories.sort_by(|a, b| {
        rank(a)
            .unwrap_or(f64::MAX)
            .total_cmp(&rank(b).unwrap_or(f64::MAX))
    });
    let mut previous = None;
    for mut story in stories {
        let key = story.required("id")?;
        let passes = story.0.remove("passes").is_some_and(|passes| {
            passes == true
                || passes
                    .as_str()
                    .is_some_and(|word| word.eq_ignore_ascii_case("true"))
        });
        let mut item = Item {
            title: story.required("title")?,
            distinction: feature.clone(),
            status: passes.then(|| "closed".into()),
            paragraphs: story.text("description")?.into_iter().collect(),
            blockers: story.words("dependsOn")?,
            key: key.clone(),
            ..Item::default()
        };
        item.blockers
            .extend(previous.replace(key).filter(|_| !has_links));
        item.paragraphs.extend(story.sections(&[
            ("acceptanceCriteria", "Acceptance criteria"),
            ("notes", "Notes"),
        ])?);
        batch.note_unread(&story, &["priority"], &item.key);
        batch.add(item)?;
    }
    Ok(())
}
