"""Checks that a vLLM prefill server and a decode server, with ferry between them, give the tokens of one server.

It needs ferry, its shim and vLLM; for a CPU see scripts/vllm-cpu. It then spoils the blocks, to show that they matter.
"""

import argparse
import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PROMPT = (
    "The ferry left the harbour at dawn, and by noon the passengers could see the island. Its only town has a church, "
    "a school and a small museum about the fishermen who once lived there. The captain, who has made the crossing "
    "every day for thirty years, told us that the best thing to do on the island is"
)
START_PATIENCE_S = 600


class Spoiler:
    """Mixed into vLLM's workers, so that the check can call it."""

    model_runner: Any

    def spoil_cache(self) -> None:
        for layer in self.model_runner.kv_caches:
            layer.zero_()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def fetch(port: int, path: str, body: object = None) -> bytes:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", data, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=300) as answer:
        return bytes(answer.read())


class Server:
    def __init__(self, model: str, role: str, log: Path) -> None:
        self.port, self.metrics_port, self.log = free_port(), free_port(), log
        connector = {
            "kv_connector": "NixlConnector",
            "kv_role": role,
            "kv_buffer_device": "cpu",
            "kv_load_failure_policy": "fail",
        }
        flags = (
            f"--host 127.0.0.1 --port {self.port} --dtype float32 --max-model-len 256 --max-num-seqs 2 --enforce-eager "
            "--max-num-batched-tokens 256 --block-size 32 --kv-cache-memory-bytes 200000000 --no-enable-prefix-caching "
            "--worker-extension-cls vllm_check.Spoiler"
        )
        variables = {
            "FERRY_LISTEN": "127.0.0.1:0",
            "FERRY_METRICS": f"127.0.0.1:{self.metrics_port}",
            "PYTHONPATH": str(Path(__file__).parent),
            "VLLM_NIXL_SIDE_CHANNEL_HOST": "127.0.0.1",
            "VLLM_NIXL_SIDE_CHANNEL_PORT": str(free_port()),
            "VLLM_HOST_IP": "127.0.0.1",
            "GLOO_SOCKET_IFNAME": "lo",
            "VLLM_NO_USAGE_STATS": "1",
            "VLLM_SERVER_DEV_MODE": "1",
            "VLLM_TARGET_DEVICE": "cpu",
            "VLLM_CPU_OMP_THREADS_BIND": "nobind",
            "OMP_NUM_THREADS": "1",
            # PyPI's Triton has no compiler for the CPU, but it has an interpreter.
            "TRITON_INTERPRET": "1",
            "CUDA_VISIBLE_DEVICES": "",
        }
        command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", model, *flags.split()]
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*command, "--kv-transfer-config", json.dumps(connector)],
                env=os.environ | variables,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def await_start(self) -> None:
        deadline = time.monotonic() + START_PATIENCE_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                fetch(self.port, "/health")
                return
            time.sleep(1)
        raise SystemExit(f"a server did not start; see {self.log}")

    def complete(self, tokens: int, handover: dict[str, Any] | None = None) -> Any:
        request = {
            "prompt": PROMPT,
            "max_tokens": tokens,
            "temperature": 0,
            "return_token_ids": True,
            "kv_transfer_params": handover,
        }
        return json.loads(fetch(self.port, "/v1/completions", request))

    def bytes_read(self) -> int:
        page = fetch(self.metrics_port, "/metrics").decode()
        return sum(int(float(count)) for count in re.findall(r'^ferry_bytes_total\{.*op="read".*\} (\S+)$', page, re.M))


@contextlib.contextmanager
def running(server: Server) -> Iterator[Server]:
    try:
        yield server
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.process.pid, signal.SIGKILL)
        server.process.wait()


def split(prefill: Server, decode: Server, spoil: bool) -> Any:
    handover = prefill.complete(1, {"do_remote_decode": True, "do_remote_prefill": False})["kv_transfer_params"]
    if spoil:
        fetch(prefill.port, "/collective_rpc", {"method": "spoil_cache"})
    return decode.complete(16, handover)["choices"][0]


def check(prefill: Server, decode: Server) -> None:
    alone = decode.complete(16)
    wanted, prompt_tokens = alone["choices"][0], alone["usage"]["prompt_tokens"]
    print(f"one server:  {wanted['text']!r}")
    if decode.bytes_read() != 0:
        raise SystemExit("bytes moved without a prefill server")
    together = split(prefill, decode, spoil=False)
    moved = decode.bytes_read()
    print(f"two servers: {together['text']!r}, after ferry read {moved:,} bytes for {prompt_tokens} tokens")
    spoiled = split(prefill, decode, spoil=True)
    print(f"spoiled:     {spoiled['text']!r}")
    if together["token_ids"] != wanted["token_ids"] or moved == 0 or spoiled["token_ids"] == wanted["token_ids"]:
        raise SystemExit("FAILED")
    print("passed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2", help="a name on Hugging Face, or a folder")
    model, logs = parser.parse_args().model, Path(tempfile.mkdtemp(prefix="vllm-check-"))
    print(f"the servers' logs are in {logs}")
    with (
        running(Server(model, "kv_producer", logs / "prefill.log")) as prefill,
        running(Server(model, "kv_consumer", logs / "decode.log")) as decode,
    ):
        prefill.await_start()
        decode.await_start()
        check(prefill, decode)
