"""Checks ferry with PyTorch's CUDA tensors, between two processes on one GPU. It needs torch and numpy.

With --cpu it runs those checks that mean something on host tensors, which tests the script itself.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import faulthandler
import functools
import multiprocessing
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

import ferry
from ferry import nixl

Tensor = Any

SIZE, BLOCK, LAYERS, PATIENCE = 1 << 22, 4096, 4, 60
# About a second of a GPU's clock.
BUSY_CYCLES = 2_000_000_000


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def pattern(seed: int, size: int = SIZE) -> Tensor:
    return torch.from_numpy(np.random.default_rng(seed).integers(0, 256, size, np.uint8))


def has_bytes(tensor: Tensor, wanted: Tensor) -> bool:
    return bool(torch.equal(tensor.detach().view(torch.uint8).flatten().cpu(), wanted))


def settle(tensor: Tensor) -> Tensor:
    if tensor.is_cuda:
        torch.cuda.synchronize()
    return tensor


def inside_a_block(data: Tensor, device: str, dtype: Any = torch.uint8) -> Tensor:
    """Gives a view that starts neither a tensor nor, therefore, one of the caching allocator's blocks."""
    whole = torch.zeros(len(data) + 2048, dtype=torch.uint8, device=device)
    view = whole[1000 : 1000 + len(data)]
    view.copy_(data)
    return settle(view.view(dtype))


class Owner:
    """The other process's side. Its methods run there."""

    def __init__(self, device: str) -> None:
        self.device, self.agent = device, ferry.Agent()
        self.tensors: dict[ferry.Key, Tensor] = {}

    def ticket(self) -> str:
        return self.agent.ticket

    def offer(self, seed: int, dtype: Any = torch.uint8) -> ferry.Key:
        tensor = inside_a_block(pattern(seed), self.device, dtype)
        key = self.agent.register(tensor).key
        self.tensors[key] = tensor
        return key

    def holds(self, key: ferry.Key, seed: int) -> bool:
        """Compares by a kernel, with no synchronisation since the write."""
        return bool(torch.equal(self.tensors[key].view(torch.uint8), pattern(seed).to(self.device)))

    def offer_layers(self) -> tuple[bytes, list[int]]:
        self.layers = [settle(pattern(seed).to(self.device).view(torch.bfloat16)) for seed in range(LAYERS)]
        self.prefill = nixl_agent_with("prefill", self.layers)
        return self.prefill.get_agent_metadata(), [layer.data_ptr() for layer in self.layers]

    def notifications(self) -> dict[str, list[bytes]]:
        until(self.prefill.update_notifs)
        return self.prefill.notifs


@functools.cache
def the_owner(device: str) -> Owner:
    return Owner(device)


def call_owner(device: str, method: str, *args: Any) -> Any:
    return getattr(the_owner(device), method)(*args)


class Pair:
    """This process's agent, and its session with an owner."""

    def __init__(self, device: str, agent: ferry.Agent, pool: ProcessPoolExecutor) -> None:
        self.device, self.agent, self.pool = device, agent, pool
        self.peer = agent.connect(self.ask("ticket"), timeout=PATIENCE)

    def ask(self, method: str, *args: Any) -> Any:
        return self.pool.submit(call_owner, self.device, method, *args).result(PATIENCE)

    def move(self, op: Any, tensor: Tensor, key: ferry.Key) -> ferry.Stats:
        with self.agent.register(tensor) as region:
            transfer = self.peer.transfer(op, region, key)
            transfer.run(timeout=PATIENCE)
            return transfer.stats()

    def round_trip(self, tensor: Tensor) -> ferry.Stats:
        """Reads the owner's bytes into a tensor, and writes them to another of the owner's."""
        source, target = self.ask("offer", 1, tensor.dtype), self.ask("offer", 2, tensor.dtype)
        self.move("read", tensor, source)
        expect(has_bytes(tensor, pattern(1)), "a read brought other bytes")
        stats = self.move("write", tensor, target)
        expect(self.ask("holds", target, 1), "the owner's kernel doesn't see a write")
        return stats

    def expect_ipc(self, route: str, rejected: dict[str, str]) -> None:
        expect(self.device == "cpu" or route == "cuda/ipc", f"the route is {route}, since {rejected}")


