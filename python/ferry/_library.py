"""Loads libferry on first use, so that a process can import ferry and then fork. Every call releases the GIL."""

import ctypes
import functools
import operator
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from ferry._errors import BY_STATUS, Error, InvalidError, OutOfRangeError

PENDING, WOULD_BLOCK, CANCELLED, FORKED = 1, -13, -14, -15

_Row = TypeVar("_Row", bound=ctypes.Structure)

_TYPES = {"p": ctypes.c_void_p, "u": ctypes.c_uint64, "l": ctypes.c_int64, "i": ctypes.c_int}

# A letter of _TYPES for each parameter. Handles and sizes are u.
SIGNATURES = {
    "version": "p",
    "release": "u",
    "wait": "ul",
    "cancel": "u",
    "events_new": "pp",
    "events_add": "uu",
    "events_next": "up",
    "agent_new": "pp",
    "agent_close": "up",
    "agent_ticket": "up",
    "agent_metrics": "up",
    "name": "up",
    "connect": "uppp",
    "agent_peer": "upp",
    "agent_self": "up",
    "peer_error": "u",
    "peer_watch": "up",
    "peer_close": "up",
    "flush": "up",
    "key_describe": "ppp",
    "key_compare": "ppp",
    "key_to_text": "pp",
    "key_from_text": "pp",
    "lookup": "uppp",
    "alloc": "ulppp",
    "register": "uplpp",
    "region_key": "up",
    "region_revoke": "up",
    "file_open": "uppp",
    "file_from_descriptor": "uipp",
    "bucket_open": "ppp",
    "object_open": "uupppp",
    "stat": "upupp",
    "list_new": "pupup",
    "prepare": "uup",
    "transfer_new": "upp",
    "post": "upup",
    "transfer_stats": "uppp",
    "transfer_estimate": "uppp",
    "peer_routes": "uppp",
    "peer_rails": "upp",
    "costs": "uppp",
    "alloc_gpu": "uilppp",
    "register_gpu": "uplpp",
    "region_gpu": "upp",
    "post_after": "uippup",
    "notify": "upup",
    "next_notification": "upp",
    "try_notification": "up",
    "send": "uupuip",
    "recv": "uuupupp",
    "try_recv": "uuupup",
    "probe": "uuupp",
    "atomic": "uiipluupp",
    "private_nixl_new": "pppp",
    "private_nixl_call": "upp",
    "private_nixl_prepare": "upipuuip",
    "private_nixl_transfer": "ipppupp",
    "private_nixl_post": "upu",
}

# What reads a status word without calling the library must look here, since no word changes in a child.
forked = False


def _note_fork() -> None:
    global forked
    forked = True


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(Path(__file__).with_name("libferry.so")))
    for name, signature in SIGNATURES.items():
        getattr(loaded, "ferry_" + name).argtypes = [_TYPES[letter] for letter in signature]
    loaded.ferry_error_message.restype = ctypes.c_char_p
    loaded.ferry_free.argtypes, loaded.ferry_free.restype = [ctypes.c_void_p], None
    # Ctrl-C is lost if it is raised in a finaliser, so these run no bytecode.
    loaded.ferry_private_drop.argtypes = [ctypes.c_uint64]
    as_method = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(("PyInstanceMethod_New", ctypes.pythonapi))
    Handle.__del__ = as_method(loaded.ferry_private_drop)  # type: ignore[attr-defined]
    Table.__del__ = as_method(loaded.ferry_free)  # type: ignore[attr-defined]
    os.register_at_fork(after_in_child=_note_fork)
    return loaded


def last_message() -> str:
    return decoded(library().ferry_error_message())


def error(status: int) -> Error:
    return BY_STATUS.get(status, Error)(last_message())


def check(status: int) -> int:
    if status < 0:
        raise error(status)
    return status


def decoded(value: bytes | None) -> str:
    return str(value or b"", errors="replace")


def take_text(pointer: ctypes.c_char_p) -> str:
    text = decoded(pointer.value)
    library().ferry_free(pointer)
    return text


def ask_text(function: Callable[..., int], *args: Any) -> str:
    out = ctypes.c_char_p()
    check(function(*args, ctypes.byref(out)))
    return take_text(out)


def text(value: str | bytes | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise InvalidError("ferry: a name, path or setting can't have a zero byte")
    return encoded


def listed(names: str | Iterable[str]) -> bytes:
    return text(names if isinstance(names, str) else ",".join(names))


def signed(value: int, name: str, bits: int = 64) -> int:
    """ctypes would drop the high bits in silence."""
    value = operator.index(value)
    if not -(1 << bits - 1) <= value < 1 << bits - 1:
        raise OutOfRangeError(f"ferry: {name} {value} doesn't fit {bits} bits")
    return value


def unsigned(value: int, name: str, bits: int = 64) -> int:
    """Takes a negative number in two's complement."""
    value = operator.index(value)
    if not -(1 << bits - 1) <= value < 1 << bits:
        raise OutOfRangeError(f"ferry: {name} {value} doesn't fit {bits} bits")
    return value & (1 << bits) - 1


def leak(memory: object) -> None:
    """Keeps memory that may still be touched, even while the interpreter takes its modules apart."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(memory))


class Handle(ctypes.c_uint64):
    """The output of a call that makes a handle. It is released when it is dropped."""

    def __init__(self, keep: object = None) -> None:
        self.keep = keep

    def __reduce__(self) -> NoReturn:
        # ctypes would copy the number, and the copy would release whatever has that number where it lands.
        raise TypeError("ferry: this holds a handle of the library, so it can't be pickled or deeply copied")

    def release(self) -> int:
        value, self.value = self.value, 0
        return int(library().ferry_release(value)) if value else 0


class Table(ctypes.c_void_p):
    """The outputs of a call that gives an array. That is freed when this is dropped, and its rows with it."""

    def __init__(self) -> None:
        self._count = ctypes.c_size_t()

    def outputs(self) -> tuple[object, object]:
        return ctypes.byref(self), ctypes.byref(self._count)

    def rows(self, kind: type[_Row]) -> list[_Row]:
        return [kind.from_address((self.value or 0) + i * ctypes.sizeof(kind)) for i in range(self._count.value)]
