"""Commands must be able to travel to another machine."""

import importlib
import pkgutil

import pytest
from pydantic import TypeAdapter

import tabyard.hosts.commands
from tabyard.hosts.protocol import Command, HostReport, Started, StartRequest

COMMANDS = {
    value
    for module in pkgutil.iter_modules(tabyard.hosts.commands.__path__, "tabyard.hosts.commands.")
    for value in vars(importlib.import_module(module.name)).values()
    if isinstance(value, type) and issubclass(value, Command) and value.__module__ == module.name
}


@pytest.mark.parametrize(
    "message", [StartRequest, Started, HostReport, *sorted(COMMANDS, key=str)], ids=lambda m: m.__name__
)
def test_every_message_and_result_has_a_json_form(message):
    assert message.model_json_schema()["type"] == "object"
    if issubclass(message, Command):
        assert isinstance(TypeAdapter(message.run.__annotations__["return"]).json_schema(), dict)
