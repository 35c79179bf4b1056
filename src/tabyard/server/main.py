"""Runs the server until it is told to stop."""

import asyncio
import contextlib
import ctypes
import gc
import resource
import signal
import socket
import ssl
from collections.abc import Generator

import uvicorn
import uvloop
from fastapi import FastAPI

from tabyard.accounts.invitations import join_path
from tabyard.api.app import create_app
from tabyard.api.handover import HandoverProtocol
from tabyard.api.heads import BoundedHeadProtocol
from tabyard.api.services import Services
from tabyard.console import routes as console
from tabyard.core.descriptors import attainable_limit
from tabyard.core.errors import SetupError, TabyardError
from tabyard.core.logs import configure_logging
from tabyard.core.settings import Role, Settings
from tabyard.egress.network import endpoint
from tabyard.server.wiring import open_services

_REQUEST_GRACE_SECONDS = 5
_KEEP_ALIVE_SECONDS = 75  # Longer than a reverse proxy's, so that it never reuses a socket that we closed.
_M_ARENA_MAX = -8


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: asyncio.Event, app: FastAPI) -> None:
        super().__init__(config)
        self._app = app
        self._stopping = stopping
        self._services: Services = app.state.services
        self.losses_before_stop = 0

    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None]:
        yield  # uvicorn would raise the signal again as it returns, before the sessions are hibernated.

    async def main_loop(self) -> None:
        ticking = asyncio.create_task(super().main_loop())
        await self._stopping.wait()
        ticking.cancel()
        self.losses_before_stop = self._services.losses.count
        # A node goes on answering, so that gateways hear where its sessions have gone.
        for listening in self.servers if self._services.settings.role is not Role.NODE else ():
            listening.close()
        # Before uvicorn waits for open connections, most of which end with their sessions' browsers.
        await self._services.drain()
        self._app.state.is_stopping = True


def run(settings: Settings) -> None:
    configure_logging(settings)
    _share_one_heap()
    _raise_descriptor_limit()
    _check_certificate(settings)
    with _listen(settings) as listener:
        try:
            uvloop.run(_serve(settings, listener))
        except TabyardError as error:  # Such as a full disk.
            raise SetupError(error.message) from None


async def _serve(settings: Settings, listener: socket.socket) -> None:
    stopping = asyncio.Event()
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(stop_signal, stopping.set)
    async with open_services(settings, _node_url(settings, listener)) as services:
        app = create_app(services, console.router)
        config = uvicorn.Config(
            app,
            http=BoundedHeadProtocol,
            ws=HandoverProtocol,
            ws_per_message_deflate=False,
            lifespan="off",
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_REQUEST_GRACE_SECONDS,
        )
        if settings.role is Role.NODE:
            print(f"This node is listening on {_url(settings, *listener.getsockname()[:2])}", flush=True)
        else:
            is_new = await services.members.is_new_installation()
            first_key = await services.accounts.bootstrap()
            first_link = join_path(await services.members.invitations.first()) if is_new else None
            _announce(settings, listener, first_key, first_link)
        gc.freeze()  # What exists now lasts, and full collections need not walk it again.
        server = _Server(config, stopping, app)
        await server.serve([listener])
    if services.losses.count > server.losses_before_stop:
        raise SetupError(
            "The server stopped, but could not keep everything. "
            "The log's lines `not kept` and `write dropped` say what is missing."
        )


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=1024)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {settings.host} port {settings.port}: {error.strerror}. Try --host or --port."
        ) from None


def _url(settings: Settings, address: str, port: int) -> str:
    return f"{'https' if settings.tls_cert else 'http'}://{endpoint(address, port)}"


def _node_url(settings: Settings, listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return settings.node_url or _url(
        settings, socket.gethostname() if address in ("0.0.0.0", "::") else address, port
    )


def _check_certificate(settings: Settings) -> None:
    try:
        if settings.tls_cert:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key)
    except OSError as error:
        raise SetupError(
            f"--tls-cert and --tls-key are not a PEM certificate and its key: {error.strerror}."
        ) from None


def _announce(
    settings: Settings, listener: socket.socket, first_key: str | None, first_link: str | None
) -> None:
    url = _url(settings, *listener.getsockname()[:2])
    base = settings.public_url or url
    lines = [f"Tabyard is listening on {url}", f"Dashboard: {base}/dashboard", f"API reference: {base}/docs"]
    if first_link:
        lines += [
            "",
            "Sign in to the dashboard with this link. It works once, within a day:",
            "",
            f"  {base}{first_link}",
        ]
    if first_key:
        lines += [
            "",
            "This is your first key. It is shown only once:",
            "",
            f"  export TABYARD_API_KEY={first_key}",
            "",
        ]
    print("\n".join(lines), flush=True)


def _share_one_heap() -> None:
    """glibc gives each thread a heap that stays at its largest, so memory would creep up for hours."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def _raise_descriptor_limit() -> None:
    """Every connection of every browser is two descriptors here, and the usual limit is 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (attainable_limit(), hard))