@contextlib.contextmanager
def paired(device: str, allocator: str) -> Iterator[Pair]:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = allocator  # for the new process
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool, ferry.Agent() as agent:
        yield Pair(device, agent, pool)


def until(probe: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not probe():
        expect(time.monotonic() < deadline, "it took too long")
        time.sleep(0.001)


def views_of_each_type(pair: Pair) -> None:
    for dtype in torch.uint8, torch.bfloat16, torch.float8_e4m3fn, torch.float32:
        tensor = inside_a_block(pattern(0), pair.device, dtype)
        stats = pair.round_trip(tensor.detach().requires_grad_(dtype == torch.float32))
        pair.expect_ipc(stats.route, stats.rejected)


def plain_host_tensors(pair: Pair) -> None:
    pair.round_trip(pattern(0))


def pinned_host_tensors(pair: Pair) -> None:
    pair.round_trip(pattern(0).pin_memory())


def a_later_kernel_sees_a_read(pair: Pair) -> None:
    tensor = inside_a_block(pattern(0), pair.device)
    with pair.agent.register(tensor) as region:
        for seed in range(1, 9):
            key, wanted = pair.ask("offer", seed), settle(pattern(seed).to(pair.device))
            pair.peer.read(region, key, timeout=PATIENCE)
            expect(torch.equal(tensor, wanted), "a kernel saw old bytes")


def after_busy_work(pair: Pair) -> None:
    tensor, key = inside_a_block(pattern(0), pair.device), pair.ask("offer", 0)
    with pair.agent.register(tensor) as region:
        transfer = pair.peer.transfer("write", region, key)
        # A first use loads kernels, which may wait for the device.
        torch.cuda._sleep(1)
        transfer.run(timeout=PATIENCE, after=torch.cuda.current_stream())
        side, default = torch.cuda.Stream(), torch.cuda.default_stream()
        for seed, (stream, by_event) in enumerate([(side, False), (side, True), (default, False)], 1):
            fresh = settle(pattern(seed).to(pair.device))
            with torch.cuda.stream(stream):
                torch.cuda._sleep(BUSY_CYCLES)
                tensor.copy_(fresh)
            request = transfer.post(after=stream.record_event() if by_event else stream)
            ended, idle = request.done(), stream.query()
            expect(not idle, f"posting waited for {stream}")
            expect(not ended, f"the run ended before {stream}")
            request.wait(PATIENCE)
            expect(pair.ask("holds", key, seed), f"the run didn't wait for {stream}")


def current_context() -> int | None:
    context = ctypes.c_void_p()
    expect(ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context)) == 0, "cuCtxGetCurrent failed")
    return context.value


def the_current_context_stays(pair: Pair) -> None:
    key, last = pair.ask("offer", 1), torch.cuda.device_count() - 1

    def use_ferry() -> tuple[int | None, int | None]:
        before = current_context()
        with pair.agent.alloc(SIZE, device=last) as region:
            pair.peer.read(region, key, timeout=PATIENCE)
        return before, current_context()

    device = torch.cuda.current_device()
    with ThreadPoolExecutor(1) as without_context:
        for before, after in use_ferry(), without_context.submit(use_ferry).result():
            expect(before == after, f"the context was {before}, and is {after}")
    expect(torch.cuda.current_device() == device, "the current device has changed")


def wrapping_allocated_memory(pair: Pair) -> None:
    with pair.agent.alloc(SIZE, device=torch.device(pair.device)) as region:
        if pair.device == "cpu":
            tensor = torch.frombuffer(region.memory, dtype=torch.uint8)
        else:
            tensor = torch.as_tensor(region, device=pair.device)
        expect(not tensor.any(), "new memory is not zero")
        pair.peer.read(region, pair.ask("offer", 1), timeout=PATIENCE)
    del region
    expect(has_bytes(tensor, pattern(1)), "the tensor is a copy, or its memory went with the region")


