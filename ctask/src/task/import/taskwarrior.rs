//! Imports the output of Taskwarrior's `task export`.

use anyhow::Result;

use super::Format;
use super::batch::{Batch, Item};
use super::record::Record;

pub const FORMAT: Format = Format {
    name: "Taskwarrior",
    recognises,
    read,
};

const BOOKKEEPING: [&str; 5] = ["id", "imask", "parent", "rtype", "urgency"];

fn recognises(record: &Record) -> bool {
    record.has("uuid") && record.has("description") && !record.has("title")
}

fn read(mut record: Record, batch: &mut Batch) -> Result<()> {
    let key = record.required("uuid")?;
    let is_started = record.time("start")?.is_some();
    let status = match record.text("status")?.map(|status| status.to_lowercase()) {
        // The template is skipped because each of its instances is exported as a task.
        Some(status) if status == "recurring" => {
            batch.note("template of a recurring task skipped", &key);
            return Ok(());
        }
        Some(status) if status == "pending" && is_started => Some("progress".into()),
        status => status,
    };
    let mut item = Item {
        title: record.required("description")?,
        priority: record.text("priority")?,
        tags: record.words("tags")?,
        blockers: record.words("depends")?,
        // Either date keeps a task out of Taskwarrior's `task ready`.
        hidden_until: record.time("wait")?.max(record.time("scheduled")?),
        created_at: record.time("entry")?,
        updated_at: record.time("modified")?,
        completed_at: record.time("end")?,
        key,
        status,
        ..Item::default()
    };
    item.tags.extend(record.text("project")?);
    for mut annotation in record.records("annotations")? {
        item.paragraphs.extend(annotation.text("description")?);
    }
    batch.note_unread(&record, &BOOKKEEPING, &item.key);
    batch.add(item)
}
