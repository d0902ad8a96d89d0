//! Lists what of the file system a cell has, beyond the system or the image.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::cell::Cell;
use super::git::Loans;
use super::{DOOR, toolchains};
use crate::config::Backend;
use crate::git::Checkout;
use crate::isolation::home::Home;
use crate::isolation::{Errand, Purpose, Zone};
use crate::logging::OrLog;
use crate::storage::{self, fence};

/// The caches of the zone's repository are mounted here.
pub const CACHE: &str = "/run/ctask/cache";

#[derive(Clone, PartialEq)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
    pub is_writable: bool,
}

impl Mount {
    pub fn shown(path: impl AsRef<Path>) -> Self {
        Self::shown_at(&path, &path)
    }

    pub fn shown_at(source: impl AsRef<Path>, target: impl AsRef<Path>) -> Self {
        Self {
            source: source.as_ref().into(),
            target: target.as_ref().into(),
            is_writable: false,
        }
    }

    pub fn writable(self) -> Self {
        Self {
            is_writable: true,
            ..self
        }
    }
}

/// Returns the mounts for running `program` in `dir`, with each before those below it.
pub fn plan(
    zone: &Zone,
    errand: &Errand,
    cell: &Cell,
    loans: &Loans,
    dir: &Path,
    program: &Path,
) -> Result<Vec<Mount>> {
    let widening = &zone.policy.widening;
    let mut outside = Vec::new();
    if zone.policy.backend == Backend::Sandbox {
        let path = errand
            .env
            .get("PATH")
            .map(Into::into)
            .or_else(|| std::env::var_os("PATH"));
        outside.extend(
            toolchains::find(&path.unwrap_or_default(), program)
                .iter()
                .map(Mount::shown),
        );
    }
    outside.extend(widening.read.iter().map(Mount::shown));
    outside.extend(
        widening
            .write
            .iter()
            .map(|path| Mount::shown(path).writable()),
    );
    outside.retain(|mount| mount.source.exists());
    for mount in &outside {
        let is_planted = fence::writable_around(&mount.source)?.is_some()
            && dunce::canonicalize(&mount.source)? != mount.source;
        ensure!(
            !is_planted,
            "{} leads through a link that isolated work could have made",
            mount.source.display()
        );
    }
    link_into_home(zone, &outside)?;

    let cache = zone.cache_dir()?;
    storage::create_private_dir(&cache)?;
    storage::create_private_dir(&zone.shown_dir())?;
    let mut mounts = outside;
    mounts.extend([
        Mount::shown_at(cell.door(), DOOR),
        Mount::shown_at(cache, CACHE).writable(),
        Mount::shown(zone.home()).writable(),
        Mount::shown(zone.shown_dir()),
    ]);
    if errand.purpose == Purpose::Filter {
        let checkout = Checkout::containing(dir).map(|checkout| checkout.root);
        mounts.push(Mount::shown(checkout.unwrap_or(dir.into())));
    } else {
        mounts.push(Mount::shown(&zone.root).writable());
        mounts.extend(loans.mounts(&zone.root)?);
    }
    // Of two mounts in one place, the later one counts.
    mounts.reverse();
    mounts.sort_by(|one, other| one.target.cmp(&other.target));
    mounts.dedup_by(|later, first| later.target == first.target);
    Ok(mounts)
}

/// Programs look for their files under `HOME`, so what is shown of the real home gets a link there.
fn link_into_home(zone: &Zone, mounts: &[Mount]) -> Result<()> {
    let real_home = dirs::home_dir().unwrap_or("/nonexistent".into());
    let home = Home::of(zone)?;
    let mut linked = Vec::<&Path>::new();
    let mut places = Vec::from_iter(
        mounts
            .iter()
            .filter_map(|mount| mount.target.strip_prefix(&real_home).or_log()),
    );
    places.sort();
    for place in places {
        if !linked.iter().any(|above| place.starts_with(above))
            && home.0.symlink_metadata(place).is_err()
        {
            home.make_parents(place)?;
            home.0
                .symlink_contents(real_home.join(place), place)
                .or_log();
        }
        linked.push(place);
    }
    // The system's profile resets `PATH` in a login shell, which some agents use for each command.
    for name in [".profile", ".zprofile"].map(Path::new) {
        if home.0.symlink_metadata(name).is_err() {
            home.write(name, b"export PATH=\"${CTASK_PATH:-$PATH}\"\n", false)
                .or_log();
        }
    }
    Ok(())
}
