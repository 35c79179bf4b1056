"""A gateway or node of any release can tell what one of this release knows."""

import copy

import pytest

from tests.releases.comparing import breaking_changes
from tests.releases.recorded import RELEASES, read
from tests.releases.wire_schemas import current_wire

FIRST = {"protocol": 1, "calls": {}}  # Release 0.1.0 recorded none. tests/cluster runs its code instead.


@pytest.fixture(scope="module")
def today():
    return current_wire()


def faults(recorded, today):
    found = breaking_changes("wire", recorded["calls"], today["calls"])
    changed = [name for name, schemas in today["calls"].items() if recorded["calls"].get(name) != schemas]
    if changed and today["protocol"] <= recorded["protocol"]:
        found.append(
            f"These calls differ from the record's: {', '.join(changed)}. "
            f"Raise PROTOCOL in cluster/wire.py to {recorded['protocol'] + 1}."
        )
    return found


def test_the_protocol_is_raised_when_the_wire_changes(today):
    records = [read(each, "wire") if (each / "wire.json").exists() else FIRST for each in RELEASES]
    found = [fault for recorded in records for fault in faults(recorded, today)]
    assert not found, "\n".join(found)


def test_a_new_field_needs_a_new_protocol_and_a_new_default_is_a_break(today):
    assert faults(today, today) == []
    later = copy.deepcopy(today)
    fields = later["calls"]["Capture"]["takes"]["properties"]["command"]["properties"]
    fields["made_up"] = {"type": "boolean", "default": False}
    [fault] = faults(today, later)
    assert "Capture" in fault and "Raise PROTOCOL" in fault
    later["protocol"] += 1
    assert faults(today, later) == []
    fields["pdf"]["default"] = True  # Defaults are not sent, so both ends must have the same.
    assert "pdf: the default was False" in faults(today, later)[0]
