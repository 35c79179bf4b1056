"""Says which limits on one session hold on this machine, and what enforces each."""

import sys
from collections.abc import Collection

from tabyard.browser.limits.cgroups import THREADS_PER_PROCESS, delegated_cgroup, kernel_limits
from tabyard.cli.doctor.finding import Finding
from tabyard.core import descriptors
from tabyard.core.limits import Limit
from tabyard.core.settings import Settings

_DELEGATE = "For a share that the kernel enforces, run the server in a systemd unit with Delegate=yes."
_USUAL_CONNECTIONS = 16


def check_limits(settings: Settings) -> list[Finding]:
    by_kernel = kernel_limits(delegated_cgroup())
    processes = f"A watchdog ends a browser that passes {settings.session_processes:,} processes."
    if Limit.PROCESSES in by_kernel:
        processes += f" A cgroup allows it {settings.session_processes * THREADS_PER_PROCESS:,} threads."
    disk = f"A watchdog ends a browser whose folder passes {settings.session_disk_mb:,} MB."
    return [
        check_cpu_share(settings, by_kernel),
        Finding("Process limit", "ok", processes),
        Finding("Disk limit", "ok", disk),
        Finding("Tab limit", "ok", f"The server refuses a browser more than {settings.session_tabs:,} tabs."),
        check_connections(settings, descriptors.attainable_limit()),
    ]


def check_cpu_share(settings: Settings, by_kernel: Collection[Limit]) -> Finding:
    name = "CPU share"
    if Limit.CPU in by_kernel:
        return Finding(name, "ok", "A cgroup gives each busy browser an equal share.")
    if sys.platform != "linux":
        return Finding(name, "ok", "None holds outside Linux: one browser can slow the others.")
    if not settings.share_cpu:
        return Finding(name, "ok", "None holds, since --share-cpu is off.", _DELEGATE)
    return Finding(name, "ok", "A watchdog pauses a browser whose threads crowd out others.", _DELEGATE)


def check_connections(settings: Settings, limit: int) -> Finding:
    name = "Connection limit"
    most = min(settings.session_connections, descriptors.most_connections(limit))
    detail = (
        f"The relay refuses a browser more than {most:,} connections. The server may open {limit:,} files."
    )
    needed = settings.slots * (descriptors.PER_BROWSER + _USUAL_CONNECTIONS * descriptors.PER_CONNECTION)
    if limit >= needed:
        return Finding(name, "ok", detail)
    advice = (
        f"{settings.slots:,} slots need about {needed:,}. Raise `ulimit -Hn`, or LimitNOFILE under systemd."
    )
    return Finding(name, "warning", detail, advice)
