"""NIXL's exceptions. Each text starts with NIXL's own, and goes on with the cause."""

from ferry import _library


class _NixlError(Exception):
    status = ""

    def __str__(self) -> str:
        return f"NIXL_ERR_{self.status}: {super().__str__()}"


class nixlNotPostedError(_NixlError):
    status = "NOT_POSTED"


class nixlInvalidParamError(_NixlError):
    status = "INVALID_PARAM"


class nixlBackendError(_NixlError):
    status = "BACKEND"


class nixlNotFoundError(_NixlError):
    status = "NOT_FOUND"


class nixlMismatchError(_NixlError):
    status = "MISMATCH"


class nixlNotAllowedError(_NixlError):
    status = "NOT_ALLOWED"


class nixlRepostActiveError(_NixlError):
    status = "REPOST_ACTIVE"


class nixlUnknownError(_NixlError):
    status = "UNKNOWN"


class nixlNotSupportedError(_NixlError):
    status = "NOT_SUPPORTED"


class nixlRemoteDisconnectError(_NixlError):
    status = "REMOTE_DISCONNECT"


class nixlCancelledError(_NixlError):
    status = "CANCELED"


class nixlNoTelemetryError(_NixlError):
    status = "NO_TELEMETRY"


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
