"""What leads to a peer, and what a transfer should cost."""

# Annotations are evaluated here, since typing would look for a portable class's in the package.

import ctypes
import dataclasses
import itertools
from collections.abc import Sequence
from typing import Literal

from ferry import _flags, _structs
from ferry._errors import InvalidError
from ferry._library import Table, check, decoded, library, signed
from ferry._pickling import portable
from ferry._transfer import op_of

_KINDS = "host", "gpu", "file", "object"
_DISTANCES = "unknown", "switch", "root", "node", "across"


@portable
@dataclasses.dataclass(frozen=True)
class Reachability:
    """Says whether a route leads to a peer. If not, `reason` says why, and what would mend that."""

    route: str
    reachable: bool
    reason: str


@portable
@dataclasses.dataclass(frozen=True)
class Rail:
    """Joins one of this host's NICs to one of a peer's. Unless it is up, `reason` says why.

    `bytes_per_second` is its speed when it was last busy with large chunks, or 0. `bytes` counts this side's.
    """

    route: str
    name: str
    up: bool
    reason: str
    bytes_per_second: float
    bytes: int


@portable
@dataclasses.dataclass(frozen=True)
class Memory:
    """One side of a `Query`. By default it is a plain buffer from `Agent.register`, at its first use.

    `shareable` memory is from `Agent.alloc`, `prepared` memory is known to the NIC or GPU already, and `pinned`
    memory is locked for a GPU. `distance` is from what moves it, and "unknown" is priced as "node".
    """

    kind: Literal["host", "gpu", "file", "object"] = "host"
    _: dataclasses.KW_ONLY
    shareable: bool = False
    prepared: bool = False
    pinned: bool = False
    huge_pages: bool = False
    distance: Literal["unknown", "switch", "root", "node", "across"] = "unknown"

    def _struct(self) -> _structs.Memory:
        bits = _flags.SHAREABLE, _flags.PREPARED, _flags.PINNED, _flags.HUGE_PAGES
        mask = sum(itertools.compress(bits, (self.shareable, self.prepared, self.pinned, self.huge_pages)))
        return _structs.Memory(_number(self.kind, _KINDS, "kind"), _number(self.distance, _DISTANCES, "distance"), mask)


@portable
@dataclasses.dataclass(frozen=True)
class Query:
    """Describes a transfer that need not exist."""

    op: Literal["read", "write"] = "read"
    blocks: int = 1
    block_size: int = 1 << 20
    local: Memory = Memory()
    remote: Memory = Memory()

    def _struct(self) -> _structs.Query:
        load = signed(self.blocks, "blocks"), signed(self.block_size, "block_size")
        if min(load) < 1:  # the library would take 0 for its default
            raise InvalidError(f"ferry: a query needs a block and a byte, and has {self.blocks} of {self.block_size} bytes")
        return _structs.Query(op_of(self.op), *load, self.local._struct(), self.remote._struct())


@portable
@dataclasses.dataclass(frozen=True)
class Cost:
    """What a query should take on one route, on an otherwise idle machine. Times are in seconds.

    `duration` is the `latency`, `per_block` for each block, and the bytes at their speed, give or take `margin`.
    A `reason` says why the route can't carry the query, and the figures are then zero. Only a peer sets `runs`,
    the transfers that have corrected the figures, and `chosen`, which marks the route that one would take.
    """

    route: str
    reason: str
    duration: float
    margin: float
    latency: float
    per_block: float
    bytes_per_second: float
    runs: int
    chosen: bool


def _number(word: str, words: Sequence[str], name: str) -> int:
    if (typed := str(word).strip().lower()) not in words:
        raise InvalidError(f"ferry: {word!r} is no {name} of memory; there are {', '.join(words)}")
    return words.index(typed)


def costs(query: Query) -> dict[str, Cost]:
    """Prices a query on every route, by ferry's default figures. It needs no agent.

    >>> costs = ferry.costs(ferry.Query(blocks=8192, block_size=4096, remote=ferry.Memory(shareable=True)))
    >>> costs["shm/map"].duration < costs["tcp"].duration
    True
    """
    return costs_at(0, query)


def costs_at(peer: int, query: Query) -> dict[str, Cost]:
    table = Table()
    check(library().ferry_costs(peer, ctypes.byref(query._struct()), *table.outputs()))
    return {cost.route: cost for cost in map(_cost, table.rows(_structs.Cost))}


def _cost(c: _structs.Cost) -> Cost:
    times = c.duration_ns / 1e9, c.margin_ns / 1e9, c.latency_ns / 1e9, c.per_block_ns / 1e9
    return Cost(decoded(c.route), decoded(c.reason), *times, c.bytes_per_second, c.runs, bool(c.chosen))


def routes_in(table: Table) -> dict[str, Reachability]:
    rows = table.rows(_structs.Reachability)
    return {decoded(r.route): Reachability(decoded(r.route), bool(r.reachable), decoded(r.reason)) for r in rows}


def rails_of(peer: int) -> list[Rail]:
    table = Table()
    check(library().ferry_peer_rails(peer, *table.outputs()))
    rows = table.rows(_structs.Rail)
    return [Rail(decoded(r.route), decoded(r.name), bool(r.up), decoded(r.reason), r.bytes_per_second, r.bytes) for r in rows]
