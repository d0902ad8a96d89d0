//! Checks a plan's files against the workspace, then writes all of them or none.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cap_std::fs::{Dir, OpenOptions};

use super::host::{FileChange, Write};
use super::paths;

/// Records who supplied each file of a new workspace.
#[derive(Default)]
pub struct Ledger(BTreeMap<String, SuppliedFile>);

#[derive(Default)]
struct SuppliedFile {
    suppliers: Vec<String>,
    /// Whether the file is a copy of a seed file, so that replacing it loses nothing.
    replaceable: bool,
}

impl Ledger {
    pub fn record(&mut self, path: String, supplier: &str, replaceable: bool) {
        self.0.insert(
            path,
            SuppliedFile {
                suppliers: vec![supplier.into()],
                replaceable,
            },
        );
    }

    /// Returns each path with its suppliers: first the one that wrote it, then any that appended.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.0
            .iter()
            .map(|(path, entry)| (path.as_str(), entry.suppliers.as_slice()))
    }
}

enum Undo {
    RemoveDir(PathBuf),
    RemoveFile(PathBuf),
    Truncate(PathBuf, u64),
    Restore(PathBuf, Vec<u8>),
}

pub fn apply(
    workspace: &Path,
    plugin: &str,
    may_write: bool,
    changes: &[FileChange],
    ledger: &mut Ledger,
) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    // Opening through `Dir` keeps every write inside, even if a link appears after the check.
    let dir = Dir::open_ambient_dir(workspace, cap_std::ambient_authority())?;
    let mut planned = BTreeSet::new();
    for change in changes {
        let is_repeat = !planned.insert(&change.path) && change.write != Write::Append;
        ensure!(!is_repeat, "\"{}\" is in its plan twice", change.path);
        check(&dir, change, may_write, ledger)
            .map_err(|error| anyhow::anyhow!("\"{}\" {error}", change.path))?;
    }

    let mut undos = Vec::new();
    for change in changes {
        if let Err(error) = write(&dir, change, &mut undos) {
            undos
                .into_iter()
                .rev()
                .try_for_each(|step| undo(&dir, step))
                .context("cannot undo a half-applied plan")?;
            return Err(error).with_context(|| format!("cannot write \"{}\"", change.path));
        }
    }
    let supplier = format!("plugin {plugin}");
    for change in changes {
        match ledger
            .0
            .get_mut(&change.path)
            .filter(|_| change.write == Write::Append)
        {
            Some(entry) => {
                entry.replaceable = false;
                entry.suppliers.push(supplier.clone());
            }
            None => ledger.record(change.path.clone(), &supplier, false),
        }
    }
    Ok(())
}

fn check(dir: &Dir, change: &FileChange, may_write: bool, ledger: &Ledger) -> Result<()> {
    let needs_permission = paths::needs_write_permission(&change.path, change.write)?;
    ensure!(
        may_write || !needs_permission,
        "needs the `write` permission, which it did not declare"
    );

    let path = Path::new(&change.path);
    for step in path
        .ancestors()
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
        .skip(1)
    {
        // Every link is refused, since even one that stays in the workspace could lead to `.git`.
        ensure!(
            !dir.symlink_metadata(step)
                .is_ok_and(|found| found.is_symlink()),
            "goes through a link"
        );
    }
    let Ok(existing) = dir.symlink_metadata(path) else {
        return Ok(());
    };
    ensure!(existing.is_file(), "exists and is not a file");
    #[cfg(unix)]
    ensure!(
        cap_std::fs::MetadataExt::nlink(&existing) == 1,
        "is a hard link"
    );
    match ledger.0.get(&change.path) {
        _ if change.write == Write::Append => Ok(()),
        Some(entry) if entry.replaceable && may_write => Ok(()),
        Some(entry) => bail!("was already supplied by {}", entry.suppliers[0]),
        None => bail!("already exists"),
    }
}

fn write(dir: &Dir, change: &FileChange, undos: &mut Vec<Undo>) -> io::Result<()> {
    let path = PathBuf::from(&change.path);
    for parent in path
        .ancestors()
        .skip(1)
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
        .skip(1)
    {
        if !dir.is_dir(parent) {
            dir.create_dir(parent)?;
            undos.push(Undo::RemoveDir(parent.into()));
        }
    }
    let old = if dir.exists(&path) {
        Some(dir.read(&path)?)
    } else {
        None
    };
    let mut options = OpenOptions::new();
    let appends = change.write == Write::Append;
    options
        .write(true)
        .create_new(old.is_none())
        .append(appends)
        .truncate(!appends);
    let mut contents = change.contents.clone();
    let undo = match old {
        None => Undo::RemoveFile(path.clone()),
        Some(old) if appends => {
            if !old.is_empty() && !old.ends_with(b"\n") {
                contents.insert(0, b'\n');
            }
            Undo::Truncate(path.clone(), old.len() as u64)
        }
        Some(old) => Undo::Restore(path.clone(), old),
    };
    if appends && !contents.ends_with(b"\n") {
        contents.push(b'\n');
    }
    let mut file = dir.open_with(&path, &options)?.into_std();
    undos.push(undo);
    #[cfg(unix)]
    if change.write == Write::AddExecutable {
        use std::os::unix::fs::PermissionsExt;
        let mode = file.metadata()?.permissions().mode();
        file.set_permissions(std::fs::Permissions::from_mode(mode | (mode & 0o444) >> 2))?;
    }
    file.write_all(&contents)
}

fn undo(dir: &Dir, step: Undo) -> io::Result<()> {
    match step {
        Undo::RemoveDir(path) => dir.remove_dir(path),
        Undo::RemoveFile(path) => dir.remove_file(path),
        Undo::Truncate(path, length) => dir
            .open_with(path, OpenOptions::new().write(true))?
            .set_len(length),
        Undo::Restore(path, contents) => dir.write(path, contents),
    }
}
