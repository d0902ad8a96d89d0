"""Times commands beside a peer or a floor, in a scratch home."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
CTASK = str(TARGET / "release" / "ctask")
TRUE = ["/bin/true"]

Command = Sequence[str]
Step = Callable[[], object]


@dataclass
class Row:
    work: str
    milliseconds: float
    beside: str
    beside_milliseconds: float
    goal: float | None
    peak_mb: float | None

    def render(self) -> str:
        ratio = self.milliseconds / self.beside_milliseconds
        goal = "" if self.goal is None else f"{self.goal:g}x" + (" **missed**" if ratio > self.goal else "")
        peak = "" if self.peak_mb is None else f"{self.peak_mb:.0f}"
        cells = [self.work, f"{self.milliseconds:.2f}", self.beside, f"{self.beside_milliseconds:.2f}"]
        return "| " + " | ".join([*cells, f"{ratio:.3g}x", goal, peak]) + " |"


class Home:
    """A scratch home with a cleared environment."""

    def __init__(self, path: Path) -> None:
        self.path = path
        (path / "tmp").mkdir(parents=True)
        (path / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
        self.env = {
            "HOME": str(path),
            "PATH": f"{path}/bin:{TARGET}/release:/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "TMUX_TMPDIR": str(path / "tmp"),
        }
        os.chdir(path)

    def write(self, relative: str | Path, text: str) -> Path:
        path = self.path / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run(self, *command: str | Path) -> str:
        return subprocess.run(
            command, env=self.env, check=True, text=True, stdin=subprocess.DEVNULL, capture_output=True
        ).stdout.strip()

    def workspace(self, *args: str) -> Path:
        self.run(CTASK, "new", "--no-launch", *args)
        return Path(self.run(CTASK, "path", args[-1]))

    def time(self, command: Command, stdin: str = os.devnull) -> float:
        program = shutil.which(command[0], path=self.env["PATH"]) or command[0]
        streams = [(os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0)]
        streams += [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
        start = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(program, list(command), self.env, file_actions=streams), 0)
        elapsed = time.perf_counter() - start
        if status != 0:
            raise RuntimeError(f"{command[:5]} failed with wait status {status}")
        return elapsed * 1000

    def medians(self, *commands: Command, stdin: str = os.devnull, reset: Step | None = None) -> list[float]:
        """Runs the commands in turn for about three seconds, so that a busy spell slows them all alike."""
        rounds: list[list[float]] = []
        deadline = time.monotonic() + 3
        while len(rounds) < 4 or (time.monotonic() < deadline and len(rounds) < 300):
            rounds.append([self.time(command, stdin) for command in commands])
            if reset:
                reset()
        return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]

    def peak_mb(self, command: Command, stdin: str = os.devnull) -> float:
        # Through GNU time: a direct child would inherit this interpreter's peak.
        report = self.path / "peak"
        self.time(["/usr/bin/time", "-f", "%M", "-o", str(report), *command], stdin)
        return int(report.read_text()) / 1024

    def compare(
        self,
        work: str,
        command: Command,
        beside: str,
        peer: Command,
        goal: float | None = None,
        stdin: str = os.devnull,
        reset: Step | None = None,
    ) -> Row:
        ours, theirs = self.medians(command, peer, stdin=stdin, reset=reset)
        peak = self.peak_mb(command, stdin)
        if reset:
            reset()
        return Row(work, ours, beside, theirs, goal, peak)


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 180
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.05)


def fill_tree(root: Path, files: int) -> None:
    """Makes small source files, a hundred to a directory."""
    for number in range(files):
        directory = root / f"module{number // 2000}" / f"part{number // 100}"
        if number % 100 == 0:
            directory.mkdir(parents=True)
        (directory / f"file{number}.rs").write_text(f"pub const NUMBER: u32 = {number};\n")
