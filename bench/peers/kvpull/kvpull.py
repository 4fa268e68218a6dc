"""READs shuffled blocks out of a second process's pool through a library's Python API, and checks every byte.

It prints one JSON object of medians. The libraries listen on every interface that they find, so bench/peers runs
this in a network namespace.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import time
from multiprocessing.connection import Connection

import numpy as np
from engines import Engine, Indices, Mooncake, Nixl, Pool

CHECKED_AT_ONCE = 1 << 20


def start(args: argparse.Namespace, name: str, pool: Pool) -> Engine:
    return Mooncake(args, pool) if args.api == "mooncake.engine" else Nixl(args, name, pool)


def serve(args: argparse.Namespace, pipe: Connection) -> None:
    pool = np.arange(args.pool // 8, dtype=np.uint64)
    engine = start(args, "far", pool)
    pipe.send((engine.address(), pool.ctypes.data))
    pipe.poll(None)  # until the near side has ended
    os._exit(0)


def check(blocks: Pool, local: Indices, remote: Indices) -> None:
    """Each word of the far pool holds its own index."""
    words, step = np.arange(blocks.shape[1], dtype=np.uint64), max(CHECKED_AT_ONCE // blocks[0].nbytes, 1)
    for at in range(0, len(local), step):
        expected = remote[at : at + step, None].astype(np.uint64) * np.uint64(len(words)) + words
        if not np.array_equal(blocks[local[at : at + step]], expected):
            raise SystemExit("a round delivered wrong bytes")


def pull(args: argparse.Namespace, engine: Engine, pool: Pool) -> tuple[float, float]:
    blocks, random = pool.reshape(-1, args.block // 8), np.random.default_rng()
    local, remote = (random.choice(len(blocks), args.bytes // args.block, replace=False).astype(np.int32) for _ in range(2))
    step = args.batch or len(local)
    reads = [engine.plan(local[at : at + step], remote[at : at + step]) for at in range(0, len(local), step)]
    began = time.perf_counter()
    blocked = sum(read() for read in reads)
    elapsed = time.perf_counter() - began
    check(blocks, local, remote)
    return args.bytes / elapsed / 1e9, blocked * 1e3


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--api", required=True, choices=["nixl._api", "ferry.nixl", "mooncake.engine"])
    for name, meaning in ("pool", "on each side"), ("bytes", "in a round"), ("block", "in a block"):
        parser.add_argument(f"--{name}", type=int, required=True, help=f"bytes {meaning}")
    parser.add_argument("--rounds", type=int, required=True, help="timed rounds, after one that is not")
    parser.add_argument("--batch", type=int, help="blocks in each of a round's transfers, which run in turn (default all)")
    parser.add_argument("--nap", type=float, default=0.0002, help="NIXL: seconds between polls; 0 spins")
    parser.add_argument("--param", action="append", default=[], metavar="KEY=VALUE", help="NIXL: for its UCX back end")
    parser.add_argument("--idle-caller", action="store_true", help="Mooncake: wait at the lowest priority")
    return parser.parse_args()


def main() -> None:
    args, spawn = parse_flags(), multiprocessing.get_context("spawn")
    pipe, far_end = spawn.Pipe()
    far = spawn.Process(target=serve, args=(args, far_end), daemon=True)
    far.start()
    far_end.close()
    pool = np.full(args.pool // 8, np.iinfo(np.uint64).max, dtype=np.uint64)
    engine = start(args, "near", pool)
    engine.connect(*pipe.recv())
    rounds = [pull(args, engine, pool) for _ in range(1 + args.rounds)]
    speeds, blocked = zip(*rounds[1:], strict=True)
    print(json.dumps({"gbs": statistics.median(speeds), "blocked_ms": statistics.median(blocked)}), flush=True)
    far.kill()
    far.join()
    os._exit(0)  # NIXL can crash while the interpreter shuts down


if __name__ == "__main__":
    main()
