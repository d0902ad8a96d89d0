"""Looking at agents and waiting for them."""

import os
import pty
import statistics
import subprocess
import time
from collections.abc import Iterator

from harness import CTASK, Home, Row, fill_tree
from sessions import claude_session, event

WORKTREES = 20


def talking(home: Home) -> Iterator[Row]:
    with claude_session(home) as hook:
        ready, busy = event(home, "SessionStart"), event(home, "PostToolUse")
        home.time(hook, ready)
        pane = home.run("tmux", "list-sessions", "-F", "#S", "-f", "#{m:ctask-*,#S}")
        capture = ["tmux", "capture-pane", "-p", "-t", f"={pane}:"]
        yield home.compare("`peek`, with the screen", [CTASK, "peek", "work"], "`tmux capture-pane`", capture, 3)

        delays = []
        for _ in range(20):
            home.time(hook, busy)
            waiting = subprocess.Popen([CTASK, "wait", "work"], env=home.env, stdout=subprocess.DEVNULL)
            time.sleep(0.1)
            if waiting.poll() is not None:
                raise RuntimeError("wait returned before the event")
            start = time.perf_counter()
            home.time(hook, ready)
            waiting.wait()
            delays.append((time.perf_counter() - start) * 1000)
        yield Row("`wait`, from the start of the agent's hook", statistics.median(delays), "the goal", 50, 1, None)


def time_on_terminal(home: Home, command: list[str]) -> float:
    terminal, own_end = pty.openpty()
    start = time.perf_counter()
    subprocess.run(command, env=home.env, stdout=own_end, check=True)
    elapsed = (time.perf_counter() - start) * 1000
    if os.read(terminal, 1 << 16).count(b"+1 -0") != WORKTREES:
        raise RuntimeError("the list lacks a change")
    os.close(terminal)
    os.close(own_end)
    return elapsed


def overview(home: Home) -> Iterator[Row]:
    for files in (100, 10_000):
        repository = home.path / f"repo{files}"
        home.env["CTASK_ROOT"] = str(home.path / f"workspaces{files}")
        fill_tree(repository, files)
        home.run("sh", "-c", 'cd "$0" && git init -q && git add . && git commit -qm First', repository)
        worktrees = [home.workspace("--repo", str(repository), f"w{n:02}") / repository.name for n in range(WORKTREES)]
        # Git reads every file that is as new as its index.
        time.sleep(1.1)
        for label, edited in (("none edited since the last list", 0), ("all edited", WORKTREES)):
            rounds = []
            for number in range(9):
                for worktree in worktrees[: edited if number else WORKTREES]:
                    (worktree / "new").write_text(f"{label} {number}\n")
                statuses = sum(home.time(["git", "-C", str(worktree), "status"]) for worktree in worktrees)
                rounds.append((time_on_terminal(home, [CTASK, "list"]), statuses))
            ours, theirs = (statistics.median(times) for times in zip(*rounds[1:], strict=True))
            work = f"`list` on a terminal, {WORKTREES} worktrees of {files:,} files, {label}"
            yield Row(work, ours, "`git status` in each", theirs, 0.5, None)
