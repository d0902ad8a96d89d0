//! Imports from beads: either `.beads/issues.jsonl` or the output of `bd export`.

use anyhow::Result;

use super::Format;
use super::batch::{Batch, Item};
use super::record::Record;

pub const FORMAT: Format = Format {
    name: "beads",
    recognises,
    read,
};

const SECTIONS: [(&str, &str); 3] = [
    ("design", "Design"),
    ("acceptance_criteria", "Acceptance criteria"),
    ("notes", "Notes"),
];
const BOOKKEEPING: [&str; 7] = [
    "comment_count",
    "compaction_level",
    "content_hash",
    "dependency_count",
    "dependent_count",
    "original_size",
    "source_repo",
];

/// Tells whether a record comes from beads. Many trackers' exports have an id and a title, so the
/// id must also contain a hyphen.
fn recognises(record: &Record) -> bool {
    record.has("title")
        && record
            .0
            .get("id")
            .is_some_and(|id| id.as_str().is_some_and(|id| id.contains('-')))
}

fn read(mut record: Record, batch: &mut Batch) -> Result<()> {
    if let Some(kind) = record.text("_type")?.filter(|kind| kind != "issue") {
        batch.note(
            format!("{kind} record skipped"),
            &record.text("key")?.unwrap_or(kind),
        );
        return Ok(());
    }
    let key = record.required("id")?;
    let status = record.text("status")?;
    if status.as_deref() == Some("tombstone") {
        batch.note("deleted issue skipped", &key);
        return Ok(());
    }
    let created_at = record.time("created_at")?;
    let mut item = Item {
        // Projects can share an id prefix, so the creation date tells their tasks apart. Only the
        // day is used, since versions of beads differ in precision.
        distinction: created_at
            .map(|time| time.0.date_naive().to_string())
            .unwrap_or_default(),
        title: record.required("title")?,
        paragraphs: Vec::from_iter(record.text("description")?),
        // "Closed" is what beads writes when no reason is given.
        overview: record
            .text("close_reason")?
            .filter(|reason| reason != "Closed"),
        priority: record.text("priority")?,
        tags: record.words("labels")?,
        hidden_until: record.time("defer_until")?,
        updated_at: record.time("updated_at")?,
        completed_at: record.time("closed_at")?,
        key,
        status,
        created_at,
        ..Item::default()
    };
    let kind = record.text("issue_type")?;
    // A gate is not work. It stands for something to wait for, such as a person's approval.
    if kind.as_deref() == Some("gate") {
        let awaited = record.text("await_type")?;
        let awaited = awaited.map(|what| format!(" ({what})")).unwrap_or_default();
        item.trigger = Some(format!(
            "a gate in beads{awaited}; complete it once it has passed"
        ));
    }
    item.tags.extend(kind.filter(|kind| kind != "task"));
    item.paragraphs.extend(record.sections(&SECTIONS)?);
    for mut comment in record.records("comments")? {
        let by = comment
            .text("author")?
            .map(|author| format!(" by {author}"))
            .unwrap_or_default();
        item.paragraphs
            .extend(comment.sections(&[("text", &format!("Comment{by}"))])?);
    }
    for mut dependency in record.records("dependencies")? {
        let target = dependency.required("depends_on_id")?;
        match dependency.text("type")?.as_deref() {
            None | Some("blocks" | "waits-for") => item.blockers.push(target),
            Some("parent-child") if item.parent.is_none() => item.parent = Some(target),
            Some("related" | "relates-to" | "discovered-from") => item.references.push(target),
            Some(kind) => {
                batch.note(
                    format!("dependency \"{kind}\" read as a reference"),
                    &item.key,
                );
                item.references.push(target);
            }
        }
    }
    batch.note_unread(&record, &BOOKKEEPING, &item.key);
    batch.add(item)
}
