"""Networks and boxes that keep a cluster apart from the machine that it runs on."""

import contextlib
import json
import os
import socket
import subprocess
import time
from pathlib import Path

import psutil

HUB = "10.34.0.1"
SERVICES = "10.36.0.0/24"
NODES = {"n1": ("10.34.0.11", "10.35.1.0/24"), "n2": ("10.34.0.12", "10.35.2.0/24")}
PATIENCE = 300

_APART = "--mount --propagation private --pid --fork --kill-child --uts --ipc --cgroup --mount-proc"


class Failed(Exception):
    pass


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=2 * PATIENCE, **options
    )
    if done.returncode:
        raise Failed(f"{' '.join(map(str, command[:6]))}: {done.stderr.strip() or done.stdout.strip()}")
    return done.stdout


def wait(condition, what):
    """Returns the first true value of `condition`. A command that fails counts as not yet."""
    deadline, last = time.monotonic() + PATIENCE, ""
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except (Failed, OSError) as error:
            last = f": {error}"
        time.sleep(0.5)
    raise Failed(f"Gave up waiting for {what}{last}")


def write(path, value):
    """JSON is also YAML."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value))
    return path


def ip(script, network=None):
    run(*(["nsenter", f"--net={network}"] if network else []), "ip", "-batch", "-", input=script)


@contextlib.contextmanager
def networks(folder):
    """This process's own network is the hub. Yields each node's, as a file. None has a default route."""
    if any(link["operstate"] != "DOWN" for link in json.loads(run("ip", "-json", "link"))):
        raise Failed("This needs a new network namespace. Start it with scripts/kubernetes.")
    ip(f"link set lo up\nlink add hub type bridge\naddress add {HUB}/24 dev hub\nlink set hub up")
    files = {name: write(folder / f"{name}.net", "") for name in NODES}
    with contextlib.ExitStack() as stack:
        for name, (address, pods) in NODES.items():
            run("unshare", f"--net={files[name]}", "true")
            stack.callback(run, "umount", "--lazy", files[name])
            ip(
                f"link add {name} type veth peer name eth0 netns {files[name]}\n"
                f"link set {name} master hub up\nroute add {pods} via {address}"
            )
            others = "".join(f"route add {far} via {via}\n" for via, far in NODES.values() if via != address)
            ip(f"link set lo up\naddress add {address}/24 dev eth0\nlink set eth0 up\n{others}", files[name])
        yield files


def is_listening(address, port):
    socket.create_connection((address, port), timeout=1).close()
    return True


class Box:
    """Processes under one init, with a cgroup, mounts and a /proc/sys of their own."""

    def __init__(self, name, folder, network=None):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        tree = run("findmnt", "--types", "cgroup2", "--noheadings", "--first-only", "--output", "TARGET")
        self._cgroup = Path(tree.strip(), f"tabyard-trial-{os.getpid()}-{name}")
        self._cgroup.mkdir()
        self._started = []
        self._unshare = self._spawn(
            "box",
            *("sh", "-c", 'echo $$ > "$0" && exec "$@"', self._cgroup / "cgroup.procs"),
            *(["nsenter", f"--net={network}"] if network else []),
            *("setpriv", "--pdeathsig", "KILL", "unshare", *_APART.split()),
            *("sh", Path(__file__).with_name("box.sh"), name, folder, "tini", "--", "sleep", "infinity"),
        )

    def open(self):
        def init():
            assert self._unshare.poll() is None, (self.folder / "box.log").read_text()
            return [
                each.pid for each in psutil.Process(self._unshare.pid).children() if each.name() == "tini"
            ]

        [pid] = wait(init, "the box")
        joining = 'echo $$ > "$0" && exec "$@"', self._cgroup / "init/cgroup.procs"
        self._enter = "sh", "-c", *joining, "nsenter", "--all", "--target", pid
        return self

    def run(self, *command):
        return run(*self._enter, *command)

    def start(self, *command, log=None):
        return self._spawn(log or Path(command[0]).name, *self._enter, *command)

    def kill(self):
        """Ends everything in it at once, as a power cut would."""
        self._unshare.kill()
        for process in self._started:
            process.wait(PATIENCE)

    def close(self):
        self.kill()
        wait(lambda: "populated 0" in (self._cgroup / "cgroup.events").read_text(), "the box to empty")
        for group, _, _ in os.walk(self._cgroup, topdown=False):
            Path(group).rmdir()

    def _spawn(self, name, *command):
        with (self.folder / f"{name}.log").open("ab") as log:
            self._started.append(
                subprocess.Popen(
                    list(map(str, command)),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            )
        return self._started[-1]


@contextlib.contextmanager
def boxed(name, folder, network=None):
    with contextlib.closing(Box(name, folder, network)) as box:
        yield box.open()
