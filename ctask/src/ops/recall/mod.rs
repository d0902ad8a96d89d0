//! Works with the index of past conversations: fills it, searches it, and makes it forget.

mod adopt;
pub mod cost;
pub mod forget;
pub mod import;
pub mod line;
pub mod reopen;
pub mod search;

use anyhow::{Result, bail};

use crate::config::Config;
use crate::event;
use crate::index::{Index, Source};

const ADOPTED: &str = "earlier sessions are adopted";
/// A shorter part of an id would match by chance.
const SHORTEST_ID: usize = 4;

/// Opens the index. The first time, it is given the sessions that ended before there was one.
pub fn open(config: &Config) -> Result<Index<'_>> {
    crate::session::finalize_dead(config);
    let index = Index::open(config)?;
    if !index.has_passed(ADOPTED)? {
        event::with_progress("reading earlier sessions", || {
            import::adopt_sessions(config, &index)
        })?;
        index.pass(ADOPTED)?;
    }
    Ok(index)
}

/// Finds a session that has ended, or an imported conversation, by the start or the end of its id.
fn find(index: &Index, part: &str) -> Result<Source> {
    let mut found = index.named(part)?;
    found.retain(|_| part.len() >= SHORTEST_ID);
    match found.pop() {
        Some(source) if found.is_empty() => Ok(source),
        Some(_) => bail!("several sessions match \"{part}\"; give more of the id"),
        None => bail!("no session that has ended has the id \"{part}\"; see `ctask session list`"),
    }
}
