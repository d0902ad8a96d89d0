//! Reads, locks and replaces files so that neither a crash nor a rival writer loses data.

mod copy;
mod database;
pub mod fence;
mod lock;
mod read;
mod stamp;
mod write;

use std::io::BufRead;
use std::path::{Path, PathBuf};

pub use copy::{copy_tree, link_or_copy, move_tree, remove_any, size_of_tree, sync_tree};
pub use database::Database;
pub use lock::{Lock, Locks};
pub use read::{
    check_version, decode, open_regular, parse_json, read_bytes, read_json, read_stdin, read_text,
};
use sha2::{Digest, Sha256};
pub use stamp::{Stamp, changed_at};
pub use write::{
    Kind, append, copy_writable, create_private_dir, ensure_real_dir, remove_file, remove_tree,
    replace, replace_with, write_json,
};

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn sha256_of_file(path: &Path) -> anyhow::Result<String> {
    let mut reader = std::io::BufReader::with_capacity(1 << 16, open_regular(path)?.0);
    let mut hasher = Sha256::new();
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(hex::encode(hasher.finalize()))
}

/// Returns the paths in a directory, sorted. A missing or unreadable directory gives an empty list.
pub fn entries_of(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = dir
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// Returns a short file name that stands for a path.
pub fn path_key(path: &Path) -> String {
    sha256(path.as_os_str().as_encoded_bytes())[..24].into()
}
