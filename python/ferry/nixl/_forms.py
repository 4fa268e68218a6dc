"""Makes descriptor lists of tuples, arrays and tensors."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from ferry._buffers import is_tensor
from ferry.nixl._descriptors import _DList, nixlRegDList
from ferry.nixl._enums import BLK_SEG, DRAM_SEG, FILE_SEG, OBJ_SEG, VRAM_SEG
from ferry.nixl.logging import get_logger

L = TypeVar("L", bound=_DList)

KINDS = {
    "DRAM": DRAM_SEG,
    "VRAM": VRAM_SEG,
    "FILE": FILE_SEG,
    "BLOCK": BLK_SEG,
    "OBJ": OBJ_SEG,
    "cpu": DRAM_SEG,
    "cuda": VRAM_SEG,
}


class UnsuitableError(TypeError):
    """Descriptors in no form that is taken."""


def convert(wanted: type[L], descs: Any, mem_type: str | None) -> L:
    if isinstance(descs, wanted):
        return descs
    if isinstance(descs, _DList):
        raise UnsuitableError(f"want a {wanted.__name__}, and got a {type(descs).__name__}")
    if is_tensor(descs):
        return _of_tensors(wanted, [descs])
    if len(descs) > 0 and is_tensor(descs[0]):
        return _of_tensors(wanted, descs)
    if mem_type is None:
        raise UnsuitableError("descriptors that are not tensors need a mem_type")
    if isinstance(descs, np.ndarray):
        if descs.ndim != 2 or descs.shape[1] != 3:
            raise UnsuitableError(f"an array of descriptors is Nx3, and this one is {descs.shape}")
    elif len(descs) > 0 and (not isinstance(descs[0], tuple) or len(descs[0]) != 3 + wanted._labelled):
        raise UnsuitableError(f"a descriptor of a {wanted.__name__} is a tuple of {3 + wanted._labelled} parts")
    return wanted(KINDS[mem_type], descs)


def convert_or_log(wanted: type[L], descs: Any, mem_type: str | None) -> L:
    """NIXL's callers test for None."""
    try:
        return convert(wanted, descs, mem_type)
    except UnsuitableError as cause:
        get_logger("ferry").error("%s", cause)
        return None  # type: ignore[return-value]


def _of_tensors(wanted: type[L], tensors: Sequence[Any]) -> L:
    device = tensors[0].device
    if not all(tensor.device == device and tensor.is_contiguous() for tensor in tensors):
        raise UnsuitableError("tensors must be contiguous, and on one device")
    rows = [(tensor.data_ptr(), tensor.numel() * tensor.element_size(), max(tensor.get_device(), 0)) for tensor in tensors]
    made = wanted(DRAM_SEG if device.type == "cpu" else VRAM_SEG, np.array(rows, np.uint64))
    if isinstance(made, nixlRegDList):
        made._owners.update(zip(rows, (tensor.untyped_storage() for tensor in tensors), strict=True))
    return made
