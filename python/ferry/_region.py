"""Memory and storage that transfers can use."""

from __future__ import annotations

import ctypes
import functools
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict

from ferry import _flags, _structs
from ferry._errors import ClosedError, InvalidError
from ferry._key import Key, Prot, form_of
from ferry._library import Handle, check, library, text, unsigned
from ferry._pending import Pending, blocking

if TYPE_CHECKING:
    from ferry._agent import Agent


class RegionOptions(TypedDict, total=False):
    """The keywords of every call that makes a region. docs/memory.md has their combinations.

    name       publishes the key, for `Peer.lookup`
    prot       the rights; by default all
    symmetric  the key follows from the name, size and rights, so it is equal on every agent
    address    where `Agent.alloc` should put the memory: a hint, unless it is `fixed`
    lazy       pages come at first use, as with `Agent.register` by default
    prefault   or all at once, as with `Agent.alloc`
    lock       they stay in RAM
    huge       whether they are huge ones
    """

    name: str
    prot: Prot
    symmetric: bool
    address: int
    fixed: bool
    lazy: bool
    prefault: bool
    lock: bool
    huge: Literal["auto", "never", "require"]


_FLAGS = {
    "symmetric": _flags.SYMMETRIC,
    "fixed": _flags.FIXED,
    "lazy": _flags.LAZY,
    "prefault": _flags.PREFAULT,
    "lock": _flags.LOCK,
}
_HUGE = {"auto": 0, "never": _flags.HUGE_NEVER, "require": _flags.HUGE_REQUIRE}


def options_struct(options: RegionOptions) -> _structs.RegionOptions:
    if unknown := options.keys() - RegionOptions.__optional_keys__:
        raise TypeError(f"ferry: a region has no option {min(unknown)!r}")
    if (huge := options.get("huge", "auto")) not in _HUGE:
        raise InvalidError(f"ferry: huge is 'auto', 'never' or 'require', and not {huge!r}")
    if options.get("prot") == 0:
        raise InvalidError("ferry: a region needs at least one right")
    flags = _HUGE[huge] + sum(flag for name, flag in _FLAGS.items() if options.get(name))
    address, prot = unsigned(options.get("address", 0), "address"), unsigned(options.get("prot", 0), "prot", 32)
    return _structs.RegionOptions(text(options.get("name", "")), address, prot, flags)


def mapped(handle: Handle, address: int | None, size: int) -> memoryview:
    """The memory is unmapped with the handle, so each view of it keeps that."""
    if not address:
        return memoryview(bytearray())
    mapping: Any = (ctypes.c_uint8 * size).from_address(address)
    mapping.handle = handle
    return memoryview(mapping).cast("B")


def _device_of(handle: Handle) -> int | None:
    """An empty tensor is on none."""
    address, device = ctypes.c_void_p(), ctypes.c_int()
    return None if library().ferry_region_gpu(handle, ctypes.byref(address), ctypes.byref(device)) else device.value


class OnGPU(NamedTuple):
    """Memory from `alloc`, which is freed with its handle."""

    address: int
    size: int


class Region:
    """Memory, a file or an object, made by an agent. That keeps it open, and its buffer alive, until one of the two is closed."""

    def __init__(self, agent: Agent, handle: Handle, memory: object = None, on_gpu: bool = False) -> None:
        self._agent, self._number = agent, handle.value
        agent._lifetime.memory[self._number] = handle, memory
        key = _structs.Key()
        check(library().ferry_region_key(handle, ctypes.byref(key)))
        self._key = Key(form_of(key))
        self._device = _device_of(handle) if on_gpu else None
        self._own_gpu_memory = isinstance(memory, OnGPU)
        self._wrapped: Handle | None = None

    @property
    def key(self) -> Key:
        """Names the region, in lists and to peers."""
        return self._key

    @property
    def device(self) -> int | None:
        """The number of the GPU that it is on, or None."""
        return self._device

    def _kept(self) -> tuple[Handle, Any]:
        kept: tuple[Handle, Any] | None = self._agent._lifetime.memory.get(self._number)
        if kept is None:
            raise ClosedError("ferry: the region is closed")
        return kept

    @property
    def memory(self) -> memoryview:
        """The bytes of a region from `alloc`, for `numpy.frombuffer` or `torch.frombuffer`. They stay valid after a close."""
        _, memory = self._kept()
        if isinstance(memory, OnGPU):
            raise InvalidError("ferry: the region is on a GPU: wrap the region itself, as with torch.as_tensor")
        if not isinstance(memory, memoryview):
            raise InvalidError("ferry: only a region from alloc has memory of its own")
        return memory[:]

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """The bytes of a GPU's region from `alloc`, for `torch.as_tensor` or `cupy.asarray`. They stay valid after a close."""
        if not self._own_gpu_memory:
            raise AttributeError("ferry: only a region from alloc on a GPU has a __cuda_array_interface__")
        # A wrapper keeps this object and nothing else, so from now on this keeps the memory.
        self._wrapped, (address, size) = self._kept()
        return {"version": 3, "shape": (size,), "typestr": "|u1", "data": (address if size else 0, False), "stream": None}

    def start_close(self) -> Pending[None]:
        """Starts `close`, and doesn't wait."""
        memory = self._agent._lifetime.memory
        kept = memory.get(self._number)
        pending, forget = Pending[None](self), functools.partial(memory.pop, self._number, None)
        return pending._start(library().ferry_region_revoke, kept[0], succeeded=forget) if kept else pending

    @blocking
    def close(self, timeout: float | None = None) -> None:
        """Revokes the region, and raises BusyError if it is still in use after the peer timeout.

        That takes a stopped peer or, for a region on a GPU, a stuck GPU: a peer that has opened the region's IPC
        handle closes it only after all the work on its own GPU.

        After an error the buffer stays alive, so call it again.
        """
        self.start_close().wait(timeout)

    def __enter__(self) -> Region:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
