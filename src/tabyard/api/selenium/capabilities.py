"""Reads a new WebDriver session's capabilities. None can name a program, a flag or a path of the host."""

import re
from dataclasses import dataclass, field
from typing import Any

from tabyard.core.errors import INVALID_REQUEST, NOT_AVAILABLE, TabyardError

OPTIONS = "tabyard:options"
_CHROME = "goog:chromeOptions"
_PASSED_ON = {
    *("acceptInsecureCerts", "pageLoadStrategy", "strictFileInteractability", "timeouts"),
    *("unhandledPromptBehavior", "webSocketUrl", "goog:loggingPrefs"),
}
_ALWAYS_MET = {
    "browserName": ("", "chrome", "chromium"),
    "browserVersion": ("", "stable", "latest"),
    "platformName": ("", "any", "linux"),
    "setWindowRect": (True, False),
}
# Scripts carry these for containers. They ask for what holds already, or for what no page can tell.
_HARMLESS_FLAGS = {
    *("headless", "no-sandbox", "disable-setuid-sandbox", "disable-gpu", "disable-dev-shm-usage"),
    *(
        "disable-extensions",
        "disable-infobars",
        "disable-notifications",
        "disable-popup-blocking",
        "no-first-run",
    ),
    *(
        "no-default-browser-check",
        "disable-search-engine-choice-screen",
        "mute-audio",
        "remote-allow-origins",
    ),
}


@dataclass
class Capabilities:
    for_driver: dict[str, Any] = field(default_factory=dict)
    session_options: dict[str, Any] = field(default_factory=dict)
    """A body for `POST /v1/sessions`."""


def read_capabilities(body: object) -> Capabilities:
    """The first alternative that can be met."""
    offered = _object(_object(body, "The body").get("capabilities"), "capabilities")
    always, alternatives = (
        _object(offered.get("alwaysMatch", {}), "alwaysMatch"),
        offered.get("firstMatch") or [{}],
    )
    refusals = []
    for each in alternatives if isinstance(alternatives, list) else [None]:
        try:
            return _read(always | _object(each, "Each item of firstMatch"))
        except TabyardError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _read(asked: dict[str, Any]) -> Capabilities:
    read = Capabilities(session_options=dict(_object(asked.get(OPTIONS, {}), OPTIONS)))
    for name, value in asked.items():
        if name in _PASSED_ON:
            read.for_driver[name] = value
        elif name == _CHROME:
            _read_chrome_options(_object(value, name), read.session_options)
        elif (
            value
            and name != OPTIONS
            and not name.startswith("se:")  # These are Selenium's notes for a Grid.
            and (value.lower() if isinstance(value, str) else value) not in _ALWAYS_MET.get(name, ())
        ):
            raise _not_taken(f"The capability {name}", name)
    return read


def _read_chrome_options(chrome: dict[str, Any], options: dict[str, Any]) -> None:
    if other := next((name for name, value in chrome.items() if value and name not in ("args", "w3c")), None):
        raise _not_taken(f"{_CHROME}.{other}", f"{_CHROME}.{other}")
    arguments = chrome.get("args") or []
    for argument in arguments if isinstance(arguments, list) else [arguments]:
        flag, _, value = str(argument).lstrip("-").partition("=")
        if flag == "window-size" and (size := re.fullmatch(r"(\d+)[,x] ?(\d+)", value)):
            options["dimensions"] = {"width": size[1], "height": size[2]}
        elif flag == "user-agent":
            options["userAgent"] = value
        elif flag == "lang":
            options["tabyard"] = _object(options.get("tabyard", {}), "tabyard") | {"locale": value}
        elif flag not in _HARMLESS_FLAGS:
            raise _not_taken(f"The flag --{flag}", f"{_CHROME}.args")


def _object(value: object, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise INVALID_REQUEST(f"{name} should be a JSON object.")
    return value


def _not_taken(what: str, param: str) -> TabyardError:
    advice = f"Leave it out, or ask for the like in {OPTIONS}, which takes the options of a session."
    return NOT_AVAILABLE(f"{what[:100]} is not available on this Tabyard. {advice}", param=param[:100])
