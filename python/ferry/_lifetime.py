"""Closes agents that are dropped or left at exit, before the memory that peers can reach is freed."""

import atexit
import contextlib
import functools
import time
import weakref
from collections.abc import Iterable
from typing import Any

from ferry._errors import ClosedError, Error
from ferry._library import Handle, leak, library
from ferry._pending import Pending, running

# How long a close that nobody asked for waits for stopped peers.
_PATIENCE = 1.0

_open: set["Lifetime"] = set()
_spared: weakref.WeakValueDictionary[int, Handle] = weakref.WeakValueDictionary()


class Lifetime:
    """An agent's handle, and the memory that must outlast it."""

    def __init__(self) -> None:
        self._handle = Handle()
        self.memory: dict[Any, Any] = {}
        self.closed = False

    @property
    def handle(self) -> Handle:
        if self.closed:
            raise ClosedError("ferry: the agent is closed")
        return self._handle

    def follow(self, owner: object) -> None:
        weakref.finalize(owner, _abandon, [self]).atexit = False
        _open.add(self)
        _close_at_exit()

    def start_close(self) -> Pending[None]:
        pending = Pending[None](self)
        return pending if self.closed else pending._start(library().ferry_agent_close, self._handle, succeeded=self._forget)

    def _forget(self) -> None:
        self.closed = True
        _open.discard(self)
        self._handle.release()
        self.memory.clear()
        running.sweep()


def _abandon(lifetimes: Iterable[Lifetime]) -> None:
    deadline, lifetimes, closing = time.monotonic() + _PATIENCE, list(lifetimes), []
    try:
        for lifetime in lifetimes:
            with contextlib.suppress(Error):
                closing.append(lifetime.start_close())
        for pending in closing:
            with contextlib.suppress(Error):
                pending.wait(deadline - time.monotonic())
    finally:
        for lifetime in _open.intersection(lifetimes):
            leak(lifetime)
            _open.discard(lifetime)


def spare_at_exit(handle: Handle) -> None:
    """For a GPU's memory, since freeing that waits for the GPU's work, and it goes with the process anyway."""
    _spared[handle.value] = handle


def _exit() -> None:
    leak(list(_spared.values()))
    _abandon(_open)


@functools.cache
def _close_at_exit() -> None:
    atexit.register(_exit)
