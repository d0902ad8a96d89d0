//! Makes a private git directory that looks, from inside, like the real one.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Loan, refs};
use crate::git::Git;
use crate::git::wary::Settings;
use crate::isolation::system::mounts::Mount;
use crate::logging::OrLog;
use crate::storage::fence::{self, KnownCheckout};
use crate::storage::{self, Stamp};

/// The real objects are mounted below this, read-only.
const BORROWED: &str = "/run/ctask/borrowed";
const HOOK_LIMIT: u64 = 16 << 20;
/// Git follows a chain of borrowed objects this far.
const ALTERNATE_DEPTH: usize = 6;
/// These are copied from the checkout's own git directory.
const OWN_FILES: [&str; 7] = [
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_MODE",
    "SQUASH_MSG",
    "COMMIT_EDITMSG",
    "info/sparse-checkout",
    "git-crypt",
];
/// These are copied from the one that the repository's checkouts share.
const SHARED_FILES: [&str; 3] = ["info/exclude", "info/attributes", "shallow"];
/// Only settings that start with one of these are passed on. Others may hold a credential.
const SETTINGS: &str = "user.name user.email author. committer. core.autocrlf core.eol core.safecrlf core.filemode \
    core.symlinks core.ignorecase core.sparsecheckout core.commentchar core.whitespace core.hookspath core.excludesfile \
    core.attributesfile index.sparse extensions.objectformat init.defaultbranch i18n. filter. merge. diff. hook.";
/// These name files that may be anywhere.
const PATH_SETTINGS: [&str; 3] = ["core.hookspath", "core.excludesfile", "core.attributesfile"];

impl Loan {
    pub(super) fn make(
        checkout: KnownCheckout,
        parent: &Path,
        place: PathBuf,
        hooks_index: Option<&Path>,
    ) -> Result<Self> {
        let git = Git::at(&checkout.root);
        let format = "--format=%(HEAD)%(objectname) %(refname)";
        let (listed, settings) = std::thread::scope(|scope| {
            let settings = scope.spawn(|| git.settings());
            (
                git.lines([
                    "for-each-ref",
                    format,
                    "refs/heads",
                    "refs/tags",
                    "refs/remotes",
                ]),
                settings.join(),
            )
        });
        let settings = settings.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let listed = listed?;
        let packed: String = listed
            .iter()
            .map(|line| format!("{}\n", &line[1..]))
            .collect();
        let current = listed
            .iter()
            .find_map(|line| Some(line.strip_prefix('*')?.split_once(' ')?.1.to_string()));
        let branch = current.or_else(|| Some(format!("refs/heads/{}", git.branch()?)));
        let is_on = |wanted: &str| {
            let last = settings.iter().rfind(|(key, _)| key == wanted);
            last.is_some_and(|(_, value)| {
                ["true", "yes", "on", "1"].contains(&value.to_lowercase().as_str())
            })
        };
        let mut loan = Self {
            place,
            borrowed: Vec::new(),
            refs: refs::parse(&packed),
            own_ref: branch.clone().unwrap_or("HEAD".into()),
            index: hooks_index.map_or(checkout.git_dir.join("index"), PathBuf::from),
            index_stamp: None,
            signs: is_on("commit.gpgsign"),
            is_for_hook: hooks_index.is_some(),
            checkout,
        };
        let head = match branch {
            Some(branch) => format!("ref: {branch}"),
            None => {
                let commit = git.commit_of("HEAD").context("HEAD is no commit")?;
                loan.refs.insert("HEAD".into(), commit.clone());
                commit
            }
        };

        let dir = parent.join(&loan.place);
        for below in ["refs/heads", "objects/info", "info", "hooks"] {
            fs_err::create_dir_all(dir.join(below))?;
        }
        fs_err::write(dir.join("HEAD"), head + "\n")?;
        fs_err::write(dir.join("packed-refs"), packed)?;
        let settings = loan.choose_settings(settings)?;
        fs_err::write(dir.join("config"), as_file(&settings))?;
        let alternates = loan.borrow_objects();
        fs_err::write(dir.join("objects/info/alternates"), alternates)?;
        loan.copy_files(&dir)?;
        loan.copy_hooks(&dir)?;
        Ok(loan)
    }

