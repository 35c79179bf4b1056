"""Tries the chart on real Kubernetes. scripts/kubernetes starts this, and pytest collects none of it."""

import contextlib
import shutil
import signal
import sys
import time
from pathlib import Path

from tests.kubernetes.cluster import running_kubernetes
from tests.kubernetes.images import build_pause, build_tabyard
from tests.kubernetes.machine import Failed
from tests.kubernetes.release import Release
from tests.kubernetes.stores import running_stores
from tests.kubernetes.trial import Trial


class Report:
    def __init__(self):
        self._last = time.monotonic()

    def __call__(self, step, seen):
        began, self._last = self._last, time.monotonic()
        print(f"{self._last - began:5.0f} s  {step}: {seen}", flush=True)


def keep_logs(kubernetes):
    with contextlib.suppress(Failed):
        (kubernetes.folder / "pods.log").write_text(kubernetes.kubectl("describe", "pods"))


def main(folder):
    report = Report()
    with contextlib.ExitStack() as stack:
        stack.callback(shutil.rmtree, folder / "images")
        images = [
            build_pause(folder / "images/pause"),
            build_tabyard(folder / "images/tabyard", folder / "debs"),
        ]
        report("image", f"{images[1].stat().st_size >> 20:,} MB")
        kubernetes = stack.enter_context(running_kubernetes(folder, images))
        stack.callback(keep_logs, kubernetes)
        stores = stack.enter_context(running_stores(folder))
        report("cluster", "two machines, PostgreSQL and SeaweedFS")
        release = Release(kubernetes)
        release.install(stores.variables)
        report("install", "two gateways and two nodes, over TLS, under the restricted Pod Security Standard")
        trial = Trial(kubernetes, stores, release)
        stack.enter_context(trial.clients())
        for step in trial.steps:
            report(step.__name__.replace("_", " "), step())
    report("teardown", "done")


if __name__ == "__main__":
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    try:
        main(Path(sys.argv[1]))
    except Failed as failure:
        sys.exit(f"Error: {failure}")
