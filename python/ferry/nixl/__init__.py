"""NIXL 1.5's Python API, on ferry. Both ends of a transfer must run it. docs/nixl.md lists the differences."""

# ruff: noqa: F403, I001
# Of the two nixl_thread_sync_t the later one counts, as in NIXL.
from ferry.nixl._bindings import *
from ferry.nixl._utils import *
from ferry.nixl.logging import get_logger as get_logger
from ferry.nixl._api import *  # type: ignore[assignment]
from ferry.nixl._names import publish as _publish

_publish()
