"""Every command that no other benchmark times, at a usual size and at ten times that."""

import json
import os
import shlex
from collections.abc import Iterator
from functools import partial

from harness import CTASK, TRUE, Home, Row, fill_tree

from plugins import RUST_PLUGIN

# Each with the shell command that undoes it, or prepares the next round.
COMMANDS = {
    "new extra --no-launch": "ctask delete extra --force",
    "new extra --project --no-launch": "ctask delete extra --force",
    "delete doomed --force": "ctask new doomed --no-launch",
    "last": "",
    "open main": "",
    "info main": "",
    "notes main": "",
    "archive main": "ctask restore main",
    "merge branch --commit Work": 'date +%N >"$(ctask path branch)/repo/file"',
    "session list": "",
    "session show SESSION": "",
    "doctor": "",
    "clean": "",
    "report": "",
    "peek main": "",
    "events": "",
    "completion zsh": "",
    "plugin list": "",
    "plugin info claude": "",
    "plugin install PLUGIN --yes": "ctask plugin remove plain",
    "plugin disable starter": "ctask plugin enable starter",
    "task show t5": "",
    "task context t5": "",
    "task summary": "",
    "task start t1": "ctask task status t1 open",
    "task complete t1": "ctask task status t1 open",
    "task edit t1 --priority high": "ctask task edit t1 --priority low",
    "task block t5 --by t1": "ctask task unblock t5 --by t1",
    "task import issues.jsonl": "",
    "task cleanup": "",
    "todo list": "",
    "todo add Extra": "cp queue.md TODO.md",
    "schedule create --name extra --command true --hour 3": "ctask schedule delete extra",
    "schedule pause job": "ctask schedule resume job",
    "schedule logs job": "",
    "memory list": "",
}


def grow(home: Home, old: int, new: int) -> None:
    """Each unit of size is 30 workspaces, 150 sessions, 100 tasks, 30 queued tasks and 1,000 files."""
    for number in range(old * 30, new * 30):
        home.run(CTASK, "new", "--no-launch", f"piece {number}")
        for _ in range(5):
            home.run(CTASK, "resume", f"piece-{number}")
    fill_tree(home.path / "repo" / f"size{new}", (new - old) * 1000)
    issues = [{"id": f"b-{number}", "title": f"Part {number}", "status": "open"} for number in range(new * 100)]
    home.write("repo/issues.jsonl", "".join(json.dumps(issue) + "\n" for issue in issues))
    home.write("repo/queue.md", "".join(f"## Task {number}\n\nDo part {number}.\n\n" for number in range(new * 30)))
    home.run("sh", "-ec", "ctask task import issues.jsonl; cp queue.md TODO.md; git add size*; git commit -qm More")


def others(home: Home) -> Iterator[Row]:
    home.env |= {"CTASK_AGENT": "true", "SHELL": "/bin/true"}
    home.run("git", "init", "--quiet", "repo")
    os.chdir("repo")
    home.run("sh", "-ec", "ctask schedule create --name job --command date --trigger x; ctask schedule run job --wait")
    home.run("sh", "-ec", "ctask memory append note; ctask new main --no-launch; ctask new doomed --no-launch")
    for old, size in ((0, 1), (1, 10)):
        grow(home, old, size)
        home.write(home.workspace("--repo", ".", "branch") / "repo" / "file", "first\n")
        names = {"SESSION": json.loads(home.run(CTASK, "session", "list", "--json"))[0]["id"], "PLUGIN": str(RUST_PLUGIN)}
        for command, undo in COMMANDS.items():
            words = [CTASK, *(names.get(word, word) for word in shlex.split(command))]
            reset = partial(home.run, "sh", "-ec", undo) if undo else None
            yield home.compare(f"`{command}`, size {size}", words, "`/bin/true`", TRUE, reset=reset)
        home.run(CTASK, "delete", "branch", "--force")
