"""Finding workspaces, and the cost of a session."""

from collections.abc import Iterator

from harness import CTASK, TRUE, Home, Row, fill_tree


def catalog(home: Home) -> Iterator[Row]:
    template = (home.workspace("sample") / "task.yaml").read_text()
    files: list[str] = []
    for size in (1000, 10_000):
        for number in range(len(files), size):
            yaml = template.replace("slug: sample", f"slug: piece-{number}").replace("sample", f"Piece: {number}'s")
            yaml = yaml.replace(
                f"Piece: {number}'s", f"'Piece: {number}''s'" if number % 20 == 0 else f"Piece {number}"
            )
            relative = f"ai-workspaces/area{number % 7}/2027-01-02_piece-{number}/task.yaml"
            home.write(relative, yaml)
            files.append(relative)
        commands = {"`list`": ["list"], "`path`": ["path", "piece-500"], "completion": ["__complete", "=", "resume"]}
        for name, args in commands.items():
            yield home.compare(f"{name}, {size:,} workspaces", [CTASK, *args], "`cat` of them", ["cat", *files], 2)


def session(home: Home) -> Iterator[Row]:
    home.workspace("--agent", "true", "small")
    yield home.compare("`resume`, small workspace", [CTASK, "resume", "small"], "`/bin/true`", TRUE, 25)

    big = home.workspace("--agent", "true", "--project", "big")
    fill_tree(big / "big", 100_000)
    fill_tree(big / "ignored", 20_000)
    with (big / ".gitignore").open("a") as ignores:
        ignores.write("ignored/\n")
    home.run("git", "-C", big, "add", "-A")
    home.run("git", "-C", big, "commit", "--quiet", "-m", "Start")
    status = ["git", "-C", str(big), "status"]
    yield home.compare("`resume`, 100,000 tracked files", [CTASK, "resume", "big"], "`git status`", status, 4)

    def edit() -> None:
        with (big / "notes.md").open("a") as notes:
            notes.write("More.\n")

    yield home.compare(
        "the same after an edit between sessions", [CTASK, "resume", "big"], "`git status`", status, 4, reset=edit
    )
