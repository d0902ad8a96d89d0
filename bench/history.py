"""`cost`, `search` and `session import`, beside ccusage and agentsview on the same transcripts."""

import json
import random
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path

from harness import CTASK, TARGET, Home, Row, wait_until

PEERS = TARGET / "tools" / "peers"
CONVERSATION_BYTES = 250_000
TOKEN_FIELDS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_tokens": "cacheReadTokens",
    "cache_write_tokens": "cacheCreationTokens",
}


def install_peers() -> tuple[str, str]:
    """Returns the native programs, without the Node.js and Python wrappers that start them."""
    if not (PEERS / "agentsview").exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", PEERS, "ccusage@20.0.24"], check=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", str(PEERS), "agentsview==0.46.1"]
        subprocess.run(pip, check=True)
    programs = next(PEERS.glob("node_modules/@ccusage/*/bin/ccusage")), PEERS / "agentsview/bin/agentsview"
    for program in programs:
        program.chmod(0o755)
    return str(programs[0]), str(programs[1])


class Writer:
    """Writes Claude Code transcripts in made-up words, whose frequencies follow Zipf's law."""

    def __init__(self) -> None:
        self.random = random.Random(1)
        letters = "etaoinshrdlcumwfgypb"
        self.words = ["".join(self.random.choices(letters, k=self.random.randint(3, 9))) for _ in range(20_000)]
        self.weights = list(accumulate(1 / rank for rank in range(1, len(self.words) + 1)))
        self.outputs = [self.text(self.random.randint(50, 900)) for _ in range(500)]
        self.time = datetime(2026, 1, 1, tzinfo=UTC)

    def text(self, length: int) -> str:
        return " ".join(self.random.choices(self.words, cum_weights=self.weights, k=length))

    def new_id(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128)))

    def answer(self, *blocks: dict[str, object]) -> Iterator[dict[str, object]]:
        """Each block has a line of its own, which repeats the request's usage."""
        names = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
        usage = {name: self.random.randint(1, 5000) for name in names}
        message = {"id": self.new_id(), "role": "assistant", "model": "claude-sonnet-4-5", "usage": usage}
        for block in blocks:
            yield {"type": "assistant", "requestId": message["id"], "message": {**message, "content": [block]}}

    def turn(self) -> Iterator[dict[str, object]]:
        yield {"type": "user", "message": {"role": "user", "content": self.text(30)}}
        for _ in range(4):
            call = self.new_id()
            use: dict[str, object] = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": self.text(6)}}
            yield from self.answer({"type": "text", "text": self.text(15)}, use)
            result = {"type": "tool_result", "tool_use_id": call, "content": self.random.choice(self.outputs)}
            yield {"type": "user", "message": {"role": "user", "content": [result]}}
        yield from self.answer({"type": "text", "text": self.text(120)})

    def conversation(self, projects: Path) -> int:
        session, project = self.new_id(), f"project{self.random.randrange(20)}"
        path = projects / f"-work-{project}" / f"{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        parent = None
        with path.open("w") as transcript:
            while transcript.tell() < CONVERSATION_BYTES:
                for record in self.turn():
                    self.time += timedelta(seconds=20)
                    stamp = self.time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
                    own = {"parentUuid": parent, "uuid": (parent := self.new_id()), "timestamp": stamp}
                    line = {**own, "sessionId": session, "cwd": f"/work/{project}", "version": "2.1.361", **record}
                    transcript.write(json.dumps(line, separators=(",", ":")) + "\n")
            return transcript.tell()


def megabytes_in(directory: Path) -> float:
    return sum(file.stat().st_size for file in directory.rglob("*") if file.is_file()) / (1 << 20)


def time_once(home: Home, command: list[str]) -> tuple[float, float]:
    """Returns the milliseconds and the peak megabytes."""
    report = home.path / "peak"
    milliseconds = home.time(["/usr/bin/time", "-f", "%M", "-o", str(report), *command])
    return milliseconds, int(report.read_text()) / 1024


def check_totals(home: Home, cost: list[str], daily: list[str]) -> None:
    rows, totals = json.loads(home.run(*cost)), json.loads(home.run(*daily))["totals"]
    for ours, theirs in TOKEN_FIELDS.items():
        if sum(row[ours] for row in rows) != totals[theirs]:
            raise RuntimeError(f"the totals of {ours} differ")


def compare_search(home: Home, agentsview: str, work: str, word: str) -> Row:
    search = [CTASK, "search", word, "--json"]
    peer = [agentsview, "session", "search", word, "--fts", "--limit", "20", "--json"]
    wait_until(lambda: subprocess.run(peer, env=home.env, capture_output=True, check=False).returncode == 0)
    if any(word not in home.run(*command) for command in (search, peer)):
        raise RuntimeError(f"{word} was not found")
    return home.compare(work, search, "`agentsview session search --fts`", peer, 0.1)


def compare_at(home: Home, size: int) -> Iterator[Row]:
    ccusage, agentsview = install_peers()
    home.env |= {"AGENTSVIEW_NO_DAEMON": "1", "AGENTSVIEW_TELEMETRY_ENABLED": "0"}
    data = home.path / ".local/share/ctask"
    # This compiles the adapters, which happens once for each installation.
    home.run(CTASK, "session", "import")
    writer, written = Writer(), 0
    while written < size << 20:
        written += writer.conversation(home.path / ".claude/projects")
    ours, peak = time_once(home, [CTASK, "session", "import"])
    theirs, their_peak = time_once(home, [agentsview, "sync"])
    yield Row(f"`session import`, {size} MB", ours, f"`agentsview sync`, in {their_peak:.0f} MB", theirs, 0.2, peak)
    disk, their_disk = megabytes_in(data), megabytes_in(home.path / ".agentsview")
    yield Row("its disk, in MB", disk, "agentsview's", their_disk, 1, None)

    cost, daily = [CTASK, "cost", "--json"], [ccusage, "claude", "daily", "--json", "--offline"]
    check_totals(home, cost, daily)
    yield home.compare(f"`cost`, {size} MB", cost, "`ccusage claude daily`", daily, 0.1)
    # agentsview searches only through its server, which is left running as its users have it.
    serve = [agentsview, "serve", "--no-browser", "--no-sync", "--no-update-check", "--port", "0"]
    with subprocess.Popen(serve, env=home.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for kind, word in [("rare", writer.words[9000]), ("common", writer.words[20])]:
                yield compare_search(home, agentsview, f"`search`, a {kind} word, {size} MB", word)
        finally:
            server.terminate()

    home.workspace("--agent", "echo", "work")
    session = [CTASK, "resume", "work", "--headless", "--prompt", "hello"]
    apart = ["env", f"XDG_DATA_HOME={home.path}/empty", "CTASK_INDEX=false", *session, "--agent", "echo"]
    yield home.compare(f"a session, with {size} MB indexed", ["env", *session], "one with no index", apart)
    shutil.rmtree(home.path / ".claude")


def history(home: Home) -> Iterator[Row]:
    for size in (50, 500):
        yield from compare_at(Home(home.path / str(size)), size)
