# scripts/clients writes this file from the OpenAPI document.
"""What the server takes and answers."""

from typing import Any, Literal, NotRequired, TypedDict


class RulesBody(TypedDict):
    allow: NotRequired[list[str]]
    deny: NotRequired[list[str]]


class ProxyBody(TypedDict):
    url: str
    ports: NotRequired[Literal["web", "all"]]


class DimensionsBody(TypedDict):
    width: int
    height: int


class NewBrowser(TypedDict):
    egress: NotRequired[RulesBody | None]
    sleep_after_seconds: NotRequired[int | None]
    connection_idle_seconds: NotRequired[int | None]
    delete_after_idle_seconds: NotRequired[int | None]
    metadata: NotRequired[dict[str, str]]
    proxy: NotRequired[ProxyBody | None]
    name: NotRequired[str | None]
    kind: NotRequired[Literal["headless", "headful", "shell"] | None]
    region: NotRequired[str | None]
    profile_id: NotRequired[str | None]
    profile_mode: NotRequired[Literal["default", "shared"]]
    credential_ids: NotRequired[list[str]]
    dimensions: NotRequired[DimensionsBody | None]
    locale: NotRequired[str | None]
    timezone: NotRequired[str | None]
    user_agent: NotRequired[str | None]
    on_crash: NotRequired[Literal["end", "recover"]]
    record: NotRequired[bool | None]
    timeline: NotRequired[bool | None]
    timeline_bodies: NotRequired[bool]
    video: NotRequired[bool]
    provider: NotRequired[Literal["tabyard", "kuiper"] | None]


class BrowserChanges(TypedDict):
    egress: NotRequired[RulesBody | None]
    sleep_after_seconds: NotRequired[int | None]
    connection_idle_seconds: NotRequired[int | None]
    delete_after_idle_seconds: NotRequired[int | None]
    metadata: NotRequired[dict[str, str]]
    proxy: NotRequired[ProxyBody | None]


class NewProfile(TypedDict):
    allowed_origins: NotRequired[list[str] | None]
    login_credential_id: NotRequired[str | None]
    name: str
    site: str


class ProfileChanges(TypedDict):
    allowed_origins: NotRequired[list[str] | None]
    login_credential_id: NotRequired[str | None]
    revision: int
    name: NotRequired[str | None]
    site: NotRequired[str | None]
    needs_auth: NotRequired[bool | None]


class StoredEntry(TypedDict):
    name: str
    value: str


class StoredOrigin(TypedDict):
    origin: str
    localStorage: NotRequired[list[StoredEntry]]
    indexedDB: NotRequired[list[Any]]
    opfs: NotRequired[list[Any]]


class StorageState(TypedDict):
    cookies: NotRequired[list[dict[str, Any]]]
    origins: NotRequired[list[StoredOrigin]]
    credentials: NotRequired[list[Any]]


class ProfileImport(TypedDict):
    revision: int
    state: StorageState | list[dict[str, Any]] | str


class LoginValue(TypedDict):
    username: NotRequired[str]
    password: str
    totpSecret: NotRequired[str | None]


class NewCredential(TypedDict):
    origin: str
    namespace: NotRequired[str]
    projectId: NotRequired[str | None]
    value: LoginValue
    label: NotRequired[str | None]


class LoginChanges(TypedDict):
    username: NotRequired[str | None]
    password: NotRequired[str | None]
    totpSecret: NotRequired[str | None]


class CredentialChanges(TypedDict):
    value: NotRequired[LoginChanges]
    label: NotRequired[str | None]


class NewRun(TypedDict):
    task: str
    profile_id: NotRequired[str | None]
    profile_mode: NotRequired[Literal["default", "shared"]]
    browser_id: NotRequired[str | None]
    credential_ids: NotRequired[list[str] | None]
    continue_from: NotRequired[str | None]
    output_schema: NotRequired[dict[str, Any] | None]
    max_steps: NotRequired[int | None]
    timeout: NotRequired[int | None]
    record: NotRequired[bool | None]
    timeline: NotRequired[bool | None]
    timeline_bodies: NotRequired[bool]
    video: NotRequired[bool]
    respect_robots: NotRequired[bool]


class RunAgain(TypedDict):
    max_steps: NotRequired[int | None]
    timeout: NotRequired[int | None]


