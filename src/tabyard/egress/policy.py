"""Decides which addresses and ports are closed to browsers. Nothing here touches the network."""

import contextlib
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address
Range = IPv4Network | IPv6Network

MAIL_PORTS = frozenset({25, 465, 587})
MINING_PORTS = frozenset({3333, 4444, 5555, 7777, 14444, 45700})

_METADATA = "a cloud metadata address"
_UNSPECIFIED = "an unspecified address"
_MULTICAST = "a multicast address"
_RESERVED = "a reserved address"

# Spelled out because `ipaddress.is_global` differs between Python releases. The first match names the kind.
_KINDS = {
    _METADATA: "169.254.169.254 169.254.170.2 169.254.170.23 100.100.100.200 168.63.129.16 192.0.0.192"
    " fd00:ec2::254 fd00:ec2::23 fd20:ce::254",
    _UNSPECIFIED: "0.0.0.0/8 ::",
    _MULTICAST: "224.0.0.0/4 ff00::/8",
    "a loopback address": "127.0.0.0/8 ::1",
    "a private address": "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 fc00::/7 fec0::/10",
    "a link-local address": "169.254.0.0/16 fe80::/10",
    "a carrier-grade NAT address": "100.64.0.0/10",
    _RESERVED: "192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24"
    " 240.0.0.0/4 2001::/23 2001:db8::/32 3fff::/20 ::/3 4000::/2 8000::/1",
}
_CLOSED = [(ip_network(cidr), kind) for kind, cidrs in _KINDS.items() for cidr in cidrs.split()]
_NAT64 = IPv6Network("64:ff9b::/96")


def literal(host: str) -> Address | None:
    """The address that `host` spells in any notation, `0x7f.1` and `[::ffff:7f00:1]` included."""
    with contextlib.suppress(ValueError):
        return _unmapped(ip_address(host.strip("[]").partition("%")[0]))
    with contextlib.suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host))
    return None


def port_refusal(port: int) -> str | None:
    """Why `port` is closed on every address, if it is."""
    if port in MAIL_PORTS:
        return f"port {port} carries mail, and is always closed"
    if port in MINING_PORTS:
        return f"port {port} is used by mining pools, and is always closed"
    return None


def address_refusal(address: Address, allowed: Sequence[Range]) -> str | None:
    """Why `address` is closed, if it is, when the operator has opened the `allowed` ranges."""
    address = _unmapped(address)
    destination = translated(address)
    kind = next((kind for closed, kind in _CLOSED if destination in closed), None)
    if kind is None:
        return None
    if kind in (_UNSPECIFIED, _MULTICAST):
        return f"{address} is {kind}, and is always closed"
    # A metadata service hands out the machine's credentials, so a wide range does not open it by accident.
    if any(address in opened and (kind != _METADATA or opened.num_addresses == 1) for opened in allowed):
        return None
    flag = f"--allow-private {ip_network(address)}"
    return f"{address} is {kind}. The server's operator can open it with {flag}"


def _unmapped(address: Address) -> Address:
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def translated(address: Address) -> Address:
    """Where a NAT64 or 6to4 gateway would deliver a packet for `address`."""
    if isinstance(address, IPv4Address):
        return address
    return IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour or address
