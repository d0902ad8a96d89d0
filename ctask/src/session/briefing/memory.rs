//! Writes the sections of a briefing that tell an agent of its memory.

use anyhow::Result;

use crate::config::Dirs;
use crate::memory::{Memory, Owner};
use crate::session::actor::owner_of;
use crate::session::briefing::handoff::{self, Section};
use crate::session::site::Site;

/// How many of each owner's documents a handoff quotes. The rest are only named.
const DOCUMENTS_QUOTED: usize = 3;

/// Returns the sections for the running schedule's memory, followed by those for the site's.
pub(in crate::session) fn sections(dirs: &Dirs, site: &Site) -> Result<Vec<Section>> {
    let memory = Memory::of(dirs);
    let mut sections = Vec::new();
    let own = owner_of(dirs, site.workspace_dir().unwrap_or(site.dir()))?;
    for (owner, whose) in Owner::running_schedule()
        .map(|owner| (owner, "Schedule's memory"))
        .into_iter()
        .chain([(own, "Memory")])
    {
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
