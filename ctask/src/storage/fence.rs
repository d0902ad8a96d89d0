//! Knows which directories isolated programs can write to. A link there may lead anywhere, and a
//! repository there may have any command in its settings, so ctask follows neither.
//!
//! This is at the bottom so that every read, every write and every git command can ask it.

use std::io;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result};
use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

use super::{Kind, Lock, Stamp, create_private_dir, parse_json, path_key, write_json};
use crate::logging::OrLog;

const VERSION: u32 = 1;
const LIST_FILE: &str = "fences.json";

static LOCATE: OnceLock<fn() -> Option<PathBuf>> = OnceLock::new();
/// The list as it was last read, and the state of its file then.
static KNOWN: Mutex<Option<(Stamp, Arc<List>)>> = Mutex::new(None);

/// A directory whose programs run in isolation.
#[derive(Clone, Deserialize, Serialize)]
pub struct Fence {
    pub root: PathBuf,
    /// The repositories that were there before anything ran inside. Until then this is `None`.
    pub checkouts: Option<Vec<KnownCheckout>>,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct KnownCheckout {
    pub root: PathBuf,
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
}

#[derive(Default, Deserialize, Serialize)]
struct List {
    fences: Vec<Fence>,
}

/// Says how to find the directory for isolation's own files. It is looked for at each use, because
/// a worker takes over another environment after it has started.
pub fn locate_with(locate: fn() -> Option<PathBuf>) {
    LOCATE.get_or_init(|| locate);
}

pub fn state_dir() -> Result<PathBuf> {
    let found = LOCATE.get().and_then(|locate| locate());
    found.context("cannot find your home directory; set HOME")
}

/// Returns the directory for the settings and the private home that go with the fence at `root`.
pub fn dir_of(root: &Path) -> Result<PathBuf> {
    Ok(state_dir()?.join("places").join(path_key(root)))
}

impl Fence {
    /// Returns the outermost fence around a path. A list that cannot be read is an error, since
    /// going on without it would be unsafe.
    pub fn around(path: &Path) -> Result<Option<Self>> {
        let list = read_list()?;
        let around = list
            .fences
            .iter()
            .filter(|fence| path.starts_with(&fence.root));
        Ok(around.min_by_key(|fence| &fence.root).cloned())
    }

    pub fn all() -> Result<Vec<Self>> {
        Ok(read_list()?.fences.clone())
    }

    /// Replaces the fence at `root` with what `change` makes of it.
    pub fn change(root: &Path, change: impl FnOnce(Option<Self>) -> Option<Self>) -> Result<()> {
        let dir = state_dir()?;
        create_private_dir(&dir)?;
        let _turn = Lock::acquire(&dir.join("fences.lock"), &dir)?;
        let mut fences = Self::all()?;
        let old = fences.extract_if(.., |fence| fence.root == root).next();
        fences.extend(change(old));
        write_json(
            &dir.join(LIST_FILE),
            Kind::Record,
            VERSION,
            &List { fences },
        )
    }

    pub fn knows(&self, root: &Path, git_dir: &Path) -> bool {
        let git_dir = dunce::canonicalize(git_dir).or_log();
        let is_it =
            |known: &KnownCheckout| known.root == root && Some(&known.git_dir) == git_dir.as_ref();
        self.checkouts
            .as_ref()
            .is_none_or(|all| all.iter().any(is_it))
    }
}

fn read_list() -> Result<Arc<List>> {
    let Ok(path) = state_dir().map(|dir| dir.join(LIST_FILE)) else {
        return Ok(Arc::default());
    };
    let Ok(stamp) = path.metadata().map(|metadata| Stamp::of(&metadata)) else {
        return Ok(Arc::default());
    };
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, list)) = known.as_ref().filter(|(old, _)| *old == stamp) {
        return Ok(list.clone());
    }
    let list = Arc::new(parse_json(&fs_err::read_to_string(&path)?, &path, VERSION)?);
    *known = Some((stamp, Arc::clone(&list)));
    Ok(list)
}

/// Returns the directory around `path` that isolated programs can write to, if there is one.
pub fn writable_around(path: &Path) -> Result<Option<PathBuf>> {
    if let Some(fence) = Fence::around(path)? {
        return Ok(Some(fence.root));
    }
    let Ok(places) = state_dir().map(|dir| dir.join("places")) else {
        return Ok(None);
    };
    let is_home = |dir: &&Path| dir.ends_with("home") && dir.ancestors().nth(2) == Some(&places);
    Ok(path.ancestors().find(is_home).map(PathBuf::from))
}

/// A path that stays within its fence, even if a directory on the way is swapped for a link.
pub(super) struct Pinned {
    path: PathBuf,
    parent: Option<Dir>,
}

impl Pinned {
    /// Pins the entry itself, even if it is a link.
    pub fn entry(path: &Path) -> io::Result<Self> {
        Self::new(path, false)
    }

    /// Pins what the path leads to.
    pub fn target(path: &Path) -> io::Result<Self> {
        Self::new(path, true)
    }

    fn new(path: &Path, follows_link: bool) -> io::Result<Self> {
        let unpinned = Self {
            path: path.into(),
            parent: None,
        };
        let Some(area) = writable_around(path).map_err(io::Error::other)? else {
            return Ok(unpinned);
        };
        let dir = Dir::open_ambient_dir(&area, cap_std::ambient_authority())?;
        let mut below = PathBuf::from(path.strip_prefix(&area).map_err(io::Error::other)?);
        if follows_link
            && path != area
            && dir.symlink_metadata(&below).is_ok_and(|it| it.is_symlink())
        {
            below = dir.canonicalize(&below).map_err(explain)?;
        }
        let (Some(parent), Some(name)) = (below.parent(), below.file_name()) else {
            return Ok(unpinned);
        };
        let parent = dir.open_dir(Path::new(".").join(parent)).map_err(explain)?;
        Ok(Self {
            path: path_of(&parent)?.join(name),
            parent: Some(parent),
        })
    }

    pub fn is_fenced(&self) -> bool {
        self.parent.is_some()
    }
}

impl Deref for Pinned {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

/// Returns a path that names an open directory, wherever that is now.
#[cfg(target_os = "linux")]
pub fn path_of(dir: &impl std::os::fd::AsRawFd) -> io::Result<PathBuf> {
    Ok(format!("/proc/self/fd/{}", dir.as_raw_fd()).into())
}

#[cfg(not(target_os = "linux"))]
fn path_of(_dir: &Dir) -> io::Result<PathBuf> {
    Err(io::Error::other(
        "it is isolated, which works only on Linux",
    ))
}

/// The library reports an escape as a refusal that did not come from the system.
fn explain(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::PermissionDenied && error.raw_os_error().is_none() {
        io::Error::other("a link leads out of the isolated directory, so it is not followed")
    } else {
        error
    }
}
