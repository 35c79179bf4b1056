"""Runs beside each gateway, and takes a gateway whose machine has gone silent out of the Service.

Kubernetes does the same, by marking the pod as not ready, but only after about 50 seconds. If the machine is
alive after all, its kubelet marks the pod as ready again.
"""

import json
import os
import socket
import ssl
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

ACCOUNT = Path("/account")
PORT = 7420
ROUND_SECONDS = 2
SILENT_ROUNDS = 3


class Gateways:
    def __init__(self, selector: str) -> None:
        host = os.environ["KUBERNETES_SERVICE_HOST"]
        server = f"{f'[{host}]' if ':' in host else host}:{os.environ['KUBERNETES_SERVICE_PORT']}"
        self._pods = f"https://{server}/api/v1/namespaces/{os.environ['POD_NAMESPACE']}/pods"
        # Version 0 is answered from the API server's cache.
        self._query = urlencode({"labelSelector": selector, "resourceVersion": 0})
        trusted = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
        self._opener = build_opener(ProxyHandler({}), HTTPSHandler(context=trusted))

    def ready(self) -> dict[str, str]:
        """The address of each that the Service uses, by name."""
        return {
            pod["metadata"]["name"]: pod["status"]["podIP"]
            for pod in self._call("GET", f"?{self._query}")["items"]
            for condition in pod["status"].get("conditions", ())
            if (condition["type"], condition["status"]) == ("Ready", "True")
        }

    def mark_silent(self, name: str) -> None:
        condition = {"type": "Ready", "status": "False", "reason": "MachineSilent"}
        self._call("PATCH", f"/{name}/status", json.dumps({"status": {"conditions": [condition]}}).encode())

    def _call(self, method: str, path: str, body: bytes | None = None) -> Any:
        headers = {
            "Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}",
            "Content-Type": "application/strategic-merge-patch+json",
        }
        with self._opener.open(Request(self._pods + path, body, headers, method=method), timeout=3) as answer:
            return json.load(answer)


def is_silent(address: str) -> bool:
    """The kernel accepts a connection however busy the gateway is, and a refusal shows a live machine too."""
    try:
        socket.create_connection((address, PORT), timeout=ROUND_SECONDS).close()
    except OSError as error:
        return not isinstance(error, ConnectionRefusedError)
    return False


def check(gateways: Gateways, before: Counter[str]) -> Counter[str]:
    """Takes and returns for how many rounds in a row each gateway has been silent."""
    ready = gateways.ready()
    with ThreadPoolExecutor(32) as threads:
        silent = [
            name for name, found in zip(ready, threads.map(is_silent, ready.values()), strict=True) if found
        ]
    rounds = Counter({name: before[name] + 1 for name in silent})
    # The last gateway stays, whatever is thought of it.
    if len(silent) < len(ready):
        for name in silent:
            if rounds[name] >= SILENT_ROUNDS:
                gateways.mark_silent(name)
                print(f"{name} does not answer, and is taken out of the Service", flush=True)
    return rounds


def main(selector: str) -> None:
    gateways, rounds = Gateways(selector), Counter[str]()
    while True:
        began = time.monotonic()
        try:
            rounds = check(gateways, rounds)
        except OSError as error:
            print(f"The API server did not answer: {error}", flush=True)
        time.sleep(max(0, began + ROUND_SECONDS - time.monotonic()))


if __name__ == "__main__":
    main(sys.argv[1])
