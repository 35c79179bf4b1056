"""Makes a command-line flag and a variable for each setting, and loads the settings from them."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, get_args, get_origin

import typer
from pydantic import SecretStr, ValidationError
from pydantic.fields import FieldInfo

from tabyard.cli.output import Mistake
from tabyard.core.settings import Settings


@dataclass(frozen=True)
class Setting:
    name: str
    field: FieldInfo

    @property
    def variable(self) -> str:
        return f"TABYARD_{self.name.upper()}"

    @property
    def flag(self) -> str | None:
        """A secret has none, because every user of a machine can read a process's arguments."""
        secret = SecretStr in (self.field.annotation, *get_args(self.field.annotation))
        return None if secret else "--" + self.name.replace("_", "-")

    @property
    def default(self) -> str | None:
        """The default to show for the setting. None where the description says what happens instead."""
        value = None if self.field.default_factory else self.field.default
        if isinstance(value, bool):
            return "on" if value else "off"
        return None if value in (None, []) else str(value)

    def parameter(self, hidden: bool) -> inspect.Parameter:
        """The flag as Typer wants it. Values stay text, so that flags and variables share one validation."""
        text = (
            f"{self.field.description} Default: {self.default}." if self.default else self.field.description
        )
        annotation: Any
        if self.field.annotation is bool:
            switch = f"{self.flag}/--no-{self.name.replace('_', '-')}"
            annotation = Annotated[
                bool | None, typer.Option(switch, help=text, show_default=False, hidden=hidden)
            ]
        else:
            metavar = "N" if self.field.annotation in (int, float) else "VALUE"
            option = typer.Option(self.flag, help=text, metavar=metavar, hidden=hidden)
            repeatable = get_origin(self.field.annotation) is list
            annotation = Annotated[list[str] | None, option] if repeatable else Annotated[str | None, option]
        return inspect.Parameter(
            self.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
        )


SETTINGS = {name: Setting(name, field) for name, field in Settings.model_fields.items()}


def with_setting_flags(*, hidden: bool = False) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Shows Typer a flag for each setting in place of a command's `**flags`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        *own, _flags = inspect.signature(command).parameters.values()
        parameters = own + [setting.parameter(hidden) for setting in SETTINGS.values() if setting.flag]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def load_settings(flags: Mapping[str, Any]) -> Settings:
    """Flags outrank variables. A refusal names whichever of the two gave the value."""
    given: dict[str, Any] = {
        name: ",".join(value) if isinstance(value, list) else value
        for name, value in flags.items()
        if value is not None
    }
    if re.search(r"://[^/@]*:[^/]*@|[?&]password=", str(given.get("database_url"))):
        raise Mistake(
            "--database-url holds a password, which every user of this machine could read. "
            "Put the URL in TABYARD_DATABASE_URL, or the password in PGPASSWORD."
        )
    try:
        return Settings(**given)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
            if problem["loc"]:
                setting = SETTINGS[str(problem["loc"][0])]
                source = setting.flag if setting.name in given else setting.variable
                value = f" {problem['input']!r}" if setting.flag and not setting.name.endswith("_url") else ""
                reason = f"{source}{value} is not valid: {reason[0].lower()}{reason[1:]}"
            problems.append(f"{reason}.")
        raise Mistake("\n".join(problems)) from None
