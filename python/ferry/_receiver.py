"""Receiving tagged messages: an agent from any peer, and a peer from itself alone."""

from __future__ import annotations

import ctypes
import dataclasses
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from ferry import _structs
from ferry._buffers import memory_of
from ferry._errors import Error, TruncatedError
from ferry._library import WOULD_BLOCK, error, library, unsigned
from ferry._request import Request

if TYPE_CHECKING:
    from ferry._peer import Peer

EXACT = (1 << 64) - 1
"""The mask that compares all of a tag. A message with the tag s matches when (s ^ tag) & mask == 0."""


@dataclasses.dataclass(frozen=True)
class MessageInfo:
    """Describes a message. Like a request it can be awaited or waited for, which gives it back."""

    # The sender of a received message, or the destination of a sent one.
    peer: Peer
    tag: int
    length: int

    def wait(self, timeout: float | None = None) -> MessageInfo:
        return self

    def __await__(self) -> Generator[Any, None, MessageInfo]:
        yield from ()
        return self


class Receiver:
    @property
    def _handle(self) -> int:
        raise NotImplementedError

    def _peer_with(self, handle: int) -> Peer:
        raise NotImplementedError

    def _describe(self, info: _structs.MessageInfo) -> MessageInfo:
        return MessageInfo(self._peer_with(info.sender), info.tag, info.length)

    def _explain(self, failure: Error, info: _structs.MessageInfo) -> None:
        if isinstance(failure, TruncatedError):
            failure.info = self._describe(info)

    def start_recv(self, tag: int, buffer: Any, mask: int = EXACT) -> MessageInfo | Request[MessageInfo]:
        """Gives the result if the receive ends at once, and otherwise a request. A cancelled one loses no message."""
        memory, info = memory_of(buffer, writable=True), _structs.MessageInfo()
        request = Request(self, lambda: self._describe(info), (memory, info), lambda failure: self._explain(failure, info))
        pattern = unsigned(tag, "tag"), unsigned(mask, "mask")
        request._start(library().ferry_recv, self._handle, *pattern, memory.address, memory.size, ctypes.byref(info))
        return request if request._state.handle else self._describe(info)

    def recv(self, tag: int, buffer: Any, mask: int = EXACT, timeout: float | None = None) -> MessageInfo:
        """Copies the next matching message into the buffer."""
        return self.start_recv(tag, buffer, mask).wait(timeout)

    def try_recv(self, tag: int, buffer: Any, mask: int = EXACT) -> MessageInfo | None:
        """Is `recv` if that needs no wait."""
        memory, info = memory_of(buffer, writable=True), _structs.MessageInfo()
        pattern = unsigned(tag, "tag"), unsigned(mask, "mask")
        status = library().ferry_try_recv(self._handle, *pattern, memory.address, memory.size, ctypes.byref(info))
        if status == WOULD_BLOCK:
            return None
        if status < 0:
            self._explain(failure := error(status), info)
            raise failure
        return self._describe(info)

    def start_probe(self, tag: int, mask: int = EXACT) -> Request[MessageInfo]:
        info = _structs.MessageInfo()
        request = Request(self, lambda: self._describe(info), info)
        return request._start(
            library().ferry_probe, self._handle, unsigned(tag, "tag"), unsigned(mask, "mask"), ctypes.byref(info)
        )

    def probe(self, tag: int, mask: int = EXACT, timeout: float | None = None) -> MessageInfo:
        """Describes the message that `recv` would take, and leaves it."""
        return self.start_probe(tag, mask).wait(timeout)
