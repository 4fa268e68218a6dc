"""Operations that go on in the background."""

from __future__ import annotations

import ctypes
import functools
import math
import threading
import time
from collections.abc import Callable, Coroutine, Generator
from typing import Any, ParamSpec, TypeVar

from ferry import _library, _structs
from ferry._errors import DeadlineError, Error, InvalidError
from ferry._library import CANCELLED, FORKED, PENDING, Handle, library

T = TypeVar("T")
P = ParamSpec("P")

# Python runs its signal handlers between two calls, so this bounds the answer to Ctrl-C.
_SLICE = 0.05


class _Running:
    """Keeps the memory of each operation until its end has been seen, whatever becomes of its Pending."""

    def __init__(self) -> None:
        self._kept: dict[int, tuple[_structs.Pending, object, Callable[[], object] | None]] = {}
        self._sweep_at = 0
        _library.leak(self)

    def add(self, state: _structs.Pending, memory: object, succeeded: Callable[[], object] | None) -> None:
        if len(self._kept) > self._sweep_at:
            self.sweep()
        self._kept[id(state)] = state, memory, succeeded

    def remove(self, state: _structs.Pending) -> None:
        _, _, succeeded = self._kept.pop(id(state), (None, None, None))
        if succeeded and state.status == 0:
            succeeded()

    def sweep(self) -> None:
        for state, _, _ in self._kept.copy().values():
            if state.status != PENDING:
                self.remove(state)
        self._sweep_at = 2 * len(self._kept)


running = _Running()


class _Scope(threading.local):
    started: list[Pending[Any]] | None = None


_scope = _Scope()


def blocking(method: Callable[P, T]) -> Callable[P, T]:
    """Ends the operations of a method that raises, since Ctrl-C can come between a start and its wait."""

    @functools.wraps(method)
    def guarded(*args: P.args, **named: P.kwargs) -> T:
        outer = _scope.started
        started: list[Pending[Any]] = []
        try:
            _scope.started = started
            return method(*args, **named)
        except BaseException:
            for pending in started:
                pending._abandon()
            raise
        finally:
            _scope.started = outer

    return guarded


def _nothing() -> Any:
    return None


class Pending(Coroutine[Any, Any, T]):
    """An operation that has been started, by a `start_` method or `Transfer.post`.

    It goes on by itself, even if this object is dropped. `wait` and `await` give its result. However they end,
    by a timeout, Ctrl-C or a cancelled task too, the operation has ended, and its memory is the caller's again.

    >>> async def exchange(agent):
    ...     receive = agent.start_recv(1, bytearray(8))
    ...     await agent.self.start_send(1, b"ping")
    ...     return (await receive).length
    >>> with ferry.Agent() as agent:
    ...     asyncio.run(exchange(agent))
    4
    """

    def __init__(self, owner: object, result: Callable[[], T] = _nothing, memory: object = None) -> None:
        self._owner, self._result, self._memory = owner, result, memory
        self._state = _structs.Pending()
        self._handle = Handle.from_buffer(self._state)
        self._steps: dict[object, Generator[Any, None, T]] = {}

    def _start(self, function: Callable[..., int], *args: Any, succeeded: Callable[[], object] | None = None) -> Pending[T]:
        if _scope.started is not None:
            _scope.started.append(self)
        state, memory, self._memory = self._state, self._memory, None
        try:
            state.status = PENDING
            running.add(state, (self._handle, memory), succeeded)
            status = function(*args, ctypes.byref(state))
        except BaseException:
            self._abandon()
            raise
        if status != PENDING:
            state.status = status
            try:
                if status < 0:
                    raise self._error(status)
            finally:
                running.remove(state)
        return self

    def _error(self, status: int) -> Error:
        return _library.error(status)

    def _abandon(self) -> None:
        """Ends an operation whose result nobody is going to take."""
        if _library.forked:
            return
        if self._state.status == PENDING and not self._state.handle:  # it never reached the library
            self._state.status = CANCELLED
        self.cancel()

    def done(self) -> bool:
        """Says whether the operation has ended, without a call into the library."""
        if _library.forked:
            raise _library.error(FORKED)
        if self._state.status == PENDING:
            return False
        running.remove(self._state)
        return True

    def cancel(self) -> bool:
        """Ends the operation, and says whether that came before its own end."""
        if self.done():
            return False
        status = library().ferry_cancel(self._handle)
        running.remove(self._state)
        return bool(status == CANCELLED)

    def wait(self, timeout: float | None = None) -> T:
        """Returns the result. After `timeout` seconds it cancels, and raises DeadlineError."""
        try:
            self._sleep(math.inf if timeout is None else timeout)
            cancelled = self.cancel()
        except BaseException:
            self._abandon()
            raise
        if cancelled:
            raise DeadlineError(f"{str(self._failure()).removesuffix(': context canceled')}: not done in {timeout} s")
        return self._outcome()

    def _sleep(self, timeout: float) -> None:
        if math.isnan(timeout):
            raise InvalidError("ferry: the timeout is not a number")
        deadline = time.monotonic() + timeout
        while not self.done() and (left := deadline - time.monotonic()) > 0:
            library().ferry_wait(self._handle, int(min(left, _SLICE) * 1e9))

    def _failure(self) -> Error:
        return self._error(library().ferry_wait(self._handle, 0))

    def _outcome(self) -> T:
        if self._state.status < 0:
            raise self._failure()
        return self._result()

    def __await__(self) -> Generator[Any, None, T]:
        from ferry._loop import ended  # asyncio takes long to import

        try:
            while not self.done():
                yield from ended(self._handle.value).__await__()
        except BaseException:
            self._abandon()
            raise
        return self._outcome()

    # As a coroutine it learns of a task that is cancelled before its first step, as an awaitable doesn't.

    def _step(self, advance: Callable[[Generator[Any, None, T]], Any]) -> Any:
        from asyncio import current_task

        steps = self._steps.pop(task := current_task(), None) or self.__await__()
        awaited = advance(steps)
        self._steps[task] = steps
        return awaited

    def send(self, value: Any, /) -> Any:
        """For asyncio, as part of being a coroutine."""
        return self._step(next)

    def throw(self, *error: Any) -> Any:
        """For asyncio."""
        self._abandon()
        return self._step(lambda steps: steps.throw(*error))

    def close(self) -> None:
        """For asyncio."""
        self._abandon()
        self._steps.clear()
