"""What a user does with an installed chart, and what goes wrong meanwhile. Each step returns what it saw."""

import contextlib
import io
import os
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx2
from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import sync_playwright
from prometheus_client.parser import text_string_to_metric_families
from steel import Steel

from tests.kubernetes.machine import HUB, wait
from tests.support.site import Site

_HALF_AN_HOUR = 1_800_000


class Trial:
    def __init__(self, kubernetes, stores, release):
        self._kubernetes, self._stores, self._release = kubernetes, stores, release
        self.steps = (
            self.optional_parts,
            self.steel_and_playwright,
            self.confinement,
            self.no_nodes,
            self.rolling_restart,
            self.bucket_outage,
            self.false_alarm,
            self.node_loss,
        )

    @contextlib.contextmanager
    def clients(self):
        release = self._release
        self._steel = Steel(steel_api_key=release.api_key, base_url=release.url, max_retries=0)
        with (
            self._steel,
            self._client(release.url) as self._http,
            Site(address=HUB) as self._site,
            sync_playwright() as self._playwright,
        ):
            yield

    def optional_parts(self):
        kinds = self._release.validate(
            "autoscaling.enabled=true",
            'ingress={"host": "tabyard.test", "tlsSecret": "public"}',
            'seccomp.localhostProfile="own.json"',
            'node.appArmorProfile={"type": "Localhost", "localhostProfile": "own"}',
            'tls.existingSecret=""',
            'networkPolicy.clients=[{"podSelector": {}}]',
            'networkPolicy.monitoring=[{"namespaceSelector": {}}]',
            'networkPolicy.privateEgress=[{"ports": [{"port": 5432}]}]',
        )
        assert {"horizontalpodautoscaler", "ingress", "networkpolicy", "poddisruptionbudget"} <= kinds, kinds
        return f"the API server accepts {', '.join(sorted(kinds))}"

    def steel_and_playwright(self):
        sessions = self._steel.sessions
        for options in (
            {"block_ads": True},
            {"headless": False},
            {"extra_body": {"tabyard": {"kind": "shell"}}},
        ):
            session = sessions.create(**options)
            with self._page(session) as page:
                page.goto(self._site.url())
                assert page.title() == "Home" and page.screenshot().startswith(b"\x89PNG")
            sessions.release(session.id)
        assert "Home" in self._steel.scrape(url=self._site.url(), format=["markdown"]).content.markdown
        session, contents = sessions.create(), os.urandom(12 << 20)  # Several parts in the bucket.
        file = sessions.files.upload(session.id, file=("large.bin", io.BytesIO(contents)))
        assert sessions.files.download(file.path, session_id=session.id).read() == contents
        used = self._slots_used()
        assert sorted(used.values()) == [0, 1], used
        sessions.release(session.id)
        return "headless, headful and shell sessions, a scrape, a 12 MB file, and nodes' /metrics over TLS"

    def confinement(self):
        session = self._steel.sessions.create()
        with self._page(session) as page:
            page.goto("chrome://sandbox")
            assert "You are adequately sandboxed" in page.inner_text("body"), page.inner_text("body")
            assert "localhost" in _file(page, "/etc/hosts")
            for path in ("/tls/tls.key", "/proc/1/root/tls/tls.key", "/proc/1/environ"):
                assert not _file(page, path), f"A session can read {path}"
        self._steel.sessions.release(session.id)
        return "Chrome's own sandbox is on, and a session reads neither the pod's key nor its environment"

    def no_nodes(self):
        self._pass_probe("node", "livenessProbe")
        self._release.scale_nodes(0)
        assert self._http.get("/healthz").status_code == 503
        self._pass_probe("gateway", "readinessProbe")
        refused = self._http.post("/v1/sessions", json={})
        assert (refused.status_code, refused.json()["code"]) == (503, "no_capacity"), refused.text
        self._release.scale_nodes(2)
        return "gateways stay ready, and answer 503 no_capacity"

    def rolling_restart(self):
        sessions = [self._signed_in() for _ in range(3)]
        old, answers = self._pod_names(), []
        with ThreadPoolExecutor(1) as thread:
            restarting = thread.submit(self._release.restart)
            while not restarting.done():
                answers.append(self._http.get("/v1/sessions", headers={"connection": "close"}).status_code)
                time.sleep(0.2)
            restarting.result()
        assert not old & self._pod_names()
        assert set(answers) == {200}, answers
        for session in sessions:
            assert self._read(session)["status"] == "hibernated"
            self._check_signed_in(session)
            self._steel.sessions.release(session.id)
        return f"4 pods replaced, {len(answers)} calls all answered 200, 3 sessions kept cookie, page and URL"

    def bucket_outage(self):
        session = self._signed_in()
        hibernate = f"/v1/sessions/{session.id}/hibernate"
        with self._page(session) as page:
            page.evaluate("self.unsent = 'draft'")
            self._stores.stop_bucket()
            try:
                refused = self._http.post(hibernate)
            finally:
                self._stores.start_bucket()
            problem = refused.status_code, refused.json().get("code"), refused.json().get("retryable")
            assert problem == (503, "store_unavailable", True), refused.text
            assert self._read(session)["status"] == "live"
            assert page.evaluate("unsent") == "draft"
        self._http.post(hibernate).raise_for_status()
        self._check_signed_in(session)
        self._steel.sessions.release(session.id)
        seconds = refused.elapsed.total_seconds()
        return (
            f"hibernate was a retryable 503 in {seconds:.1f} s, the open CDP link lived, and a retry worked"
        )

    def false_alarm(self):
        pod = self._release.pods("gateway")[0]["metadata"]["name"]
        patch = '{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}'
        self._kubernetes.kubectl("patch", "pod", pod, "--subresource=status", "--patch", patch)
        began = time.monotonic()
        self._kubernetes.kubectl("wait", "--for=condition=Ready", f"pod/{pod}", "--timeout=120s")
        wait(lambda: self._ready_gateways() == 2, "the Service to take the gateway back")
        return f"a live gateway that was marked as silent was back after {time.monotonic() - began:.0f} s"

    def node_loss(self):
        sturdy = self._signed_in(extra_body={"tabyard": {"onCrash": "recover"}})
        # A checkpoint that is sure to hold the cookie.
        self._http.post(f"/v1/sessions/{sturdy.id}/hibernate").raise_for_status()
        self._check_signed_in(sturdy)
        used = self._slots_used()
        doomed = max(used, key=used.get)
        plain = self._steel.sessions.create(api_timeout=_HALF_AN_HOUR)
        while self._slots_used()[doomed] < 2:
            plain = self._steel.sessions.create(api_timeout=_HALF_AN_HOUR)
        survivor = next(pod for pod in self._release.pods("gateway") if pod["spec"]["nodeName"] != doomed)

        began = time.monotonic()
        self._kubernetes.kill(doomed)
        wait(lambda: self._ready_gateways() == 1, "the Service to drop the dead gateway")
        dropped = time.monotonic() - began
        address = f"{survivor['status']['podIP']}:7420"
        with self._client(f"http://{address}") as http:
            wait(lambda: self._read(plain, http)["status"] == "failed", "the session to fail")
            lost = time.monotonic() - began
            assert self._read(plain, http)["releaseReason"] == "node_lost"
            wait(lambda: self._read(sturdy, http).get("recoveredAt"), "the other to recover")
        self._check_signed_in(sturdy, through=address)
        back = time.monotonic() - began
        wait(lambda: self._reconnects(sturdy), "its old URL to work")
        return (
            f"node_lost after {lost:.1f} s; the recovering session was back elsewhere, signed in, after "
            f"{back:.1f} s; the Service dropped the dead gateway after {dropped:.0f} s"
        )

    def _client(self, url):
        return httpx2.Client(base_url=url, headers={"steel-api-key": self._release.api_key}, timeout=120)

    def _read(self, session, http=None):
        return (http or self._http).get(f"/v1/sessions/{session.id}").raise_for_status().json()

    @contextlib.contextmanager
    def _page(self, session, through=None):
        url = urlsplit(session.websocket_url)
        url = url._replace(netloc=through or url.netloc).geturl()
        with contextlib.closing(self._playwright.chromium.connect_over_cdp(url)) as browser:
            yield browser.contexts[0].pages[0]

    def _signed_in(self, **options):
        session = self._steel.sessions.create(api_timeout=_HALF_AN_HOUR, **options)
        with self._page(session) as page:
            page.goto(self._site.url(f"/?{session.id}"))
            page.evaluate("id => document.cookie = `who=${id}`", session.id)
        return session

    def _check_signed_in(self, session, through=None):
        with self._page(session, through) as page:
            page.wait_for_url(self._site.url(f"/?{session.id}"))
            assert page.evaluate("document.cookie") == f"who={session.id}"

    def _reconnects(self, session):
        try:
            self._check_signed_in(session)
        except PlaywrightError as error:
            raise ConnectionError(error.message.partition("\n")[0]) from None
        return True

    def _pass_probe(self, role, probe):
        for pod in self._release.pods(role):
            command = pod["spec"]["containers"][0][probe]["exec"]["command"]
            self._kubernetes.kubectl("exec", pod["metadata"]["name"], "--", *command)

    def _pod_names(self):
        return {pod["metadata"]["name"] for pod in self._kubernetes.items("pods")}

    def _ready_gateways(self):
        slices = self._kubernetes.items("endpointslices")
        return sum(endpoint["conditions"]["ready"] for each in slices for endpoint in each["endpoints"])

    def _slots_used(self):
        """On each machine, as the autoscaler would hear it."""
        tls, used = ssl.create_default_context(cafile=self._kubernetes.authority.cert), {}
        for pod in self._release.pods("node"):
            with httpx2.Client(verify=tls, timeout=60) as http:
                answer = http.get(
                    f"https://{pod['status']['podIP']}:7420/metrics",
                    headers={"authorization": f"Bearer {self._release.metrics_token}"},
                    extensions={"sni_hostname": "tabyard-node"},
                )
            figures = {
                each.name: each for each in text_string_to_metric_families(answer.raise_for_status().text)
            }
            used[pod["spec"]["nodeName"]] = figures["tabyard_slots_used"].samples[0].value
        assert len(used) == 2, "Both node pods are on one machine"
        return used


def _file(page, path):
    """What a session's holder can read of a file."""
    with contextlib.closing(page.context.new_page()) as tab:
        try:
            return tab.goto(f"file://{path}").text()
        except PlaywrightError as error:
            assert "ERR_FILE_NOT_FOUND" in error.message or "ERR_ACCESS_DENIED" in error.message, error
            return ""
