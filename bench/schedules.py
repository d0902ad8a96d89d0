"""Keeping time, and the schedule and memory commands."""

import json
import os
import sqlite3
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from harness import CTASK, TRUE, Home, Row


def fill(home: Home, schedules: int, runs: int) -> None:
    """Copies one real schedule and one real run, since making them all by command would take minutes."""
    with closing(sqlite3.connect(home.path / ".local/share/ctask/schedules.db")) as database, database:
        due, record = database.execute("SELECT due_at, record FROM schedules WHERE folded_name = 'job'").fetchone()
        schedule = json.loads(record)
        run = json.loads(database.execute("SELECT record FROM runs").fetchone()[0])
        for number in range(database.execute("SELECT count(*) FROM schedules").fetchone()[0], schedules):
            name = f"job{number}"
            record = json.dumps({**schedule, "id": name, "name": name})
            database.execute("INSERT INTO schedules VALUES (?, ?, NULL, ?, ?, 0)", (name, name, due + number, record))
        for number in range(database.execute("SELECT max(id) FROM runs").fetchone()[0] + 1, runs + 1):
            name = f"job{1 + number % (schedules - 1)}"
            record = json.dumps({**run, "id": f"r{number}", "schedule_id": name})
            database.execute("INSERT INTO runs VALUES (?, ?, 1, 0, ?)", (number, name, record))


def schedules(home: Home) -> Iterator[Row]:
    home.run(CTASK, "schedule", "create", "--name", "job", "--command", "true", "--interval-seconds", "864000")
    home.run(CTASK, "schedule", "run", "job", "--wait")
    commands = {
        "`schedule list`": ["schedule", "list"],
        "`schedule history`": ["schedule", "history"],
        "`schedule run --wait`": ["schedule", "run", "job", "--wait"],
        "completion of a schedule": ["__complete", "=", "schedule", "run"],
    }
    for count in (10, 1000):
        fill(home, count, count * 100)
        size = f"{count:,} schedules and {count * 100:,} runs"
        yield home.compare(f"`schedule tick`, {size}", [CTASK, "schedule", "tick"], "`/bin/true`", TRUE, 8)
        for name, args in commands.items():
            yield home.compare(f"{name}, {size}", [CTASK, *args], "`/bin/true`", TRUE)
    yield home.compare("`schedule preview`", [CTASK, "schedule", "preview", "--cron", "0 9 * * 1"], "`/bin/true`", TRUE)
    yield from daemon(home)


def daemon(home: Home) -> Iterator[Row]:
    with subprocess.Popen([CTASK, "schedule", "daemon"], env=home.env, stderr=subprocess.DEVNULL) as process:
        try:
            home.run(CTASK, "schedule", "create", "--name", "clock", "--command", "date +%N >>times", "--interval-seconds", "1")
            time.sleep(10.5)
            home.run(CTASK, "schedule", "delete", "clock")
            late = [int(line) / 1e6 for line in (home.path / "times").read_text().split()]
            time.sleep(1)
            proc = Path(f"/proc/{process.pid}")
            before = int((proc / "schedstat").read_text().split()[0])
            time.sleep(35)
            busy = (int((proc / "schedstat").read_text().split()[0]) - before) / 1e6
            resident = int((proc / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
        finally:
            process.terminate()
    yield Row("daemon: median lateness of a run", statistics.median(late), "the goal", 250, 1, None)
    yield Row("daemon: worst lateness of ten", max(late), "the goal", 250, 1, None)
    yield Row("daemon: CPU time while idle", busy, "time passed", 35_000, None, resident)


def memory(home: Home) -> Iterator[Row]:
    synced = ["dd", "if=.gitconfig", "of=floor", "conv=fsync", "status=none"]
    for kilobytes in (10, 100):
        home.run(CTASK, "memory", "replace", "A note of forty characters, or so it is\n" * (25 * kilobytes))
        yield home.compare(f"`memory read`, {kilobytes} KB", [CTASK, "memory", "read"], "`/bin/true`", TRUE)
        yield home.compare(f"`memory append`, {kilobytes} KB", [CTASK, "memory", "append", "x"], "one synced write", synced)
