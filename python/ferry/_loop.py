"""Wakes asyncio's tasks, through one descriptor for each loop that has any waiting."""

import asyncio
import ctypes

from ferry._library import Handle, check, library


class _Watcher:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.events, self.descriptor = Handle(), ctypes.c_int()
        self.waiters: dict[int, list[asyncio.Event]] = {}
        check(library().ferry_events_new(ctypes.byref(self.events), ctypes.byref(self.descriptor)))
        loop.add_reader(self.descriptor.value, self.wake)

    def wake(self) -> None:
        pending = ctypes.c_uint64()
        while library().ferry_events_next(self.events, ctypes.byref(pending)) == 0:
            for waiter in self.waiters.get(pending.value, ()):
                waiter.set()


_watchers: dict[asyncio.AbstractEventLoop, _Watcher] = {}


async def ended(pending: int) -> None:
    loop, waiter = asyncio.get_running_loop(), asyncio.Event()
    watcher = _watchers.get(loop) or _watchers.setdefault(loop, _Watcher(loop))
    waiters = watcher.waiters.setdefault(pending, [])
    waiters.append(waiter)
    try:
        check(library().ferry_events_add(watcher.events, pending))
        await waiter.wait()
    finally:
        waiters.remove(waiter)
        if not waiters:
            del watcher.waiters[pending]
        if not watcher.waiters:
            del _watchers[loop]
            loop.remove_reader(watcher.descriptor.value)
            watcher.events.release()
