//! Reads and writes a snapshot's files as a JSON list, without holding the whole list in memory.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::folder::Folder;

pub fn write_files<S: Serializer>(folders: &[Folder], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Listed {
        path: String,
        size: u64,
        mtime: String,
    }
    let listed = folders.iter().flat_map(Folder::files).map(|file| Listed {
        path: [file.folder, file.name].concat(),
        size: file.size,
        mtime: file.mtime.to_rfc3339_opts(SecondsFormat::AutoSi, true),
    });
    serializer.collect_seq(listed)
}

/// Reads a list of files, which may be in any order, into sorted folders.
pub fn read_files<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Folder>, D::Error> {
    deserializer.deserialize_seq(FileList)
}

struct FileList;

impl<'de> Visitor<'de> for FileList {
    type Value = Vec<Folder>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of files")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<Folder>, A::Error> {
        #[derive(Deserialize)]
        struct Listed {
            path: String,
            size: u64,
            mtime: DateTime<Utc>,
        }
        let mut folders = BTreeMap::new();
        while let Some(Listed { path, size, mtime }) = list.next_element()? {
            let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
            folders
                .entry(folder.to_string())
                .or_insert_with(|| Folder::new(folder.into()))
                .add(name, size, mtime);
        }
        Ok(folders.into_values().filter_map(Folder::finish).collect())
    }
}
