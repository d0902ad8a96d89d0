//! Hashes and compiles a plugin only when its file has changed.
//!
//! Compiled code that someone has tampered with could escape the sandbox, so the cache directory is
//! never trusted. An index in the data directory says what ctask put there, and anything else is
//! compiled again.

use serde_json::value::RawValue;
use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use wasmtime::component::Component;

use super::bundled::Bundled;
use super::compile::{ENGINE, FILE_LIMIT, compile};
use super::manifest::{API_VERSION, Hook, Manifest};
use super::sandbox;
use crate::config::Dirs;
use crate::event;
use crate::logging::OrLog;
use crate::storage::{self, Kind, Stamp};

const VERSION: u32 = 1;
const CODE_LIMIT: u64 = 1 << 30;
/// How long after compiling the code of an unused plugin is kept. Another installed version of
/// ctask may still be using it.
const KEEP_UNUSED: TimeDelta = TimeDelta::days(30);

/// The loaded code, keyed by the hash of the plugin's file. It is kept until the process ends,
/// since unloading code takes a good part of the time that running it does.
static LOADED: Mutex<BTreeMap<String, Component>> = Mutex::new(BTreeMap::new());

static ENGINE_HASH: LazyLock<u64> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    ENGINE.precompile_compatibility_hash().hash(&mut hasher);
    hasher.finish()
});

#[derive(Clone)]
pub enum Source {
    Bundled(&'static Bundled),
    File(PathBuf),
}

#[derive(Default, Deserialize, Serialize)]
struct Index {
    /// The stamp and hash of each plugin file, keyed by its path.
    sources: BTreeMap<String, Digest>,
    /// The compiled plugins, keyed by the hash of the plugin's file.
    plugins: BTreeMap<String, Known>,
    /// The paths at which a file that could hold commits without a grant has been replaced.
    #[serde(default)]
    former_guards: BTreeSet<String>,
}

#[derive(Clone, Deserialize, Serialize)]
struct Digest {
    stamp: Stamp,
    sha256: String,
}

#[derive(Deserialize, Serialize)]
struct Known {
    /// What the plugin said of itself to each version of the API, since an older one sees fewer
    /// hooks. There is none if it failed to describe itself. Only the one in use is parsed.
    #[serde(default)]
    manifests: BTreeMap<String, Box<RawValue>>,
    compiled_at: DateTime<Utc>,
    /// The compiled files in the cache directory, keyed by name. There is one for each engine
    /// version and processor.
    code: BTreeMap<String, Digest>,
}

impl Known {
    fn manifest(&self) -> Option<Manifest> {
        serde_json::from_str(self.manifests.get(&api_version())?.get()).or_log()
    }
}

fn api_version() -> String {
    format!("{}.{}", API_VERSION.0, API_VERSION.1)
}

impl Index {
    fn known(&mut self, sha256: &str) -> &mut Known {
        let blank = || Known {
            manifests: BTreeMap::new(),
            compiled_at: Utc::now(),
            code: BTreeMap::new(),
        };
        self.plugins.entry(sha256.into()).or_insert_with(blank)
    }
}

pub struct Cache {
    dirs: Dirs,
    index: OnceCell<RefCell<Index>>,
}

impl Cache {
    pub fn new(dirs: &Dirs) -> Self {
        Self {
            dirs: dirs.clone(),
            index: OnceCell::new(),
        }
    }

    pub fn sha256(&self, source: &Source) -> Result<String> {
        let path = match source {
            Source::Bundled(bundled) => return Ok(bundled.sha256().into()),
            Source::File(path) => path,
        };
        let key = path.to_string_lossy().into_owned();
        let stamp = Stamp::of(&fs_err::metadata(path)?);
        if let Some(known) = self
            .index()
            .borrow()
            .sources
            .get(&key)
            .filter(|known| known.stamp == stamp)
        {
            return Ok(known.sha256.clone());
        }
        let digest = Digest {
            stamp,
            sha256: storage::sha256(read_plugin(path)?),
        };
        self.record(|index| {
            let replaced = index.sources.insert(key.clone(), digest.clone());
            let manifest = replaced.and_then(|old| index.plugins.get(&old.sha256)?.manifest());
            if manifest.is_some_and(|old| {
                old.hooks.contains(&Hook::Finalize) && old.permissions.is_empty()
            }) {
                index.former_guards.insert(key.clone());
            }
        });
        Ok(digest.sha256)
    }

    pub fn was_guard(&self, file: &Path) -> bool {
        self.index()
            .borrow()
            .former_guards
            .contains(&*file.to_string_lossy())
    }

    pub fn manifest(&self, sha256: &str) -> Option<Manifest> {
        self.index()
            .borrow()
            .plugins
            .get(sha256)
            .and_then(Known::manifest)
    }

    /// Returns the compiled code of exactly the file whose hash is `sha256`. After this succeeds,
    /// the plugin's manifest is in the index.
    pub fn code(&self, name: &str, source: &Source, sha256: &str) -> Result<Component> {
        let loaded = || LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(code) = loaded()
            .get(sha256)
            .filter(|_| self.manifest(sha256).is_some())
        {
            return Ok(code.clone());
        }
        let code = self.load_or_compile(name, source, sha256)?;
        if self.manifest(sha256).is_none() {
            let manifest = serde_json::value::to_raw_value(&sandbox::describe(&code)?)?;
            self.record(|index| {
                index
                    .known(sha256)
                    .manifests
                    .insert(api_version(), manifest.clone());
            });
        }
        loaded().insert(sha256.into(), code.clone());
        Ok(code)
    }

