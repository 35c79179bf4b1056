"""Gateways and nodes as real processes on one database."""

import base64
import contextlib
import itertools
import signal
from concurrent.futures import ThreadPoolExecutor

from tests.support.server import Server

MASTER_KEY = base64.b64encode(b"m" * 32).decode()
CLUSTER_SECRET = "cluster-secret-for-tests"


class Cluster:
    def __init__(self, folder, database_url, **settings):
        self._folder = folder
        self._numbers = itertools.count()
        self.members = []
        self.shared = {
            "database_url": database_url,
            "blob_url": (folder / "blobs").as_uri(),
            "master_key": MASTER_KEY,
            "cluster_secret": CLUSTER_SECRET,
            "warm": 0,
        } | settings

    def member(self, role, **settings):
        """It is not started yet."""
        folder = self._folder / f"{role}-{next(self._numbers)}"
        folder.mkdir()
        self.members.append(Server(folder, **self.shared | {"role": role} | settings))
        return self.members[-1]

    def start(self, *members):
        """All at once. Each is a role, or a member."""
        members = [self.member(each) if isinstance(each, str) else each for each in members]
        with ThreadPoolExecutor(len(members)) as threads:
            return list(threads.map(Server.start, members))


@contextlib.contextmanager
def clustered(folder, database_url, **settings):
    cluster = Cluster(folder, database_url, **settings)
    try:
        yield cluster
    finally:
        for member in cluster.members:
            if hasattr(member, "process"):
                member.process.send_signal(signal.SIGCONT)
                member.stop()
