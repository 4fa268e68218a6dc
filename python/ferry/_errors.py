"""An exception for each of ferry.h's statuses."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ferry._receiver import RecvInfo


class Error(Exception):
    """Any of ferry's errors. Its text names the operation, the peer, the route, the block and the cause."""


class InvalidError(Error, ValueError):
    """A malformed argument, option, ticket or key."""


class OutOfRangeError(Error, ValueError):
    """A block outside its region, or a bad index."""


class PermissionDeniedError(Error, PermissionError):
    """An access that a region's rights, a file's mode or a server forbids."""


class NotFoundError(Error, LookupError):
    """An unknown name, file or object."""


class StaleError(Error):
    """A key that its owner does not hold."""


class BusyError(Error):
    """A transfer that is already running, or memory that a stopped peer still holds."""


class PeerLostError(Error, ConnectionError):
    """A peer that ended, closed the session, or stayed silent too long."""


class UnreachableError(Error, ConnectionError):
    """A peer or a server to which no allowed route leads."""


class AuthError(Error):
    """A secret that the two agents do not share."""


class ClosedError(Error):
    """An agent, peer or region that this side has closed."""


class LimitError(Error):
    """A size past ferry's limits, or a resource that has run out."""


class TruncatedError(Error):
    """A message longer than its buffer, which it has filled. `info` has its true length, and stays out of a pickle."""

    info: RecvInfo

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, {name: value for name, value in vars(self).items() if name != "info"}  # it holds a peer


class CancelledError(Error):
    """An operation that was cancelled."""


class DeadlineError(Error, TimeoutError):
    """An operation that was cancelled when its timeout passed."""


class ForkedError(Error, RuntimeError):
    """Use in a process that was forked after its parent had first used ferry."""


# Tracebacks and pickles then have the public names.
for _kind in Error, *Error.__subclasses__():
    _kind.__module__ = "ferry"

BY_STATUS: dict[int, type[Error]] = {
    -1: InvalidError,
    -2: OutOfRangeError,
    -3: PermissionDeniedError,
    -4: NotFoundError,
    -5: StaleError,
    -6: BusyError,
    -7: PeerLostError,
    -8: UnreachableError,
    -9: AuthError,
    -10: ClosedError,
    -11: LimitError,
    -12: TruncatedError,
    -14: CancelledError,
    -15: ForkedError,
}