    fn load_or_compile(&self, name: &str, source: &Source, sha256: &str) -> Result<Component> {
        let file_name = format!("{sha256}-{:016x}.cwasm", *ENGINE_HASH);
        if let Some(code) = self.load(sha256, &file_name) {
            return Ok(code);
        }
        // One process compiles while the others wait. If locking fails, each process compiles for
        // itself, which is slower but still correct.
        let lock = self.dirs.locks().acquire(&self.code_dir().join(&file_name));
        if lock.is_ok() {
            self.index().replace(self.read_index());
        }
        if let Some(code) = self.load(sha256, &file_name) {
            return Ok(code);
        }

        let wasm = match source {
            Source::Bundled(bundled) => bundled.wasm.to_vec(),
            Source::File(path) => read_plugin(path)?,
        };
        ensure!(
            storage::sha256(&wasm) == sha256,
            "its file changed while in use"
        );
        let code =
            event::with_progress(format!("compiling plugin {name}, once"), || compile(&wasm))?;
        // A failure to write the cache is ignored, because it only costs time.
        let saved = self.save(&code, &file_name).or_log();
        self.record(|index| {
            index
                .known(sha256)
                .code
                .extend(saved.clone().map(|digest| (file_name.clone(), digest)));
            self.prune(index);
        });
        Ok(code)
    }

    fn load(&self, sha256: &str, file_name: &str) -> Option<Component> {
        let written = self
            .index()
            .borrow()
            .plugins
            .get(sha256)?
            .code
            .get(file_name)?
            .clone();
        let path = self.code_dir().join(file_name);
        let stamp = Stamp::of(&path.metadata().or_log()?);
        if stamp == written.stamp {
            // SAFETY: the stamp shows that this is the file that `save` wrote, untouched, and ctask
            // only ever replaces such files by renaming, so the mapping cannot change.
            return unsafe { Component::deserialize_file(&ENGINE, path) }.or_log();
        }
        let bytes = storage::read_bytes(&path, CODE_LIMIT).or_log()??;
        if storage::sha256(&bytes) != written.sha256 {
            return None;
        }
        self.record(|index| {
            if let Some(known) = index.plugins.get_mut(sha256) {
                known.code.insert(
                    file_name.into(),
                    Digest {
                        stamp: stamp.clone(),
                        ..written.clone()
                    },
                );
            }
        });
        // SAFETY: the hash shows that these are the bytes that `save` wrote.
        unsafe { Component::deserialize(&ENGINE, bytes) }.or_log()
    }

    fn save(&self, code: &Component, file_name: &str) -> Result<Digest> {
        let path = self.code_dir().join(file_name);
        let bytes = code.serialize()?;
        storage::create_private_dir(&self.code_dir())?;
        // The file is synced, because a power cut could otherwise leave the right stamp on the
        // wrong bytes.
        storage::replace(&path, Kind::Record, &bytes)?;
        Ok(Digest {
            stamp: Stamp::of(&path.metadata()?),
            sha256: storage::sha256(bytes),
        })
    }

    fn prune(&self, index: &mut Index) {
        index.sources.retain(|path, _| Path::new(path).exists());
        index.former_guards.retain(|path| Path::new(path).exists());
        let bundled = super::bundled::ALL.iter().map(Bundled::sha256);
        let in_use: Vec<_> = index
            .sources
            .values()
            .map(|source| source.sha256.as_str())
            .chain(bundled.map(|sum| sum as &str))
            .collect();
        let unused = |sha256: &String, known: &mut Known| {
            !in_use.contains(&sha256.as_str()) && Utc::now() - known.compiled_at > KEEP_UNUSED
        };
        for file_name in index
            .plugins
            .extract_if(.., unused)
            .flat_map(|(_, known)| known.code.into_keys())
        {
            storage::remove_file(&self.code_dir().join(file_name)).or_log();
        }
    }

    /// Changes the index in memory and, if it can, on disk.
    fn record(&self, change: impl Fn(&mut Index)) {
        change(&mut self.index().borrow_mut());
        if let Ok(_lock) = self.dirs.locks().acquire(&self.index_path()) {
            let mut latest = self.read_index();
            change(&mut latest);
            storage::write_json(&self.index_path(), Kind::Private, VERSION, &latest).or_log();
        }
    }

    fn index(&self) -> &RefCell<Index> {
        self.index.get_or_init(|| self.read_index().into())
    }

    /// Reads the index. A damaged index is treated as empty, and so gets rebuilt.
    fn read_index(&self) -> Index {
        storage::read_json(&self.index_path(), VERSION)
            .or_log()
            .flatten()
            .unwrap_or_default()
    }

    fn index_path(&self) -> PathBuf {
        self.dirs.data.join("plugin-index.json")
    }

    fn code_dir(&self) -> PathBuf {
        self.dirs.cache.join("plugins")
    }
}

pub fn read_plugin(path: &Path) -> Result<Vec<u8>> {
    storage::read_bytes(path, FILE_LIMIT)?
        .with_context(|| format!("{} does not exist", path.display()))
}
