"""The chart, installed in a namespace that enforces the restricted Pod Security Standard."""

import base64
import json
import secrets

from tests.kubernetes.images import ROOT, TABYARD
from tests.kubernetes.machine import HUB, wait, write

_CHART = ROOT / "deploy/chart"
_DEPLOYMENTS = ("deployment/tabyard-gateway", "deployment/tabyard-node")
_SMALL = {"resources": {"requests": {"cpu": "100m", "memory": "256Mi"}}}


class Release:
    def __init__(self, kubernetes):
        self._kubernetes = kubernetes
        self.api_key, self.metrics_token = secrets.token_hex(24), secrets.token_hex(24)
        repository, tag = TABYARD.split(":")
        values = {
            "image": {"repository": repository, "tag": tag, "pullPolicy": "Never"},
            "existingSecret": "keys",
            "blobUrl": "s3://tabyard/trial",
            "env": {
                "TABYARD_ALLOW_PRIVATE": f"{HUB}/32",
                "TABYARD_RESOLVE": f"*.test={HUB}",
                "TABYARD_WARM": 1,
                "TABYARD_RATE_LIMIT": 1_000_000,
            },
            "tls": {"existingSecret": "tls"},
            "seccomp": {"installerNamespace": "kube-system"},
            "gateway": _SMALL,
            "node": _SMALL | {"slots": 4},
        }
        self._values = "--values", write(kubernetes.folder / "values.json", values)

    def install(self, variables):
        authority = self._kubernetes.authority
        cert, key = authority.issue("tabyard-node", "/CN=tabyard-node")
        files = {"tls.crt": cert, "tls.key": key, "ca.crt": authority.cert}
        self._secret("tls", {name: path.read_text() for name, path in files.items()})
        keys = {
            "TABYARD_API_KEY": self.api_key,
            "TABYARD_METRICS_TOKEN": self.metrics_token,
            "TABYARD_MASTER_KEY": base64.b64encode(secrets.token_bytes(32)).decode(),
            "TABYARD_CLUSTER_SECRET": secrets.token_hex(24),
        }
        self._secret("keys", variables | keys)
        self._kubernetes.helm("install", "tabyard", _CHART, *self._values)
        self.settle()
        [service] = self._kubernetes.items("services")
        self.url = f"http://{service['spec']['clusterIP']}:7420"

    def validate(self, *settings):
        """Has the API server judge the chart with other values, and returns the kinds that it accepted."""
        flags = [f"--set-json={setting}" for setting in settings]
        rendered = self._kubernetes.helm("template", "other", _CHART, *self._values, *flags)
        judged = self._kubernetes.kubectl(
            "create", "--dry-run=server", "-f", "-", "-o", "name", input=rendered
        )
        return {line.partition("/")[0].partition(".")[0] for line in judged.split()}

    def restart(self):
        self._kubernetes.kubectl("rollout", "restart", *_DEPLOYMENTS)
        self.settle()

    def scale_nodes(self, count):
        self._kubernetes.kubectl("scale", "deployment/tabyard-node", f"--replicas={count}")
        self.settle(count)

    def settle(self, nodes=2):
        for deployment in _DEPLOYMENTS:
            self._kubernetes.kubectl("rollout", "status", deployment, "--timeout=300s")
        wait(lambda: len(self._kubernetes.items("pods")) == 2 + nodes, "the old pods to go")

    def pods(self, role):
        return self._kubernetes.items("pods", "--selector", f"app.kubernetes.io/component={role}")

    def _secret(self, name, data):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}
        self._kubernetes.kubectl("create", "--filename", "-", input=json.dumps(secret))