def memory_type(layers: list[Tensor]) -> str:
    return "VRAM" if layers[0].is_cuda else "DRAM"


def nixl_agent_with(name: str, layers: list[Tensor]) -> nixl.nixl_agent:
    agent = nixl.nixl_agent(name, nixl.nixl_agent_config(capture_telemetry=True))
    caches = [(layer.data_ptr(), SIZE, 0, "") for layer in layers]
    agent.register_memory(agent.get_reg_descs(caches, memory_type(layers)), backends=["UCX"])
    return agent


def nixl_as_vllm_uses_it(pair: Pair) -> None:
    layers = [settle(torch.zeros(SIZE // 2, dtype=torch.bfloat16, device=pair.device)) for _ in range(LAYERS)]
    agent, (metadata, bases) = nixl_agent_with("decode", layers), pair.ask("offer_layers")

    def blocks(name: str | bytes, starts: list[int]) -> Any:
        descs = [(start + offset, BLOCK, 0) for start in starts for offset in range(0, SIZE, BLOCK)]
        return agent.prep_xfer_dlist(name, agent.get_xfer_descs(descs, memory_type(layers)))

    local, remote = blocks("NIXL_INIT_AGENT", [t.data_ptr() for t in layers]), blocks(agent.add_remote_agent(metadata), bases)
    order = np.random.default_rng(0).permutation(LAYERS * SIZE // BLOCK)
    handle = agent.make_prepped_xfer("READ", local, np.arange(len(order)), remote, order, notif_msg=b"request")
    agent.transfer(handle)
    until(lambda: agent.check_xfer_state(handle) == "DONE")
    telemetry = agent.get_xfer_telemetry(handle)
    pair.expect_ipc(telemetry.route, telemetry.rejected)
    wanted = torch.cat([pattern(seed) for seed in range(LAYERS)]).view(-1, BLOCK)[torch.from_numpy(order)]
    expect(has_bytes(torch.cat(layers), wanted.flatten()), "the blocks differ")
    expect(pair.ask("notifications") == {"decode": [b"request"]}, "the notification differs")


def expandable_segments_are_staged(pair: Pair) -> None:
    with paired(pair.device, "expandable_segments:True") as expandable:
        stats = expandable.round_trip(inside_a_block(pattern(0), pair.device))
    expect(stats.route != "cuda/ipc" and "expandable_segments" in stats.rejected.get("cuda/ipc", ""), str(stats))


ANYWHERE = views_of_each_type, plain_host_tensors, a_later_kernel_sees_a_read, wrapping_allocated_memory, nixl_as_vllm_uses_it
CUDA_ONLY = pinned_host_tensors, after_busy_work, the_current_context_stays, expandable_segments_are_staged


def passes(check: Callable[[Pair], None], pair: Pair) -> bool:
    try:
        check(pair)
    except Exception:
        print(f"FAILED {check.__name__}\n{traceback.format_exc()}", flush=True)
        return False
    print("ok", check.__name__, flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="use host tensors, and skip what needs a GPU")
    on_gpu = not parser.parse_args().cpu
    if on_gpu and not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    print("torch", torch.__version__, "on", torch.cuda.get_device_name(0) if on_gpu else "the CPU", flush=True)
    faulthandler.dump_traceback_later(5 * PATIENCE, exit=True)
    os.environ["FERRY_LISTEN"] = "127.0.0.1:0"
    for name in "FERRY_TRANSPORTS", "PYTORCH_ALLOC_CONF":
        os.environ.pop(name, None)
    with paired("cuda:0" if on_gpu else "cpu", "expandable_segments:False") as pair:
        outcomes = [passes(check, pair) for check in (*ANYWHERE, *(CUDA_ONLY if on_gpu else ()))]
    print(f"{sum(outcomes)} passed, {outcomes.count(False)} failed, {0 if on_gpu else len(CUDA_ONLY)} skipped")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
