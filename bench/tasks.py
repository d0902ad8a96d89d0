"""Tasks beside Taskwarrior, in large stores, and over MCP."""

import json
import os
import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import CTASK, Command, Home, Row

EXTRA = "Extra"
COMMANDS = {"next": ["next"], "add": ["add", EXTRA], "list": ["list"]}
TASKWARRIOR_TWINS = {"next": ["ready"], "add": ["add", EXTRA], "list": ["list"]}
MCP_TWINS = {"next": {}, "add": {"text": EXTRA}, "list": {}}
GOALS = {100: {"next": 0.5, "add": 0.5, "list": 0.5}, 10_000: {"next": 0.01, "add": 0.02, "list": 0.01}}
SMALL, LARGE = 10_000, 100_000
# Above strict proportion, for the caches that a larger store no longer fits in.
LINEAR_SLACK = 1.2
STORE = ".tasks/tasks.json"


@dataclass
class Task:
    number: int
    is_completed: bool
    blockers: list[int]

    @property
    def title(self) -> str:
        return f"Implement part {self.number} of the feature"


def mixed(size: int) -> list[Task]:
    """Of every ten, four are completed, three are ready, and three are blocked by those."""
    return [Task(n + 1, n % 10 < 4, [n - 2] if n % 10 >= 7 else []) for n in range(size)]


def chain(size: int) -> list[Task]:
    return [Task(n + 1, False, [n] if n else []) for n in range(size)]


def write_store(home: Home, tasks: list[Task]) -> Path:
    """Returns a new directory: in a used one, ctask would keep the earlier tasks as erased work."""
    directory = Path(tempfile.mkdtemp(dir=home.path))
    records = [
        {
            "id": f"t{task.number}",
            "title": task.title,
            "status": "completed" if task.is_completed else "open",
            "blockedBy": [f"t{number}" for number in task.blockers],
            "createdAt": "2027-01-01T00:00:00Z",
        }
        for task in tasks
    ]
    home.write(directory / STORE, json.dumps({"tasks": records}))
    # One change, so that the file is in ctask's own form.
    home.run("env", "-C", directory, CTASK, "task", "edit", "t1", "--tag", "first")
    return directory


def write_taskwarrior(home: Home, tasks: list[Task]) -> None:
    """Writes its data files directly, which is quick enough to repeat after each `add`."""
    files = {"pending": "", "completed": "", "undo": "", "backlog": ""}
    for task in tasks:
        status = "completed" if task.is_completed else "pending"
        fields = {"description": task.title, "entry": "1700000000", "status": status}
        fields["uuid"] = str(uuid.UUID(int=task.number))
        if task.is_completed:
            fields["end"] = fields["entry"]
        for blocker in (str(uuid.UUID(int=number)) for number in task.blockers):
            fields |= {"depends": blocker, f"dep_{blocker}": "x"}
        files[status] += "[" + " ".join(f'{key}:"{value}"' for key, value in fields.items()) + "]\n"
    for name, text in files.items():
        home.write(f".task/{name}.data", text)


def undo_adds(home: Home, tasks: list[Task]) -> None:
    """Goes through ctask for its own store: a file replaced behind its back would cost it a search for lost work."""
    for added in json.loads(home.run(CTASK, "task", "list", "--json", EXTRA)):
        home.run(CTASK, "task", "delete", added["id"])
    write_taskwarrior(home, tasks)


def taskwarrior(home: Home) -> Iterator[Row]:
    home.write(".taskrc", "data.location=~/.task\nhooks=off\nnews.version=2.6.0\n")
    for size, goals in GOALS.items():
        tasks = mixed(size)
        os.chdir(write_store(home, tasks))
        write_taskwarrior(home, tasks)
        ours = json.loads(home.run(CTASK, "task", "summary", "--json"))["ready"]
        if ours != int(home.run("task", "+READY", "count")):
            raise RuntimeError("the two stores differ in what is ready")
        for name, args in COMMANDS.items():
            twin = TASKWARRIOR_TWINS[name]
            yield home.compare(
                f"`task {name}`, {size:,} tasks",
                [CTASK, "task", *args],
                f"Taskwarrior's `{twin[0]}`",
                ["task", *twin],
                goals[name],
                reset=partial(undo_adds, home, tasks) if name == "add" else None,
            )


def compare_growth(home: Home, work: str, shape: str, large_store: Path, large: Command, small: Command) -> Row:
    allowed_mb = 10 * (large_store / STORE).stat().st_size / 2**20
    work = f"{work}, {LARGE:,} tasks, {shape}, within {allowed_mb:.0f} MB"
    row = home.compare(work, large, f"{SMALL:,} tasks", small, LINEAR_SLACK * LARGE / SMALL)
    if row.peak_mb is not None and row.peak_mb > allowed_mb:
        row.work += " **missed**"
    return row


def growth(home: Home) -> Iterator[Row]:
    for shape in (mixed, chain):
        directories = [write_store(home, shape(size)) for size in (LARGE, SMALL)]
        for name, args in (COMMANDS | {"graph": ["graph"]}).items():
            large, small = (["env", "-C", str(directory), CTASK, "task", *args] for directory in directories)
            yield compare_growth(home, f"`task {name}`", shape.__name__, directories[0], large, small)


def merge(home: Home) -> Iterator[Row]:
    """Git's merge driver, where each side has added a task."""
    for shape in (mixed, chain):
        commands = []
        for size in (SMALL, LARGE):
            directory = write_store(home, shape(size))
            base = (directory / STORE).read_text()
            for side in ("base", "ours", "theirs"):
                added = json.dumps({"id": f"t{size + 1}", "title": side})
                home.write(directory / side, base if side == "base" else base.replace("[", f"[{added},", 1))
            script = f"cd {directory}; cp ours merged; exec {CTASK} task merge-driver base merged theirs"
            commands.append(["sh", "-ec", script])
        yield compare_growth(home, "the merge driver", shape.__name__, directory, commands[1], commands[0])


def request(server: "subprocess.Popen[str]", method: str, params: object) -> float:
    """Returns the milliseconds until the reply."""
    assert server.stdin and server.stdout
    start = time.perf_counter()
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=server.stdin, flush=True)
    reply = server.stdout.readline()
    elapsed = time.perf_counter() - start
    if json.loads(reply)["result"].get("isError"):
        raise RuntimeError(reply)
    return elapsed * 1000


def mcp(home: Home) -> Iterator[Row]:
    os.chdir(write_store(home, mixed(SMALL)))
    pipe = subprocess.PIPE
    with subprocess.Popen([CTASK, "mcp"], env=home.env, text=True, stdin=pipe, stdout=pipe) as server:
        client = {"name": "bench", "version": "1"}
        request(server, "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=server.stdin, flush=True)
        for name, args in COMMANDS.items():
            call = {"name": f"task_{name}", "arguments": MCP_TWINS[name]}
            rounds = [(request(server, "tools/call", call), home.time([CTASK, "task", *args])) for _ in range(30)]
            served, spawned = (statistics.median(times) for times in zip(*rounds, strict=True))
            yield Row(f"`task_{name}` over MCP, {SMALL:,} tasks", served, f"`task {name}`", spawned, 1, None)
