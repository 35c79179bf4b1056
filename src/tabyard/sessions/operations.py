"""Everything that can be asked of a session. `SessionManager.run` carries each out."""

from collections.abc import Awaitable, Callable
from typing import Any, ClassVar, Generic

from pydantic import SerializeAsAny

from tabyard.accounts.callers import Caller
from tabyard.core.spec import BrowserSpec, Message
from tabyard.hosts.protocol import Command, R
from tabyard.sessions.model import Options, Session


class StoredOptions(Message):
    spec: BrowserSpec
    options: Options


class Operation(Message, Generic[R]):
    """A value that can be sent to the node that holds a session. `R` is what it answers."""

    name: ClassVar[str]
    """Its name between machines and in refusals. It never changes."""
    local_only: ClassVar[bool] = False
    """It is refused for a provider's session."""
    needs_unended: ClassVar[bool] = True
    needs_undamaged: ClassVar[bool] = True
    """False if it does no harm to a session whose row can be read only in part."""

    stored: StoredOptions | None = None
    """Of a hibernated session, so that a node which does not know one of them refuses to resume it."""

    @property
    def resumes(self) -> bool:
        """Whether it needs a browser, so that a hibernated session must be given a node."""
        return False

    @property
    def repeatable(self) -> bool:
        """If it is not, and its answer is lost, the caller gets `outcome_unknown`."""
        return True


class _Resuming(Operation[R]):
    @property
    def resumes(self) -> bool:
        return True


class Release(Operation[Session]):
    """Releasing a session that has ended changes nothing, so a repeated call succeeds."""

    name = "release"
    needs_unended = False
    needs_undamaged = False

    save_profile: bool = True


class Erase(Operation[None]):
    """Removes every trace of a temporary session."""

    name = "erase"
    needs_unended = False


class Sleep(Operation[Session]):
    name = "sleep"
    local_only = True


class Hibernate(Operation[Session]):
    name = "hibernate"
    local_only = True
    needs_undamaged = False


class Resume(_Resuming[Session]):
    """Wakes a sleeping session too. One that has ended is answered as it is."""

    name = "resume"
    local_only = True
    needs_unended = False


class Fork(_Resuming[list[Session]]):
    name = "fork"
    local_only = True

    caller: Caller
    count: int

    @property
    def repeatable(self) -> bool:
        return False


class SaveProfile(_Resuming[bool]):
    name = "save_profile"


class Update(Operation[Session]):
    name = "update"

    caller: Caller
    idle: dict[str, int | None]
    metadata: dict[str, str] | None
    spec: BrowserSpec
    spec_fields: tuple[str, ...]
    """Those of `spec` that change."""


class AddCredentials(Operation[Session]):
    name = "add_credentials"

    caller: Caller
    ids: tuple[str, ...]


class RefreshCredentials(Operation[None]):
    name = "refresh_credentials"
    needs_unended = False


class RefreshRules(Operation[None]):
    name = "refresh_rules"
    needs_unended = False


class RotateLinks(Operation[Session]):
    name = "rotate_links"
    needs_undamaged = False


class CountTraffic(Operation[Session]):
    """Answers the session with its traffic up to this moment. It does not wait for the lock."""

    name = "count_traffic"


class StoreTimeline(Operation[None]):
    """Stores the events that its machine holds, for a reader. It does not wait for the lock."""

    name = "store_timeline"


class AddToTimeline(Operation[None]):
    name = "add_to_timeline"

    event: dict[str, Any]


class RunCommand(Operation[R]):
    name = "run_command"

    command: SerializeAsAny[Command[R]]
    if_live: bool = False
    """For a command that answers None: a session without a browser is left as it is."""
    call_id: str | None = None
    """By which `Interrupt` can name it."""

    @property
    def resumes(self) -> bool:
        return self.command.counts_as_activity and not self.if_live

    @property
    def repeatable(self) -> bool:
        return self.command.repeatable


class Interrupt(Operation[None]):
    """Cuts off one call or, with no `call_id`, all that an agent is doing or has queued for a page."""

    name = "interrupt"

    call_id: str | None = None


class Step(Operation[R]):
    """A step that this process decided on, such as acting on a deadline. It is never sent to another."""

    name = "step"
    needs_unended = False
    needs_undamaged = False

    take: Callable[[Session], Awaitable[R]]
    any_node: bool = False
    """For settling the sessions of a node that is gone."""
