"""The calls into the library's package nixl."""

from __future__ import annotations

import array
import base64
import ctypes
import json
from typing import Any

import numpy as np

from ferry import _structs
from ferry._library import Handle, library, take_text, text
from ferry.nixl._enums import nixl_mem_t, nixl_status_t
from ferry.nixl._errors import _check, nixlInvalidParamError


def _encode(data: object) -> str:
    if not isinstance(data, bytes):
        raise TypeError(f"{type(data).__name__} is of no use here")
    return base64.b64encode(data).decode()


def call(handle: Handle, method: str, *args: Any) -> Any:
    answer = ctypes.c_char_p()
    request = json.dumps([method, *args], default=_encode).encode()
    _check(library().ferry_private_nixl_call(handle, request, ctypes.byref(answer)))
    return json.loads(take_text(answer))


class Prepared(Handle):
    """A list of descriptors."""

    def __init__(self, agent: Handle, name: str, kind: nixl_mem_t, rows: np.ndarray[Any, Any], warm: bool = False) -> None:
        Handle.__init__(self)  # ctypes breaks super() before Python 3.13
        self.kind, self.count = kind, len(rows)
        _check(
            library().ferry_private_nixl_prepare(agent, text(name), kind, rows.ctypes.data, *rows.shape, warm, ctypes.byref(self))
        )


def _indices(values: Any) -> np.ndarray[Any, Any]:
    if isinstance(values, list | tuple):
        try:
            return np.frombuffer(array.array("i", values), np.int32)
        except OverflowError as cause:
            raise nixlInvalidParamError("an index doesn't fit 32 bits") from cause
    given = np.asarray(values)
    if given.ndim != 1 or (given.dtype.kind not in "iu" and given.size > 0):
        raise ValueError(f"indices are a list or one dimension of integers, and these are {given.shape} of {given.dtype}")
    narrow = np.ascontiguousarray(given, np.int32)
    if given.dtype != np.int32 and not np.array_equal(narrow, given):
        raise nixlInvalidParamError("an index doesn't fit 32 bits")
    return narrow


class Transfer(Handle):
    """The library keeps `status` up to date, so that reading it needs no call."""

    def __init__(self, op: int, local: Prepared, remote: Prepared, indices: tuple[Any, Any] | None, notification: bytes) -> None:
        Handle.__init__(self)  # ctypes breaks super() before Python 3.13
        self.status = ctypes.c_int32(nixl_status_t.NIXL_ERR_NOT_POSTED)
        self.kinds, self.count = {local.kind, remote.kind}, local.count
        sides = _structs.Blocks(local.value), _structs.Blocks(remote.value)
        picks = [_indices(values) for values in indices or ()]
        for side, pick in zip(sides, picks, strict=False):
            side.index_size, side.index, side.count, self.count = 4, pick.ctypes.data, len(pick), len(pick)
        outputs = ctypes.byref(self.status), ctypes.byref(self)
        _check(
            library().ferry_private_nixl_transfer(op + 1, *map(ctypes.byref, sides), notification, len(notification), *outputs)
        )
