"""Tasks on other machines, and landing many of them."""

import json
import os
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import CTASK, ROOT, TARGET, Home, Row, wait_until
from runner import ROUNDS, enter_repository, time_run

IMAGE = "localhost/host:1"


def add_tasks(home: Home, count: int) -> None:
    for _ in range(count):
        home.run(CTASK, "task", "add", "Part", "-d", f"touch part-{time.monotonic_ns()}")
    home.run("sh", "-ec", "git add .tasks; git commit --quiet -m Tasks")


def in_turn(home: Home, flags: list[str], floor: Callable[[int], float]) -> tuple[float, float]:
    """Returns the medians of a run of one task and of its floor, without the round that fills the caches."""
    rounds = []
    for number in range(ROUNDS + 1):
        add_tasks(home, 1)
        rounds.append((time_run(home, 1, "--tasks", *flags), floor(number)))
    ours, theirs = (statistics.median(times) for times in zip(*rounds[1:], strict=True))
    return ours, theirs


def landing(home: Home) -> Iterator[Row]:
    enter_repository(home, "repository", 100)
    add_tasks(home, 32)
    whole = time_run(home, 32, "--tasks", "--jobs", "16", "--verify", "sleep 2")
    yield Row("32 tasks, `--jobs 16`, a check of 2 s", whole, "the goal", 14_000, 1, None)


def ssh(home: Home) -> Iterator[Row]:
    enter_repository(home, "repository", 10_000)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    key, far = home.path / "key", home.path / "far"
    far.mkdir()
    home.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    home.run("git", "clone", "--quiet", ".", far / "clone")
    server = home.write(
        "sshd_config",
        f"ListenAddress 127.0.0.1:{port}\nHostKey {key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\nPidFile none\n"
        f"UsePAM yes\nPermitUserRC no\nSetEnv HOME={far}\n"
        f"ForceCommand env -i HOME={far} PATH={home.env['PATH']} sh -c \"$SSH_ORIGINAL_COMMAND\"\n",
    )
    known = home.write("known_hosts", f"[127.0.0.1]:{port} {Path(f'{key}.pub').read_text()}")
    client = f"/usr/bin/ssh -F none -o HostName=127.0.0.1 -p {port} -i {key} -o UserKnownHostsFile={known}"
    wrapper = home.write("bin/ssh", f'#!/bin/sh\nexec {client} "$@"\n')
    wrapper.chmod(0o755)
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", server], env=home.env) as sshd:
        try:
            wait_until(lambda: subprocess.run([wrapper, "far", "true"], capture_output=True, check=False).returncode == 0)
            add = f"git -C {far}/clone worktree add --quiet --detach"
            ours, floor = in_turn(home, ["--on", "ssh:far"], lambda n: home.time(["ssh", "far", f"{add} ../tree-{n}"]))
            wrapper.write_text(f'#!/bin/bash\nexec {client} "$@" < <(tee -a ~/sent)\n')
            add_tasks(home, 1)
            time_run(home, 1, "--tasks", "--on", "ssh:far")
        finally:
            sshd.terminate()
    sent = (home.path / "sent").stat().st_size / 1000
    work = f"a task over ssh, 10,000 files, sending {sent:.0f} kB"
    yield Row(work, ours, "`ssh HOST git worktree add`", floor, 3, None)


def crowd(home: Home) -> Iterator[Row]:
    """The transport is simulated: a script starts the far side on this machine."""
    tasks = 500
    enter_repository(home, "repository", 100)
    home.write("bin/ssh", '#!/bin/sh\nmkdir -p ~/far\nHOME=~/far exec ctask __job\n').chmod(0o755)
    add_tasks(home, tasks)
    command = [CTASK, "run", "--tasks", "--jobs", "100", "--on", "ssh:far"]
    peak_kb = 0
    with subprocess.Popen(command, env=home.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        # A process that has ended keeps its times until it is reaped, but not its peak memory.
        while not os.waitid(os.P_PID, run.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
            status = Path(f"/proc/{run.pid}/status").read_text().splitlines()
            peak_kb = max([peak_kb, *(int(line.split()[1]) for line in status if line.startswith("VmHWM"))])
            time.sleep(0.2)
        ticks = sum(map(int, Path(f"/proc/{run.pid}/stat").read_text().split()[13:15]))
    landed = home.run("git", "log", "--format=", "--name-only", "--", "part-*").split()
    if run.returncode != 0 or not len(landed) == len(set(landed)) == tasks:
        raise RuntimeError(f"{len(landed)} tasks landed")
    each = ticks * 1000 / os.sysconf("SC_CLK_TCK") / tasks
    yield Row("ctask's own CPU time for each of 500 tasks, 100 at once", each, "the goal", 50, 1, peak_kb / 1024)


def kubernetes(home: Home) -> Iterator[Row]:
    """The image has no programs, so a pod is shown this machine's, and plugins that are compiled already."""
    enter_repository(home, "repository", 100)
    scratch, programs = home.path / "cluster", TARGET / "tools/kubernetes/bin"
    scratch.mkdir()
    enter = f"nsenter --net=/proc/$(cat {scratch}/pid)/ns/net"
    kubectl = f'#!/bin/sh\nexec {enter} {programs}/kubectl --kubeconfig {scratch}/kubeconfig "$@"\n'
    home.write("bin/kubectl", kubectl).chmod(0o755)
    home.run("sh", "-c", "ctask doctor; cp -r ~/.cache ~/pod-cache; chown -R 1000:1000 ~/pod-cache")
    shown = {"/usr": "/usr", "/opt/ctask": CTASK, "/opt/agent": home.path / "bin/agent", "/cache": home.path / "pod-cache"}
    container = {
        "name": "main",
        "image": IMAGE,
        "env": [{"name": "XDG_CACHE_HOME", "value": "/cache"}],
        "volumeMounts": [{"name": f"v{number}", "mountPath": path} for number, path in enumerate(shown)],
    }
    volumes = [{"name": f"v{number}", "hostPath": {"path": str(path)}} for number, path in enumerate(shown.values())]
    pod = {"restartPolicy": "Never", "containers": [container | {"command": ["true"]}], "volumes": volumes}
    home.env["CTASK_POD_TEMPLATE"] = str(home.write("pod.json", json.dumps({"spec": pod})))

    def bare_job(number: int) -> float:
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": f"bare-{number}"}}
        file = home.write("job.json", json.dumps(job | {"spec": {"template": {"spec": pod}}}))
        return home.time(["sh", "-ec", f"kubectl create -f {file}; kubectl wait --for=condition=Complete -f {file}"])

    scripts = ROOT / "tests/e2e/support/cluster"
    start: list[Path] = [scripts / "isolate.sh", scratch, scripts / "control.sh"]
    with subprocess.Popen(start, env={"PATH": f"{programs}:/usr/sbin:/usr/bin"}, stdin=subprocess.PIPE):
        wait_until((scratch / "ready").exists)
        ours, floor = in_turn(home, ["--on", "k8s:agents", "--image", IMAGE], bare_job)
    yield Row("a task on Kubernetes", ours, "a bare Job", floor, 1.5, None)
