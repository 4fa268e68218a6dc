"""Real servers, on loopback."""

import contextlib
import json
import os
import shutil
import subprocess
import urllib.request

import pytest

from support import eventually, free_ports


@contextlib.contextmanager
def running(folder, program, *args):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"this machine lacks {program}")
    with open(folder / "log", "w") as log:
        process = subprocess.Popen([program, *args], cwd=folder, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def answers(url, method="GET", data=None):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            urllib.request.Request(url, data, method=method), timeout=30
        )
    except OSError:
        return False
    return True


class Etcd(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.url, self.peers = (f"http://127.0.0.1:{port}" for port in free_ports(2))

    def start(self):
        shutil.rmtree(self.folder / "data", ignore_errors=True)
        flags = (
            f"--data-dir=data --listen-client-urls={self.url} --advertise-client-urls={self.url} --listen-peer-urls={self.peers}"
        )
        cluster = f"--initial-advertise-peer-urls={self.peers} --initial-cluster=default={self.peers}"
        timing = "--heartbeat-interval=20", "--election-timeout=200"
        self.enter_context(running(self.folder, "etcd", *flags.split(), *cluster.split(), *timing))
        eventually(lambda: answers(self.url + "/health"))


@pytest.fixture
def etcd(tmp_path, monkeypatch):
    with Etcd(tmp_path) as server:
        server.start()
        monkeypatch.setenv("NIXL_ETCD_ENDPOINTS", server.url)
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """Gives the parameters of NIXL's OBJ back end."""
    folder = tmp_path_factory.mktemp("s3")
    user = {"name": "user", "credentials": [{"accessKey": "dummy", "secretKey": "dummy-secret"}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user, {"name": "anonymous", "actions": ["Admin"]}]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    flags = (
        "-logtostderr server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none -volume.max=100 "
        "-volume.minFreeSpace=0 -filer -filer.localSocket=filer.sock -s3 -s3.config=s3.json "
        "-s3.port.iceberg=0 -s3.localSocket=s3.sock"
    )
    with running(folder, "weed", *flags.split(), *(f"-{name}={port}" for name, port in ports.items())):
        url = f"http://127.0.0.1:{ports['s3.port']}"
        eventually(lambda: answers(url + "/shelf", "PUT"), 60)
        eventually(lambda: answers(url + "/shelf/ready", "PUT", b"x"), 60)
        yield {
            "bucket": "shelf",
            "endpoint_override": url,
            "scheme": "http",
            "region": "us-east-1",
            "access_key": "dummy",
            "secret_key": "dummy-secret",
        }
