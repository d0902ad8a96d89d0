//! Defines the MCP tools that read and write memory documents.

use anyhow::Result;

use super::schema::Type::{Number, Text};
use super::schema::{Arguments, Tool};
use super::{Server, reply};
use crate::memory::{DEFAULT_NAME, DocumentInfo, Memory, Owner};
use crate::session;

pub fn tools() -> [Tool; 3] {
    [
        Tool {
            name: "memory_read",
            description: "Read notes kept across runs. name defaults to MEMORIES.md; the reply names any others.",
            parameters: &[("name", Text), ("offset", Number)],
            run: read,
        },
        Tool {
            name: "memory_append",
            description: "Add a note that later runs should know. Safe alongside other agents.",
            parameters: &[("text!", Text), ("name", Text)],
            run: |server, arguments| {
                let (memory, owner, name) = open(server, arguments)?;
                memory
                    .append(&owner, &name, &arguments.required::<String>("text")?)
                    .map(|entry| describe(&entry))
            },
        },
        Tool {
            name: "memory_replace",
            description: "Rewrite a memory document. Fails if it is no longer at the revision that you read.",
            parameters: &[
                ("text!", Text),
                ("expected_revision!", Number),
                ("name", Text),
            ],
            run: |server, arguments| {
                let (memory, owner, name) = open(server, arguments)?;
                let (text, expected): (String, _) = (
                    arguments.required("text")?,
                    arguments.required("expected_revision")?,
                );
                memory
                    .replace(&owner, &name, &text, Some(expected))
                    .map(|entry| describe(&entry))
            },
        },
    ]
}

fn open(server: &Server, arguments: &Arguments) -> Result<(Memory, Owner, String)> {
    let owner = match &server.memory {
        Some(owner) => owner.clone(),
        None => session::memory_owner(&server.dirs, &server.dir, server.session.as_deref())?,
    };
    Ok((
        Memory::of(&server.dirs),
        owner,
        arguments.optional("name")?.unwrap_or(DEFAULT_NAME.into()),
    ))
}

fn describe(entry: &DocumentInfo) -> String {
    format!("{}, revision {}", entry.name, entry.revision)
}

fn read(server: &Server, arguments: &Arguments) -> Result<String> {
    let (memory, owner, name) = open(server, arguments)?;
    let document = memory.read(&owner, &name)?;
    let others = memory
        .list(Some(&owner))?
        .into_iter()
        .map(|entry| entry.name);
    let others: Vec<_> = others
        .filter(|other| *other != document.entry.name)
        .collect();
    let others = if others.is_empty() {
        String::new()
    } else {
        format!("; others: {}", crate::text::first_few(&others, 20))
    };
    let heading = format!("({}{others})", describe(&document.entry));
    let mut text = document.text;
    for (owner, repository) in session::repository_owners(&server.dirs, &server.dir)? {
        let shared = memory.read(&owner, &name)?.text;
        if !shared.is_empty() {
            text += &format!("\n(read-only, from the repository {repository})\n{shared}");
        }
    }
    Ok(format!(
        "{}\n{}",
        crate::text::shorten(&heading, 400),
        reply::page(&text, arguments.or_default("offset")?)
    ))
}
