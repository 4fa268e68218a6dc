"""Lists of descriptors: an address, a length and a device each."""

from __future__ import annotations

import array
import base64
import functools
import io
import itertools
import pickle
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ferry.nixl._enums import nixl_mem_t
from ferry.nixl._errors import nixlMismatchError, nixlNotFoundError

Descriptor = tuple[Any, ...]

# Of the serialised form.
_VERSION = 1


def rows_of(descs: np.ndarray[Any, Any], width: int) -> np.ndarray[Any, Any]:
    if descs.ndim != 2 or descs.shape[1] != width or descs.dtype not in (np.int64, np.uint64):
        raise ValueError(f"descriptors are an Nx{width} array of uint64 or int64, and these are {descs.shape} of {descs.dtype}")
    return np.ascontiguousarray(descs)


def as_bytes(value: str | bytes) -> bytes:
    return value.encode(errors="surrogateescape") if isinstance(value, str) else bytes(memoryview(value))


class _DList:
    # Whether a descriptor has a fourth part.
    _labelled = False

    def __init__(
        self, type: nixl_mem_t, descs: Sequence[Descriptor] | np.ndarray[Any, Any] | int = 0, *, init_size: int = 0
    ) -> None:
        self._type = nixl_mem_t(type)
        self._numbers = array.array("Q")
        self._labels: list[Any] = []
        if isinstance(descs, int):
            descs = np.zeros((descs or init_size, 3), np.uint64)
        if isinstance(descs, np.ndarray):
            self._numbers.frombytes(rows_of(descs, 3).reshape(-1).view(np.uint8).data)
            self._labels = [self._label(b"")] * (len(descs) * self._labelled)
        else:
            self._extend(descs)

    def _label(self, value: str | bytes) -> Any:
        return as_bytes(value)

    def _extend(self, descs: Sequence[Descriptor]) -> None:
        if set(map(len, descs)) - {3 + self._labelled}:
            raise ValueError(f"each descriptor of a {type(self).__name__} has {3 + self._labelled} parts")
        labels = [self._label(desc[3]) for desc in descs] if self._labelled else []
        rows = (desc[:3] for desc in descs) if self._labelled else descs
        self._numbers += array.array("Q", itertools.chain.from_iterable(rows))
        self._labels += labels

    def _place(self, index: int) -> slice:
        if not 0 <= index < self.descCount():
            raise IndexError(f"index {index} is not in a list of {self.descCount()} descriptors")
        return slice(3 * index, 3 * index + 3)

    def getType(self) -> nixl_mem_t:
        """Gives the kind of memory."""
        return self._type

    def descCount(self) -> int:
        """Counts the descriptors."""
        return len(self._numbers) // 3

    def isEmpty(self) -> bool:
        """Says whether there are no descriptors."""
        return not self._numbers

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return (self._type, self._numbers, self._labels) == (other._type, other._numbers, other._labels)

    def __getitem__(self, index: int) -> Descriptor:
        return *self._numbers[self._place(index)], *self._labels[index : index + 1]

    def __iter__(self) -> Iterator[Descriptor]:
        return map(self.__getitem__, range(self.descCount()))

    def __setitem__(self, index: int, desc: Descriptor) -> None:
        one = type(self)(self._type, [desc])
        self._numbers[self._place(index)], self._labels[index : index + 1] = one._numbers, one._labels

    def addDesc(self, desc: Descriptor, /) -> None:
        """Appends a descriptor."""
        self._extend([desc])

    append = addDesc

    def index(self, desc: Descriptor, /) -> int:
        """Finds a descriptor, or raises nixlNotFoundError."""
        wanted = type(self)(self._type, [desc])[0]
        for i, known in enumerate(self):
            if known == wanted:
                return i
        raise nixlNotFoundError(f"{desc} is not in the list")

    def remDesc(self, index: int, /) -> None:
        """Removes the descriptor at an index."""
        del self._numbers[self._place(index)], self._labels[index : index + 1]

    def clear(self) -> None:
        """Removes all descriptors."""
        del self._numbers[:], self._labels[:]

    def print(self) -> None:
        """Writes the kind and the descriptors to standard output."""
        print(self._type.name, *self, sep="\n")

    def __reduce__(self) -> tuple[Any, ...]:
        numbers = np.frombuffer(self._numbers, np.uint64).astype("<u8", copy=False).tobytes()
        state = type(self).__name__, int(self._type), numbers, self._labels
        return restore, (_VERSION, *state, _checksum(*state))


class nixlXferDList(_DList):
    """Blocks to transfer."""


class nixlRegDList(_DList):
    """Memory to register. The fourth part names a file or an object."""

    _labelled = True

    @functools.cached_property
    def _owners(self) -> dict[Descriptor, object]:
        """The tensors that descriptors were made of, for an agent to keep while they are registered."""
        return {}

    def trim(self) -> nixlXferDList:
        """Gives the same blocks without their fourth parts, for a transfer."""
        trimmed = nixlXferDList(self._type)
        trimmed._numbers = self._numbers[:]
        return trimmed

    def _json(self) -> dict[str, Any]:
        metas = [base64.b64encode(label).decode() for label in self._labels]
        return {"Kind": self._type, "Rows": self._numbers.tolist(), "Metas": metas}


class nixlRemoteDList(_DList):
    """Blocks of several agents. The fourth part is an agent's name."""

    _labelled = True

    def _label(self, value: str | bytes) -> Any:
        return as_bytes(value).decode()


def _checksum(name: str, kind: int, numbers: bytes, labels: list[Any]) -> int:
    return zlib.crc32(numbers, zlib.crc32(b"%s %d %s" % (name.encode(), kind, b"\0".join(map(as_bytes, labels)))))


def restore(version: int, *state: Any) -> _DList:
    """Pickles name this function, so it stays where it is. What follows the version is that version's to define."""
    if version > _VERSION:
        raise nixlMismatchError(
            f"the serialised descriptors have version {version}, and this ferry reads up to version {_VERSION}"
        )
    name, kind, numbers, labels, checksum = state
    if version != _VERSION or checksum != _checksum(name, kind, numbers, labels):
        raise nixlMismatchError("the serialised descriptors are damaged")
    made = {c.__name__: c for c in (nixlXferDList, nixlRegDList, nixlRemoteDList)}[name](nixl_mem_t(kind))
    made._numbers.frombytes(np.frombuffer(numbers, "<u8").astype(np.uint64, copy=False).view(np.uint8).data)
    made._labels = labels
    return made


class _Unpickler(pickle.Unpickler):
    """Makes descriptor lists and plain data, and so runs nothing of the sender's choosing."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, "restore"):
            return restore
        if module.startswith("nixl"):
            raise nixlMismatchError("these descriptors are from NVIDIA's NIXL, and both ends of a transfer must run ferry")
        raise nixlMismatchError(f"the serialised descriptors are damaged, or hold a {module + '.' + name!r}")


def deserialise(blob: bytes) -> Any:
    source = io.BytesIO(blob)
    try:
        return _Unpickler(source).load()
    except nixlMismatchError:
        raise
    except Exception as cause:  # pickle raises nearly any kind for bad input
        raise nixlMismatchError(f"the serialised descriptors are damaged: {cause!r}") from cause
