"""Checked requests that can be run again and again."""

from __future__ import annotations

import ctypes
import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ferry import _structs
from ferry._errors import InvalidError
from ferry._gpu import work_of
from ferry._library import Handle, Table, check, decoded, library, listed
from ferry._list import Side, blocks_of
from ferry._pending import Pending, blocking
from ferry._pickling import portable

if TYPE_CHECKING:
    from ferry._peer import Peer

_OPS = {"read": 1, "write": 2}


def op_of(op: str) -> int:
    if (number := _OPS.get(op.lower())) is None:
        raise InvalidError(f"ferry: the operation is 'read' or 'write', and not {op!r}")
    return number


@portable
@dataclasses.dataclass(frozen=True)
class Stats:
    """Describes a run: so many `bytes` of the `total` have been applied, in `elapsed` seconds.

    `route` is such as "shm/map", or several joined by "+". `rejected` has the reason against each route that some
    or all of the blocks don't take.
    """

    bytes: int
    total: int
    elapsed: float
    route: str
    rejected: dict[str, str]


@portable
@dataclasses.dataclass(frozen=True)
class Estimate:
    """Predicts a run on an otherwise idle machine: `duration` seconds, give or take `margin`. The rest is as in `Stats`."""

    duration: float
    margin: float
    route: str
    rejected: dict[str, str]


class Transfer:
    """Pairs of blocks, from `Peer.transfer`. It can be run again and again, one run at a time."""

    def __init__(self, peer: Peer, op: str, local: Side, remote: Side, routes: str | Iterable[str] = "") -> None:
        number = op_of(op)
        self._peer, self._handle = peer, Handle()
        sides = blocks_of(local), blocks_of(remote)
        request = _structs.Request(number, *(side._struct() for side in sides), listed(routes))
        check(library().ferry_transfer_new(peer._handle, ctypes.byref(request), ctypes.byref(self._handle)))

    def post(self, *, notify: bytes = b"", after: object = None) -> Pending[None]:
        """Starts a run. The peer gets `notify`, unless that is empty, once all the data is applied.

        The run touches no memory before `after` is complete, as far as that is queued by now: a torch.cuda.Stream
        or Event, or anything with `__cuda_stream__`.
        """
        notify = bytes(memoryview(notify))
        if after is None:
            return Pending[None](self)._start(library().ferry_post, self._handle, notify, len(notify))
        work = work_of(after)
        return Pending[None](self)._start(library().ferry_post_after, self._handle, work.kind, work.handle, notify, len(notify))

    @blocking
    def run(self, *, notify: bytes = b"", timeout: float | None = None, after: object = None) -> None:
        """Is `post` and a wait for the run's end."""
        self.post(notify=notify, after=after).wait(timeout)

    def stats(self) -> Stats:
        """Describes the latest run, also while it goes."""
        s, table = _structs.Stats(), Table()
        check(library().ferry_transfer_stats(self._handle, ctypes.byref(s), *table.outputs()))
        return Stats(s.bytes, s.total, s.elapsed_ns / 1e9, s.route.decode(), _rejections(table))

    def estimate(self) -> Estimate:
        """Predicts the next run, without asking the peer."""
        e, table = _structs.Estimate(), Table()
        check(library().ferry_transfer_estimate(self._handle, ctypes.byref(e), *table.outputs()))
        return Estimate(e.duration_ns / 1e9, e.margin_ns / 1e9, e.route.decode(), _rejections(table))


def _rejections(table: Table) -> dict[str, str]:
    return {decoded(row.route): decoded(row.reason) for row in table.rows(_structs.Rejection)}
