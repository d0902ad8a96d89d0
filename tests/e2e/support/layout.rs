//! The shapes that people's repositories have.

use super::Sandbox;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Plain,
    /// The project is itself a submodule of another repository.
    Submodule,
    SeparateGitDir,
    LinkedGitDir,
    /// A bare repository has worktrees beside it.
    Bare,
    /// The same, with the bare repository called `.git`.
    BareCalledGit,
    Sparse,
    Shallow,
    Reftable,
    Lfs,
    GitCrypt,
    /// Every setting that changes what git prints or does by default is unusual.
    OddSettings,
}

const ORIGIN: &str = r#"
    git config --global protocol.file.allow always
    git init -q origin; cd origin; mkdir src far
    echo shared >src/shared; echo far >far/away; printf '.env\nresults/\n' >.gitignore; echo .env >.worktreeinclude"#;
const SUBMODULE: &str = "git init -q ../lib; echo lib >../lib/README; git -C ../lib add .; git -C ../lib commit -qm Start
    git submodule -q add ~/lib lib";
const ODD_SETTINGS: &str = "grep.patternType=fixed status.showUntrackedFiles=no status.relativePaths=false diff.noprefix=true \
    diff.renames=copies diff.ignoreSubmodules=all diff.relative=true log.showSignature=true log.decorate=full log.follow=true \
    merge.ff=false merge.autoStash=true rebase.autoStash=true core.abbrev=12 core.quotePath=true \
    commit.cleanup=strip commit.verbose=true core.commentChar=T branch.autoSetupMerge=always fetch.prune=true";

impl Layout {
    pub const ALL: [Self; 12] = [
        Self::Plain,
        Self::Submodule,
        Self::SeparateGitDir,
        Self::LinkedGitDir,
        Self::Bare,
        Self::BareCalledGit,
        Self::Sparse,
        Self::Shallow,
        Self::Reftable,
        Self::Lfs,
        Self::GitCrypt,
        Self::OddSettings,
    ];

    /// Makes a checkout of `main` in this layout, and has the sandbox's commands run there. It has
    /// `src/shared`, ignores `.env` and `results/`, and may have the submodule `lib`.
    pub fn build(self, sandbox: &mut Sandbox, has_submodule: bool) {
        let submodule = if has_submodule { SUBMODULE } else { "" };
        sandbox.out(&format!("{ORIGIN}\n{submodule}\ngit add .; git commit -qm Start; git commit -qm Start --allow-empty"));
        let (dir, script) = self.recipe(sandbox);
        sandbox.out(&script);
        sandbox.cwd = dir.into();
        if has_submodule {
            sandbox.out("git submodule -q update --init");
        }
    }

    fn recipe(self, sandbox: &Sandbox) -> (&'static str, String) {
        let cloned = |then: &str| ("repo", format!("git clone -q origin repo; cd repo; {then}"));
        let filtered = |set_up: &str| {
            cloned(&format!(
                "{set_up}; echo big >src/data.bin; git add .; git commit -qm Layout"
            ))
        };
        // Git has had reftable since 2.45.
        let has_reftable = || {
            sandbox
                .sh("git init -q --ref-format=reftable ~/tmp/probe")
                .code
                == Some(0)
        };
        match self {
            Self::Reftable if has_reftable() => ("repo", "git clone -q --ref-format=reftable origin repo".into()),
            Self::Plain | Self::Reftable => cloned("true"),
            Self::Submodule => ("outer/repo", "git init -q outer; cd outer; git submodule -q add ~/origin repo; git commit -qm Start".into()),
            Self::SeparateGitDir => ("repo", "git clone -q --separate-git-dir elsewhere.git origin repo".into()),
            Self::LinkedGitDir => cloned("mv .git .git.nosync; ln -s .git.nosync .git; echo .git.nosync >>.git/info/exclude"),
            Self::Bare => ("repo", "git clone -q --bare origin store; git -C store worktree add -q ../repo main".into()),
            Self::BareCalledGit => ("top/repo", "git clone -q --bare origin top/.git; git -C top worktree add -q repo main".into()),
            Self::Sparse => cloned("git sparse-checkout set --skip-checks src lib"),
            Self::Shallow => ("repo", "git clone -q --depth 1 file://$HOME/origin repo".into()),
            Self::Lfs => filtered("git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null"),
            Self::GitCrypt => filtered("git-crypt init 2>/dev/null; echo '*.bin filter=git-crypt diff=git-crypt' >.gitattributes"),
            Self::OddSettings => cloned(&format!(r#"for setting in {ODD_SETTINGS}; do git config "${{setting%=*}}" "${{setting#*=}}"; done"#)),
        }
    }
}