    fn choose_settings(&mut self, mut settings: Settings) -> Result<Settings> {
        settings.retain(|(key, _)| {
            SETTINGS
                .split_whitespace()
                .any(|start| key.starts_with(start))
        });
        let usual_ignores =
            dirs::config_dir().map(|dir| dir.join("git/ignore").to_string_lossy().into());
        settings.splice(
            ..0,
            usual_ignores.map(|file| ("core.excludesfile".into(), file)),
        );
        for (_, value) in settings
            .iter_mut()
            .filter(|(key, _)| PATH_SETTINGS.contains(&key.as_str()))
        {
            let path = crate::config::expand_home(value.as_ref());
            if path.is_absolute() && path.exists() && fence::writable_around(&path)?.is_none() {
                self.borrowed.push(Mount::shown(&path));
            }
            *value = path.to_string_lossy().into();
        }
        let own = [
            ("core.repositoryformatversion", "1"),
            ("core.bare", "false"),
            ("gc.auto", "0"),
            ("maintenance.auto", "false"),
        ];
        settings.extend(own.map(|(key, value)| (key.into(), value.into())));
        Ok(settings)
    }

    /// Returns the list of the directories, inside, that have the real objects.
    fn borrow_objects(&mut self) -> String {
        let mut dirs = vec![self.checkout.common_dir.join("objects")];
        let mut list = String::new();
        let mut next = 0;
        while let Some(dir) = dirs.get(next).filter(|_| next < ALTERNATE_DEPTH).cloned() {
            let further = std::fs::read_to_string(dir.join("info/alternates"))
                .or_log()
                .unwrap_or_default();
            dirs.extend(
                further
                    .lines()
                    .filter_map(|line| dunce::canonicalize(dir.join(line)).or_log()),
            );
            let target = Path::new(BORROWED).join(storage::path_key(&dir));
            // Git LFS looks for its own objects beside any that git borrows.
            let large = dir.with_file_name("lfs").join("objects");
            self.borrowed.extend(
                large
                    .is_dir()
                    .then(|| Mount::shown_at(large, target.join("lfs/objects"))),
            );
            self.borrowed
                .push(Mount::shown_at(&dir, target.join("objects")));
            // The real list names the further ones by their own paths.
            self.borrowed.extend((next > 0).then(|| Mount::shown(&dir)));
            list += &format!("{}/objects\n", target.display());
            next += 1;
        }
        list
    }

    fn copy_files(&mut self, dir: &Path) -> Result<()> {
        let KnownCheckout {
            git_dir,
            common_dir,
            ..
        } = &self.checkout;
        let is_split_index = |path: &PathBuf| {
            path.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"sharedindex."))
        };
        let split = storage::entries_of(git_dir)
            .into_iter()
            .filter(is_split_index);
        let split = split.map(|path| (dir.join(path.file_name().unwrap_or_default()), path));
        let own = OWN_FILES.map(|name| (dir.join(name), git_dir.join(name)));
        let shared = SHARED_FILES.map(|name| (dir.join(name), common_dir.join(name)));
        let index = (dir.join("index"), self.index.clone());
        for (copy, real) in own.into_iter().chain(shared).chain(split).chain([index]) {
            if real.exists() {
                storage::copy_tree(&real, &copy)?;
            }
        }
        self.index_stamp = dir
            .join("index")
            .metadata()
            .or_log()
            .as_ref()
            .map(Stamp::of);
        Ok(())
    }

    /// A hook is often a link to a script in the user's checkout, which is not there inside.
    fn copy_hooks(&self, dir: &Path) -> Result<()> {
        let hooks = storage::entries_of(&self.checkout.common_dir.join("hooks"));
        for hook in hooks
            .iter()
            .filter(|hook| hook.extension().is_none_or(|kind| kind != "sample"))
        {
            let copy = dir.join("hooks").join(hook.file_name().unwrap_or_default());
            if hook.is_dir() {
                storage::copy_tree(hook, &copy)?;
            } else if let Some(bytes) = storage::read_bytes(hook, HOOK_LIMIT)? {
                fs_err::write(&copy, bytes)?;
                fs_err::set_permissions(
                    copy,
                    PermissionsExt::from_mode(hook.metadata()?.permissions().mode()),
                )?;
            }
        }
        Ok(())
    }
}

fn as_file(settings: &Settings) -> String {
    let quote = |text: &str| {
        format!(
            "\"{}\"",
            text.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n")
        )
    };
    let mut file = String::new();
    for (key, value) in settings {
        let (group, name) = key.rsplit_once('.').unwrap_or_default();
        let heading = match group.split_once('.') {
            Some((section, subsection)) => format!("{section} {}", quote(subsection)),
            None => group.into(),
        };
        file += &format!("[{heading}]\n\t{name} = {}\n", quote(value));
    }
    file
}
