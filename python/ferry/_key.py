"""Keys, and runs of blocks in their regions."""

from __future__ import annotations

import ctypes
import dataclasses
import enum
import functools
from typing import Any

from ferry import _structs
from ferry._errors import InvalidError
from ferry._library import ask_text, check, library, text
from ferry._pickling import portable


@portable
class Prot(enum.IntFlag):
    """Rights to a region. The local ones govern its use as a transfer's local side."""

    LOCAL_READ = 1
    LOCAL_WRITE = 2
    REMOTE_READ = 4
    REMOTE_WRITE = 8
    READ_ONLY = LOCAL_READ | REMOTE_READ
    ALL = 15


@functools.total_ordering
class Key:
    """Names a region and gives the right to reach it. Equal keys are interchangeable.

    It is made from what `bytes(key)` or `key.to_text()` gave, and can be pickled.

    >>> with ferry.Agent() as agent:
    ...     key = agent.alloc(64).key
    >>> ferry.Key(key.to_text()) == ferry.Key(bytes(key)) == key
    True
    """

    __module__ = "ferry"  # which pickles name
    __slots__ = ("_form", "_prot", "_size", "_struct")

    def __init__(self, form: bytes | str) -> None:
        self._struct = _structs.Key()
        if isinstance(form, str):
            check(library().ferry_key_from_text(text(form), ctypes.byref(self._struct)))
        elif 0 < len(form) <= len(self._struct.bytes):
            self._struct.length, self._struct.bytes[: len(form)] = len(form), form
        else:
            raise InvalidError(f"ferry: {len(form)} bytes are not a key")
        size, prot = ctypes.c_int64(), ctypes.c_uint32()
        check(library().ferry_key_describe(ctypes.byref(self._struct), ctypes.byref(size), ctypes.byref(prot)))
        self._form, self._size, self._prot = form_of(self._struct), size.value, Prot(prot.value)

    @property
    def size(self) -> int:
        """The size of the region, in bytes."""
        return self._size

    @property
    def prot(self) -> Prot:
        """The rights to the region."""
        return self._prot

    def to_text(self) -> str:
        """Gives the key as one word. Unlike `repr`, that gives access to the region."""
        return ask_text(library().ferry_key_to_text, ctypes.byref(self._struct))

    def __bytes__(self) -> bytes:
        return self._form

    def __reduce__(self) -> tuple[Any, ...]:
        return Key, (self._form,)

    def __repr__(self) -> str:
        return f"<ferry.Key of {self._size} bytes>"

    def __hash__(self) -> int:
        return hash(self._form)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Key) and self._form == other._form

    def __lt__(self, other: Key) -> bool:
        if not isinstance(other, Key):
            return NotImplemented
        order = ctypes.c_int()
        check(library().ferry_key_compare(ctypes.byref(self._struct), ctypes.byref(other._struct), ctypes.byref(order)))
        return order.value < 0


def form_of(key: _structs.Key) -> bytes:
    return bytes(key.bytes)[: key.length]


@portable
@dataclasses.dataclass(frozen=True, slots=True)
class Span:
    """One block of a region or, with a stride, `count` blocks whose starts lie so far apart. An empty one needs no key."""

    key: Key | None
    offset: int
    length: int
    stride: int = 0
    count: int = 0
