"""Reads the bodies that make and change a browser."""

from typing import Annotated, Literal, Self

from pydantic import Field, ModelWrapValidatorHandler, model_validator

from tabyard.accounts.callers import Caller
from tabyard.api.bodies import Body
from tabyard.api.services import Services
from tabyard.api.steel.session_request import DimensionsBody, Unavailable, not_available
from tabyard.core.fields import KindName, Locale, Metadata, Timezone, UserAgent
from tabyard.core.settings import DAY
from tabyard.core.spec import DESKTOP_DIMENSIONS, BrowserSpec, Dimensions, Kind
from tabyard.sessions.model import Face, Idle, Options, Session, SessionRequest
from tabyard.sessions.names import checked_name

Seconds = Annotated[int | None, Field(ge=1, le=3650 * DAY)]


class BrowserChanges(Body):
    sleep_after_seconds: Seconds = None
    """How long it stays awake with no connection. Null is the server's default."""
    connection_idle_seconds: Seconds = None
    """How long a connection may carry nothing before it is closed. Null is the server's default."""
    delete_after_idle_seconds: Seconds = None
    """How long it is kept unused. Null keeps it for good."""
    metadata: Metadata = Field(default_factory=dict)
    """Replaced whole."""
    proxy: Unavailable = None
    egress: Unavailable = None

    @model_validator(mode="wrap")
    @classmethod
    def _count_null_as_sent(cls, data: object, read: ModelWrapValidatorHandler[Self]) -> Self:
        """`Body` reads null as absent, and here the two differ."""
        body = read(data)
        if isinstance(data, dict):
            body.model_fields_set.update(data.keys() & BrowserChanges.model_fields.keys())
        return body

    def idle_changes(self, defaults: Idle) -> dict[str, int | None]:
        for_null = defaults.model_dump() | {"delete_after_idle_seconds": None}
        sent = self.model_dump(include=set(Idle.model_fields), exclude_unset=True)
        return {name: seconds or for_null[name] for name, seconds in sent.items()}

    def refuse_unavailable(self) -> None:
        for option, value in {"proxy": self.proxy, "egress": self.egress}.items():
            if value is not None:
                raise not_available(option)


class NewBrowser(BrowserChanges):
    name: str | None = None
    """If the project has a browser of this name, that one is answered, with the options that it has."""
    kind: KindName | None = None
    """By default `headless`, or whatever the browser of this name is."""
    region: str | None = None
    profile_id: str | None = Field(None, min_length=1, max_length=64)
    dimensions: DimensionsBody | None = None
    locale: Locale | None = None
    timezone: Timezone | None = None
    user_agent: UserAgent | None = None
    on_crash: Literal["end", "recover"] = "recover"


async def obtain_browser(body: NewBrowser, caller: Caller, services: Services) -> tuple[Session, bool]:
    """The browser that `body` asks for, and whether it was made now."""
    sessions = services.sessions
    name = None if body.name is None else checked_name(body.name)
    body.refuse_unavailable()
    sessions.terms.check_region(body.region)
    dimensions = body.dimensions and Dimensions(width=body.dimensions.width, height=body.dimensions.height)
    user_agent = body.user_agent or None
    if body.profile_id:
        profile = await services.profiles.defaults(caller, body.profile_id)
        dimensions, user_agent = dimensions or profile.dimensions, user_agent or profile.user_agent
    spec = BrowserSpec(
        kind=body.kind or Kind.HEADLESS,
        dimensions=dimensions or DESKTOP_DIMENSIONS,
        user_agent=user_agent,
        locale=body.locale,
        timezone=body.timezone,
    )
    defaults = sessions.terms.idle
    options = Options(on_crash=body.on_crash, idle=defaults.model_copy(update=body.idle_changes(defaults)))
    request = SessionRequest(
        Face.BROWSERS, spec, options, metadata=body.metadata, name=name, profile_id=body.profile_id
    )
    return await sessions.obtain(caller, request, any_kind=body.kind is None)
