//! A snapshot's files as a JSON list, which is never held in memory whole.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;

use anyhow::Result;
use chrono::{DateTime, SecondsFormat, Utc};
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Folder, Snapshot};

impl Snapshot {
    /// Writes the members of a JSON object, one file to a line. Deriving this would cost as much as the walk.
    pub fn write_members(&self, out: &mut impl Write) -> Result<()> {
        write!(out, "\"captured_at\": {}, \"files\": [", serde_json::to_string(&self.captured_at)?)?;
        let mut path = String::new();
        for (index, file) in self.files().enumerate() {
            path.clear();
            path.extend([file.folder, file.name]);
            out.write_all(if index == 0 { b"\n{\"path\":" } else { b",\n{\"path\":" })?;
            serde_json::to_writer(&mut *out, &path)?;
            out.write_all(b",\"size\":")?;
            serde_json::to_writer(&mut *out, &file.size)?;
            out.write_all(b",\"mtime\":\"")?;
            out.write_all(file.mtime.to_rfc3339_opts(SecondsFormat::AutoSi, true).as_bytes())?;
            out.write_all(b"\"}")?;
        }
        Ok(out.write_all(b"\n]")?)
    }
}

/// Takes the files in any order.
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
            folders.entry(folder.to_string()).or_insert_with(|| Folder::new(folder.into())).add(name, size, mtime);
        }
        Ok(folders.into_values().filter_map(Folder::finish).collect())
    }
}
