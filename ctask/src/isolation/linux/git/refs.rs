//! Reads a private git directory's refs from its files, which anything may have written.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};

use crate::logging::OrLog;

/// Each ref's name, and its object.
pub type Refs = BTreeMap<String, String>;

const FILE_LIMIT: u64 = 256 << 20;
const DEPTH_LIMIT: usize = 32;

/// Returns a regular file's contents. The handle keeps any link from leading out.
pub fn read(dir: &Dir, path: impl AsRef<Path>) -> Option<Vec<u8>> {
    let file = dir
        .open_with(
            path,
            OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK),
        )
        .or_log()?;
    let mut bytes = Vec::new();
    file.metadata().or_log().filter(|found| found.is_file())?;
    file.take(FILE_LIMIT).read_to_end(&mut bytes).or_log()?;
    Some(bytes)
}

pub fn read_text(dir: &Dir, path: &str) -> Option<String> {
    String::from_utf8(read(dir, path)?).or_log()
}

pub fn as_id(text: &str) -> Option<String> {
    let text = text.trim();
    let is_id = matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id.then(|| text.into())
}

/// Parses lines of an object and a name, as git packs refs.
pub fn parse(text: &str) -> Refs {
    let parse = |line: &str| {
        let (id, name) = line.split_once(' ')?;
        Some((name.into(), as_id(id)?))
    };
    text.lines().filter_map(parse).collect()
}

/// Returns the object of one ref, if it has been written since it was lent.
pub fn read_loose(dir: &Dir, name: &str) -> Option<String> {
    as_id(&read_text(dir, name)?)
}

/// Returns every ref, with `HEAD`, each entry of the stash, and each detached `HEAD` that was left.
pub fn read_all(dir: &Dir) -> Refs {
    let mut refs = parse(&read_text(dir, "packed-refs").unwrap_or_default());
    add_loose(dir, "refs", &mut refs);
    let head = read_text(dir, "HEAD").unwrap_or_default();
    let commit = match head.trim().strip_prefix("ref: ") {
        Some(branch) => refs.get(branch).cloned(),
        None => as_id(&head),
    };
    refs.extend(commit.map(|commit| ("HEAD".into(), commit)));
    let stashes = read_text(dir, "logs/refs/stash").unwrap_or_default();
    for (number, line) in stashes.lines().enumerate() {
        let id = line.split(' ').nth(1).and_then(as_id);
        refs.extend(id.map(|id| (format!("refs/stash-{number}"), id)));
    }
    let log = read_text(dir, "logs/HEAD").unwrap_or_default();
    for (number, line) in log.lines().enumerate() {
        let left = line
            .split_once("\tcheckout: moving from ")
            .and_then(|(_, names)| as_id(names.split(' ').next()?));
        let last = line.split(' ').next().and_then(as_id);
        refs.extend(left.and(last).map(|id| (format!("detached-{number}"), id)));
    }
    refs
}

/// Returns the commits that were made inside, as its log has them.
pub fn visited(dir: &Dir) -> Vec<String> {
    let log = read_text(dir, "logs/HEAD").unwrap_or_default();
    let commits = log.lines().filter(|line| line.contains("\tcommit"));
    commits
        .filter_map(|line| as_id(line.split(' ').nth(1)?))
        .collect()
}

fn add_loose(dir: &Dir, below: &str, refs: &mut Refs) {
    for entry in dir.read_dir(below).into_iter().flatten().flatten() {
        let name = format!("{below}/{}", entry.file_name().display());
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            refs.extend(read_loose(dir, &name).map(|id| (name, id)));
        } else if name.matches('/').count() < DEPTH_LIMIT {
            add_loose(dir, &name, refs);
        }
    }
}
