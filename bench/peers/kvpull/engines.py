"""The calls by which each library READs blocks."""

import argparse
import importlib
import os
import time
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Pool = NDArray[np.uint64]
Indices = NDArray[np.int32]
# A Read moves its blocks, and gives the seconds for which it held up the caller.
Read = Callable[[], float]


class Engine(Protocol):
    def address(self) -> object:
        """Gives what the other side needs to connect."""

    def connect(self, address: object, far_pool: int) -> None: ...

    def plan(self, local: Indices, remote: Indices) -> Read:
        """Puts block numbers in the form that the library takes, which is not timed."""


class Nixl:
    """NIXL, or another package with its API."""

    def __init__(self, args: argparse.Namespace, name: str, pool: Pool) -> None:
        api = importlib.import_module(args.api)
        self.args, self.pool = args, pool
        self.agent = api.nixl_agent(name, api.nixl_agent_config(backends=[]))
        self.agent.create_backend("UCX", dict(pair.split("=", 1) for pair in args.param))
        self.agent.register_memory([(pool.ctypes.data, pool.nbytes, 0, "")], "DRAM")

    def address(self) -> object:
        return self.agent.get_agent_metadata()

    def connect(self, address: object, far_pool: int) -> None:
        self.local = self.list_blocks("NIXL_INIT_AGENT", self.pool.ctypes.data)
        self.remote = self.list_blocks(self.agent.add_remote_agent(address), far_pool)

    def list_blocks(self, owner: str, start: int) -> object:
        block = self.args.block
        strided = np.array([(start, block, 0, block, self.pool.nbytes // block)], dtype=np.uint64)
        return self.agent.prep_xfer_dlist(owner, strided, "DRAM")

    def plan(self, local: Indices, remote: Indices) -> Read:
        def read() -> float:
            began = time.perf_counter()
            handle = self.agent.make_prepped_xfer("READ", self.local, local, self.remote, remote)
            state = self.agent.transfer(handle)
            blocked = time.perf_counter() - began
            while state == "PROC":
                if self.args.nap:
                    time.sleep(self.args.nap)
                state = self.agent.check_xfer_state(handle)
            if state != "DONE":
                raise SystemExit(f"a transfer ended as {state}")
            self.handles.append(handle)
            return blocked

        self.handles: list[object] = []  # so that releasing them is not timed
        return read


class Mooncake:
    """Mooncake's transfer engine, with no metadata server."""

    def __init__(self, args: argparse.Namespace, pool: Pool) -> None:
        self.args, self.pool = args, pool
        self.engine = importlib.import_module(args.api).TransferEngine()
        succeed("initialize", self.engine.initialize("127.0.0.1", "P2PHANDSHAKE", "tcp", ""))
        succeed("register_memory", self.engine.register_memory(pool.ctypes.data, pool.nbytes))

    def address(self) -> object:
        return f"127.0.0.1:{self.engine.get_rpc_port()}"

    def connect(self, address: object, far_pool: int) -> None:
        self.far, self.far_pool = address, far_pool
        if self.args.idle_caller:  # it spins, on a core that the threads which move the bytes could use
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))

    def plan(self, local: Indices, remote: Indices) -> Read:
        block = self.args.block
        ours = (self.pool.ctypes.data + local.astype(np.int64) * block).tolist()
        theirs = (self.far_pool + remote.astype(np.int64) * block).tolist()
        lengths = [block] * len(local)

        def read() -> float:
            began = time.perf_counter()
            succeed("batch_transfer_sync_read", self.engine.batch_transfer_sync_read(self.far, ours, theirs, lengths))
            return time.perf_counter() - began

        return read


def succeed(call: str, status: int) -> None:
    if status != 0:
        raise SystemExit(f"Mooncake's {call} returned {status}")
