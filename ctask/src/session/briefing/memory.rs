//! Writes the sections of a briefing that tell an agent of its memory.

use anyhow::Result;

use crate::config::Dirs;
use crate::memory::{Memory, Owner};
use crate::session::actor::{owner_of, repository_owners};
use crate::session::briefing::handoff::{self, Section};
use crate::session::site::Site;

/// How many of each owner's documents a handoff quotes. The rest are only named.
const DOCUMENTS_QUOTED: usize = 3;

/// Returns the sections for the memory of the running schedule, the site, and the repositories that
/// the site's workspace has worktrees of.
pub(in crate::session) fn sections(dirs: &Dirs, site: &Site) -> Result<Vec<Section>> {
    let memory = Memory::of(dirs);
    let dir = site.workspace_dir().unwrap_or(site.dir());
    let mut owners =
        Vec::from_iter(Owner::running_schedule().map(|owner| (owner, "Schedule's memory".into())));
    owners.push((owner_of(dirs, dir)?, "Memory".to_string()));
    for (owner, name) in repository_owners(dirs, dir)? {
        owners.push((owner, format!("Memory of the repository {name}")));
    }
    let mut sections = Vec::new();
    for (owner, whose) in owners {
        let entries = memory.list(Some(&owner))?;
        for entry in entries.iter().take(DOCUMENTS_QUOTED) {
            let text = memory.read(&owner, &entry.name)?.text;
            let start = text
                .char_indices()
                .rev()
                .nth(handoff::LIMIT)
                .map_or(0, |(index, _)| index);
            sections.push(
                Section::quote(&format!("{whose}: {}", entry.name), &text[start..])
                    .keeping_its_end(),
            );
        }
        let others = entries
            .iter()
            .skip(DOCUMENTS_QUOTED)
            .map(|entry| &entry.name);
        sections.push(Section::list(&format!("{whose}: other documents"), others));
    }
    Ok(sections)
}
