//! Reading, locking and replacing files so that a crash or a rival writer loses nothing.

mod lock;
mod read;
mod stamp;
mod write;

pub use lock::{Lock, Locks};
pub use read::{check_version, open_regular, parse_json, read_bytes, read_json, read_tail, read_text};
use sha2::{Digest, Sha256};
pub use stamp::Stamp;
pub use write::{
    Kind, append, copy_writable, create_private_dir, ensure_real_dir, remove_file, remove_tree, replace, replace_with,
    write_json,
};

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A short file name that stands for a path.
pub fn path_key(path: &std::path::Path) -> String {
    sha256(path.as_os_str().as_encoded_bytes())[..24].into()
}
