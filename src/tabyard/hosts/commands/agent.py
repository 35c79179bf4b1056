"""Commands for agents: the tools' work on the current tab, and the mouse, keyboard and screenshots."""

from tabyard.core import actions, computer
from tabyard.core.actions import Action, View
from tabyard.core.errors import TabyardError
from tabyard.core.timeline import Actor
from tabyard.hosts.protocol import Command, CommandContext, R, outcome_unknown
from tabyard.page.agent.driver import Driver
from tabyard.page.agent.progress import Progress
from tabyard.page.agent.reading import PageRead
from tabyard.page.agent.replies import Acted, Download, Snapshot
from tabyard.page.computer import Computer, Delivery
from tabyard.page.content.models import Format

_ONLY_LOOK = (
    actions.ListTabs,
    actions.Screenshot,
    actions.TakeSnapshot,
    actions.ReadValue,
    actions.ReadTable,
    actions.Wait,
)
_ONLY_WATCH = (computer.TakeScreenshot, computer.GetCursorPosition, computer.Wait)


class _AgentCommand(Command[R]):
    dialog_seconds: float
    """How long from now dialogs and file choosers wait for the agent, in place of being dismissed."""

    def driver(self, context: CommandContext) -> Driver:
        context.pages.driver.keep_dialogs_open(self.dialog_seconds)
        return context.pages.driver


class Look(_AgentCommand[Snapshot]):
    name = "Look"

    view: View

    async def run(self, context: CommandContext) -> Snapshot:
        return await self.driver(context).look(self.view)


class Act(_AgentCommand[Acted]):
    """A failed action is an outcome, not an exception."""

    name = "Act"

    actions: list[Action]
    continue_on_error: bool = False
    timeout_ms: int = 30_000
    """For each navigation. All the actions together get two minutes."""
    respect_robots: bool = True
    look_on_error: bool = True
    sent_by: Actor = Actor.TOOLS

    @property
    def repeatable(self) -> bool:
        return all(isinstance(action, _ONLY_LOOK) for action in self.actions)

    @property
    def drives_page(self) -> bool:
        return not self.repeatable

    @property
    def actor(self) -> Actor | None:
        return self.sent_by if self.drives_page else None

    async def run(self, context: CommandContext) -> Acted:
        progress = Progress(self.actions, context.interruption.check)
        context.answer_so_far = progress.stopped_by
        return await self.driver(context).act(
            progress,
            continue_on_error=self.continue_on_error,
            navigation_seconds=self.timeout_ms / 1000,
            respect_robots=self.respect_robots,
            look_on_error=self.look_on_error,
        )


class Read(_AgentCommand[PageRead]):
    name = "Read"

    formats: tuple[Format, ...]
    selectors: dict[str, str] = {}  # noqa: RUF012
    """CSS selectors by name. The text of each one's matches is answered under that name."""

    async def run(self, context: CommandContext) -> PageRead:
        return await self.driver(context).read(self.formats, self.selectors)


class AwaitDownload(Command[Download | None]):
    name = "AwaitDownload"

    id: str | None
    """None for the newest."""
    seconds: float

    async def run(self, context: CommandContext) -> Download | None:
        return await context.browser.files.download_log.wait(self.id, self.seconds)


class Leave(Command[None]):
    """The agent is done with a browser that goes on without it."""

    name = "Leave"
    counts_as_activity = False

    async def run(self, context: CommandContext) -> None:
        context.pages.driver.keep_dialogs_open(0)


class UseComputer(Command[computer.ActionResult]):
    name = "UseComputer"

    action: computer.Action

    @property
    def repeatable(self) -> bool:
        return isinstance(self.action, _ONLY_WATCH)

    @property
    def drives_page(self) -> bool:
        return not self.repeatable

    @property
    def actor(self) -> Actor | None:
        return Actor.COMPUTER if self.drives_page else None

    async def run(self, context: CommandContext) -> computer.ActionResult:
        delivery = Delivery(context.interruption.check)

        def so_far(error: TabyardError) -> computer.ActionResult:
            if delivery.result:
                return delivery.result.model_copy(update={"error": delivery.result.error or error.message})
            if isinstance(self.action, computer.Wait):
                return computer.ActionResult(error=f"The wait was cut short. {error.message}")
            raise outcome_unknown(error) if delivery.has_begun and context.is_cut_off else error

        context.answer_so_far = so_far
        return await context.pages.part(Computer).perform(self.action, await context.pages.size(), delivery)
