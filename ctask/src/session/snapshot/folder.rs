//! Stores the files of one directory compactly, because a session holds two snapshots and each may
//! list a million files.

use std::hash::{Hash, Hasher};

use chrono::{DateTime, Utc};

#[derive(Default)]
pub struct Folder {
    /// The path from the top of the site, which is either empty or ends in a slash.
    pub path: String,
    /// The file names joined together. Each ends in a slash, which no name can hold.
    names: String,
    entries: Vec<PackedFile>,
}

struct PackedFile {
    name_start: u32,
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
        Self {
            path,
            ..Self::default()
        }
    }

    pub fn add(&mut self, name: &str, size: u64, mtime: DateTime<Utc>) {
        self.entries.push(PackedFile {
            name_start: self.names.len() as u32,
            size,
            mtime,
        });
        self.names.extend([name, "/"]);
    }

    /// Sorts the files by name, once all have been added. Returns `None` if there are no files.
    pub fn finish(mut self) -> Option<Self> {
        self.entries
            .sort_by_cached_key(|entry| entry.name(&self.names));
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

/// The hash does not depend on the order in which the files were added.
impl Hash for Folder {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.path, self.entries.len()).hash(hasher);
        self.files()
            .for_each(|file| (file.name, file.size, file.mtime).hash(hasher));
    }
}

impl PackedFile {
    fn name<'a>(&self, names: &'a str) -> &'a str {
        names[self.name_start as usize..]
            .split('/')
            .next()
            .unwrap_or_default()
    }
}

impl File<'_> {
    pub fn path(&self) -> String {
        [self.folder, self.name].concat()
    }
}
