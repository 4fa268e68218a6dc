"""Receiving tagged messages: an agent from any peer, and a peer from itself alone."""

from __future__ import annotations

import abc
import ctypes
import dataclasses
from typing import TYPE_CHECKING, Any

from ferry import _structs
from ferry._buffers import Buffer, host_buffer_of
from ferry._errors import Error, TruncatedError
from ferry._library import WOULD_BLOCK, error, library, unsigned
from ferry._pending import Pending, blocking

if TYPE_CHECKING:
    from ferry._peer import Peer

EXACT = (1 << 64) - 1
"""The mask that compares all of a tag. A message with the tag s matches when (s ^ tag) & mask == 0."""


@dataclasses.dataclass(frozen=True)
class RecvInfo:
    """Describes a message: the `peer` that sent it, its `tag`, and its `length` as sent."""

    peer: Peer
    tag: int
    length: int


class _Receive(Pending[RecvInfo]):
    def __init__(self, by: Receiver, memory: Buffer) -> None:
        self.info = info = _structs.RecvInfo()
        self._by = by
        super().__init__(by, lambda: by._describe(info), (memory, info))

    def _error(self, status: int) -> Error:
        return self._by._receive_error(status, self.info)


class Receiver(abc.ABC):
    @property
    @abc.abstractmethod
    def _handle(self) -> int: ...

    @abc.abstractmethod
    def _peer_with(self, handle: int) -> Peer: ...

    def _describe(self, info: _structs.RecvInfo) -> RecvInfo:
        return RecvInfo(self._peer_with(info.sender), info.tag, info.length)

    def _receive_error(self, status: int, info: _structs.RecvInfo) -> Error:
        failure = error(status)
        if isinstance(failure, TruncatedError):
            failure.info = self._describe(info)
        return failure

    def start_recv(self, tag: int, buffer: Any, *, mask: int = EXACT) -> Pending[RecvInfo]:
        """Starts `recv`, and doesn't wait."""
        memory = host_buffer_of(buffer, writable=True)
        pending, pattern = _Receive(self, memory), (unsigned(tag, "tag"), unsigned(mask, "mask"))
        return pending._start(
            library().ferry_recv, self._handle, *pattern, memory.address, memory.size, ctypes.byref(pending.info)
        )

    @blocking
    def recv(self, tag: int, buffer: Any, *, mask: int = EXACT, timeout: float | None = None) -> RecvInfo:
        """Copies the next matching message into the buffer. Whatever the outcome, all of that may have been used as scratch."""
        return self.start_recv(tag, buffer, mask=mask).wait(timeout)

    def try_recv(self, tag: int, buffer: Any, *, mask: int = EXACT) -> RecvInfo | None:
        """Is `recv` if that needs no wait, and otherwise gives None."""
        memory = host_buffer_of(buffer, writable=True)
        info, pattern = _structs.RecvInfo(), (unsigned(tag, "tag"), unsigned(mask, "mask"))
        status = library().ferry_try_recv(self._handle, *pattern, memory.address, memory.size, ctypes.byref(info))
        if status == WOULD_BLOCK:
            return None
        if status < 0:
            raise self._receive_error(status, info)
        return self._describe(info)

    def start_probe(self, tag: int, *, mask: int = EXACT) -> Pending[RecvInfo]:
        """Starts `probe`, and doesn't wait."""
        info = _structs.RecvInfo()
        pending = Pending(self, lambda: self._describe(info), info)
        return pending._start(
            library().ferry_probe, self._handle, unsigned(tag, "tag"), unsigned(mask, "mask"), ctypes.byref(info)
        )

    @blocking
    def probe(self, tag: int, *, mask: int = EXACT, timeout: float | None = None) -> RecvInfo:
        """Describes the message that `recv` would take, and leaves it."""
        return self.start_probe(tag, mask=mask).wait(timeout)
