"""The server's settings. Each is a `TABYARD_…` variable and, unless it is a secret, a `serve` flag."""

import ipaddress
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import unquote, urlsplit

import platformdirs
from pydantic import BeforeValidator, Field, IPvAnyNetwork, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MB = 1024 * 1024
HOUR = 3600
DAY = 24 * HOUR


class Isolation(StrEnum):
    NAMESPACE = "namespace"
    PROCESS = "process"


class Role(StrEnum):
    ALL = "all"
    GATEWAY = "gateway"
    NODE = "node"


def _split_list(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Listed = BeforeValidator(_split_list)
Retention = Annotated[int | None, Field(ge=1, le=36_500 * DAY)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TABYARD_",
        env_ignore_empty=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        protected_namespaces=(),
    )

    host: str = "127.0.0.1"
    """Address to listen on."""
    port: int = Field(7420, ge=0, le=65535)
    """Port to listen on; 0 picks a free one."""
    public_url: str | None = None
    """Address that clients use, with any path prefix. By default, returned URLs follow the request."""
    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("tabyard"))
    """Folder for the database, sealed blobs and the master key. By default, the user's data folder."""
    region: str = "local"
    """This server's region. A request that names another is refused."""
    tls_cert: Path | None = None
    """A PEM certificate chain. With it, the server listens over TLS."""
    tls_key: Path | None = None
    """That certificate's private key, unless its file holds it."""

    role: Role = Role.ALL
    """A gateway serves the API, a node holds browsers, and all does both."""
    database_url: str | None = None
    """A postgresql:// URL. One with a password goes in the variable. By default, SQLite."""
    blob_url: str | None = None
    """s3://BUCKET/PREFIX, with the usual AWS_ variables, or file:///FOLDER. By default, the data folder."""
    node_url: str | None = None
    """Address at which gateways reach this node. By default, the one that it listens on."""
    cluster_secret: SecretStr | None = None
    """What gateways show to nodes, 16 characters at least."""
    cluster_ca: Path | None = None
    """The authority that signed the nodes' certificates. By default, the system's."""

    api_key: SecretStr | None = None
    """The first key of a new installation. By default, one is made and shown once."""
    master_key: SecretStr | None = None
    """32 bytes in base64 that seal everything stored. By default, a file in the data folder."""
    metrics_token: SecretStr | None = None
    """A bearer token that opens /metrics and nothing else."""

    isolation: Isolation | None = None
    """How browsers are confined. By default namespace; only a local server falls back to process."""
    chrome: Path | None = None
    """The Chrome or Chromium program. By default, the one that is installed."""
    chrome_shell: Path | None = None
    """Chrome's headless shell. By default, the one that is installed."""
    ffmpeg: Path | None = None
    """The ffmpeg that encodes videos. By default, the one that is installed."""
    in_process_services: bool = True
    """In namespaces, run Chrome's GPU and network services in its main process. A crash of either ends it."""
    warm: int = Field(2, ge=0)
    """Browsers kept parked, ready for a session."""
    max_warm: int = Field(8, ge=0)
    """How far that number grows while sessions find none ready and there is memory to spare."""
    pages_per_browser: int = Field(50, ge=1)
    """Quick actions and scrapes that use one browser in turn. With 1, each has its own."""
    spare_idle_seconds: float = Field(30, gt=0)
    """How long a browser that waits for another such call, or is parked beyond `--warm`, may go unused."""
    slots: int = Field(100, ge=1)
    """Browsers that this machine may hold at once, parked ones aside."""
    session_memory_mb: int = Field(2048, ge=64)
    """Memory that one browser may use before its session ends."""
    session_processes: int = Field(300, ge=16)
    """Processes that one browser may have before its session ends."""
    session_disk_mb: int = Field(4096, ge=16)
    """What one browser may write, its session's files aside, before its session ends."""
    session_tabs: int = Field(200, ge=2)
    """Tabs that one browser may have open. A further one is refused."""
    session_connections: int = Field(1024, ge=8)
    """Network connections that one browser may have open. A further one is refused."""
    share_cpu: bool = True
    """Where no cgroup shares the processor, pause a browser in turns while its threads crowd out others."""
    min_free_memory_mb: int = Field(300, ge=0)
    """With less free memory than this, a sleeping browser is hibernated before another starts."""
    min_free_disk_mb: int = Field(100, ge=0)
    """Room on the data's disk that is kept for saving logins. With less free, new work is refused."""

    allow_private: Annotated[list[IPvAnyNetwork], NoDecode, Listed] = []
    """Private or loopback range (CIDR) that browsers may reach. Repeatable."""
    block_host: Annotated[list[str], NoDecode, Listed] = []
    """A host name that browsers may not reach, nor any name under it. Repeatable."""
    resolve: Annotated[list[str], NoDecode, Listed] = []
    """HOST=IP: a name, or *.suffix, that browsers resolve to a fixed address. Repeatable."""
    managed_proxy: SecretStr | None = None
    """The proxy URL behind `useProxy`. It may hold {country}, {COUNTRY} and {session}."""
    managed_proxy_country: str = Field("US", pattern="^[A-Za-z]{2}$")
    """The country of a `useProxy` that names none."""
    ad_list: Annotated[list[Path], NoDecode, Listed] = []
    """A filter list in Adblock's format, for `blockAds`. Repeatable. By default, Debian's EasyList."""

    max_sessions: int = Field(10, ge=1)
    """Awake sessions that one organisation may hold."""
    session_vcpus: int = Field(1, ge=1)
    """What one awake session counts for under an organisation's `vcpus` cap."""
    currency: str = Field("USD", pattern="^[A-Z]{3}$")
    """The currency in which prices and budgets are shown."""
    rate_limit: int = Field(300, ge=1)
    """Requests a minute that one key may make."""
    default_timeout_seconds: int = Field(300, ge=1)
    """Lifetime of a session that asks for none."""
    max_timeout_seconds: int = Field(DAY, ge=1)
    """Longest lifetime that a session may ask for."""
    sleep_after_seconds: int = Field(60, ge=1)
    """How long a named browser stays awake unused, unless it asks otherwise."""
    connection_idle_seconds: int = Field(300, ge=1)
    """How long a named browser's connection may carry nothing, unless it asks otherwise."""
    delete_after_idle_seconds: int = Field(7 * DAY, ge=1)
    """How long a named browser is kept unused, unless it asks otherwise."""
    hibernation_seconds: int = Field(7 * DAY, ge=1)
    """How long any other session may stay hibernated."""
    session_retention_seconds: Retention = None
    """How long an ended session is kept before it is erased. By default, for good."""
    run_retention_seconds: Retention = None
    """How long an ended run is kept, with its steps and its result. By default, for good."""
    child_key_retention_seconds: Retention = None
    """How long a child key's record is kept after it has expired or was revoked. By default, for good."""
    audit_retention_seconds: Retention = None
    """How long an entry of the audit log is kept. By default, for good."""
    max_hibernation_mb: int = Field(10, ge=1)
    """Largest state, compressed, for a hibernation that a caller asks for."""
    max_state_mb: int = Field(300, ge=1)
    """Largest state, compressed, for any other hibernation, a checkpoint or a fork."""
    max_web_storage_mb: int = Field(512, ge=1)
    """Most localStorage and sessionStorage that a session's saves keep. Past it, the largest sites' goes."""
    max_body_mb: int = Field(16, ge=1)
    """Largest JSON request body."""
    idempotency_seconds: int = Field(DAY, ge=1)
    """How long the answer to an `Idempotency-Key` is remembered."""
    body_timeout_seconds: float = Field(20, gt=0)
    """How long a request body may stall before it is refused."""
    max_file_mb: int = Field(100, ge=1)
    """Largest session or project file."""
    max_session_files: int = Field(1000, ge=1)
    """Files that one session may hold, downloads included."""
    max_session_files_mb: int = Field(2048, ge=1)
    """Total size of one session's files."""
    max_project_files: int = Field(10_000, ge=1)
    """Files that one project may hold, its sessions' files aside."""
    file_retention_seconds: int = Field(DAY, ge=0)
    """How long a session's files stay readable after it ends."""
    max_profiles: int = Field(500, ge=1)
    """Profiles that one project may hold, of both kinds together."""
    max_profile_mb: int = Field(300, ge=1)
    """Largest browser profile, compressed."""
    profile_versions: int = Field(5, ge=0, le=100)
    """Earlier states that each profile keeps, so that one can be restored."""
    profile_retention_seconds: int = Field(30 * DAY, ge=1)
    """How long a browser profile is kept with no session starting from it or saving to it."""
    max_site_profile_kib: int = Field(256, ge=1)
    """Largest state of a site profile."""
    max_site_profile_cookies: int = Field(500, ge=1, le=5000)
    """Cookies that one site profile may hold."""
    max_site_profile_origins: int = Field(32, ge=1, le=200)
    """Origins that one site profile may cover."""
    max_site_profile_entries: int = Field(512, ge=1)
    """localStorage entries that a site profile may hold for each origin."""
    max_recording_mb: int = Field(100, ge=1)
    """Events, images and fonts that a recording keeps for each period in which its session is live."""
    recording_retention_seconds: int = Field(7 * DAY, ge=1)
    """How long a recording or a video is kept after it is saved."""
    max_video_mb: int = Field(500, ge=1, le=4000)
    """The size of a session's video. What the browser shows after that is not kept."""
    timeline: bool = True
    """Keep a timeline of each session that does not turn its own off."""
    max_timeline_mb: int = Field(8, ge=1, le=64)
    """Events that a session's timeline keeps. Past this the oldest go, and errors and actions last."""
    timeline_retention_seconds: int = Field(7 * DAY, ge=1)
    """How long a timeline is kept after its session has ended."""
    handoff_seconds: int = Field(600, ge=1)
    """How long a person has to finish a handoff that asks for no other time."""
    sign_in_seconds: int = Field(14 * DAY, ge=1)
    """How long a member stays signed in to the dashboard."""
    provider_check_seconds: float = Field(15, gt=0)
    """How often a provider is asked whether a session of its still runs."""
    page_load_seconds: float = Field(25, gt=0, le=50)
    """How long a quick action waits for a page before it takes it as it stands."""
    link_seconds: int = Field(HOUR, ge=1)
    """How long the link to a screenshot or PDF works."""
    ping_seconds: float = Field(20, gt=0)
    """Pause between pings on a CDP connection, which keep proxies from dropping it."""

    allow_javascript: bool = False
    """Let the agent tools run executeJavaScript actions."""
    tool_sessions_per_key: int = Field(3, ge=1)
    """Sessions that one key may have open through the agent tools."""
    tool_ttl_seconds: int = Field(600, ge=1)
    """Lifetime of a tool session that gives no `ttl`."""
    tool_activity_ttl_seconds: int = Field(300, ge=1)
    """How long a tool session that gives no `activity_ttl` may go unused."""
    tool_min_ttl_seconds: int = Field(30, ge=1)
    """Shortest `ttl`."""
    tool_min_activity_ttl_seconds: int = Field(10, ge=1)
    """Shortest `activity_ttl`."""
    tool_max_ttl_seconds: int = Field(HOUR, ge=1)
    """Longest `ttl` or `activity_ttl`."""
    tool_max_actions: int = Field(20, ge=1)
    """Actions that one tool call may hold."""
    max_inline_chars: int = Field(40_000, ge=1000, le=10_000_000)
    """Longest tool result that is answered whole, unless the call asks otherwise."""
    tool_result_seconds: int = Field(HOUR, ge=1)
    """How long a longer result is kept for `read_result`."""

    max_tool_results_mb: int = Field(1024, ge=1)
    """Longer results that one project keeps. Past this, the oldest go before their time."""
    max_credentials: int = Field(1000, ge=1)
    """Credentials that one project may hold."""
    model: str | None = None
    """The model for runs, like anthropic:NAME or openai:NAME. With none, runs are refused."""
    model_url: str | None = None
    """Another address for the model's API, such as a compatible server of your own."""
    model_api_key: SecretStr | None = None
    """The key for the model's API."""
    run_max_steps: int = Field(50, ge=1)
    """Steps for a run that gives no `max_steps`."""
    run_timeout_seconds: int = Field(900, ge=1)
    """Lifetime of a run that gives no `timeout`."""

    log_level: str = Field("info", pattern="^(debug|info|warning|error)$")
    """One of debug, info, warning and error."""
    log_json: bool = False
    """Write the log as one JSON object a line."""

    @property
    def database(self) -> Path | str:
        return self.database_url or self.data_dir / "tabyard.db"

    @property
    def blob_folder(self) -> Path | None:
        """None for a bucket."""
        if self.blob_url is None:
            return (self.data_dir / "blobs").absolute()
        return Path(unquote(urlsplit(self.blob_url).path)) if self.blob_url.startswith("file:") else None

    @field_validator("database_url")
    @classmethod
    def _check_database_url(cls, url: str | None) -> str | None:
        if url is not None and not re.match(r"postgres(ql)?(\+\w+)?://", url):
            raise ValueError("give a URL like postgresql://user@host/database")
        return url

    @field_validator("blob_url")
    @classmethod
    def _check_blob_url(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"s3://[^/@?#]+(/[^?#]*)?|file:///.+", url):
            raise ValueError("give s3://BUCKET/PREFIX or file:///FOLDER")
        return url

    @model_validator(mode="after")
    def _check_cluster(self) -> Self:
        needed: dict[str, object] = {}
        if self.role is not Role.ALL:
            needed = {
                "--database-url": self.database_url,
                "--blob-url": self.blob_url,
                "TABYARD_CLUSTER_SECRET": self.cluster_secret,
            }
        if self.database_url or needed:
            needed["TABYARD_MASTER_KEY"] = self.master_key
        if missing := [name for name, value in needed.items() if not value]:
            asking = "--database-url" if self.role is Role.ALL else f"--role {self.role}"
            raise ValueError(f"{asking} needs {', '.join(missing)}, the same on every machine")
        if self.cluster_secret and not re.fullmatch(
            r"[!-~]{16,}", self.cluster_secret.get_secret_value().strip()
        ):
            raise ValueError("TABYARD_CLUSTER_SECRET must be at least 16 ASCII characters, with no spaces")
        return self

    @field_validator("public_url", "node_url")
    @classmethod
    def _check_public_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
            raise ValueError("give an http or https address with no query, like https://example.com/browsers")
        return url.rstrip("/")

    @field_validator("resolve")
    @classmethod
    def _check_resolve(cls, entries: list[str]) -> list[str]:
        for entry in entries:
            host, separator, address = entry.partition("=")
            if not host or not separator:
                raise ValueError(f"{entry!r} is not in the form HOST=IP")
            ipaddress.ip_address(address)
        return entries
