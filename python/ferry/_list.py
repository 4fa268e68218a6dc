"""Numbered blocks, and selections of them."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ferry import _structs
from ferry._buffers import integers
from ferry._errors import InvalidError
from ferry._key import Key, Span
from ferry._library import Handle, check, library
from ferry._region import Region


class List:
    """Numbers blocks through its spans. It is immutable, and belongs to no agent or side."""

    def __init__(self, spans: Iterable[Span]) -> None:
        numbers: dict[Key, int] = {}
        rows = [
            (-1 if s.key is None else numbers.setdefault(s.key, len(numbers)), s.offset, s.length, s.stride, s.count)
            for s in spans
        ]
        self._build(list(numbers), rows or np.empty((0, 5)))

    @classmethod
    def from_array(cls, keys: Sequence[Key], rows: Any) -> List:
        """Takes an array of spans, each a row of an index into `keys`, an offset, a length, a stride and a count."""
        made = cls.__new__(cls)
        made._build(keys, rows)
        return made

    def _build(self, keys: Sequence[Key], rows: Any) -> None:
        spans = integers(rows, "a span").astype(np.int64, copy=False)
        if spans.ndim != 2 or spans.shape[1] != 5:
            raise InvalidError(f"ferry: spans are rows of 5 numbers, and these have the shape {spans.shape}")
        self._handle, packed = Handle(), (_structs.Key * len(keys))(*(key._struct for key in keys))
        check(library().ferry_list_new(packed, len(keys), spans.ctypes.data, len(spans), ctypes.byref(self._handle)))

    def pick(self, index: Any) -> Blocks:
        """Selects blocks by a list, array or tensor of their numbers, which is read when the transfer is made."""
        array = integers(index, "an index")
        if array.ndim != 1:
            raise InvalidError(f"ferry: an index has one dimension, and this one has the shape {array.shape}")
        return Blocks(self, array)


class Blocks:
    """A selection from a list, made by `List.pick`."""

    def __init__(self, of: List, index: np.ndarray[Any, Any] | None) -> None:
        self._list, self._index = of, index

    def _struct(self) -> _structs.Blocks:
        if self._index is None:
            return _structs.Blocks(self._list._handle.value)
        return _structs.Blocks(self._list._handle.value, self._index.itemsize, self._index.ctypes.data, len(self._index))


# A list stands for all of its blocks, and a key or a region for one block of all its bytes.
Side = Blocks | List | Span | Key | Region


def blocks_of(side: Side) -> Blocks:
    if isinstance(side, Region):
        side = side.key
    if isinstance(side, Key):
        side = Span(side, 0, side.size)
    if isinstance(side, Span):
        side = List([side])
    if isinstance(side, List):
        side = Blocks(side, None)
    if not isinstance(side, Blocks):
        raise TypeError(f"ferry: a transfer takes blocks, a list, a span, a key or a region, and not {type(side).__name__}")
    return side
