//! The files of one directory, packed: a session holds two snapshots, each of which may list a million.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use chrono::{DateTime, Utc};

#[derive(Default)]
pub struct Folder {
    /// From the top of the site: empty, or ending in a slash.
    pub path: String,
    names: String,
    entries: Vec<Entry>,
}

struct Entry {
    name: Range<u32>,
    size: u64,
    mtime: DateTime<Utc>,
}

pub struct File<'a> {
    pub folder: &'a str,
    pub name: &'a str,
    pub size: u64,
    pub mtime: DateTime<Utc>,
}

impl Folder {
    pub fn new(path: String) -> Self {
        Self { path, ..Self::default() }
    }

    pub fn add(&mut self, name: &str, size: u64, mtime: DateTime<Utc>) {
        let start = self.names.len() as u32;
        self.names.push_str(name);
        self.entries.push(Entry { name: start..self.names.len() as u32, size, mtime });
    }

    /// Sorts the files by name, once all have been added. `None` if there are none.
    pub fn finish(mut self) -> Option<Self> {
        self.entries.sort_unstable_by_key(|entry| entry.name(&self.names));
        self.entries.shrink_to_fit();
        self.names.shrink_to_fit();
        (!self.entries.is_empty()).then_some(self)
    }

    pub fn files(&self) -> impl Iterator<Item = File<'_>> {
        self.entries.iter().map(|entry| File {
            folder: &self.path,
            name: entry.name(&self.names),
            size: entry.size,
            mtime: entry.mtime,
        })
    }
}

/// Leaves out the order in which the files were added.
impl Hash for Folder {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.path, self.entries.len()).hash(hasher);
        self.files().for_each(|file| (file.name, file.size, file.mtime).hash(hasher));
    }
}

impl Entry {
    fn name<'a>(&self, names: &'a str) -> &'a str {
        &names[self.name.start as usize..self.name.end as usize]
    }
}

impl File<'_> {
    pub fn path(&self) -> String {
        [self.folder, self.name].concat()
    }
}
