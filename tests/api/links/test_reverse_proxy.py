"""Every returned address works behind nginx, with TLS and a path prefix."""

import contextlib
import shutil
import socket
import ssl
import subprocess

import httpx2
import pytest

from tests.support.ports import free_port
from tests.support.sessions import create
from tests.support.waiting import until
from tests.support.wire import wire

CONFIG = """
daemon off; master_process off; pid {folder}/pid; error_log {folder}/error.log; events {{}}
http {{
  access_log off;
  client_body_temp_path {folder}; proxy_temp_path {folder};
  fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate {folder}/tls.pem; ssl_certificate_key {folder}/tls.pem;
    location /browsers/ {{
      proxy_pass {upstream};
      proxy_http_version 1.1;
      proxy_set_header Upgrade $http_upgrade;
      proxy_set_header Connection $http_connection;
      {headers}
    }}
  }}
}}
"""
FORWARDED = """proxy_set_header Host $http_host; proxy_set_header X-Forwarded-Proto $scheme;
               proxy_set_header X-Forwarded-Prefix /browsers;"""


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def nginx(folder, authority, **values):
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
    (folder / "nginx.conf").write_text(CONFIG.format(folder=folder, **values))
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with subprocess.Popen([program, "-c", folder / "nginx.conf", "-e", folder / "error.log"]) as process:
        try:
            yield
        finally:
            process.terminate()


@pytest.mark.parametrize("told_by", ["public_url", "headers"])
async def test_returned_addresses_work(start_server, server, tmp_path, authority, site, told_by):
    port = free_port()
    base = f"https://localhost:{port}/browsers"
    if told_by == "public_url":  # This proxy keeps the prefix, and the other strips it.
        server = start_server(public_url=base)
        route = {"upstream": server.url, "headers": ""}
    else:
        route = {"upstream": server.url + "/", "headers": FORWARDED}
    tls = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
    with nginx(tmp_path, authority, port=port, **route):
        await until(lambda: listening(port), "nginx")
        async with httpx2.AsyncClient(base_url=base, verify=tls, timeout=60, trust_env=False) as http:
            http.headers["steel-api-key"] = server.key
            session = await create(http)
            details = (await http.get(f"/v1/sessions/{session['id']}/live-details")).json()
            picture = (await http.post("/v1/screenshot", json={"url": site.url()})).json()
            version = (await http.get(f"/json/version/?{session['websocketUrl'].partition('?')[2]}")).json()
            del http.headers["steel-api-key"]
            pages = [
                session["debugUrl"],
                session["interactiveDebugUrl"],
                details["pages"][0]["sessionViewerUrl"],
            ]
            for url in (*pages, picture["url"]):
                assert url.startswith(base + "/")
                assert (await http.get(url)).status_code == 200
        for url in (session["websocketUrl"], details["wsUrl"], version["webSocketDebuggerUrl"]):
            assert url.startswith(f"wss://localhost:{port}/browsers/connect?")
            async with wire(url, ssl=tls) as client:
                assert await client.evaluate("1 + 1") == 2
