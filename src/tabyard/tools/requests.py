"""Declares and parses each tool's arguments, in camelCase or snake_case."""

import base64
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AliasChoices, AliasGenerator, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from tabyard.core.actions import Action, Asked, Selector, View
from tabyard.core.entries import ProfileMode
from tabyard.core.errors import INVALID_REQUEST, NOT_AVAILABLE, TabyardError
from tabyard.core.fields import UserAgent
from tabyard.core.logins import CredentialIds
from tabyard.core.timeline import EventKind, EventLevel
from tabyard.core.validation import explain

Operation = Literal[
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
ContentFormat = Literal["markdown", "html", "text", "json"]
Entity = Literal["EMAIL", "PHONE", "FINANCIAL", "SECRET"]
Width = Annotated[int, Field(ge=800, le=1920)]
Height = Annotated[int, Field(ge=600, le=1080)]
Timeout = Annotated[int, Field(ge=10_000, le=120_000)]
Pause = Annotated[int, Field(ge=0, le=30_000)]
InlineChars = Annotated[int, Field(ge=1000, le=10_000_000)]
Query = Annotated[str, Field(min_length=1, max_length=500)]
NO_EVASION = "Tabyard does not evade bot detection"
NO_MODEL = "it needs a language model"
RequestT = TypeVar("RequestT", bound=Asked)


def _snake_first(name: str) -> AliasChoices:
    """A schema shows the first spelling."""
    return AliasChoices(name, to_camel(name))


class _Snake(Asked):
    model_config = ConfigDict(alias_generator=AliasGenerator(validation_alias=_snake_first))


class Redaction(_Snake):
    entities: list[Entity] = Field([], max_length=16)
    replace_style: Literal["tag", "mask", "remove"] = "tag"
    mode: Literal["fast", "model"] = "fast"


class PageRequest(Asked):
    """The options of every tool that loads a page."""

    respect_robots: bool = Field(True, validation_alias=_snake_first("respect_robots"))
    redact_pii: bool | Redaction = Field(False, validation_alias=_snake_first("redact_pii"))
    max_inline_chars: InlineChars | None = Field(None, validation_alias=_snake_first("max_inline_chars"))


class Viewport(Asked):
    width: Width = 1280
    height: Height = 720


class InlineFile(Asked):
    name: str = Field(description="Its path among the session's files, such as cv.pdf or photos/a.png.")
    text: str | None = Field(None, repr=False)
    base64: str | None = Field(None, repr=False)

    def contents(self) -> bytes:
        if self.base64 is None:
            return (self.text or "").encode()
        # Tools wrap it into lines, and some leave out the padding.
        packed = "".join(self.base64.split()).rstrip("=")
        return base64.b64decode(packed + "=" * (-len(packed) % 4), altchars=b"-_", validate=True)

    @model_validator(mode="after")
    def _has_contents(self) -> Self:
        if (self.text is None) == (self.base64 is None):
            raise ValueError("give either text or base64")
        try:
            self.contents()
        except ValueError:
            raise ValueError("base64 is not valid" if self.base64 else "text has half a character") from None
        return self


class SessionCall(PageRequest):
    model_config = _Snake.model_config

    operation: Operation
    session_id: str | None = Field(None, max_length=64, description="For all but open and list.")

    url: str | None = Field(None, description="open: the page to load. Optional with a name.")
    name: str | None = Field(None, description="open: a browser that outlives close, made if it is new.")
    profile_id: str | None = Field(None, min_length=1, max_length=64, description="open: a saved login.")
    profile_mode: ProfileMode = Field(
        "default", description="open: shared lets many sessions use that login."
    )
    credential_ids: CredentialIds = Field([], description="open: logins that placeholders may name.")
    ttl: int | None = Field(None, description="open: seconds that the session may live.")
    activity_ttl: int | None = Field(None, description="open: seconds that it may go unused.")
    viewport: Viewport | None = None
    stealth: bool = False
    record: bool | None = Field(None, description="open: keep a recording. The project sets the default.")
    timeline: bool | None = Field(None, description="open: false keeps no timeline of the session.")
    timeline_bodies: bool = Field(False, description="open: keep the bodies of requests in the timeline too.")
    video: bool = Field(False, description="open: keep a video of what the browser shows.")
    timeout: Timeout = Field(
        30_000,
        description="ms for each navigation and, if sent, each action. wait_handoff, download: ms to wait.",
    )

    snapshot: bool | Literal["changes"] = Field(
        False, description="open, act: answer a snapshot too, or its changes. It takes a snapshot's fields."
    )
    interactive_only: bool = Field(True, description="snapshot: false adds the page's text.")
    max_nodes: int = Field(200, ge=1, le=1000)
    query: str | None = Field(
        None, max_length=500, description="snapshot, timeline: only what has this text."
    )
    within: Selector | None = Field(None, description="snapshot: only what is inside this ref.")
    cursor: str | None = Field(
        None, max_length=64, description="snapshot, timeline: go on from an earlier one."
    )
    changes: bool = Field(False, description="snapshot: only what differs from the last one.")

    actions: list[Action] = Field([], description="act: a selector is a ref such as @e1, or CSS.")
    continue_on_error: bool = False
    files: list[InlineFile] = Field([], max_length=100, description="act: stored first, for upload actions.")
    file: str | None = Field(
        None, max_length=1000, description="download: a path or a download's ID. By default, the newest."
    )

    formats: list[ContentFormat] = Field(["markdown"], min_length=1, max_length=16, description="read")
    only_main_content: bool = Field(False, validation_alias="onlyMainContent", description="read")

    full_page: bool = False
    format: Literal["png", "jpeg"] = "png"
    quality: int = Field(80, ge=0, le=100)
    refs: bool = Field(False, description="screenshot: draw the refs on it.")
    fit: bool = Field(False, description="screenshot: shrink it to what models take.")
    selector: Selector | None = Field(None, description="screenshot: only this element.")

    reason: str | None = Field(None, max_length=500, description="handoff: what the person should do.")
    expires_in: int | None = Field(None, ge=1, le=86_400, description="handoff: seconds that they have.")

    level: EventLevel | None = Field(None, description="timeline: the events of this level and above.")
    kinds: list[EventKind] = Field([], max_length=16, description="timeline: the events of these kinds.")

    def view(self) -> View:
        fields = self.model_dump(include=set(View.model_fields))
        return View(**fields | {"changes": self.changes or self.snapshot == "changes"})

    def timed_actions(self) -> list[Action]:
        """A `timeout` that was sent holds for each action that has none of its own."""
        if "timeout" not in self.model_fields_set:
            return self.actions
        timed = {"timeout": self.timeout}
        return [each.model_copy(update=timed) if each.timeout is None else each for each in self.actions]


class ProxyRotation(Asked):
    enabled: bool = False
    proxies: list[str] = Field([], repr=False)
    rotation_interval: float | None = None


class BrowserOptions(Asked):
    headless: bool = True
    user_agent: UserAgent | None = None
    viewport_width: Width = 1280
    viewport_height: Height = 720
    timeout: Timeout = 30_000
    stealth: bool = False
    consent: Literal["off", "reject", "accept"] = "off"
    proxy_rotation: ProxyRotation | None = None


class Extraction(Asked):
    selectors: dict[str, Selector] = Field({}, max_length=100)
    include_metadata: bool = True
    include_links: bool = True
    include_images: bool = True


class FormField(Asked):
    selector: Selector = Field(max_length=300)
    value: Annotated[str, Field(max_length=100_000)] | bool = Field("", repr=False)
    type: Literal["text", "select", "checkbox", "radio", "file"] = "text"
    wait_after: Pause = 0


class Form(Asked):
    fields: list[FormField] = Field([], max_length=50)
    submit_selector: Selector | None = None
    wait_after_submit: Pause = 2000


class ChainCall(PageRequest):
    url: str
    actions: list[Action] = Field(min_length=1)
    formats: list[ContentFormat] = Field(["json"], min_length=1, max_length=16)
    continue_on_action_error: bool = False
    max_retries: int = Field(0, ge=0, le=3, description="Times to replay a failed chain from the start.")
    screenshot_on_error: bool = True
    capture_intermediate_states: bool = False
    extraction_options: Extraction = Extraction()
    form_auto_fill: Form | None = None
    browser_options: BrowserOptions = BrowserOptions()


class QueryFormat(_Snake):
    type: Literal["highlights", "question"]
    query: Query | None = None
    question: Query | None = None
    max_highlights: int = Field(10, ge=1, le=50)
    mode: Literal["extractive", "model"] = "extractive"


ScrapeFormat = Literal[
    "markdown", "html", "rawHtml", "text", "links", "metadata", "screenshot", "json-schema"
]


class Awaited(_Snake):
    text: str | None = Field(None, min_length=1, max_length=2000)
    selector: Selector | None = None


class ScrapeCall(PageRequest):
    url: str
    formats: list[ScrapeFormat | QueryFormat] = Field(["markdown"], min_length=1, max_length=16)
    only_main_content: bool = True
    wait_for: Annotated[str, Field(min_length=1, max_length=2000)] | Awaited | None = Field(
        None,
        validation_alias=_snake_first("wait_for"),
        description="Text or a CSS selector that must be visible before the page is read.",
    )
    escalate: bool = False
    escalate_engine: Literal["playwright", "camoufox"] = Field(
        "playwright", validation_alias=_snake_first("escalate_engine")
    )


class ResultCall(_Snake):
    handle: str = Field(min_length=1, max_length=64, description="A result_handle.")
    operation: Literal["slice", "search", "lines", "json_path"]
    offset: int = Field(0, ge=0, lt=2**53, description="The first character or line; search: where to begin.")
    length: int | None = Field(None, ge=1, le=200_000, description="Characters (10,000) or lines (200).")
    query: Query | None = Field(None, description="search: literal text, in any case.")
    max_matches: int = Field(20, ge=1, le=100)
    path: Query | None = Field(None, description="json_path: like formats.links[0].href.")
    max_inline_chars: InlineChars | None = None


def parse(model: type[RequestT], arguments: Mapping[str, Any]) -> RequestT:
    try:
        return model.model_validate(arguments)
    except ValidationError as error:
        complaints = [{**each, "loc": ("body", *each["loc"])} for each in error.errors()]
        raise explain(complaints, arguments) from None


def required(field: str, operation: str) -> TabyardError:
    return INVALID_REQUEST(f"{field} is required for {operation}.", param=field)


def unavailable(option: str, why: str, *, param: str | None = None) -> TabyardError:
    return NOT_AVAILABLE(f"{option} is not available: {why}. Retry without it.", param=param or option)


def refuse_others(request: Asked, operation: str, taken: set[str]) -> None:
    """A field of another operation would do nothing. Its default passes, since clients fill those in."""
    for name, field in type(request).model_fields.items():
        if name not in taken and getattr(request, name) != field.default:
            shown = field.validation_alias if isinstance(field.validation_alias, str) else name
            raise INVALID_REQUEST(f"{shown} is not a field that {operation} takes.", param=shown)
