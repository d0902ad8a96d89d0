//! Makes a private git directory that looks, from inside, like the real one.

use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use super::operation::{REBASE, STATE};
use super::{Loan, refs};
use crate::git::Git;
use crate::git::wary::Settings;
use crate::isolation::system::GIT_SETTINGS;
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
const OWN_FILES: [&str; 3] = ["COMMIT_EDITMSG", "info/sparse-checkout", "git-crypt"];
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
        cell: &Path,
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
            own_ref: branch
                .clone()
                .or_else(|| branch_in_rebase(&checkout))
                .unwrap_or("HEAD".into()),
            identity: identity_in(&settings),
            followed_to: None,
            had_operation: STATE
                .iter()
                .any(|name| checkout.git_dir.join(name).exists()),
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

        let dir = cell.join("git").join(&loan.place);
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
        storage::remove_file(&loan.lent_index(cell))?;
        if loan.index.exists() {
            storage::link_or_copy(&loan.index, &loan.lent_index(cell))?;
        }
        if let Some((_, hooks)) = settings.iter().rfind(|(key, _)| key == "core.hookspath") {
            loan.shield_hooks(cell, hooks)?;
        }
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
        let own = OWN_FILES
            .iter()
            .chain(&STATE)
            .map(|name| (dir.join(name), git_dir.join(name)));
        let shared = SHARED_FILES.map(|name| (dir.join(name), common_dir.join(name)));
        let index = (dir.join("index"), self.index.clone());
        for (copy, real) in own.chain(shared).chain(split).chain([index]) {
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

    /// Husky keeps hooks in the checkout, where git ignores them. A change to those would show nowhere
    /// and would run later, so the inside gets a copy.
    fn shield_hooks(&mut self, cell: &Path, setting: &str) -> Result<()> {
        let root = &self.checkout.root;
        let hooks: PathBuf = root.join(setting).components().collect();
        let is_ignored = || {
            self.git()
                .run([
                    "check-ignore",
                    "--quiet",
                    "--",
                    &format!("{setting}/pre-commit"),
                ])
                .is_ok()
        };
        let is_users = self.checkout.git_dir == self.checkout.common_dir;
        if !is_users
            || !hooks.starts_with(root)
            || dunce::canonicalize(&hooks).or_log().as_ref() != Some(&hooks)
            || !is_ignored()
        {
            return Ok(());
        }
        let copy = cell.join(format!("hooks-{}", storage::path_key(&hooks)));
        if !copy.exists() {
            storage::copy_tree(&hooks, &copy)?;
        }
        let above = hooks.ancestors().skip(1).take_while(|dir| dir != root);
        self.borrowed
            .extend(above.map(|dir| Mount::shown(dir).writable()));
        self.borrowed.push(Mount::shown_at(copy, &hooks).writable());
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
            } else if let Some(bytes) = storage::read_bytes(&first_target(hook), HOOK_LIMIT)? {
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

/// Gives a repository that is made inside the user's name and address too.
pub fn write_identity(cell: &Path, loan: Option<&Loan>) -> Result<()> {
    let of_user = || identity_in(&Git::at(cell).settings().or_log().unwrap_or_default());
    let identity = loan.map_or_else(of_user, |loan| loan.identity.clone());
    Ok(fs_err::write(
        cell.join("door").join(GIT_SETTINGS),
        as_file(&identity),
    )?)
}

fn identity_in(settings: &Settings) -> Settings {
    let is_wanted = |(key, _): &&(String, _)| {
        ["user.name", "user.email", "init.defaultbranch"].contains(&key.as_str())
    };
    settings.iter().filter(is_wanted).cloned().collect()
}

fn branch_in_rebase(checkout: &KnownCheckout) -> Option<String> {
    let name = std::fs::read_to_string(checkout.git_dir.join(REBASE).join("head-name")).or_log()?;
    name.starts_with("refs/heads/").then(|| name.trim().into())
}

/// Returns where a link of the user's own leads. Any further link may be the agent's, and is left to
/// the fence.
fn first_target(path: &Path) -> PathBuf {
    let mut target = PathBuf::new();
    let spelt =
        std::fs::read_link(path).map_or(path.into(), |link| path.with_file_name("").join(link));
    for part in spelt.components() {
        match part {
            Component::ParentDir => drop(target.pop()),
            _ => target.push(part),
        }
    }
    target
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
