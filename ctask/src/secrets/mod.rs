//! The secrets in a scheduled run's env file, which nothing that outlasts the run may keep.
//!
//! They are masked once, where text enters ctask: an agent's events and output, what git, a check
//! or a plugin prints, and what is added to tasks and memory. Nothing further in needs to think of
//! them.

pub mod env_file;
mod recognize;
mod shapes;
mod stream;

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

pub use recognize::is_secret;
use serde::{Deserialize, Serialize};
pub use stream::Masker;

use crate::logging::OrLog;
use crate::storage::Stamp;

/// Holds the names of the env file's variables, for every ctask process of the run.
pub const NAMES_VARIABLE: &str = "CTASK_SCHEDULE_PRIVATE";
/// Holds the env file's path.
pub const FILE_VARIABLE: &str = "CTASK_SCHEDULE_ENV_FILE";

static KNOWN: LazyLock<RwLock<Arc<Secrets>>> = LazyLock::new(|| {
    let with_value = |name: String| std::env::var(&name).or_log().map(|value| (name, value));
    let from_file =
        std::env::var_os(FILE_VARIABLE).and_then(|path| env_file::read(path.as_ref()).or_log());
    // The file may have been changed since the run began.
    let inherited = private_variables().into_iter().filter_map(with_value);
    RwLock::new(Secrets::among(inherited.chain(from_file.unwrap_or_default())).into())
});

pub fn private_variables() -> Vec<String> {
    let names = std::env::var(NAMES_VARIABLE).or_log().unwrap_or_default();
    names.split_whitespace().map(String::from).collect()
}

/// Returns the secrets that this process knows of. There are none outside a scheduled run.
pub fn known() -> Arc<Secrets> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Adds the secrets in these variables to the known ones.
pub fn learn(variables: Vec<(String, String)>) {
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    let mut all = Secrets::among(variables);
    all.0.extend(known.0.iter().cloned());
    *known = all.into();
}

/// Replaces each byte of every known secret with `*`.
pub fn masked(text: impl Into<String>) -> String {
    let text = text.into();
    let secrets = known();
    if secrets.is_empty() {
        return text;
    }
    let mut bytes = text.into_bytes();
    secrets.mask(&mut bytes);
    String::from_utf8_lossy(&bytes).into()
}

/// Reads to the end, and returns the last `length` bytes, masked.
pub fn masked_tail(mut reader: impl Read, length: usize) -> io::Result<String> {
    let mut masker = Masker::new(known());
    let mut tail = Vec::new();
    let mut chunk = vec![0; 1 << 16];
    loop {
        let count = reader.read(&mut chunk)?;
        tail.extend(masker.next(&chunk[..count]));
        // Cutting it only now and then keeps the copying in proportion to what is read.
        if count == 0 || tail.len() > 2 * length {
            tail.drain(..tail.len().saturating_sub(length));
        }
        if count == 0 {
            return Ok(String::from_utf8_lossy(&tail).into());
        }
    }
}

/// The env file that some work began with. A process outside the run, such as one that carries the
/// work on after a crash, learns the secrets from it.
#[derive(Clone, Deserialize, Serialize)]
pub struct KeyFile {
    path: PathBuf,
    stamp: Option<Stamp>,
}

impl KeyFile {
    pub fn at(path: PathBuf) -> Self {
        let stamp = path.metadata().or_log().as_ref().map(Stamp::of);
        Self { path, stamp }
    }

    pub fn of_this_run() -> Option<Self> {
        std::env::var_os(FILE_VARIABLE).map(|path| Self::at(path.into()))
    }

    pub fn path(&self) -> &std::path::Path {
        &self.path
    }

    /// Adds the file's secrets to the known ones.
    pub fn learn(&self) {
        learn(env_file::read(&self.path).or_log().unwrap_or_default());
    }

    /// If it has, the work may hold secrets that can no longer be learned.
    pub fn has_changed(&self) -> bool {
        Self::at(self.path.clone()).stamp != self.stamp
    }
}

#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
struct Secret {
    variable: String,
    text: String,
}

pub struct Secrets(BTreeSet<Secret>);

impl Secrets {
    pub fn among(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut secrets = BTreeSet::new();
        for (variable, value) in variables {
            for text in recognize::secrets_in(&variable, &value) {
                let variable = variable.clone();
                secrets.insert(Secret { variable, text });
            }
        }
        Self(secrets)
    }

    /// Returns the known secrets, with those in this process's variables and in `others`.
    pub fn in_reach(others: impl IntoIterator<Item = (String, String)>) -> Self {
        let own = std::env::vars_os().map(|(name, value)| {
            (
                name.to_string_lossy().into(),
                value.to_string_lossy().into(),
            )
        });
        let mut secrets = Self::among(own.chain(others));
        secrets.0.extend(known().0.iter().cloned());
        secrets
    }

    /// Masks these secrets, and anything else that looks like one.
    pub fn scrub(&self, text: &str) -> String {
        let mut bytes = Vec::from(text);
        self.mask(&mut bytes);
        shapes::mask_shapes(&String::from_utf8_lossy(&bytes))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Reads to the end, and returns a variable's name for each time that its secret appears.
    pub fn find_in(&self, mut reader: impl Read) -> io::Result<Vec<&str>> {
        let longest = self.0.iter().map(|secret| secret.text.len()).max();
        let mut found = Vec::new();
        let mut window = Vec::new();
        loop {
            let seen = window.len();
            if reader.by_ref().take(1 << 20).read_to_end(&mut window)? == 0 {
                return Ok(found);
            }
            let new = self.matches(&window).filter(|(_, place)| place.end > seen);
            found.extend(new.map(|(secret, _)| secret.variable.as_str()));
            window.drain(..window.len().saturating_sub(longest.unwrap_or(0)));
        }
    }

    fn matches<'a>(&'a self, bytes: &[u8]) -> impl Iterator<Item = (&'a Secret, Range<usize>)> {
        let mut matches = Vec::new();
        for secret in &self.0 {
            let finder = memchr::memmem::Finder::new(&secret.text);
            let mut from = 0;
            while let Some(offset) = finder.find(&bytes[from..]) {
                let start = from + offset;
                matches.push((secret, start..start + secret.text.len()));
                from = start + 1;
            }
        }
        matches.into_iter()
    }

    /// Every match is found before any is masked, because one secret may begin with another.
    pub fn mask(&self, bytes: &mut [u8]) {
        let places: Vec<_> = self.matches(bytes).map(|(_, place)| place).collect();
        for place in places {
            bytes[place].fill(b'*');
        }
    }
}
