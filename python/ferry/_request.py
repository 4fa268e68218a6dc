"""Operations that go on in the background."""

from __future__ import annotations

import ctypes
import math
import time
from collections.abc import Callable, Generator
from typing import Any, Generic, TypeVar

from ferry import _library, _structs
from ferry._errors import DeadlineError, Error, InvalidError
from ferry._library import CANCELLED, FORKED, PENDING, library

T = TypeVar("T")

# Python runs its signal handlers between two calls, so this bounds the answer to Ctrl-C.
_SLICE = 0.05


class _Orphans:
    """Keeps the memory of requests that were dropped before they ended."""

    def __init__(self) -> None:
        self._kept: dict[int, tuple[_structs.Request, object]] = {}
        self._sweep_at = 0
        _library.leak(self)

    def adopt(self, state: _structs.Request, memory: object) -> None:
        self._kept[state.handle] = state, memory
        if len(self._kept) > self._sweep_at:
            self.sweep()

    def sweep(self) -> None:
        for handle, (state, _) in self._kept.copy().items():
            if state.status != PENDING and self._kept.pop(handle, None):
                library().ferry_release(handle)
        self._sweep_at = 2 * len(self._kept)


orphans = _Orphans()


def _nothing() -> Any:
    return None


class Request(Generic[T]):
    """An operation that has been started. It goes on by itself, even if this object is dropped.

    `wait` and `await` give its result. However they end, by a timeout, Ctrl-C or a cancelled task too,
    the operation has ended, and its memory is the caller's again.
    """

    def __init__(
        self,
        owner: object,
        result: Callable[[], T] = _nothing,
        memory: object = None,
        explain: Callable[[Error], None] | None = None,
    ) -> None:
        self._state = _structs.Request()
        self._owner, self._result, self._memory, self._explain = owner, result, memory, explain
        self._release, self._adopt = library().ferry_release, orphans.adopt

    def _start(self, function: Callable[..., int], *args: Any) -> Request[T]:
        status = function(*args, ctypes.byref(self._state))
        if status < 0:
            raise self._error(status)
        return self

    def _error(self, status: int) -> Error:
        error = _library.error(status)
        if self._explain:
            self._explain(error)
        return error

    def __del__(self) -> None:
        if self._state.status == PENDING:
            self._adopt(self._state, self._memory)
        elif self._state.handle:
            self._release(self._state.handle)

    def done(self) -> bool:
        """Says whether the operation has ended, without a call into the library."""
        if _library.forked:
            raise _library.error(FORKED)
        return bool(self._state.status != PENDING)

    def cancel(self) -> bool:
        """Ends the operation, and says whether that came before its own end."""
        return not self.done() and bool(library().ferry_cancel(self._state.handle) == CANCELLED)

    def wait(self, timeout: float | None = None) -> T:
        """Returns the result. After `timeout` seconds it cancels, and raises DeadlineError."""
        try:
            self._sleep(math.inf if timeout is None else timeout)
        finally:
            cancelled = self.cancel()
        if cancelled:
            library().ferry_wait(self._state.handle, 0)
            raise DeadlineError(f"{_library.last_message().removesuffix(': context canceled')}: not done in {timeout} s")
        return self._outcome()

    def _sleep(self, timeout: float) -> None:
        if math.isnan(timeout):
            raise InvalidError("ferry: the timeout is not a number")
        deadline = time.monotonic() + timeout
        while not self.done() and (left := deadline - time.monotonic()) > 0:
            library().ferry_wait(self._state.handle, int(min(left, _SLICE) * 1e9))

    def _outcome(self) -> T:
        if self._state.status < 0:
            raise self._error(library().ferry_wait(self._state.handle, 0))
        return self._result()

    def __await__(self) -> Generator[Any, None, T]:
        from ferry._loop import ended  # asyncio takes long to import

        try:
            if not self.done():
                yield from ended(self._state.handle).__await__()
        finally:
            self.cancel()
        return self._outcome()
