"""What plugins add to a session, and to the commands that call none."""

import statistics
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import CTASK, TARGET, TRUE, Home, Row
from sessions import claude_session, event

RUST_PLUGIN = TARGET / "wasm/wasm32-unknown-unknown/release/plain.wasm"
COMMAND_PLUGIN = RUST_PLUGIN.with_name("intruder.wasm")


def install(home: Home, config: str, plugin: Path, copies: int) -> list[str]:
    """Returns the start of a command that sees these plugins."""
    directory = home.path / config / "ctask" / "plugins"
    directory.mkdir(parents=True)
    for number in range(copies):
        # A custom section gives each copy its own hash, so that none shares another's compiled code.
        (directory / f"p{number}.wasm").write_bytes(plugin.read_bytes() + bytes([0, 3, 1, ord("n"), number]))
    return ["env", f"XDG_CONFIG_HOME={home.path / config}", CTASK]


def plugins(home: Home) -> Iterator[Row]:
    home.env["PATH"] += f":{TARGET}/tools/bin"
    home.workspace("sample")
    seed = ["new", "--dry-run", "--no-launch"]
    none, twenty = install(home, "none", RUST_PLUGIN, 0), install(home, "twenty", RUST_PLUGIN, 20)
    hook = home.write("hook.sh", "true\n")
    one = install(home, "one", RUST_PLUGIN, 1)
    with_one, with_twenty, shell = home.medians([*one, *seed], [*twenty, *seed], ["sh", str(hook)])
    yield Row("each further Rust plugin", (with_twenty - with_one) / 19, "a one-line `sh` hook", shell, 0.5, None)

    home.run(CTASK, "plugin", "new", "hello", "--lang", "python")
    home.run(CTASK, "plugin", "build", "hello")
    python = install(home, "python", home.path / "hello/hello.wasm", 1)
    without, with_one, interpreter = home.medians([*none, *seed], [*python, *seed], ["python3", "-c", "pass"])
    yield Row("a Python plugin", with_one - without, "`python3 -c pass`", interpreter, 2, home.peak_mb([*python, *seed]))


def commands(home: Home) -> Iterator[Row]:
    home.workspace("sample")
    home.run(CTASK, "task", "add", "One")
    none, twenty = install(home, "none", COMMAND_PLUGIN, 0), install(home, "twenty", COMMAND_PLUGIN, 0)
    for number in range(20):
        # Each copy gets a command of its own, whose name is as long as the original's.
        name = f"greet{number:02}"
        file = home.path / f"{name}.wasm"
        file.write_bytes(COMMAND_PLUGIN.read_bytes().replace(b"intrude [", f"{name} [".encode()))
        home.run(*twenty, "plugin", "install", "--yes", file)
    cases = {
        "`list`": ["list"],
        "`--help`": ["--help"],
        "completion of a command": ["__complete", "="],
        "completion of a workspace": ["__complete", "=", "resume"],
    }
    for name, args in cases.items():
        yield home.compare(f"{name}, 20 plugins", [*twenty, *args], "the same with none", [*none, *args], 1.1)
    yield home.compare("a plugin's command, of 20", [*twenty, "greet07"], "`task next`", [*twenty, "task", "next"], 2)


def policy(home: Home) -> Iterator[Row]:
    home.write(".config/ctask/config.toml", "[plugins.guard]\ndeny_commands = ['git push']\ndeny_paths = ['.env']")
    with claude_session(home) as hook:
        judge = [hook[0], "__policy", *hook[2:]]
        call = event(home, "PreToolUse", tool_name="Bash", tool_input={"command": "make test && git push"})
        if "deny" not in home.run("sh", "-c", '"$@" <"$0"', call, *judge):
            raise RuntimeError("the policy was not asked")
        yield home.compare("a policy's decision", judge, "`/bin/true`", TRUE, 8, stdin=call)


def observer(home: Home) -> Iterator[Row]:
    home.workspace("sample")
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        home.write("with/ctask/config.toml", f"[plugins.webhook]\nurl = 'http://127.0.0.1:{server.server_port}'")
        session = [CTASK, "resume", "sample", "--agent", "true"]
        rounds = []
        for _ in range(100):
            times = []
            for config in ("with", "without"):
                times.append(home.time(["env", f"XDG_CONFIG_HOME={home.path / config}", *session]))
                # Otherwise the delivery, which nothing waits for, would slow the other command.
                time.sleep(0.05)
            rounds.append(times[0] - times[1])
        server.shutdown()
    if Receiver.count < 200:
        raise RuntimeError("events were not delivered")
    yield Row("what an observer adds to a session", statistics.median(rounds), "the goal", 1, 1, None)


class Receiver(BaseHTTPRequestHandler):
    count = 0

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        Receiver.count += 1
        self.send_response_only(204)
        self.end_headers()
