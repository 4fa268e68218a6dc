import importlib
import os
import subprocess
from pathlib import Path

import pytest

from servers import etcd, s3  # noqa: F401

os.environ.update(
    FERRY_LISTEN="127.0.0.1:0",
    UCX_NET_DEVICES="lo",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    PYTHONPATH=os.path.dirname(__file__),
)


def pytest_addoption(parser):
    parser.addoption("--api", default="ferry.nixl", help="the package that the test_nixl files test: nixl is NVIDIA's")
    parser.addoption("--record-api", action="store_true", help="add what is newly exported to the files in api/")


def pytest_configure(config):
    config.addinivalue_line("markers", "differs: NIXL behaves otherwise, as docs/nixl.md says")


def pytest_collection_modifyitems(config, items):
    if config.getoption("api") != "ferry.nixl":
        items[:] = [item for item in items if not item.get_closest_marker("differs")]


@pytest.fixture
def api(request):
    return importlib.import_module(request.config.getoption("api"))


@pytest.fixture
def torch():
    return importlib.import_module("torch") if os.environ.get("CI") == "true" else pytest.importorskip("torch")


@pytest.fixture(scope="session")
def cuda_double(tmp_path_factory):
    """Gives the folder of the double of NVIDIA's driver."""
    if not Path(os.environ.get("CUDA_HOME", os.devnull), "include", "cuda.h").exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("CUDA_HOME is no folder with include/cuda.h")
    folder = tmp_path_factory.mktemp("cuda")
    subprocess.run([Path(__file__).parents[2] / "scripts" / "cuda-double", folder], check=True)
    return folder


@pytest.fixture
def gpu(cuda_double, monkeypatch):
    """Gives this process and its children the double, and returns the user of its GPU 0."""
    import gpu_support

    monkeypatch.setenv("LD_LIBRARY_PATH", str(cuda_double), os.pathsep if os.environ.get("LD_LIBRARY_PATH") else None)
    if not gpu_support.load_double(cuda_double):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("this process has loaded NVIDIA's own driver")
    return gpu_support.GPU()


@pytest.fixture(params=["shm", "tcp"])
def route(request, monkeypatch):
    monkeypatch.setenv("FERRY_TRANSPORTS", request.param)
    return request.param


@pytest.fixture
def spawn():
    from support import Far

    started = []

    def start(code, **names):
        started.append(Far())
        started[-1].run(code, **names)
        return started[-1]

    yield start
    for far in started:
        far.kill()
