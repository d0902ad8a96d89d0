//! Imports spec-kit's `tasks.md`, whose tasks are lines such as `- [ ] T012 [P] [US1] Add a model`.
//!
//! The file's order is its graph. A task waits for those before it, except that neighbours marked
//! `[P]` go in parallel. The phases of user stories all start from the same point, and whatever
//! follows them waits for them all.

use anyhow::{Result, ensure};

use super::batch::{Batch, Item};

#[derive(Default)]
struct Entry {
    item: Item,
    phase: String,
    is_parallel: bool,
    story: Option<String>,
}

/// Returns `None` if the text has no such line.
pub fn read(text: &str) -> Result<Option<Batch>> {
    if text.trim_start().starts_with(['{', '[']) {
        return Ok(None);
    }
    let mut entries = parse(text);
    if entries.is_empty() {
        return Ok(None);
    }
    link(&mut entries);
    let mut batch = Batch::new("spec-kit");
    let mut keys = std::collections::HashSet::new();
    for Entry { item, .. } in entries {
        ensure!(
            keys.insert(item.key.clone()),
            "two tasks are called {}; renumber one",
            item.key
        );
        batch.add(item)?;
    }
    Ok(Some(batch))
}

fn parse(text: &str) -> Vec<Entry> {
    let mut entries = Vec::<Entry>::new();
    let mut feature = None;
    let mut phase = "";
    let mut is_in_code = false;
    let mut is_in_task = false;
    for line in text.lines() {
        let content = line.trim();
        if content.starts_with("```") {
            is_in_code = !is_in_code;
        } else if let Some(mut entry) = parse_task(content).filter(|_| !is_in_code) {
            entry.phase = phase.into();
            // Every feature's file numbers its tasks from T001.
            entry.item.distinction = feature.unwrap_or(&*entry.item.title).into();
            entry.item.paragraphs.extend(
                feature.map(|feature| format!("Part of: {feature}\n{phase}").trim().into()),
            );
            entries.push(entry);
            is_in_task = true;
        } else if let Some(last) = entries
            .last_mut()
            .filter(|_| is_in_task && line.starts_with([' ', '\t']) && !content.is_empty())
        {
            last.item.paragraphs.push(content.into());
        } else if !is_in_code && !content.is_empty() {
            is_in_task = false;
            if let Some(title) = content
                .strip_prefix("# ")
                .filter(|title| title.to_lowercase().starts_with("tasks"))
            {
                feature = feature.or(Some(title));
            }
            phase = content.strip_prefix("## ").unwrap_or(phase);
        }
    }
    entries
}

fn parse_task(line: &str) -> Option<Entry> {
    let (tick, rest) = line
        .strip_prefix(['-', '*', '+'])?
        .trim_start()
        .strip_prefix('[')?
        .split_once(']')?;
    let (key, mut rest) = rest.trim_start().split_once(char::is_whitespace)?;
    let key = as_key(key).filter(|_| matches!(tick.trim(), "" | "x" | "X"))?;
    let mut entry = Entry::default();
    while let Some((label, after)) = rest
        .trim_start()
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
    {
        let label = label.to_lowercase();
        if label == "p" {
            entry.is_parallel = true;
        } else if label
            .strip_prefix("us")
            .is_some_and(|number| number.parse::<u32>().is_ok())
        {
            entry.story = Some(label);
        } else {
            break;
        }
        rest = after;
    }
    let lower = rest.to_lowercase();
    let named = lower
        .split_once("depends on")
        .map_or("", |(_, names)| names.split(')').next().unwrap_or(names));
    entry.item = Item {
        key,
        title: rest.trim().into(),
        status: (!tick.trim().is_empty()).then(|| "closed".into()),
        tags: entry.story.iter().cloned().collect(),
        blockers: named.split([' ', ',']).filter_map(as_key).collect(),
        ..Item::default()
    };
    Some(entry)
}

fn as_key(word: &str) -> Option<String> {
    let number = word
        .trim_matches(['*', '`', ':', '.'])
        .strip_prefix(['T', 't'])?;
    let is_key = number.starts_with(|c: char| c.is_ascii_digit())
        && number.chars().all(char::is_alphanumeric);
    is_key.then(|| format!("T{number}"))
}

fn link(entries: &mut [Entry]) {
    // These are the last tasks before the stories, and the last of each story so far.
    let mut foundation = Vec::new();
    let mut story_ends = Vec::new();
    for phase in entries.chunk_by_mut(|a, b| a.phase == b.phase) {
        let is_story = phase.iter().all(|entry| entry.story.is_some());
        let mut before = if is_story || story_ends.is_empty() {
            foundation.clone()
        } else {
            std::mem::take(&mut story_ends)
        };
        for step in phase.chunk_by_mut(|a, b| a.is_parallel && b.is_parallel) {
            for entry in &mut *step {
                let blockers = &mut entry.item.blockers;
                blockers.extend_from_slice(&before);
                blockers.sort();
                blockers.dedup();
            }
            before = step.iter().map(|entry| entry.item.key.clone()).collect();
        }
        if is_story {
            story_ends.extend(before);
        } else {
            foundation = before;
        }
    }
}
