"""The runner's own time for each task, its parallel jobs, and its rest while it watches."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import CTASK, Home, Row, fill_tree

RUN = [CTASK, "run", "--headless"]
ROUNDS = 5
IDLE_SECONDS = 5


def enter_repository(home: Home, name: str, files: int) -> None:
    """Its agent runs the first line of the prompt that is not the task's heading."""
    agent = home.write("bin/agent", '#!/bin/sh\neval "$(echo "$1" | grep -v -m 1 "^Do task\\|^$")"\n')
    agent.chmod(0o755)
    home.env |= {"CTASK_AGENT": "agent", "CTASK_NOTIFY_COMMAND": "true"}
    fill_tree(home.path / name, files)
    os.chdir(home.path / name)
    home.run("sh", "-ec", "git init --quiet; git add -A; git commit --quiet -m Start; git gc --quiet")


def count_commits(home: Home) -> int:
    return int(home.run("git", "rev-list", "--count", "HEAD"))


def time_run(home: Home, tasks: int, *flags: str) -> float:
    before = count_commits(home)
    milliseconds = home.time([*RUN, *flags])
    if count_commits(home) != before + tasks:
        raise RuntimeError("the run did not make one commit for each task")
    return milliseconds


def per_task(home: Home) -> Iterator[Row]:
    """What a task costs beyond its session, which is timed in the same files with a workspace's `resume`."""
    work = "echo more >>changed"
    for files, tasks in ((100, 20), (100_000, 3)):
        name = f"files-{files}"
        workspace = home.workspace("--agent", "agent", name)
        enter_repository(home, str(workspace.relative_to(home.path)), files)
        session = [CTASK, "resume", name, "--headless", "--prompt", work]
        rounds = []
        for _ in range(ROUNDS):
            alone, by_hand = [], []
            for _ in range(tasks):
                alone.append(home.time(session))
                by_hand.append(home.time(["sh", "-c", "git add -A && git commit -m Work"]))
            Path("TODO.md").write_text("".join(f"## Task {number}\n{work}\n" for number in range(tasks)))
            whole = time_run(home, tasks) / tasks
            rounds.append((whole, statistics.mean(alone), statistics.mean(by_hand)))
        whole, session_alone, git = (statistics.median(times) for times in zip(*rounds, strict=True))
        work_done = f"a task of `run`, less its {session_alone:.0f} ms session, {files:,} files"
        yield Row(work_done, whole - session_alone, "`git add -A && git commit`", git, 1.3, None)


def jobs(home: Home) -> Iterator[Row]:
    enter_repository(home, "repository", 100)
    times = []
    for count in (4, 1):
        for number in range(8):
            home.run(CTASK, "task", "add", f"Part {number}", "-d", f"sleep 2; touch part-{count}-{number}")
        home.run("sh", "-ec", "git add .tasks; git commit --quiet -m Tasks")
        times.append(time_run(home, 8, "--tasks", "--jobs", str(count)))
    yield Row("eight 2-second tasks, `--jobs 4`", times[0], "`--jobs 1`", times[1], round(1 / 3, 3), None)


def cpu_milliseconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e6


def watch(home: Home) -> Iterator[Row]:
    enter_repository(home, "repository", 100)
    with subprocess.Popen([*RUN, "--watch"], env=home.env, text=True, stderr=subprocess.PIPE) as runner:
        try:
            if not any("watching" in line for line in runner.stderr or []):
                raise RuntimeError("the run ended without watching")
            before = cpu_milliseconds(runner.pid)
            time.sleep(IDLE_SECONDS)
            used = cpu_milliseconds(runner.pid) - before
        finally:
            runner.terminate()
    yield Row("CPU time of an idle `run --watch`", used, "the time that passed", IDLE_SECONDS * 1000, 0.001, None)
