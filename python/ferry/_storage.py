"""Buckets, and the sizes of files and objects."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence

from ferry._errors import ClosedError
from ferry._library import Handle, check, library, text
from ferry._pending import Pending, blocking


def _start_stat(bucket: Handle | int, names: Sequence[str | os.PathLike[str]]) -> Pending[list[int | None]]:
    if isinstance(names, str):
        raise TypeError("ferry: give a list of names, and not one")
    sizes, packed = (ctypes.c_int64 * len(names))(), (ctypes.c_char_p * len(names))(*map(text, names))
    pending: Pending[list[int | None]] = Pending(bucket, lambda: [None if size < 0 else size for size in sizes], sizes)
    return pending._start(library().ferry_stat, bucket, packed, len(names), sizes)


@blocking
def stat_files(paths: Sequence[str | os.PathLike[str]], *, timeout: float | None = None) -> list[int | None]:
    """Gives each file's size, or None if it is missing."""
    return _start_stat(0, paths).wait(timeout)


class Bucket:
    """s3://bucket or s3://bucket/prefix, with the usual AWS variables."""

    @blocking
    def __init__(self, url: str, *, timeout: float | None = None) -> None:
        self._handle = Handle()
        pending = Pending[None](None, memory=self._handle)
        pending._start(library().ferry_bucket_open, text(url), ctypes.byref(self._handle)).wait(timeout)

    def start_stat(self, keys: Sequence[str]) -> Pending[list[int | None]]:
        """Starts `stat`, and doesn't wait."""
        return _start_stat(self._open(), keys)

    @blocking
    def stat(self, keys: Sequence[str], *, timeout: float | None = None) -> list[int | None]:
        """Gives each object's size, or None if it is missing."""
        return self.start_stat(keys).wait(timeout)

    def _open(self) -> Handle:
        if not self._handle.value:
            raise ClosedError("ferry: the bucket is closed")
        return self._handle

    def close(self) -> None:
        """Refuses further runs on its objects, and raises if the server may still hold a failed upload."""
        check(self._handle.release())

    def __enter__(self) -> Bucket:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
