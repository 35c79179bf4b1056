"""The parts of a Playwright script, in no language yet. Text from a timeline is only ever a value in them."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Secret:
    """Read from the environment when the script runs."""

    variable: str


@dataclass(frozen=True)
class Upload:
    """A file in the folder of uploads."""

    name: str


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Call:
    """A method by its Python name, called on a variable or on the result of another call."""

    on: "str | Call | None"
    """None for one of the script's own functions."""
    method: str
    arguments: tuple["Value", ...] = ()
    options: dict[str, "Value"] = field(default_factory=dict)


Value = str | float | bool | Secret | Upload | Variable | Call | list["Value"] | None


@dataclass
class Step:
    call: Call | None
    """None for what cannot be repeated, which leaves only its notes."""
    result: str | None = None
    """The variable that takes what the call answers."""
    opens: str | None = None
    """The variable for the tab that it opens."""
    response: Call | None = None
    """Waits for the answer to a request that it sends."""
    answers: list[str | bool | Secret] = field(default_factory=list)
    """For the dialogs that it opens: whether to accept, or a prompt's text."""
    notes: list[str] = field(default_factory=list)


def call(on: str | Call, method: str, /, *arguments: Value, **options: Value) -> Call:
    return Call(on, method, arguments, {name: value for name, value in options.items() if value is not None})
