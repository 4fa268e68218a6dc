"""Gives the picklable types their public names, which pickles and tracebacks then have."""

import enum

from ferry.nixl import _api, _bindings


def publish() -> None:
    values = enum.Enum, Exception, _api.nixl_agent_config, _bindings.nixlAgentConfig, _bindings.nixlXferTelemetry
    for kind in (*vars(_bindings).values(), _api.nixl_agent_config, _api.nixl_thread_sync_t):
        if isinstance(kind, type) and issubclass(kind, values):
            kind.__module__ = "ferry.nixl"
    _bindings.nixl_thread_sync_t.__module__ = _bindings.__name__  # the package has _api's under that name
