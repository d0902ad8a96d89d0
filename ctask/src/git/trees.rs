//! Comparing, merging and committing trees in the object store, without touching a file or a
//! branch.

use anyhow::{Context, Result, bail, ensure};

use super::{Failure, Git, RepoPath};
use crate::logging::OrLog;

const SUBMODULE_MODE: &str = "160000";

pub struct MergedTree {
    pub tree: String,
    pub conflicts: Vec<RepoPath>,
}

/// A change of the commit that a submodule is to be at.
#[derive(Eq, Ord, PartialEq, PartialOrd)]
pub struct Pointer {
    pub path: RepoPath,
    pub old: Option<String>,
    pub new: String,
}

/// What a commit says, apart from its tree and its parents.
pub struct CommitText {
    pub message: String,
    /// These are the name, the address and the date. With `None`, the author is the user, now.
    pub author: Option<[String; 3]>,
}

impl Git {
    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.run(["rev-parse", &format!("{commit}^{{tree}}")])
    }

    /// Returns a file as it would be checked out, or `None` if the commit has no such file.
    pub fn file_at(&self, commit: &str, path: &RepoPath) -> Option<Vec<u8>> {
        let name = std::ffi::OsString::from_iter([
            commit.as_ref(),
            ":".as_ref(),
            path.as_path().as_os_str(),
        ]);
        self.pipe(
            ["cat-file".as_ref(), "--filters".as_ref(), name.as_os_str()],
            b"",
        )
        .or_log()
    }

    /// Returns the paths that differ between two trees, sorted. `kinds` is a diff filter, or empty
    /// for all.
    pub fn changed_between(&self, old: &str, new: &str, kinds: &str) -> Result<Vec<RepoPath>> {
        let filter = format!("--diff-filter={kinds}");
        self.paths([
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            "--ignore-submodules=none",
            &filter,
            old,
            new,
        ])
    }

    /// Returns the submodule pointers that differ between two trees.
    pub fn pointers_between(&self, old: &str, new: &str) -> Result<Vec<Pointer>> {
        Ok(parse_pointers(
            &self.pipe(RAW_DIFF.iter().chain(&[old, new]), b"")?,
        ))
    }

    /// Returns the submodule pointers that these commits set.
    pub fn pointers_set_by(&self, commits: &[String]) -> Result<Vec<Pointer>> {
        let args = RAW_DIFF
            .iter()
            .chain(&["-m", "--root", "--no-commit-id", "--stdin"]);
        Ok(parse_pointers(
            &self.pipe(args, (commits.join("\n") + "\n").as_bytes())?,
        ))
    }

    pub fn merge_trees(&self, ours: &str, theirs: &str) -> Result<MergedTree> {
        const CONFLICTS: i32 = 1;
        const BAD_USAGE: i32 = 129;
        let args = [
            "merge-tree",
            "--write-tree",
            "-z",
            "--name-only",
            "--no-messages",
            ours,
            theirs,
        ];
        let (output, is_clean) = match self
            .pipe(args, b"")
            .map_err(anyhow::Error::downcast::<Failure>)
        {
            Ok(output) => (output, true),
            Err(Ok(failure)) if failure.code == CONFLICTS && !failure.stdout.is_empty() => {
                (failure.stdout, false)
            }
            Err(Ok(failure)) if failure.code == BAD_USAGE => {
                bail!("this git is too old to merge; see `ctask doctor`")
            }
            Err(Ok(failure)) => return Err(failure.into()),
            Err(Err(error)) => return Err(error),
        };
        let mut fields = RepoPath::split(&output).into_iter();
        let tree = fields
            .next()
            .context("git merge-tree printed nothing")?
            .to_string();
        let conflicts: Vec<_> = fields.collect();
        ensure!(
            is_clean || !conflicts.is_empty(),
            "the two rename directories in ways that conflict"
        );
        Ok(MergedTree { tree, conflicts })
    }

    /// Returns a commit with the files of `commit` and these parents. Merging with it treats the
    /// parents' changes as made already, whether or not the files have them.
    pub fn as_if_after(&self, commit: &str, parents: &[&str]) -> Result<String> {
        let mut git = self.clone();
        for name in [
            "GIT_AUTHOR_NAME",
            "GIT_AUTHOR_EMAIL",
            "GIT_COMMITTER_NAME",
            "GIT_COMMITTER_EMAIL",
        ] {
            git = git.with_env(name, "ctask");
        }
        let tree = format!("{commit}^{{tree}}");
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        git.run(
            ["commit-tree", "--no-gpg-sign", "-m", "As if merged", &tree]
                .into_iter()
                .chain(parents),
        )
    }

    /// Returns `tree` with these files in it.
    pub fn put_in_tree<'a>(
        &self,
        tree: &str,
        files: impl IntoIterator<Item = (&'a RepoPath, &'a Vec<u8>)>,
    ) -> Result<String> {
        let scratch = tempfile::tempdir()?;
        let git = self.with_env("GIT_INDEX_FILE", scratch.path().join("index"));
        git.run(["read-tree", "--no-sparse-checkout", tree])?;
        for (path, contents) in files {
            let blob = git.pipe(
                ["hash-object", "-w", "--stdin", &format!("--path={path}")],
                contents,
            )?;
            let entry = format!("100644,{},{path}", String::from_utf8(blob)?.trim());
            git.run(["update-index", "--add", "--cacheinfo", &entry])?;
        }
        git.run(["write-tree"])
    }

    pub fn text_of(&self, commit: &str) -> Result<CommitText> {
        let format = "--format=%an%x00%ae%x00%aI%x00%B";
        let shown = self.run([
            "log",
            "-1",
            "--no-show-signature",
            "--encoding=UTF-8",
            format,
            commit,
            "--",
        ])?;
        let [name, address, date, message] = shown.splitn(4, '\0').collect::<Vec<_>>()[..] else {
            bail!("cannot read the commit {commit}");
        };
        Ok(CommitText {
            message: format!("{message}\n"),
            author: Some([name, address, date].map(String::from)),
        })
    }

    pub fn parents_of(&self, commit: &str) -> Result<Vec<String>> {
        self.lines(["rev-parse", &format!("{commit}^@")])
    }

    /// Makes a commit that is on no branch yet. It is signed if the user signs, and runs no hook.
    pub fn commit_tree(&self, tree: &str, parents: &[&str], text: &CommitText) -> Result<String> {
        let mut git = self.with_hooks();
        let variables = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"];
        for (variable, value) in variables.into_iter().zip(text.author.iter().flatten()) {
            git = git.with_env(variable, value);
        }
        let mut args = vec!["-c", "i18n.commitEncoding=UTF-8", "commit-tree", tree];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        // Unlike `commit`, this command does not read the setting itself.
        if self.run(["config", "--type=bool", "--default=false", "commit.gpgSign"])? == "true" {
            args.push("-S");
        }
        Ok(String::from_utf8(git.pipe(args, text.message.as_bytes())?)?
            .trim()
            .into())
    }
}

const RAW_DIFF: [&str; 6] = [
    "diff-tree",
    "-r",
    "-z",
    "--raw",
    "--no-renames",
    "--ignore-submodules=none",
];

/// Each change is `:OLD-MODE NEW-MODE OLD-ID NEW-ID STATUS`, and then its path.
fn parse_pointers(raw: &[u8]) -> Vec<Pointer> {
    let fields = RepoPath::split(raw);
    let parse = |[header, path]: &[RepoPath; 2]| {
        let header = header.to_string();
        let words: Vec<_> = header.trim_start_matches(':').split(' ').collect();
        let [old_mode, SUBMODULE_MODE, old, new, _] = words[..] else {
            return None;
        };
        Some(Pointer {
            path: path.clone(),
            old: (old_mode == SUBMODULE_MODE).then(|| old.into()),
            new: new.into(),
        })
    };
    let (changes, _) = fields.as_chunks();
    changes.iter().filter_map(parse).collect()
}
