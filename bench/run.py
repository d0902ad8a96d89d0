#!/usr/bin/env python3
"""Builds a release binary and prints the benchmarks as a Markdown table. Arguments select benchmarks by name."""

import subprocess
import sys
import tempfile
from pathlib import Path

import commands
import dashboard
import history
import isolation
import machines
import repositories
import runner
import schedules
import sessions
import steering
import tasks
import workspaces
from harness import ROOT, Home

import plugins

BENCHMARKS = [
    *(workspaces.catalog, workspaces.session, repositories.worktrees, repositories.includes),
    *(dashboard.dashboard, plugins.plugins, plugins.commands, plugins.policy, plugins.observer),
    *(sessions.detached, sessions.events, sessions.idle, sessions.transcript, steering.talking, steering.overview),
    *(tasks.taskwarrior, tasks.growth, tasks.mcp, tasks.merge, runner.per_task, runner.jobs, runner.watch),
    *(isolation.sandbox, isolation.container, isolation.proxy),
    *(machines.landing, machines.ssh, machines.crowd, machines.kubernetes),
    *(schedules.schedules, schedules.memory, history.history, commands.others),
]


def main() -> None:
    if "--no-build" in sys.argv:
        sys.argv.remove("--no-build")
    else:
        subprocess.run(["cargo", "build", "--release", "--locked", "--quiet"], cwd=ROOT, check=True)
    print("| Work | ms | Beside | ms | Ratio | Goal | Peak MB |\n|---|--:|---|--:|--:|--:|--:|")
    for benchmark in BENCHMARKS:
        if sys.argv[1:] and benchmark.__name__ not in sys.argv:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            for row in benchmark(Home(Path(scratch))):
                print(row.render(), flush=True)


if __name__ == "__main__":
    main()
