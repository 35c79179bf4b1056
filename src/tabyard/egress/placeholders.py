"""Answers a confined browser's DNS queries with placeholder addresses, so that no query leaves."""

import asyncio
import itertools
from collections import OrderedDict
from ipaddress import IPv4Network
from typing import Any, cast

import dns.exception
import dns.flags
import dns.message
import dns.rdatatype
import dns.rrset

# Chrome counts this range as public, so its rules for local networks leave these addresses alone.
RANGE = IPv4Network("198.18.0.0/15")
MAX_NAMES = 8192
TTL_SECONDS = 60
MAX_QUERY_BYTES = 512


class PlaceholderAddresses:
    """Keeps the names most recently used. A forgotten name's address is the last to be given out again."""

    def __init__(self) -> None:
        self._addresses: OrderedDict[str, str] = OrderedDict()
        self._names: dict[str, str] = {}
        self._serials = itertools.count()

    def address_for(self, name: str) -> str:
        if name not in self._addresses:
            if len(self._addresses) >= MAX_NAMES:
                del self._names[self._addresses.popitem(last=False)[1]]
            address = self._unused_address()
            self._addresses[name], self._names[address] = address, name
        self._addresses.move_to_end(name)
        return self._addresses[name]

    def name_for(self, address: str) -> str | None:
        if name := self._names.get(address):
            self._addresses.move_to_end(name)
        return name

    def forget(self) -> None:
        self._addresses.clear()
        self._names.clear()

    def answer(self, packet: bytes) -> bytes | None:
        """The reply to a DNS query, or None if `packet` is not one."""
        if len(packet) > MAX_QUERY_BYTES:
            return None
        try:
            query = dns.message.from_wire(packet, question_only=True)
        except dns.exception.DNSException:
            return None
        if query.flags & dns.flags.QR or len(query.question) != 1:
            return None
        question, reply = query.question[0], dns.message.make_response(query, recursion_available=True)
        # Other types (AAAA, HTTPS) get an empty answer at once, since Chrome waits for them too.
        if question.rdtype == dns.rdatatype.A:
            address = self.address_for(question.name.to_text(omit_final_dot=True).lower())
            reply.answer.append(dns.rrset.from_text(question.name, TTL_SECONDS, "IN", "A", address))
        return reply.to_wire()

    def _unused_address(self) -> str:
        while True:
            offset = 1 + next(self._serials) % (RANGE.num_addresses - 2)
            if (address := str(RANGE[offset])) not in self._names:
                return address


class DnsServer(asyncio.DatagramProtocol):
    def __init__(self, placeholders: PlaceholderAddresses) -> None:
        self._placeholders = placeholders

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.DatagramTransport, transport)

    def datagram_received(self, data: bytes, addr: Any) -> None:
        if reply := self._placeholders.answer(data):
            self._transport.sendto(reply, addr)
