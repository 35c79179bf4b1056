"""PostgreSQL and SeaweedFS, outside the cluster as a provider's would be."""

import contextlib
import secrets
import signal
from pathlib import Path

import psutil

from tests.kubernetes.machine import HUB, boxed, is_listening, wait, write

_S3_PORT = 8333
_AS_NOBODY = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")


class Stores:
    def __init__(self, box):
        self._box = box
        self._password, self._secret_key = secrets.token_hex(16), secrets.token_hex(16)
        self.variables = {
            "TABYARD_DATABASE_URL": f"postgresql://tabyard:{self._password}@{HUB}/postgres",
            "AWS_ENDPOINT": f"http://{HUB}:{_S3_PORT}",
            "AWS_ACCESS_KEY_ID": "tabyard",
            "AWS_SECRET_ACCESS_KEY": self._secret_key,
        }

    def start(self):
        box = self._box
        (box.folder / "weed").mkdir()
        box.start(
            *("weed", "server", f"-dir={box.folder / 'weed'}", "-ip=127.0.0.1", "-master.telemetry=false"),
            *("-master.volumeSizeLimitMB=256", "-volume.max=32", "-filer", "-filer.localSocket=/run/filer"),
        )
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
        box.run("install", "-d", "-o", "nobody", "/run/postgresql")
        box.run("install", "-o", "nobody", write(box.folder / "password", self._password), "/run/password")
        data = "-D", "/run/postgresql/data"
        box.run(
            *(*_AS_NOBODY, programs / "initdb", *data, "-U", "tabyard", "-E", "UTF8", "--no-locale"),
            *("--auth=scram-sha-256", "--pwfile=/run/password"),
        )
        rules = write(box.folder / "hba.conf", "host all all 10.34.0.0/15 scram-sha-256\n")
        box.run("cp", rules, "/run/postgresql/data/pg_hba.conf")
        box.start(*_AS_NOBODY, programs / "postgres", *data, f"--listen_addresses={HUB}", log="postgres")
        wait(lambda: is_listening(HUB, 5432) and is_listening("127.0.0.1", 8888), "the stores")
        making = "echo s3.bucket.create -name tabyard | weed shell -master=127.0.0.1:9333"
        wait(lambda: "created" in box.run("sh", "-c", making), "the bucket")
        self.start_bucket()

    def start_bucket(self):
        keys = [{"accessKey": "tabyard", "secretKey": self._secret_key}]
        identities = [{"name": "tabyard", "credentials": keys, "actions": ["Read", "Write", "List"]}]
        self._bucket = self._box.start(
            *("weed", "s3", "-filer=127.0.0.1:8888", f"-ip.bind={HUB}", f"-port={_S3_PORT}"),
            f"-config={write(self._box.folder / 's3.json', {'identities': identities})}",
            *("-localSocket=/run/s3", "-port.iceberg=0"),
            log="s3",
        )
        wait(lambda: is_listening(HUB, _S3_PORT), "the bucket")

    def stop_bucket(self):
        [server] = psutil.Process(self._bucket.pid).children()
        server.send_signal(signal.SIGKILL)
        self._bucket.wait()


@contextlib.contextmanager
def running_stores(folder):
    with boxed("stores", folder / "stores") as box:
        stores = Stores(box)
        stores.start()
        yield stores
