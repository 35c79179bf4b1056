"""The list of background jobs. Their names appear in logs and in /metrics."""

from tabyard.api.services import Services
from tabyard.core.jobs import Job
from tabyard.core.settings import Role
from tabyard.erasing.retention import Retention
from tabyard.server.roles import ClusterParts
from tabyard.sessions.budget_stops import BudgetStops
from tabyard.sessions.monitor import Monitor
from tabyard.sessions.network import TrafficLog
from tabyard.sessions.records import Records
from tabyard.sessions.sharing import Sharing
from tabyard.store.unreferenced import UnreferencedBlobs


def list_jobs(
    services: Services,
    records: Records,
    monitor: Monitor,
    budget_stops: BudgetStops,
    traffic: TrafficLog,
    sharing: Sharing,
    unreferenced: UnreferencedBlobs,
    retention: Retention,
    cluster: ClusterParts | None,
) -> list[Job]:
    async def cut_withdrawn_links() -> None:
        await services.accounts.link_holders.recheck(services.manager.connections.link_holders())

    role = services.settings.role
    jobs = [
        Job("session_deadlines", monitor.check_sessions, interval=0.5, deadline=60),
        Job("provider_sessions", monitor.check_providers, interval=1, deadline=60),
        Job("budget_stops", budget_stops.check, interval=1, deadline=60),
        Job("timelines", records.timelines.store_all, interval=2, deadline=120),
        Job("disk_room", records.disk.look, interval=2, deadline=60),
    ]
    if role is not Role.GATEWAY:
        jobs += [
            Job("session_heartbeats", records.mark_seen, interval=5, deadline=60),
            Job("shared_profiles", sharing.notice_changes, interval=0.2, deadline=60),
            Job("traffic", traffic.collect_all, interval=5, deadline=120),
        ]
    if role is not Role.NODE:
        jobs += [
            Job("withdrawn_links", cut_withdrawn_links, interval=1, deadline=30),
            Job("key_use", services.accounts.keys.use.store, interval=30, deadline=60),
            Job("run_leases", services.runs.sweep, interval=2, deadline=60),
            Job("handoffs", services.handoffs.sweep, interval=60, deadline=300),
            Job("expired_files", services.files.sweep, interval=60, deadline=1800),
            Job("expired_profiles", services.profiles.sweep, interval=60, deadline=1800),
            Job("expired_recordings", services.recordings.sweep, interval=60, deadline=1800),
            Job("expired_videos", services.videos.sweep, interval=60, deadline=1800),
            Job("expired_timelines", records.timelines.sweep, interval=60, deadline=1800),
            Job("expired_sign_ins", services.members.sweep, interval=60, deadline=300),
            Job("expired_tool_results", services.tools.sweep, interval=60, deadline=1800),
            Job("retention", retention.sweep, interval=60, deadline=1800),
            Job("erased_projects", services.eraser.empty_projects, interval=60, deadline=1800),
            Job("unreferenced_blobs", unreferenced.sweep, interval=60, deadline=1800),
        ]
    if cluster is None:
        return jobs

    async def cut_revoked_keys() -> None:
        await services.accounts.recheck(services.manager.connections.authorities())

    jobs += [
        Job("revoked_keys", cut_revoked_keys, interval=0.5, deadline=30),
        Job("replaced_addresses", services.manager.recheck_addresses, interval=0.5, deadline=30),
    ]
    if cluster.membership:
        jobs += [
            Job("node_lease", cluster.membership.renew, interval=1, deadline=60),
            Job("missed_changes", monitor.catch_up, interval=30, deadline=300),
        ]
    if role is not Role.NODE:
        jobs += [
            Job("node_list", cluster.nodes.refresh, interval=1, deadline=30),
            Job("lost_nodes", cluster.reaper.step, interval=1, deadline=600),
        ]
    return jobs
