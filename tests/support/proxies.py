"""Debian's Squid and microsocks on loopback. Each resolves *.test names that the server under test cannot."""

import contextlib
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

from tests.support.ports import free_port
from tests.support.waiting import PATIENCE

HOSTS = "127.0.0.1 a.test www.a.test b.test c.test\n"
PASSWORDS = {"plain": "open-sesame-1", "awkward": "p@ss:w/r#d%41 ?", "wide": "pässwörd-密码", "empty": ""}


def program(name):
    return shutil.which(name) or f"/usr/sbin/{name}"


def proxy_url(scheme, port, user, password=None, host="127.0.0.1"):
    password = PASSWORDS[user] if password is None else password
    return f"{scheme}://{quote(user, safe='')}:{quote(password, safe='')}@{host}:{port}"


@contextlib.contextmanager
def listening(command, port, log):
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE
        while True:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.03)
        yield process
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def _shared_folder():
    """Squid drops to another user when root starts it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        (folder / "hosts").write_text(HOSTS)
        yield folder


class Squid:
    def __init__(self, folder):
        self.port, self.tls_port = free_port(), free_port()
        self._log = folder / "access.log"

    def url(self, user="plain", password=None):
        return proxy_url("http", self.port, user, password)

    def tunnels(self, port):
        """The user, target and bytes of each tunnel to `port` that has closed."""
        rows = [line.split() for line in self._log.read_text().splitlines()]
        return [(user, target, int(size)) for user, target, size in rows if target.endswith(f":{port}")]


@contextlib.contextmanager
def squid(authority, users=PASSWORDS):
    with _shared_folder() as folder:
        proxy = Squid(folder)
        (folder / "users").write_text("".join(f"{user}:{_crypt(users[user])}\n" for user in users))
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
        (folder / "squid.conf").write_text(f"""
            http_port 127.0.0.1:{proxy.port}
            https_port 127.0.0.1:{proxy.tls_port} tls-cert={folder}/tls.pem
            auth_param basic program /usr/lib/squid/basic_ncsa_auth {folder}/users
            auth_param basic casesensitive on
            acl known proxy_auth REQUIRED
            acl ours dstdomain -n a.test www.a.test b.test c.test 127.0.0.1
            http_access deny !known
            http_access allow ours
            http_access deny all
            hosts_file {folder}/hosts
            dns_nameservers 127.0.0.1
            logformat brief %un %ru %st
            access_log stdio:{folder}/access.log brief
            cache_log {folder}/cache.log
            cache deny all
            cache_mem 0
            pid_filename none
            pinger_enable off
            visible_hostname squid.test
            max_filedescriptors 4096
        """)
        command = [program("squid"), "-N", "-n", f"t{proxy.port}", "-f", folder / "squid.conf"]
        with listening(command, proxy.port, folder / "output") as proxy.process:
            yield proxy


def _crypt(password):
    hashed = subprocess.run(
        ["openssl", "passwd", "-apr1", "-stdin"], input=f"{password}\n".encode(), capture_output=True
    )
    return hashed.stdout.decode().strip()


@contextlib.contextmanager
def socks(user="awkward"):
    """Yields the proxy's URL."""
    with _shared_folder() as folder:
        port = free_port()
        own_hosts = [
            "bwrap",
            "--die-with-parent",
            "--dev-bind",
            "/",
            "/",
            "--bind",
            folder / "hosts",
            "/etc/hosts",
        ]
        server = [
            program("microsocks"),
            "-i",
            "127.0.0.1",
            "-p",
            str(port),
            "-u",
            user,
            "-P",
            PASSWORDS[user],
        ]
        with listening(own_hosts + server, port, folder / "output"):
            yield proxy_url("socks5", port, user)
