"""Persistent sessions, agent events and transcripts."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import CTASK, TRUE, Home, Row

IDLE_SECONDS = 65
TRANSCRIPT_MB = 200


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the session did not get there")
        time.sleep(0.005)


@contextmanager
def tmux_server(home: Home) -> Iterator[None]:
    """Keeps a server running on the home's own socket, so that no measured command has to start one."""
    home.run("tmux", "new-session", "-d", "-s", "keeper", "--", "sleep", "3600")
    try:
        yield
    finally:
        home.run("tmux", "kill-server")


@contextmanager
def claude_session(home: Home) -> Iterator[list[str]]:
    """Runs the real adapter around a program that only waits. Gives the command that the client's hooks would run."""
    home.write("bin/claude", '#!/bin/sh\ncp "${1#*=}" ~/new; mv ~/new ~/settings.json; exec sleep 3600\n').chmod(0o755)
    home.env["CTASK_WORKSPACE"], home.env["CTASK_TASK"] = str(home.workspace("work")), "work"
    with tmux_server(home):
        home.run(CTASK, "resume", "work", "--detach")
        wait_until((home.path / "settings.json").exists)
        hook = json.loads((home.path / "settings.json").read_text())["hooks"]["Stop"][0]["hooks"][0]
        yield [hook["command"], *hook["args"]]
        home.run(CTASK, "session", "stop", "work")


def event(home: Home, name: str, **fields: object) -> str:
    return str(home.write(f"{name}.json", json.dumps({"hook_event_name": name, "session_id": "1", **fields})))


def session_field(home: Home, field: str) -> str:
    return str(json.loads(home.run(CTASK, "info", "work", "--json"))["session"][field])


def detached(home: Home) -> Iterator[Row]:
    home.workspace("--agent", "sleep 3600", "work")

    def stop_both() -> None:
        home.run(CTASK, "session", "stop", "work")
        home.run("sh", "-c", "! tmux has-session -t =bare: || tmux kill-session -t =bare:")

    bare = ["tmux", "new-session", "-d", "-s", "bare", "--", "sleep", "3600"]
    with tmux_server(home):
        start = [CTASK, "resume", "work", "--detach"]
        yield home.compare("`resume --detach`", start, "`tmux new-session -d`", bare, 3, reset=stop_both)


def events(home: Home) -> Iterator[Row]:
    with claude_session(home) as hook:
        yield home.compare("`statusline`", [CTASK, "statusline"], "`/bin/true`", TRUE, 8)
        tool = event(home, "PostToolUse", tool_name="Read", tool_response="x" * 4000)
        yield home.compare("an agent event", hook, "`/bin/true`", TRUE, 8, stdin=tool)
        ready = event(home, "SessionStart")

        def work_again() -> None:
            if session_field(home, "activity") != "idle":
                raise RuntimeError("the event was not taken in")
            home.time(hook, tool)

        yield home.compare("an agent event that changes the state", hook, "`/bin/true`", TRUE, 8, ready, work_again)


def cpu_milliseconds(pid: str) -> float:
    return (
        sum(int((thread / "schedstat").read_text().split()[0]) for thread in Path(f"/proc/{pid}/task").iterdir()) / 1e6
    )


def idle(home: Home) -> Iterator[Row]:
    with claude_session(home) as hook:
        home.time(hook, event(home, "SessionStart"))
        owner = session_field(home, "pid")
        before = cpu_milliseconds(owner)
        time.sleep(IDLE_SECONDS)
        yield Row(
            "CPU time of an idle session",
            cpu_milliseconds(owner) - before,
            "the time spent idle",
            IDLE_SECONDS * 1000,
            None,
            None,
        )


def write_transcript(path: Path) -> str:
    """Writes turns in Claude Code's format, most of whose bytes are tool results. Returns the last answer."""
    output = "".join(f'{line}\tlet name = "value {line}";\n' for line in range(200))
    turn = 0
    with path.open("w") as transcript:
        while transcript.tell() < TRANSCRIPT_MB << 20:
            turn += 1
            call = {"type": "tool_use", "id": f"call{turn}", "name": "Read", "input": {"file_path": "main.rs"}}
            result = {"type": "tool_result", "tool_use_id": f"call{turn}", "content": output}
            answer = {"type": "text", "text": f"Answer {turn}."}
            messages = [
                ("user", f"Request {turn}"),
                *[("assistant", [call]), ("user", [result])] * 4,
                ("assistant", [answer]),
            ]
            transcript.writelines(
                json.dumps({"type": role, "message": {"content": content}}) + "\n" for role, content in messages
            )
    return f"Answer {turn}."


def transcript(home: Home) -> Iterator[Row]:
    path = home.path / "transcript.jsonl"
    last_answer = write_transcript(path)
    with claude_session(home) as hook:
        home.time(hook, event(home, "UserPromptSubmit", transcript_path=str(path)))
        distill = [CTASK, "session", "distill", session_field(home, "id")]
        if last_answer not in home.run(*distill):
            raise RuntimeError("the transcript was not read to its end")
        parse = ["python3", "-c", "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)", str(path)]
        yield home.compare(f"`session distill`, {TRANSCRIPT_MB} MB transcript", distill, "parsing it in Python", parse, 0.5)
