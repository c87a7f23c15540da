"""A real Ray cluster on this machine. Ray probes its network, so it gets one with only loopback."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.harness import FISHERD, eventually, need, program

ADDRESS = "127.0.0.1:6379"
RAY = str(Path(sys.executable).with_name("ray"))
# So that a dead node is given up after 5 s, not after half a minute.
IMPATIENT = {"health_check_period_ms": 1000, "health_check_initial_delay_ms": 0}
# Or on a busy machine Ray's workers would get less time than the local ones beside them.
USUAL_PRIORITY = {"worker_niceness": 0}


class Cluster:
    """A head with no cores. Every process is in one PID namespace, and ends with it."""

    def __init__(self, env=None):
        self.folder = Path(tempfile.mkdtemp(prefix="ray"))  # short, since it holds sockets
        self.env = (env or os.environ) | {
            "HOME": str(self.folder),
            "RAY_TMPDIR": str(self.folder),
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        self._nodes = []

    def __enter__(self):
        need(os.path.exists(RAY), "the `ray` extra")
        unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
        script = f"{program('ip')} link set lo up && echo up && read -r _"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._holder = subprocess.Popen([*unshare, "sh", "-c", script], **pipes)
        need(self._holder.stdout.readline(), "the right to make namespaces")
        self.enter = ["nsenter", "--net", "--pid", "--mount", f"--wd={Path.cwd()}"]
        self.enter += ["--target", children_of(self._holder.pid)[0]]
        self.fisherd = [*self.enter, FISHERD]
        port, config = ADDRESS.partition(":")[2], json.dumps(IMPATIENT | USUAL_PRIORITY)
        head = ["--head", f"--port={port}", "--include-dashboard=false"]
        try:
            new_token = [*self.enter, RAY, "get-auth-token", "--generate"]  # kept in its own HOME
            subprocess.run(new_token, env=self.env, capture_output=True, check=True)
            self._start([*head, f"--system-config={config}", "--num-cpus=0"], {})
        except BaseException:
            self.__exit__()
            raise
        return self

    def add_node(self, cores=1, hidden=None, **env):
        """`hidden` is a folder that this node sees as empty, as if a share were not mounted."""
        hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hidden]
        return self._start(
            [f"--address={ADDRESS}", f"--num-cpus={cores}"], env, hide * bool(hidden)
        )

    def _start(self, options, env, wrapper=()):
        log = self.folder / f"node{len(self._nodes)}.log"
        options += ["--block", "--node-ip-address=127.0.0.1", "--object-store-memory=100000000"]
        options += ["--dashboard-agent-listen-port=0", "--min-worker-port=0", "--max-worker-port=0"]
        with log.open("wb") as file:
            node = subprocess.Popen(
                [*self.enter, *wrapper, RAY, "start", *options],
                env=self.env | env | {"PYTHONUNBUFFERED": "1"},
                stdout=file,
                stderr=file,
            )
        self._nodes.append(node)
        eventually(lambda: "runtime started" in log.read_text() or node.poll() is not None, 120)
        assert node.poll() is None, log.read_text()
        return node

    def processor_seconds(self):
        """What each living process of the nodes has used so far, by its id."""
        used = {}
        for pid in (pid for node in self._nodes for pid in descendants_of(node.pid)):
            with suppress(OSError):
                fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
                used[pid] = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        return used

    def kill(self, node):
        """As a power cut would: all of its processes, with no goodbye."""
        for pid in descendants_of(node.pid):
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        node.wait(30)

    def __exit__(self, *_):
        self._holder.communicate(timeout=60)
        for node in self._nodes:
            node.wait(30)
        shutil.rmtree(self.folder)


def children_of(pid):
    children = []
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # a thread may end meanwhile
            children += listed.read_text().split()
    return children


def descendants_of(pid):
    """Parents come before their children."""
    return [each for child in children_of(pid) for each in (child, *descendants_of(child))]
