"""Handles that release themselves."""

import abc
import contextlib

from ferry.nixl._raw import nixlAgent


class _Owned(abc.ABC):
    __slots__ = ("_agent", "_handle", "_released")

    def __init__(self, agent: nixlAgent, value: int) -> None:
        self._agent, self._handle, self._released = agent, value, False

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._handle}{', released' * self._released}>"

    @abc.abstractmethod
    def _give_back(self) -> None: ...

    def release(self) -> None:
        """Frees the handle. A second call does nothing."""
        if not self._released:
            self._released = True
            self._give_back()

    def __del__(self) -> None:
        with contextlib.suppress(Exception):  # the raw agent may have released it
            self.release()


class nixl_prepped_dlist_handle(_Owned):
    """A prepared list. Transfers that were made of it don't need it any more."""

    __slots__ = ()

    def _give_back(self) -> None:
        self._agent.releasedDlistH(self._handle)


class nixl_xfer_handle(_Owned):
    """A transfer. Releasing it cancels its run."""

    __slots__ = ()

    def _give_back(self) -> None:
        self._agent.releaseXferReq(self._handle)
