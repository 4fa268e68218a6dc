"""Finds the memory of buffers, arrays and tensors."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np

from ferry._errors import InvalidError


class Memory(NamedTuple):
    address: int
    size: int
    writable: bool
    # While this is held, the memory is neither freed nor, if Python can prevent it, resized.
    owner: object


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def memory_of(buffer: Any, writable: bool = False) -> Memory:
    if is_tensor(buffer):
        return _of_tensor(buffer)
    array = buffer if isinstance(buffer, np.ndarray) else _bytes_of(memoryview(buffer))
    if not array.flags.c_contiguous:
        raise InvalidError("ferry: the buffer is not contiguous")
    if array.dtype.hasobject:
        raise InvalidError("ferry: the buffer holds Python objects")
    if writable and not array.flags.writeable:
        raise InvalidError("ferry: the buffer is read-only")
    return Memory(array.ctypes.data, array.nbytes, array.flags.writeable, array)


def _bytes_of(view: memoryview) -> np.ndarray[Any, Any]:
    if not view.c_contiguous or view.format.lstrip("<>=@") == "O":
        raise InvalidError("ferry: the buffer is not contiguous, or holds Python objects")
    return np.frombuffer(view, np.uint8)


def _of_tensor(tensor: Any) -> Memory:
    if tensor.device.type != "cpu":
        raise InvalidError(f"ferry: the tensor is on {tensor.device}, and ferry takes host memory only")
    if not tensor.is_contiguous():
        raise InvalidError("ferry: the tensor is not contiguous")
    # The storage too, since a tensor can be given another.
    return Memory(tensor.data_ptr(), tensor.numel() * tensor.element_size(), True, (tensor, tensor.untyped_storage()))


def integers(values: Any, name: str) -> np.ndarray[Any, Any]:
    """Gives a contiguous array of int32 or int64, with no copy of one that is so already."""
    array = np.asarray(values)
    if array.dtype.kind not in "iu" and array.size > 0:
        raise InvalidError(f"ferry: {name} must have integers of at most 64 bits, and has {array.dtype}")
    return np.asarray(array, np.int32 if array.dtype == np.int32 else np.int64, order="C")