class ProxyAnswer(TypedDict):
    url: str | None
    username: str | None
    ports: Literal["web", "all"]
    managed: bool


class Rules(TypedDict):
    allow: list[str]
    deny: list[str]


class Usage(TypedDict):
    awake_seconds: float
    proxy_bytes: int
    egress_bytes: int


class BrowserInfo(TypedDict):
    id: str
    name: str | None
    kind: Literal["headless", "headful", "shell"]
    region: str
    state: Literal["awake", "asleep", "hibernated", "stopped", "failed"]
    cdp_url: str | None
    live_url: str | None
    sleep_after_seconds: int | None
    connection_idle_seconds: int | None
    delete_after_idle_seconds: int | None
    metadata: dict[str, str]
    proxy: ProxyAnswer | None
    egress: Rules | None
    profile_id: str | None
    profile_mode: Literal["default", "shared"]
    profile_sync: Literal["pending", "saved", "failed"] | None
    credential_ids: list[str]
    record: bool
    timeline: bool
    timeline_bodies: bool
    video: bool
    usage: Usage
    created_at: str
    last_active_at: str
    recovered_at: str | None
    warnings: list[str]
    end_reason: (
        Literal[
            "user_requested",
            "timeout",
            "inactivity_timeout",
            "hibernation_expired",
            "budget_exceeded",
            "browser_crashed",
            "node_lost",
        ]
        | None
    )


class Dimensions(TypedDict):
    width: int
    height: int


class Profile(TypedDict):
    id: str
    status: Literal["UPLOADING", "READY", "FAILED"]
    createdAt: str
    updatedAt: str
    projectId: str
    sourceSessionId: str | None
    dimensions: Dimensions | None
    userAgent: str | None
    extensionIds: None
    credentialsConfig: None
    useProxyConfig: None
    fingerprint: None
    kind: Literal["browser", "site"]
    state: Literal["draft", "ready", "busy", "needs_auth", "save_failed", "cleanup_failed"]
    revision: int
    error: str | None
    saved_at: str | None
    size_bytes: int
    name: str | None
    site: str | None
    allowed_origins: list[str] | None
    needs_auth: bool
    login_credential_id: str | None
    browser_id: str | None
    cookie_count: int | None
    origin_count: int | None
    local_storage_count: int | None
    warnings: list[str]
    left_out_origins: list[str]


class ProfileSession(TypedDict):
    id: str
    name: str | None
    profile_mode: Literal["default", "shared"]


class ProfileSessionList(TypedDict):
    sessions: list[ProfileSession]


class ProfileVersion(TypedDict):
    number: int
    saved_at: str
    source_session_id: str | None
    size_bytes: int
    cookie_count: int | None
    local_storage_count: int | None


class ProfileVersionList(TypedDict):
    versions: list[ProfileVersion]


class Credential(TypedDict):
    id: str
    kind: Literal["login"]
    origin: str
    namespace: str
    label: str | None
    hasTotp: bool
    createdAt: str
    updatedAt: str


class RunHandoff(TypedDict):
    reason: str
    url: str | None
    expires_at: str


class RunUsage(TypedDict):
    input_tokens: int
    output_tokens: int
    requests: int


class Run(TypedDict):
    id: str
    status: Literal["running", "waiting", "completed", "failed", "cancelled"]
    task_done: bool | None
    task: str
    browser_id: str
    profile_id: str | None
    credential_ids: list[str]
    continue_from: str | None
    result: Any
    end_reason: (
        Literal[
            "finished",
            "cancelled",
            "gave_up",
            "max_steps",
            "timeout",
            "handoff_expired",
            "model_error",
            "browser_ended",
            "key_revoked",
            "budget_exceeded",
            "interrupted",
            "internal_error",
        ]
        | None
    )
    error: str | None
    warnings: list[str]
    handoff: RunHandoff | None
    step_count: int
    usage: RunUsage
    token_cost: str
    created_at: str
    ended_at: str | None


class RunStep(TypedDict):
    number: int
    kind: str
    summary: str
    detail: dict[str, Any]
    created_at: str


class RunSteps(TypedDict):
    data: list[RunStep]


class VideoPeriod(TypedDict):
    startedAt: str
    startMs: int
    durationMs: int


