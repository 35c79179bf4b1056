"""What every export is written from."""

from dataclasses import dataclass
from datetime import datetime

from tabyard.core.spec import BrowserSpec
from tabyard.core.timeline import EventKind, TimelineEvent


@dataclass(frozen=True)
class Source:
    session_id: str
    spec: BrowserSpec
    started_at: datetime
    ended_at: datetime | None
    ending: str | None
    """Why the session ended, if it has."""
    events: list[TimelineEvent]
    is_behind: bool = False

    @property
    def gaps(self) -> list[str]:
        """A sentence for each way in which the events are not the whole story."""
        gaps = []
        if dropped := [each for each in self.events if each.kind is EventKind.DROPPED]:
            count = sum(each.count or 0 for each in dropped)
            sorts = ", ".join(sorted({each.type for each in dropped if each.type}))
            gaps.append(f"The timeline dropped {count} events ({sorts}), so this export is incomplete.")
        if self.is_behind:
            gaps.append("The session's machine did not answer, so the last few seconds may be missing.")
        if not self.ended_at:
            gaps.append("The session had not ended when this was exported.")
        return gaps
