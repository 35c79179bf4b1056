"""The live view's work beside the browser."""

from pydantic import Field

from tabyard.core.timeline import Actor
from tabyard.hosts.protocol import Command, CommandContext, Mode
from tabyard.page.view.events import Answer, TaggedInput
from tabyard.page.view.live import ViewRequest
from tabyard.page.view.updates import ViewUpdate


class PullView(Command[ViewUpdate]):
    """Waits for something new to show. It counts as a use of the browser, but leaves a sleeper asleep."""

    name = "PullView"
    counts_as_activity = False
    thaws = False

    request: ViewRequest
    seconds: float = Field(ge=0, le=2)

    async def run(self, context: CommandContext) -> ViewUpdate:
        context.touch()
        state, frame = await context.pages.view.pull(
            self.request, self.seconds, lambda: context.mode() is Mode.RUNNING
        )
        return ViewUpdate(asleep=context.mode() is Mode.FROZEN, state=state, frame=frame)


class LeaveView(Command[None]):
    name = "LeaveView"
    counts_as_activity = False
    thaws = False

    viewer_id: str

    async def run(self, context: CommandContext) -> None:
        context.pages.view.leave(self.viewer_id)


class SendInput(Command[None]):
    name = "SendInput"

    page_id: str | None
    """The tab that the person was looking at."""
    inputs: list[TaggedInput]

    @property
    def repeatable(self) -> bool:
        return False

    @property
    def actor(self) -> Actor:
        return Actor.PERSON

    async def run(self, context: CommandContext) -> None:
        for answer in self.inputs:
            if isinstance(answer, Answer):
                context.pages.secrets.notice(answer.password)
        size = await context.pages.size()
        await context.pages.view.apply(self.page_id, self.inputs, (size.width, size.height))


class ReadInputAge(Command[float | None]):
    """Seconds since a person's last input. None if there was none, or nobody has the controls now."""

    name = "ReadInputAge"
    counts_as_activity = False
    thaws = False

    async def run(self, context: CommandContext) -> float | None:
        return context.pages.view.input_age()


class KeepAlive(Command[None]):
    """Puts off the end of an idle session, without waking it."""

    name = "KeepAlive"
    counts_as_activity = False
    thaws = False

    async def run(self, context: CommandContext) -> None:
        context.touch()
