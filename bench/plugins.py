"""What each plugin adds to a session."""

from collections.abc import Iterator
from pathlib import Path

from harness import CTASK, TARGET, Home, Row

RUST_PLUGIN = TARGET / "wasm/wasm32-unknown-unknown/release/plain.wasm"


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
    for name, args in {"`list`": ["list"], "completion": ["__complete", "=", "resume"]}.items():
        yield home.compare(f"{name}, 20 plugins", [*twenty, *args], "the same with none", [*none, *args], 1.1)

    home.run(CTASK, "plugin", "new", "hello", "--lang", "python")
    home.run(CTASK, "plugin", "build", "hello")
    python = install(home, "python", home.path / "hello/hello.wasm", 1)
    without, with_one, interpreter = home.medians([*none, *seed], [*python, *seed], ["python3", "-c", "pass"])
    yield Row("a Python plugin", with_one - without, "`python3 -c pass`", interpreter, 2, home.peak_mb([*python, *seed]))