class VideoDetails(TypedDict):
    url: str
    hlsUrl: str
    durationMs: int
    width: int
    height: int
    periods: list[VideoPeriod]
    recording: bool
    truncated: bool
    warnings: list[str]


class ToolResult(TypedDict):
    success: bool
    data: dict[str, Any]
    credits_used: int
    credits_remaining: int
    processing_time: int
    warnings: list[str]


class ErasedSession(TypedDict):
    success: bool
    message: str
    complete: bool


class Project(TypedDict):
    id: str
    name: str
    organisation_id: str
    organisation: str
    created_at: str
    egress: Rules | None
    record: bool


class ErasedProject(TypedDict):
    id: str
    name: str
    complete: bool


class EventTarget(TypedDict):
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    tag: NotRequired[str | None]
    selector: NotRequired[str | None]
    nth: NotRequired[int | None]
    frames: NotRequired[list[str] | None]


class InputDetails(TypedDict):
    type: Literal["click", "type", "press", "select", "check", "upload", "scroll", "drag"]
    value: NotRequired[str | None]
    values: NotRequired[list[str] | None]
    secret: NotRequired[bool | None]
    checked: NotRequired[bool | None]
    button: NotRequired[str | None]
    clickCount: NotRequired[int | None]
    modifiers: NotRequired[list[str] | None]
    x: NotRequired[float | None]
    y: NotRequired[float | None]
    to: NotRequired[EventTarget | None]


class RequestDetails(TypedDict):
    method: str
    url: str
    type: NotRequired[str | None]
    status: NotRequired[int | None]
    statusText: NotRequired[str | None]
    mimeType: NotRequired[str | None]
    protocol: NotRequired[str | None]
    size: NotRequired[int | None]
    fromCache: NotRequired[bool | None]
    failure: NotRequired[str | None]
    refusal: NotRequired[str | None]
    requestHeaders: NotRequired[dict[str, str] | None]
    responseHeaders: NotRequired[dict[str, str] | None]
    requestBody: NotRequired[str | None]
    responseBody: NotRequired[str | None]


class ToolDetails(TypedDict):
    name: str
    operation: NotRequired[str | None]
    success: bool
    code: NotRequired[str | None]
    actions: NotRequired[list[str] | None]


class DialogDetails(TypedDict):
    type: str
    message: str
    accepted: NotRequired[bool | None]
    value: NotRequired[str | None]


class TimelineEvent(TypedDict):
    id: str
    time: str
    kind: Literal[
        "navigation",
        "tab",
        "input",
        "tool",
        "console",
        "exception",
        "request",
        "dialog",
        "download",
        "crash",
        "limit",
        "session",
        "dropped",
    ]
    level: Literal["debug", "info", "warning", "error"]
    text: str
    type: NotRequired[str | None]
    durationMs: NotRequired[float | None]
    count: NotRequired[int | None]
    actor: NotRequired[Literal["cdp", "tools", "computer", "run", "person", "autofill"] | None]
    tabId: NotRequired[str | None]
    pageUrl: NotRequired[str | None]
    source: NotRequired[Literal["frame", "worker"] | None]
    url: NotRequired[str | None]
    stack: NotRequired[str | None]
    target: NotRequired[EventTarget | None]
    input: NotRequired[InputDetails | None]
    request: NotRequired[RequestDetails | None]
    tool: NotRequired[ToolDetails | None]
    dialog: NotRequired[DialogDetails | None]


class TimelinePage(TypedDict):
    events: list[TimelineEvent]
    nextCursor: NotRequired[str | None]
    hasMore: bool
    ended: bool
    endReason: NotRequired[
        Literal[
            "user_requested",
            "timeout",
            "inactivity_timeout",
            "hibernation_expired",
            "budget_exceeded",
            "browser_crashed",
            "node_lost",
        ]
        | None
    ]
    dropped: dict[str, int]
    note: NotRequired[str | None]


class Redaction(TypedDict):
    entities: NotRequired[list[Literal["EMAIL", "PHONE", "FINANCIAL", "SECRET"]]]
    replace_style: NotRequired[Literal["tag", "mask", "remove"]]
    mode: NotRequired[Literal["fast", "model"]]


class Viewport(TypedDict):
    width: NotRequired[int]
    height: NotRequired[int]


