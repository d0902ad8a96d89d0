//! Finds what a sandbox must be able to read for the programs on `PATH` to work.
//!
//! A `bin` directory's parent may hold anything, as `~/.cargo` holds a token. So only its usual
//! siblings are shown, and the directories of the version managers that are known.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::backend::SYSTEM;
use crate::logging::OrLog;
use crate::storage::fence;

/// What programs in a `bin` or `shims` directory keep beside it.
const SIBLINGS: [&str; 10] = [
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "pyvenv.cfg",
    "versions",
    "version",
    "installs",
    "plugins",
];
/// A JDK and Go keep more, and are known by these.
const WHOLE_KITS: [&str; 2] = ["jmods", "pkg/tool"];
/// These are below the home, unless the variable names another place.
pub const MANAGERS: [(&str, &str); 9] = [
    (".rustup", "RUSTUP_HOME"),
    (".pyenv", "PYENV_ROOT"),
    (".rbenv", "RBENV_ROOT"),
    (".asdf", "ASDF_DATA_DIR"),
    (".tool-versions", "ASDF_DEFAULT_TOOL_VERSIONS_FILENAME"),
    (".volta", "VOLTA_HOME"),
    (".local/share/mise", "MISE_DATA_DIR"),
    (".local/share/uv/python", "UV_PYTHON_INSTALL_DIR"),
    (".cache/node/corepack", "COREPACK_HOME"),
];
const LINK_DEPTH: usize = 10;

struct Search {
    home: PathBuf,
    /// Nothing that holds one of these is shown.
    private: Vec<PathBuf>,
    found: BTreeSet<PathBuf>,
}

pub fn find(path: &OsStr, program: &Path) -> Vec<PathBuf> {
    let home = dirs::home_dir().unwrap_or_default();
    let own = crate::config::Dirs::find()
        .or_log()
        .map(|dirs| [dirs.config, dirs.data, dirs.cache]);
    let mut search = Search {
        private: own
            .into_iter()
            .flatten()
            .chain([home.clone(), home.join(".local/share"), "/tmp".into()])
            .collect(),
        home,
        found: BTreeSet::new(),
    };
    for (usual, variable) in MANAGERS {
        search.add(
            search
                .home
                .join(std::env::var_os(variable).unwrap_or(usual.into())),
        );
    }
    for dir in std::env::split_paths(path) {
        search.add_programs(&dir);
    }
    if program.is_absolute() && search.is_foreign(program) {
        search.add_program(program);
    }
    let is_outermost = |path: &&PathBuf| {
        !path
            .ancestors()
            .skip(1)
            .any(|above| search.found.contains(above))
    };
    search.found.iter().filter(is_outermost).cloned().collect()
}

impl Search {
    /// Tells whether a path is neither the system's nor a place where links could be planted.
    fn is_foreign(&self, path: &Path) -> bool {
        path.is_absolute()
            && !SYSTEM.iter().any(|dir| path.starts_with(dir))
            && fence::writable_around(path).is_ok_and(|area| area.is_none())
    }

    fn add(&mut self, path: PathBuf) {
        let is_safe = |real: PathBuf| {
            !self
                .private
                .iter()
                .any(|dir| dir.starts_with(&path) || dir.starts_with(&real))
        };
        if self.is_foreign(&path) && dunce::canonicalize(&path).is_ok_and(is_safe) {
            self.found.insert(path);
        }
    }

    fn add_programs(&mut self, dir: &Path) {
        // Links that lead out of /usr/local/bin are common, and the rest of the system is large.
        let is_local = dir == Path::new("/usr/local/bin");
        if !is_local
            && (!self.is_foreign(dir) || self.private.iter().any(|own| own.starts_with(dir)))
        {
            return;
        }
        self.add_kit(dir);
        for entry in dir.read_dir().into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.add_program(&entry.path());
            }
        }
    }

    fn add_kit(&mut self, bin: &Path) {
        if self.found.contains(bin) {
            return;
        }
        self.add(bin.into());
        let is_usual = bin.ends_with("bin") || bin.ends_with("shims");
        let Some(prefix) = bin
            .parent()
            .filter(|prefix| is_usual && *prefix != self.home)
        else {
            return;
        };
        if WHOLE_KITS.iter().any(|sign| prefix.join(sign).exists()) {
            self.add(prefix.into());
        }
        for name in SIBLINGS {
            self.add(prefix.join(name));
        }
    }

    /// Adds a program, and each step by which a link leads to it.
    fn add_program(&mut self, program: &Path) {
        let next = |link: &PathBuf| {
            let target = link
                .with_file_name("")
                .join(std::fs::read_link(link).or_log()?);
            // Inside, it is looked for as the link spells it, unless that goes up.
            let real = dunce::canonicalize(target.parent()?)
                .or_log()?
                .join(target.file_name()?);
            let is_plain = !target
                .components()
                .any(|part| part == std::path::Component::ParentDir);
            Some(if is_plain { target } else { real })
        };
        for step in std::iter::successors(Some(program.to_path_buf()), next).take(LINK_DEPTH) {
            if fence::writable_around(&step).is_ok_and(|area| area.is_some()) {
                return;
            }
            let modules = step
                .ancestors()
                .filter(|dir| dir.ends_with("node_modules"))
                .last();
            match (modules, step.parent().filter(|dir| dir.ends_with("bin"))) {
                (Some(modules), _) => self.add(modules.into()),
                (None, Some(bin)) => self.add_kit(bin),
                (None, None) if which::which(&step).is_ok() => self.add(step),
                (None, None) => {}
            }
        }
    }
}
