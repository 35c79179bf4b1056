from ipaddress import ip_address, ip_network

import dns.message
import dns.rcode
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabyard.egress import placeholders
from tabyard.egress.placeholders import PlaceholderAddresses


def ask(addresses, name, kind="A"):
    query = dns.message.make_query(name, kind, use_edns=True)
    reply = dns.message.from_wire(addresses.answer(query.to_wire()))
    assert query.is_response(reply)
    assert reply.rcode() == dns.rcode.NOERROR
    return [record.address for answer in reply.answer for record in answer]


def test_each_name_has_an_address_of_its_own_that_leads_back_to_it():
    addresses = PlaceholderAddresses()
    [first], [second] = ask(addresses, "a.test"), ask(addresses, "b.test")
    assert ip_address(first) in ip_network("198.18.0.0/15")
    assert ask(addresses, "A.Test") == [first]
    assert (addresses.name_for(first), addresses.name_for(second)) == ("a.test", "b.test")


@pytest.mark.parametrize("kind", ["AAAA", "HTTPS", "TXT"])
def test_other_kinds_of_query_get_an_empty_answer(kind):
    assert ask(PlaceholderAddresses(), "a.test", kind) == []


def test_a_full_table_forgets_idle_names_and_keeps_those_in_use(monkeypatch):
    monkeypatch.setattr(placeholders, "MAX_NAMES", 4)
    monkeypatch.setattr(placeholders, "RANGE", ip_network("198.18.0.0/28"))
    addresses = PlaceholderAddresses()
    busy, idle = addresses.address_for("busy.test"), addresses.address_for("idle.test")
    for n in range(40):
        assert addresses.address_for(f"{n}.test") != busy
        assert addresses.name_for(busy) == "busy.test"
        if n == 5:
            assert addresses.name_for(idle) is None


@given(st.integers(0, 23), st.binary(max_size=4))
def test_a_damaged_query_is_dropped_or_answered_properly(position, damage):
    packet = dns.message.make_query("a.test", "A", id=7).to_wire()
    packet = packet[:position] + damage + packet[position + 1 :]
    reply = PlaceholderAddresses().answer(packet)
    assert reply is None or reply[:2] == packet[:2]
