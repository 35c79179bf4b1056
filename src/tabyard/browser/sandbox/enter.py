"""A script that works inside a browser's network namespace and hands sockets to the server.

    enter.py make IP NFT COMMAND...   make the namespace, send its handles and sockets, become COMMAND
    enter.py join                     receive the handles, and send more DevTools sockets

It is a process of its own because one with threads cannot change user namespace. It runs at every
launch, so it imports next to nothing.
"""

import _socket
import ctypes
import os
import struct
import sys

CHANNEL = 5
BATCH = 8
_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000
_RELAY_PORT = 1
_DEVTOOLS_MARK = 1

# Every address is routed to loopback. There is no other way out.
_IPV4 = """
link set lo up
address add 192.0.2.1/32 dev lo
route add local default dev lo src 192.0.2.1
"""
_IPV6 = """
address add 2001:db8::1/128 dev lo nodad
route add local ::/0 dev lo
"""
# With loopback alone, Chrome tells pages that they are offline. Both ends of this cable stay inside.
# It takes no IPv6 address, which would arrive late and fail requests with ERR_NETWORK_CHANGED.
_CABLE = """
link add eth0 type veth peer name eth1
address add 192.0.2.2/32 dev eth0
link set eth0 addrgenmode none
link set eth1 addrgenmode none
link set eth0 up
link set eth1 up
"""
_RULES = f"""
table inet tabyard {{
    chain output {{
        type nat hook output priority -100
        meta l4proto tcp meta mark != {_DEVTOOLS_MARK} redirect to :{_RELAY_PORT}
    }}
}}
"""
# By processor: the numbers that Linux gives to its architecture, to fsync and to fdatasync.
_SYNC_CALLS = {"x86_64": (0xC000003E, 74, 75), "aarch64": (0xC00000B7, 82, 83)}
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_CALL_FIELD, _ARCHITECTURE_FIELD = 0, 4
_ALLOW, _SUCCEED_UNDONE = 0x7FFF0000, 0x00050000
_SET_SECCOMP, _FILTER = 22, 2


def _call(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(f"{function}: {os.strerror(ctypes.get_errno())}")


def _write(path: str, text: str) -> None:
    with open(path, "wb", buffering=0) as file:  # noqa: PTH123
        file.write(text.encode())


def _run(command: list[str], script: str, *, needed: bool = True) -> None:
    reader, writer = os.pipe()
    os.write(writer, script.encode())
    os.close(writer)
    pid = os.posix_spawn(command[0], command, {}, file_actions=[(os.POSIX_SPAWN_DUP2, reader, 0)])
    if os.waitpid(pid, 0)[1] and needed:
        raise OSError(f"{command[0]} failed")


def _has_ipv6() -> bool:
    try:
        return b"0" in os.read(os.open("/proc/sys/net/ipv6/conf/lo/disable_ipv6", os.O_RDONLY), 1)
    except OSError:
        return False


def _skip_syncs() -> None:
    """A new Chrome syncs its files hundreds of times, and nothing reads its folder after a power cut."""
    if (numbers := _SYNC_CALLS.get(os.uname().machine)) is None:
        return
    architecture, fsync, fdatasync = numbers
    steps = [
        (_LOAD, 0, 0, _ARCHITECTURE_FIELD),
        (_JUMP_IF_EQUAL, 0, 3, architecture),
        (_LOAD, 0, 0, _CALL_FIELD),
        (_JUMP_IF_EQUAL, 2, 0, fsync),
        (_JUMP_IF_EQUAL, 1, 0, fdatasync),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _SUCCEED_UNDONE),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    _call("prctl", _SET_SECCOMP, _FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)))


def _devtools_sockets() -> list[int]:
    """Only these escape the redirect. Marking takes a privilege that Chrome lacks."""
    sockets = [_socket.socket() for _ in range(BATCH)]
    for marked in sockets:
        marked.setsockopt(_socket.SOL_SOCKET, _socket.SO_MARK, _DEVTOOLS_MARK)
    return [marked.detach() for marked in sockets]


def _send(descriptors: list[int]) -> None:
    channel = _socket.socket(fileno=CHANNEL)
    packed = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in descriptors)
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
    channel.detach()


def make(ip: str, nft: str, *command: str) -> None:
    user, group = os.geteuid(), os.getegid()
    _call("unshare", _NEW_USER | _NEW_NETWORK)
    _write("/proc/self/setgroups", "deny")
    _write("/proc/self/uid_map", f"0 {user} 1")
    _write("/proc/self/gid_map", f"0 {group} 1")
    ipv6 = _has_ipv6()
    _run([ip, "-batch", "-"], _IPV4 + _IPV6 * ipv6)
    _run([ip, "-batch", "-"], _CABLE, needed=False)
    _run([nft, "-f", "-"], _RULES)

    listener = _socket.socket(_socket.AF_INET6 if ipv6 else _socket.AF_INET)
    if ipv6:
        listener.setsockopt(_socket.IPPROTO_IPV6, _socket.IPV6_V6ONLY, 0)
    listener.bind(("", _RELAY_PORT))
    listener.listen(1024)
    dns = _socket.socket(type=_socket.SOCK_DGRAM)
    dns.bind(("127.0.0.1", 53))
    handles = [os.open(f"/proc/self/ns/{name}", os.O_RDONLY) for name in ("user", "net")]
    _send([*handles, listener.fileno(), dns.fileno(), *_devtools_sockets()])
    _skip_syncs()
    os.execv(command[0], command)


def join() -> None:
    channel = _socket.socket(fileno=CHANNEL)
    _, [(_, _, packed)], _, _ = channel.recvmsg(1, _socket.CMSG_SPACE(8))
    channel.detach()
    for handle in memoryview(packed).cast("i"):
        _call("setns", handle, 0)
    _send(_devtools_sockets())


if __name__ == "__main__":
    try:
        make(*sys.argv[2:]) if sys.argv[1] == "make" else join()
    except OSError as error:
        sys.exit(str(error))
