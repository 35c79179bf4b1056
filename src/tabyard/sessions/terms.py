"""The limits and defaults that the operator has set for new sessions."""

from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.settings import Settings
from tabyard.sessions.model import Idle


class Terms:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.idle = Idle.model_validate(settings.model_dump(include=set(Idle.model_fields)))

    def timeout_ms(self, asked: int | None) -> int:
        most = self._settings.max_timeout_seconds * 1000
        if asked is not None and asked > most:
            raise INVALID_REQUEST(
                f"timeout is at most {most} ms ({most / 3_600_000:g} hours).", param="timeout"
            )
        return asked or min(self._settings.default_timeout_seconds * 1000, most)

    def check_region(self, region: str | None) -> None:
        if region not in (None, self._settings.region):
            message = f'region must be this server\'s own, "{self._settings.region}", or be left out.'
            raise INVALID_REQUEST(message, param="region")
