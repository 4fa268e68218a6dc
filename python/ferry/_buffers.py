"""Finds the memory of buffers, arrays and tensors."""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from ferry._errors import InvalidError
from ferry._library import signed, unsigned


class Buffer(NamedTuple):
    address: int
    size: int
    writable: bool
    # While this is held, the memory is neither freed nor, if Python can prevent it, resized.
    owner: object
    on_gpu: bool = False
    # The CUDA stream on which its maker may still be working on it.
    stream: int | None = None


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def host_buffer_of(buffer: Any, writable: bool = False) -> Buffer:
    """Takes host memory only."""
    memory = buffer_of(buffer)
    if memory.on_gpu:
        raise InvalidError("ferry: the buffer is on a GPU, and messages take host memory: register it, and use a transfer")
    if writable and not memory.writable:
        raise InvalidError("ferry: the buffer is read-only")
    return memory


def buffer_of(buffer: Any) -> Buffer:
    if isinstance(buffer, np.ndarray):
        return _of_array(buffer)
    if is_tensor(buffer):  # whose own interface refuses some types, and a tensor that requires grad
        return _of_tensor(buffer)
    if (interface := getattr(buffer, "__cuda_array_interface__", None)) is not None:
        return _of_cuda_array(buffer, interface)
    return _of_array(_bytes_of(memoryview(buffer)))


def _of_array(array: np.ndarray[Any, Any]) -> Buffer:
    if not array.flags.c_contiguous:
        raise InvalidError("ferry: the buffer is not contiguous")
    if array.dtype.hasobject:
        raise InvalidError("ferry: the buffer holds Python objects")
    return Buffer(array.ctypes.data, array.nbytes, array.flags.writeable, array)


def _bytes_of(view: memoryview) -> np.ndarray[Any, Any]:
    if not view.c_contiguous or view.format.lstrip("<>=@") == "O":
        raise InvalidError("ferry: the buffer is not contiguous, or holds Python objects")
    return np.frombuffer(view, np.uint8)


def _of_tensor(tensor: Any) -> Buffer:
    if (kind := tensor.device.type) not in ("cpu", "cuda"):
        raise InvalidError(f"ferry: the tensor is on {tensor.device}, and ferry takes only host memory and CUDA's")
    if not tensor.is_contiguous():
        raise InvalidError("ferry: the tensor is not contiguous")
    # The storage too, since a tensor can be given another.
    owner = tensor, tensor.untyped_storage()
    return Buffer(tensor.data_ptr(), tensor.numel() * tensor.element_size(), True, owner, on_gpu=kind == "cuda")


def _of_cuda_array(array: object, interface: Any) -> Buffer:
    try:
        shape, item, (address, read_only) = tuple(interface["shape"]), np.dtype(interface["typestr"]).itemsize, interface["data"]
        packed = [item * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        strides = interface.get("strides") or packed
        gaps = any(count > 1 and given != wanted for count, given, wanted in zip(shape, strides, packed, strict=True))
    except (KeyError, TypeError, ValueError) as cause:
        raise InvalidError(f"ferry: the buffer's __cuda_array_interface__ is malformed: {cause!r}") from cause
    size = signed(item * math.prod(shape), "size")
    if gaps and size:
        raise InvalidError("ferry: the buffer is not contiguous")
    if interface.get("mask") is not None:
        raise InvalidError("ferry: the buffer has a mask, which no transfer would carry")
    return Buffer(unsigned(address, "address"), size, not read_only, array, on_gpu=True, stream=interface.get("stream"))


def integers(values: Any, name: str) -> np.ndarray[Any, Any]:
    """Gives a contiguous array of int32 or int64, with no copy of one that is so already."""
    array = np.asarray(values)
    if array.dtype.kind not in "iu" and array.size > 0:
        raise InvalidError(f"ferry: {name} must have integers of at most 64 bits, and has {array.dtype}")
    return np.asarray(array, np.int32 if array.dtype == np.int32 else np.int64, order="C")
