from ipaddress import IPv6Address, ip_address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabyard.egress.policy import address_refusal, literal, port_refusal

EVERYTHING = [ip_network("0.0.0.0/0"), ip_network("::/0")]
INTERNAL = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "169.254.0.0/16", "100.64.0.0/10"]
internal_addresses = st.one_of(st.ip_addresses(network=cidr) for cidr in INTERNAL)


def ipv6_forms(address):
    number = int(address)
    return [f"::ffff:{address}", f"64:ff9b::{address}", str(IPv6Address(0x2002 << 112 | number << 80 | 1))]


def numeric_forms(address):
    a, b, c, d = address.packed
    number = int(address)
    return [str(number), hex(number), f"0{a:o}.0x{b:x}.{c}.0{d:o}", f"{a}.{number & 0xFFFFFF}"]


@pytest.mark.parametrize(
    ("address", "kind"),
    [
        ("127.9.9.9", "loopback"),
        ("::1", "loopback"),
        ("172.31.255.255", "private"),
        ("fd12::1", "private"),
        ("169.254.1.1", "link-local"),
        ("fe80::1", "link-local"),
        ("100.127.0.1", "carrier-grade NAT"),
        ("169.254.169.254", "metadata"),
        ("168.63.129.16", "metadata"),
        ("fd00:ec2::254", "metadata"),
        ("198.18.0.1", "reserved"),
        ("255.255.255.255", "reserved"),
        ("::10.0.0.1", "reserved"),
        ("64:ff9b:1::1", "reserved"),
        ("2001::1", "reserved"),
    ],
)
def test_a_refusal_names_the_kind_and_a_flag_that_opens_it(address, kind):
    refusal = address_refusal(ip_address(address), [])
    assert kind in refusal
    suggested = ip_network(refusal.partition("--allow-private ")[2])
    assert address_refusal(ip_address(address), [suggested]) is None


@pytest.mark.parametrize("address", ["9.255.255.255", "172.32.0.0", "100.128.0.0", "198.20.0.0", "2600::1"])
def test_public_addresses_are_open(address):
    assert address_refusal(ip_address(address), []) is None


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "::ffff:0.0.0.0", "224.0.0.1", "ff02::1"])
def test_unspecified_and_multicast_addresses_cannot_be_opened(address):
    assert "always closed" in address_refusal(ip_address(address), EVERYTHING)


def test_a_wide_range_leaves_metadata_closed():
    assert address_refusal(ip_address("169.254.169.253"), EVERYTHING) is None
    for spelling in ["169.254.169.254", *ipv6_forms(ip_address("169.254.169.254"))]:
        assert "metadata" in address_refusal(literal(spelling), EVERYTHING)


@given(internal_addresses)
def test_an_internal_address_is_closed_however_it_is_written(address):
    for spelling in [str(address), f"[::ffff:{address}]", *ipv6_forms(address), *numeric_forms(address)]:
        assert address_refusal(literal(spelling), []), spelling


@given(st.ip_addresses(v=4))
def test_every_form_of_an_address_gets_the_same_verdict(address):
    assert {literal(spelling) for spelling in numeric_forms(address)} == {address}
    verdicts = {address_refusal(ip_address(form), []) is None for form in ipv6_forms(address)}
    assert verdicts == {address_refusal(address, []) is None}


@given(internal_addresses)
def test_allowing_a_range_opens_that_range_alone(address):
    allowed = ip_network("10.128.0.0/9")
    assert (address_refusal(address, [allowed]) is None) == (address in allowed)


@pytest.mark.parametrize("host", ["", "a.test", "1.2.3.4.test", "256.0.0.1", "0x", "bücher.test", "a\0b"])
def test_names_are_not_addresses(host):
    assert literal(host) is None


def test_only_mail_and_mining_ports_are_closed():
    closed = [port for port in range(65536) if port_refusal(port)]
    assert closed == [25, 465, 587, 3333, 4444, 5555, 7777, 14444, 45700]
