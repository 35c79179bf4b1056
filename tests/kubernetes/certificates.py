"""A certificate authority that lasts for one run."""

from tests.kubernetes.machine import HUB, run, write

_NEW = ("openssl", "req", "-x509", "-days", "2", "-nodes", "-newkey", "ec")
_CURVE = ("-pkeyopt", "ec_paramgen_curve:P-256")


class Authority:
    def __init__(self, folder):
        folder.mkdir(mode=0o700)
        self._folder, self.cert, self._key = folder, folder / "ca.crt", folder / "ca.key"
        run(
            *(*_NEW, *_CURVE, "-subj", "/CN=trial", "-out", self.cert, "-keyout", self._key),
            *("-addext", "keyUsage=critical,keyCertSign"),
        )

    def issue(self, name, subject, *addresses):
        """Returns the files of a certificate and its key."""
        cert, key = self._folder / f"{name}.crt", self._folder / f"{name}.key"
        names = ",".join([f"DNS:{name}", *(f"IP:{address}" for address in addresses)])
        run(
            *(*_NEW, *_CURVE, "-subj", subject, "-out", cert, "-keyout", key),
            *("-CA", self.cert, "-CAkey", self._key, "-addext", f"subjectAltName={names}"),
            *("-addext", "basicConstraints=CA:FALSE", "-addext", "extendedKeyUsage=serverAuth,clientAuth"),
        )
        return cert, key

    def kubeconfig(self, cert, key):
        server = {"server": f"https://{HUB}:6443", "certificate-authority": str(self.cert)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "trial", "cluster": server}],
            "users": [{"name": "me", "user": {"client-certificate": str(cert), "client-key": str(key)}}],
            "contexts": [{"name": "trial", "context": {"cluster": "trial", "user": "me"}}],
            "current-context": "trial",
        }
        path = write(cert.with_suffix(".kubeconfig"), config)
        path.chmod(0o600)
        return path
