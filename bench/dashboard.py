"""The dashboard on a pseudo-terminal, with a thousand workspaces."""

import contextlib
import os
import pty
import select
import statistics
import subprocess
import termios
import time
from collections.abc import Iterator
from pathlib import Path

from harness import CTASK, Home, Row, fill_tree

AGENTS = 5
IDLE_SECONDS = 60


class Dashboard:
    def __init__(self, home: Home) -> None:
        self.terminal, own_end = pty.openpty()
        termios.tcsetwinsize(own_end, (40, 120))
        streams = [(os.POSIX_SPAWN_OPEN, stream, os.ttyname(own_end), os.O_RDWR, 0) for stream in (0, 1, 2)]
        start = time.perf_counter()
        self.pid = os.posix_spawn(CTASK, [CTASK, "dashboard"], home.env, file_actions=streams, setsid=True)
        self.wait_for(b"quit")
        self.first_frame = (time.perf_counter() - start) * 1000
        os.close(own_end)

    def wait_for(self, text: bytes) -> None:
        seen, deadline = b"", time.monotonic() + 30
        while text not in seen:
            if not select.select([self.terminal], [], [], max(0, deadline - time.monotonic()))[0]:
                raise RuntimeError(f"the dashboard did not draw {text!r}")
            seen += os.read(self.terminal, 1 << 16)

    def leave_alone(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self.terminal], [], [], left)[0]:
                os.read(self.terminal, 1 << 16)

    def move(self, key: bytes) -> float:
        self.leave_alone(0.03)
        start = time.perf_counter()
        os.write(self.terminal, key)
        self.wait_for("▌".encode())
        return (time.perf_counter() - start) * 1000

    def close(self) -> None:
        os.write(self.terminal, b"q")
        os.waitpid(self.pid, 0)
        os.close(self.terminal)


def cpu_milliseconds(*pids: int) -> float:
    """With that of the children that they have waited for."""
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(ticks) for stat in stats for ticks in stat[11:15]) * 1000 / os.sysconf("SC_CLK_TCK")


def populate(home: Home) -> None:
    """Of the thousand, the newest twenty have a worktree with a change, and five of those an agent in tmux."""
    template = (home.workspace("sample") / "task.yaml").read_text()
    for number in range(979):
        yaml = template.replace("sample", f"piece-{number}")
        home.write(f"ai-workspaces/area{number % 7}/2027-01-02_piece-{number}/task.yaml", yaml)
    fill_tree(home.path / "repo", 1000)
    for words in (["init", "--quiet"], ["add", "-A"], ["commit", "--quiet", "-m", "Start"]):
        home.run("git", "-C", "repo", *words)
    for number in range(20):
        home.write(home.workspace("--repo", "repo", f"work-{number}") / "repo" / "new.rs", "// new\n")
    for number in range(AGENTS):
        home.run(CTASK, "resume", f"work-{number}", "--detach", "--agent", "cat")


def dashboard(home: Home) -> Iterator[Row]:
    try:
        populate(home)
        frames, lists = [], []
        for _ in range(60):
            brief = Dashboard(home)
            brief.close()
            frames.append(brief.first_frame)
            lists.append(home.time([CTASK, "list"]))
        listing = statistics.median(lists)
        yield Row("`dashboard`, first frame, 1,000 workspaces", statistics.median(frames), "`list`", listing, 2, None)

        lasting, server = Dashboard(home), int(home.run("tmux", "display-message", "-p", "#{pid}"))
        lasting.leave_alone(5)
        before = cpu_milliseconds(lasting.pid, server)
        lasting.leave_alone(IDLE_SECONDS)
        each_second = (cpu_milliseconds(lasting.pid, server) - before) / IDLE_SECONDS
        yield Row("`dashboard`, idle: CPU a second, with its git and tmux", each_second, "1% of a core", 10, 1, None)

        # Not past the screen's end, where the marker would stay in place.
        moves = statistics.median(lasting.move(key) for key in ([b"j"] * 10 + [b"k"] * 10) * 5)
        lasting.close()
        yield Row("`dashboard`, from a key to its frame", moves, "a frame at 60 Hz", 1000 / 60, 1, None)
    finally:
        for number in range(AGENTS):
            with contextlib.suppress(subprocess.CalledProcessError):
                home.run(CTASK, "session", "stop", f"work-{number}")
