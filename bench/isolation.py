"""What isolation adds to a session, a job and a streamed answer."""

import http.server
import shutil
import statistics
import threading
import time
from collections.abc import Iterator

from harness import CTASK, TARGET, Home, Row, fill_tree

SANDBOX_RUNTIME = "@anthropic-ai/sandbox-runtime@0.0.84"
CHUNKS = 200
# It prints how long each line took to come. Both sides read the same clock.
READER = """#!/usr/bin/python3
import os, time, urllib.request
with urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"]) as answer, open("delays", "w") as delays:
    for line in answer:
        print((time.monotonic() - float(line)) * 1000, file=delays)
"""


def repository(home: Home, files: int) -> str:
    root = home.path / f"repo{files}"
    fill_tree(root, files)
    home.run("git", "init", "--quiet", root)
    home.run("git", "-C", root, "add", ".")
    home.run("git", "-C", root, "commit", "--quiet", "--message", "Start")
    return str(root)


def session(name: str) -> list[str]:
    return [CTASK, "resume", name, "--force", "--agent", "true"]


def sandbox(home: Home) -> Iterator[Row]:
    tools = TARGET / "tools" / "srt"
    node = shutil.which("node") or "node"
    home.env["PATH"] += f":{node.removesuffix('/node')}"
    if not tools.exists():
        raise RuntimeError(f"run: npm install --prefix {tools} {SANDBOX_RUNTIME}")
    peer = [str(tools / "node_modules/.bin/srt"), "true"]
    for files in (100, 10_000):
        root = repository(home, files)
        home.workspace("--repo", root, f"plain{files}x")
        home.workspace("--repo", root, "--sandbox", f"boxed{files}x")
        plain, boxed, theirs = home.medians(session(f"plain{files}x"), session(f"boxed{files}x"), peer)
        work = f"what `--sandbox` adds to a session, {files:,} files"
        yield Row(work, boxed - plain, "the goal", 20, 1, None)
        yield Row("the same", boxed - plain, "`srt true`", theirs, 0.1, None)


def container(home: Home) -> Iterator[Row]:
    # For root, podman otherwise asks for higher limits than some machines have.
    limits = '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n'
    home.env["CONTAINERS_CONF"] = str(home.write("containers.conf", limits))
    image = home.path / "image"
    (image / "bin").mkdir(parents=True)
    for name in ("sh", "true"):
        shutil.copy("/bin/busybox", image / "bin" / name)
    home.run("tar", "-C", image, "-cf", "image.tar", ".")
    home.run("podman", "import", "image.tar", "localhost/bench")
    root = repository(home, 100)
    home.write(f"{root}/.ctask.toml", "setup_command = 'true'\nverify = 'true'\n")
    home.run(CTASK, "trust", "--yes", root)

    def job(*flags: str) -> list[str]:
        script = f'cd {root} && ctask task add Work && exec ctask run --tasks --jobs 1 --agent true "$@"'
        return ["sh", "-c", script, "sh", *flags]

    bare = ["podman", "run", "--rm", "--network=none", "localhost/bench", "true"]
    plain, boxed, theirs = home.medians(job(), job("--image", "localhost/bench"), bare)
    home.run("podman", "rmi", "--force", "localhost/bench")
    work = "what `--container` adds to a job with set-up and a check"
    yield Row(work, boxed - plain, "`podman run`", theirs, 1.3, None)


class Stream(http.server.BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        for _ in range(CHUNKS):
            time.sleep(0.005)
            self.wfile.write(f"{time.monotonic()}\n".encode())


def proxy(home: Home) -> Iterator[Row]:
    home.write("bin/claude", READER).chmod(0o755)
    with http.server.HTTPServer(("127.0.0.1", 0), Stream) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        home.env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{server.server_port}"
        delays = home.workspace("work") / "delays"

        def median_delay(flag: str) -> float:
            home.run(CTASK, "resume", "work", "--force", flag)
            return statistics.median(map(float, delays.read_text().split()))

        added = median_delay("--sandbox") - median_delay("--no-isolation")
        server.shutdown()
    yield Row("what the proxy adds to a streamed chunk", added, "the goal", 1, 1, None)
