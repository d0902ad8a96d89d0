//! Where sessions meet memory: whose it is, and what an agent is told of it.

use std::path::Path;

use anyhow::Result;

use super::Site;
use super::handoff::{self, Section};
use super::live::Live;
use crate::config::Dirs;
use crate::git::Checkout;
use crate::memory::{Memory, Owner};
use crate::workspace::Workspace;

/// Of each owner, in a handoff. The rest are only named.
const DOCUMENTS_QUOTED: usize = 3;

/// The workspace or project that `dir` belongs to. In a session, that is the session's own even in a worktree elsewhere.
pub fn memory_owner(dirs: &Dirs, dir: &Path, session: Option<&str>) -> Result<Owner> {
    let dir = dunce::canonicalize(dir)?;
    let site = session.and_then(|id| Live::with_id(dirs, id)).map(|live| live.site);
    owner_of(site.as_ref().filter(|site| dir.starts_with(site.dir())).and_then(Site::workspace_dir).unwrap_or(&dir))
}

fn owner_of(dir: &Path) -> Result<Owner> {
    let root = Checkout::containing(dir).map_or(dir.into(), |checkout| checkout.main_root().unwrap_or(checkout.root));
    Ok(
        match Workspace::containing(dir).transpose().or_else(|| Workspace::containing(&root).transpose()).transpose()? {
            Some(workspace) => Owner::workspace(workspace.basename(), &Site::history_of(&workspace)),
            None => Owner::project(&root),
        },
    )
}

/// The running schedule's memory, and then the site's.
pub(super) fn sections(dirs: &Dirs, site: &Site) -> Result<Vec<Section>> {
    let (memory, mut sections) = (Memory::of(dirs), Vec::new());
    let own = owner_of(site.workspace_dir().unwrap_or(site.dir()))?;
    for (owner, whose) in
        Owner::running_schedule().map(|owner| (owner, "Schedule's memory")).into_iter().chain([(own, "Memory")])
    {
        let entries = memory.list(Some(&owner))?;
        for entry in entries.iter().take(DOCUMENTS_QUOTED) {
            let text = memory.read(&owner, &entry.name)?.text;
            let start = text.char_indices().rev().nth(handoff::LIMIT).map_or(0, |(index, _)| index);
            sections.push(Section::quote(&format!("{whose}: {}", entry.name), &text[start..]).keeping_its_end());
        }
        let others = entries.iter().skip(DOCUMENTS_QUOTED).map(|entry| &entry.name);
        sections.push(Section::list(&format!("{whose}: other documents"), others));
    }
    Ok(sections)
}
