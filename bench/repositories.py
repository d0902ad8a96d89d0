"""Worktrees of a large repository."""

import shutil
from collections.abc import Iterator

from harness import CTASK, Home, Row, fill_tree


def worktrees(home: Home) -> Iterator[Row]:
    repository, plain = home.path / "repo", home.path / "plain"
    git = ["git", "-C", str(repository)]
    fill_tree(repository, 10_000)
    home.run(*git, "init", "--quiet")
    home.run(*git, "add", "-A")
    home.run(*git, "commit", "--quiet", "-m", "Start")

    def reset() -> None:
        home.run(CTASK, "delete", "--force", "work")
        shutil.rmtree(plain, ignore_errors=True)
        home.run(*git, "worktree", "prune")

    new = [CTASK, "new", "work", "--repo", str(repository), "--no-launch"]
    add = [*git, "worktree", "add", "--quiet", "-B", "plain", str(plain)]
    yield home.compare("`new --repo`, 10,000 files", new, "`git worktree add`", add, 1.5, reset=reset)

    worktree = home.workspace("--repo", str(repository), "work") / "repo"
    for number in range(50):
        home.write(worktree / "module0" / "part0" / f"file{number}.rs", "// changed\n")
        home.write(worktree / f"new{number}.rs", "// new\n")
    status = ["git", "-C", str(worktree), "status"]
    for command in ("diff", "info"):
        yield home.compare(f"`{command}`, 100 of 10,000 files changed", [CTASK, command, "work"], "`git status`", status)


def includes(home: Home) -> Iterator[Row]:
    repository, copy = home.path / "repo", home.path / "copy"
    fill_tree(repository / "node_modules", 30_000)
    for name in (".gitignore", ".worktreeinclude"):
        home.write(repository / name, "node_modules/\n")
    home.run("sh", "-ec", "cd repo; git init --quiet; git add -A; git commit --quiet -m Start")

    def reset() -> None:
        home.run(CTASK, "delete", "--force", "work")
        shutil.rmtree(copy, ignore_errors=True)

    new = [CTASK, "new", "work", "--repo", str(repository), "--no-launch"]
    plain = ["cp", "-a", str(repository / "node_modules"), str(copy)]
    yield home.compare("`new --repo`, 30,000 included files", new, "`cp -a` of them", plain, 1, reset=reset)
