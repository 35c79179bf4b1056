"""Real Kubernetes: a control plane and two kubelets, each in a box."""

import contextlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.kubernetes.certificates import Authority
from tests.kubernetes.images import PAUSE
from tests.kubernetes.machine import HUB, NODES, SERVICES, boxed, ip, networks, run, wait, write

NAMESPACE = "browsers"

_CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
cni.bin_dir = "{plugins}"
cni.conf_dir = "{networks}"
"""


class Kubernetes:
    def __init__(self, folder):
        self.folder = folder
        self.authority = Authority(folder / "certificates")
        self._admin = self.authority.issue("admin", "/O=system:masters/CN=admin")
        self._config = self.authority.kubeconfig(*self._admin)
        self.nodes = {}

    def kubectl(self, *arguments, **options):
        ours = "--kubeconfig", self._config, "--cache-dir", self.folder / "cache", "--namespace", NAMESPACE
        return run("kubectl", *ours, *arguments, **options)

    def helm(self, *arguments):
        return run("helm", *arguments, "--kubeconfig", self._config, "--namespace", NAMESPACE)

    def items(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "--output", "json"))["items"]

    def enter_through(self, name):
        """Services are reached as from a load balancer, by way of one node."""
        ip(f"route replace {SERVICES} via {NODES[name][0]}")

    def kill(self, name):
        self.enter_through(next(other for other in NODES if other != name))
        ip(f"link set {name} down")  # First, so that no connection is closed politely.
        self.nodes[name].kill()

    def start_control_plane(self, box):
        ca, (admin_cert, admin_key) = self.authority.cert, self._admin
        cert, key = self.authority.issue("kubernetes", "/CN=kubernetes", HUB, "10.36.0.1")
        signer, signing_key = self.authority.issue("accounts", "/CN=accounts")
        box.start("etcd", "--data-dir", "/run/etcd")
        box.start(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            *(
                f"--bind-address={HUB}",
                f"--advertise-address={HUB}",
                f"--service-cluster-ip-range={SERVICES}",
            ),
            *(f"--tls-cert-file={cert}", f"--tls-private-key-file={key}", f"--client-ca-file={ca}"),
            f"--service-account-key-file={signer}",
            f"--service-account-signing-key-file={signing_key}",
            f"--service-account-issuer=https://{HUB}:6443",
            *(f"--kubelet-client-certificate={admin_cert}", f"--kubelet-client-key={admin_key}"),
            *(f"--kubelet-certificate-authority={ca}", "--kubelet-preferred-address-types=InternalIP"),
            *("--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction"),
        )
        wait(lambda: self.kubectl("get", "--raw", "/readyz"), "the API server")
        alone = f"--kubeconfig={self._config}", "--secure-port=0", "--leader-elect=false"
        box.start("kube-scheduler", *alone)
        box.start(
            *("kube-controller-manager", *alone, f"--service-account-private-key-file={signing_key}"),
            *(f"--root-ca-file={ca}", "--flex-volume-plugin-dir=/run/flex"),
        )
        self.kubectl("create", "namespace", NAMESPACE)
        self.kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")

    def start_runtime(self, name, images):
        box = self.nodes[name]
        addresses = {
            "type": "host-local",
            "subnet": NODES[name][1],
            "routes": [{"dst": "10.34.0.0/15"}, {"dst": SERVICES}],
        }
        bridge = {"type": "bridge", "isGateway": True, "ipMasq": False, "ipam": addresses}
        write(box.folder / "cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})
        plugins = Path(shutil.which("host-local")).parent
        config = _CONTAINERD.format(pause=PAUSE, plugins=plugins, networks=box.folder / "cni")
        box.start("containerd", "--config", write(box.folder / "containerd.toml", config))
        wait(lambda: box.run("ctr", "version"), "containerd")
        for image in images:
            box.run("ctr", "--namespace", "k8s.io", "images", "import", image)

    def start_kubelet(self, name):
        box, address = self.nodes[name], NODES[name][0]
        cert, key = self.authority.issue(name, f"/O=system:nodes/CN=system:node:{name}", address)
        kubelet = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "address": address,
            "tlsCertFile": str(cert),
            "tlsPrivateKeyFile": str(key),
            "authentication": {"x509": {"clientCAFile": str(self.authority.cert)}},
            "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
            "cgroupDriver": "cgroupfs",
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
            "protectKernelDefaults": True,
            "oomScoreAdj": 0,
            "failSwapOn": False,
            "localStorageCapacityIsolation": False,
            "makeIPTablesUtilChains": False,
            "evictionHard": {},
            "imageGCHighThresholdPercent": 100,
            "resolvConf": "",
            "volumePluginDir": "/run/volume-plugins",
        }
        box.start(
            *("kubelet", "--config", write(box.folder / "kubelet.json", kubelet), "--node-ip", address),
            *("--kubeconfig", self.authority.kubeconfig(cert, key), "--hostname-override", name),
        )
        proxy = {
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            "clientConnection": {"kubeconfig": str(self._config)},
            "hostnameOverride": name,
            "mode": "nftables",
            "nftables": {"masqueradeAll": True},
            "oomScoreAdj": 0,
            # Zeros leave the machine's own settings alone.
            "conntrack": {
                "maxPerCore": 0,
                "min": 0,
                "tcpEstablishedTimeout": "0s",
                "tcpCloseWaitTimeout": "0s",
            },
        }
        box.start("kube-proxy", "--config", write(box.folder / "proxy.json", proxy))


@contextlib.contextmanager
def running_kubernetes(folder, images):
    with contextlib.ExitStack() as stack:
        files = stack.enter_context(networks(folder))
        kubernetes = Kubernetes(folder)
        control = stack.enter_context(boxed("control", folder / "control"))
        for name in NODES:
            for own in ("lib", "log"):
                (folder / name / own).mkdir(parents=True)
            kubernetes.nodes[name] = stack.enter_context(boxed(name, folder / name, files[name]))
        with ThreadPoolExecutor() as threads:
            loading = [threads.submit(kubernetes.start_runtime, name, images) for name in NODES]
            kubernetes.start_control_plane(control)
            for each in loading:
                each.result()
        for name in NODES:
            kubernetes.start_kubelet(name)
        ready = "wait", "--for=condition=Ready", *(f"node/{name}" for name in NODES)
        wait(lambda: kubernetes.kubectl(*ready), "both nodes")
        wait(lambda: kubernetes.kubectl("get", "serviceaccount", "default"), "the service account")
        kubernetes.enter_through("n1")
        yield kubernetes