class Described(TypedDict):
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    text: NotRequired[str | None]


class Target(TypedDict):
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    text: NotRequired[str | None]
    within: NotRequired[str | Described | None]


class Wait(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    selector: NotRequired[str | Target | None]
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    within: NotRequired[str | Described | None]
    type: Literal["wait"]
    duration: NotRequired[int | None]
    condition: NotRequired[Literal["visible", "hidden", "enabled", "disabled", "stable"]]
    text: NotRequired[str | None]


class Position(TypedDict):
    x: float
    y: float


class Hover(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    selector: NotRequired[str | Target | None]
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    within: NotRequired[str | Described | None]
    text: NotRequired[str | None]
    position: NotRequired[Position | None]
    x: NotRequired[float | None]
    y: NotRequired[float | None]
    type: Literal["hover"]
    force: NotRequired[bool]


class Click(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    selector: NotRequired[str | Target | None]
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    within: NotRequired[str | Described | None]
    text: NotRequired[str | None]
    position: NotRequired[Position | None]
    x: NotRequired[float | None]
    y: NotRequired[float | None]
    type: Literal["click"]
    button: NotRequired[Literal["left", "right", "middle"]]
    clickCount: NotRequired[int]
    delay: NotRequired[int]
    force: NotRequired[bool]
    modifiers: NotRequired[list[Literal["Alt", "Control", "Meta", "Shift"]]]


class Fill(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    selector: NotRequired[str | Target | None]
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    within: NotRequired[str | Described | None]
    type: Literal["fill"]
    text: str


class Type(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    selector: NotRequired[str | Target | None]
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    within: NotRequired[str | Described | None]
    type: Literal["type"]
    text: str
    delay: NotRequired[int]
    clear: NotRequired[bool]


class Press(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    selector: NotRequired[str | Target | None]
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    within: NotRequired[str | Described | None]
    text: NotRequired[str | None]
    type: Literal["press"]
    key: str
    modifiers: NotRequired[list[Literal["Alt", "Control", "Meta", "Shift"]]]


class Select(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    selector: NotRequired[str | Target | None]
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    within: NotRequired[str | Described | None]
    text: NotRequired[str | None]
    type: Literal["select"]
    value: NotRequired[str | None]
    values: NotRequired[list[str] | None]


class Scroll(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    selector: NotRequired[str | Target | None]
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    within: NotRequired[str | Described | None]
    text: NotRequired[str | None]
    type: Literal["scroll"]
    direction: NotRequired[Literal["up", "down", "left", "right"]]
    distance: NotRequired[float]
    smooth: NotRequired[bool]
    toElement: NotRequired[str | Target | None]
    x: NotRequired[float | None]
    y: NotRequired[float | None]
    at: NotRequired[Position | None]


class Navigate(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    type: Literal["navigate"]
    url: str
    waitUntil: NotRequired[Literal["commit", "domcontentloaded", "load", "networkidle"]]


class Back(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    type: Literal["back"]


class Forward(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    type: Literal["forward"]


class Reload(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    type: Literal["reload"]


class Resize(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    type: Literal["resize"]
    width: int
    height: int


class Screenshot(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    selector: NotRequired[str | Target | None]
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    within: NotRequired[str | Described | None]
    text: NotRequired[str | None]
    type: Literal["screenshot"]
    fullPage: NotRequired[bool]
    format: NotRequired[Literal["png", "jpeg"]]
    quality: NotRequired[int]
    fit: NotRequired[bool]
    refs: NotRequired[bool]


class TakeSnapshot(TypedDict):
    interactiveOnly: NotRequired[bool]
    maxNodes: NotRequired[int]
    query: NotRequired[str | None]
    within: NotRequired[str | None]
    cursor: NotRequired[str | None]
    changes: NotRequired[bool]
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    type: Literal["snapshot"]


class ReadValue(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    selector: NotRequired[str | Target | None]
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    within: NotRequired[str | Described | None]
    text: NotRequired[str | None]
    type: Literal["readValue"]


class ReadTable(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    selector: NotRequired[str | Target | None]
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    within: NotRequired[str | Described | None]
    text: NotRequired[str | None]
    type: Literal["readTable"]
    maxRows: NotRequired[int]
    startRow: NotRequired[int]


class ExecuteJavaScript(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    type: Literal["executeJavaScript"]
    script: str
    args: NotRequired[list[Any]]
    returnResult: NotRequired[bool]


class AnswerDialog(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    type: Literal["dialog"]
    accept: NotRequired[bool]
    text: NotRequired[str | None]


class SwitchTab(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    type: Literal["tab"]
    tab: str


class ListTabs(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    type: Literal["tabs"]


class CloseTab(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    type: Literal["closeTab"]
    tab: NotRequired[str | None]


class Upload(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    selector: NotRequired[str | Target | None]
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    within: NotRequired[str | Described | None]
    text: NotRequired[str | None]
    type: Literal["upload"]
    files: list[str]


class Drag(TypedDict):
    timeout: NotRequired[int | None]
    description: NotRequired[str | None]
    continueOnError: NotRequired[bool]
    retries: NotRequired[int]
    captureAfter: NotRequired[bool]
    selector: NotRequired[str | Target | None]
    role: NotRequired[str | None]
    name: NotRequired[str | None]
    within: NotRequired[str | Described | None]
    text: NotRequired[str | None]
    position: NotRequired[Position | None]
    x: NotRequired[float | None]
    y: NotRequired[float | None]
    type: Literal["drag"]
    to: NotRequired[str | Target | Position | None]
    by: NotRequired[Position | None]
    delay: NotRequired[int]
    modifiers: NotRequired[list[Literal["Alt", "Control", "Meta", "Shift"]]]


class InlineFile(TypedDict):
    name: str
    text: NotRequired[str | None]
    base64: NotRequired[str | None]


class BrowserSessionCall(TypedDict):
    respect_robots: NotRequired[bool]
    redact_pii: NotRequired[bool | Redaction]
    max_inline_chars: NotRequired[int | None]
    operation: Literal[
        "open",
        "snapshot",
        "act",
        "read",
        "screenshot",
        "close",
        "list",
        "handoff",
        "wait_handoff",
        "cancel_handoff",
        "timeline",
        "download",
    ]
    session_id: NotRequired[str | None]
    url: NotRequired[str | None]
    name: NotRequired[str | None]
    profile_id: NotRequired[str | None]
    profile_mode: NotRequired[Literal["default", "shared"]]
    credential_ids: NotRequired[list[str]]
    ttl: NotRequired[int | None]
    activity_ttl: NotRequired[int | None]
    viewport: NotRequired[Viewport | None]
    stealth: NotRequired[bool]
    record: NotRequired[bool | None]
    timeline: NotRequired[bool | None]
    timeline_bodies: NotRequired[bool]
    video: NotRequired[bool]
    timeout: NotRequired[int]
    snapshot: NotRequired[bool | Literal["changes"]]
    interactive_only: NotRequired[bool]
    max_nodes: NotRequired[int]
    query: NotRequired[str | None]
    within: NotRequired[str | None]
    cursor: NotRequired[str | None]
    changes: NotRequired[bool]
    actions: NotRequired[
        list[
            Wait
            | Hover
            | Click
            | Fill
            | Type
            | Press
            | Select
            | Scroll
            | Navigate
            | Back
            | Forward
            | Reload
            | Resize
            | Screenshot
            | TakeSnapshot
            | ReadValue
            | ReadTable
            | ExecuteJavaScript
            | AnswerDialog
            | SwitchTab
            | ListTabs
            | CloseTab
            | Upload
            | Drag
        ]
    ]
    continue_on_error: NotRequired[bool]
    files: NotRequired[list[InlineFile]]
    file: NotRequired[str | None]
    formats: NotRequired[list[Literal["markdown", "html", "text", "json"]]]
    onlyMainContent: NotRequired[bool]
    full_page: NotRequired[bool]
    format: NotRequired[Literal["png", "jpeg"]]
    quality: NotRequired[int]
    refs: NotRequired[bool]
    fit: NotRequired[bool]
    selector: NotRequired[str | None]
    reason: NotRequired[str | None]
    expires_in: NotRequired[int | None]
    level: NotRequired[Literal["debug", "info", "warning", "error"] | None]
    kinds: NotRequired[
        list[
            Literal[
                "navigation",
                "tab",
                "input",
                "tool",
                "console",
                "exception",
                "request",
                "dialog",
                "download",
                "crash",
                "limit",
                "session",
                "dropped",
            ]
        ]
    ]


class Extraction(TypedDict):
    selectors: NotRequired[dict[str, str]]
    includeMetadata: NotRequired[bool]
    includeLinks: NotRequired[bool]
    includeImages: NotRequired[bool]


class FormField(TypedDict):
    selector: str
    value: NotRequired[str | bool]
    type: NotRequired[Literal["text", "select", "checkbox", "radio", "file"]]
    waitAfter: NotRequired[int]


class Form(TypedDict):
    fields: NotRequired[list[FormField]]
    submitSelector: NotRequired[str | None]
    waitAfterSubmit: NotRequired[int]


class ProxyRotation(TypedDict):
    enabled: NotRequired[bool]
    proxies: NotRequired[list[str]]
    rotationInterval: NotRequired[float | None]


class BrowserOptions(TypedDict):
    headless: NotRequired[bool]
    userAgent: NotRequired[str | None]
    viewportWidth: NotRequired[int]
    viewportHeight: NotRequired[int]
    timeout: NotRequired[int]
    stealth: NotRequired[bool]
    consent: NotRequired[Literal["off", "reject", "accept"]]
    proxyRotation: NotRequired[ProxyRotation | None]


class ScrapeWithActionsCall(TypedDict):
    respect_robots: NotRequired[bool]
    redact_pii: NotRequired[bool | Redaction]
    max_inline_chars: NotRequired[int | None]
    url: str
    actions: list[
        Wait
        | Hover
        | Click
        | Fill
        | Type
        | Press
        | Select
        | Scroll
        | Navigate
        | Back
        | Forward
        | Reload
        | Resize
        | Screenshot
        | TakeSnapshot
        | ReadValue
        | ReadTable
        | ExecuteJavaScript
        | AnswerDialog
        | SwitchTab
        | ListTabs
        | CloseTab
        | Upload
        | Drag
    ]
    formats: NotRequired[list[Literal["markdown", "html", "text", "json"]]]
    continueOnActionError: NotRequired[bool]
    maxRetries: NotRequired[int]
    screenshotOnError: NotRequired[bool]
    captureIntermediateStates: NotRequired[bool]
    extractionOptions: NotRequired[Extraction]
    formAutoFill: NotRequired[Form | None]
    browserOptions: NotRequired[BrowserOptions]


class QueryFormat(TypedDict):
    type: Literal["highlights", "question"]
    query: NotRequired[str | None]
    question: NotRequired[str | None]
    max_highlights: NotRequired[int]
    mode: NotRequired[Literal["extractive", "model"]]


class Awaited(TypedDict):
    text: NotRequired[str | None]
    selector: NotRequired[str | None]


class ScrapeCall(TypedDict):
    respect_robots: NotRequired[bool]
    redact_pii: NotRequired[bool | Redaction]
    max_inline_chars: NotRequired[int | None]
    url: str
    formats: NotRequired[
        list[
            Literal["markdown", "html", "rawHtml", "text", "links", "metadata", "screenshot", "json-schema"]
            | QueryFormat
        ]
    ]
    onlyMainContent: NotRequired[bool]
    wait_for: NotRequired[str | Awaited | None]
    escalate: NotRequired[bool]
    escalate_engine: NotRequired[Literal["playwright", "camoufox"]]


class ReadResultCall(TypedDict):
    handle: str
    operation: Literal["slice", "search", "lines", "json_path"]
    offset: NotRequired[int]
    length: NotRequired[int | None]
    query: NotRequired[str | None]
    max_matches: NotRequired[int]
    path: NotRequired[str | None]
    max_inline_chars: NotRequired[int | None]


class RunOptions(TypedDict):
    profile_id: NotRequired[str | None]
    profile_mode: NotRequired[Literal["default", "shared"]]
    browser_id: NotRequired[str | None]
    credential_ids: NotRequired[list[str] | None]
    continue_from: NotRequired[str | None]
    output_schema: NotRequired[dict[str, Any] | None]
    max_steps: NotRequired[int | None]
    timeout: NotRequired[int | None]
    record: NotRequired[bool | None]
    timeline: NotRequired[bool | None]
    timeline_bodies: NotRequired[bool]
    video: NotRequired[bool]
    respect_robots: NotRequired[bool]
