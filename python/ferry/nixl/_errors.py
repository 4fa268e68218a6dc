"""NIXL's exceptions. Each text starts with NIXL's own, and goes on with the cause."""

from ferry import _library


class _NixlError(Exception):
    _status = ""

    def __str__(self) -> str:
        return f"NIXL_ERR_{self._status}: {super().__str__()}"


class nixlNotPostedError(_NixlError):
    """A transfer that has never been started."""

    _status = "NOT_POSTED"


class nixlInvalidParamError(_NixlError):
    """A malformed argument, or a released handle."""

    _status = "INVALID_PARAM"


class nixlBackendError(_NixlError):
    """A failure of a route, a file or a server."""

    _status = "BACKEND"


class nixlNotFoundError(_NixlError):
    """An unknown agent or back end, or memory that is not registered."""

    _status = "NOT_FOUND"


class nixlMismatchError(_NixlError):
    """Metadata or descriptors that are damaged, or not ferry's."""

    _status = "MISMATCH"


class nixlNotAllowedError(_NixlError):
    """NIXL has it, and ferry never raises it."""

    _status = "NOT_ALLOWED"


class nixlRepostActiveError(_NixlError):
    """A transfer that is already running."""

    _status = "REPOST_ACTIVE"


class nixlUnknownError(_NixlError):
    """A status that has no other exception."""

    _status = "UNKNOWN"


class nixlNotSupportedError(_NixlError):
    """A call that ferry or the back end lacks."""

    _status = "NOT_SUPPORTED"


class nixlRemoteDisconnectError(_NixlError):
    """A peer that has been lost."""

    _status = "REMOTE_DISCONNECT"


class nixlCancelledError(_NixlError):
    """A run that was cancelled."""

    _status = "CANCELED"


class nixlNoTelemetryError(_NixlError):
    """Telemetry that was asked for, and is turned off."""

    _status = "NO_TELEMETRY"


_BY_STATUS: dict[int, type[_NixlError]] = {
    -1: nixlNotPostedError,
    -2: nixlInvalidParamError,
    -3: nixlBackendError,
    -4: nixlNotFoundError,
    -5: nixlMismatchError,
    -7: nixlRepostActiveError,
    -9: nixlNotSupportedError,
    -10: nixlRemoteDisconnectError,
    -11: nixlCancelledError,
}


def _check(status: int) -> int:
    if status >= 0:
        return status
    if status == _library.FORKED:
        raise _library.error(status)
    raise _BY_STATUS.get(status, nixlUnknownError)(_library.last_message())
